/** Proves the path from the API server to each feature that a namespace uses, and to each slice. */
import type { AdmissionRule } from '../admission/rule.js';
import type { NamespaceFacts } from '../cluster/namespaces.js';
import { FEATURES } from '../features/registry.js';
import { sliceRule } from '../features/slice/rule.js';
import { policyCovers } from '../installation/find.js';
import { notChecked } from './context.js';
import { listOptedIn, judgeSliceNamespaces } from './namespaces.js';
import { entriesForProbe, probe, type ProbeResult, type Route } from './probe.js';
import { unknown, type CheckContext, type CheckResult } from './result.js';

/** How many dry runs are in flight. A cluster may have hundreds of slices. */
const CONCURRENCY = 16;
/** The user may be allowed pods in only some namespaces, and a quota may be full in others. */
const NAMESPACES_TO_TRY = 5;
const RIGHTS =
  "It takes the right to list Namespaces, to read Berth's registration, its ConfigMap and what its features read, and to create pods in a namespace that uses it.";

interface Path {
  readonly name: string;
  /** Undefined if no namespace uses it. */
  readonly prove?: () => Promise<ProbeResult>;
}

export interface PathReport {
  readonly checks: readonly CheckResult[];
  /** Those of `checks` that pods depend on, and that were neither proved nor seen to fail. */
  readonly unproved: readonly CheckResult[];
}

export async function checkPaths(context: CheckContext): Promise<PathReport> {
  const { configuration } = context.installation;
  const rules = FEATURES.flatMap(({ configKey, rule }) =>
    rule && (configuration instanceof Error || configuration.config[configKey].enabled) ? rule : [],
  );
  const paths = (await Promise.all(rules.map((rule) => findPaths(context, rule)))).flat();
  const results = new Map<Path, ProbeResult>();
  // The workers share one iterator, so each path is taken once.
  const waiting = paths.values();
  const work = async (): Promise<void> => {
    for (const path of waiting) if (path.prove) results.set(path, await path.prove());
  };
  await Promise.all(Array.from({ length: CONCURRENCY }, work));
  const isAnyProved = [...results.values()].some(({ status }) => status === 'ok');
  const [checks, unproved]: [CheckResult[], CheckResult[]] = [[], []];
  for (const path of paths) {
    const result: ProbeResult = results.get(path) ?? unknown('Not checked: no namespace uses it.');
    const { traceless, ...rest } = result;
    const check = { name: path.name, ...rest };
    checks.push(check);
    // A path on which Berth does nothing matters only if nothing else shows that Berth is called.
    if (path.prove && check.status === 'unknown' && !(traceless && isAnyProved))
      unproved.push(check);
  }
  return { checks, unproved };
}

async function findPaths(context: CheckContext, rule: AdmissionRule): Promise<Path[]> {
  const name = `path/${rule.feature}`;
  try {
    const namespaces = await listOptedIn(context, rule);
    if (namespaces.length === 0) return [{ name }];
    if (rule === sliceRule) return await findSlicePaths(context);
    return [
      { name, prove: () => probeFirstUsable(namespaces, context, { rule, through: 'webhook' }) },
    ];
  } catch (error) {
    return [{ name, prove: () => Promise.resolve(notChecked(error, RIGHTS)) }];
  }
}

async function findSlicePaths(context: CheckContext): Promise<Path[]> {
  const verdicts = await judgeSliceNamespaces(context);
  const { registrations } = context.installation;
  const hasPolicy = (slice: string): boolean =>
    !(registrations instanceof Error) &&
    policyCovers(registrations, context.installed().config, slice);
  const sliceOf = ({ namespace }: (typeof verdicts)[number]): string =>
    namespace.labels[sliceRule.optIn.label] ?? '';
  return [...new Set(verdicts.map(sliceOf))].flatMap((slice) => {
    const namespacesWith = (result: string): NamespaceFacts[] =>
      verdicts
        .filter((each) => sliceOf(each) === slice && each.verdict.result === result)
        .map(({ namespace }) => namespace);
    const [name, enforced] = [`path/slice/${slice}`, namespacesWith('patched')];
    const all = [...enforced, ...namespacesWith('audited'), ...namespacesWith('skipped')];
    const rule = sliceRule;
    const paths = [
      { name, prove: () => probeFirstUsable(all, context, { rule, through: 'webhook' }) },
      {
        name: `${name}/policy`,
        prove: () => probeFirstUsable(enforced, context, { rule, through: 'policy' }),
      },
    ];
    return paths.slice(0, hasPolicy(slice) && enforced.length > 0 ? 2 : 1);
  });
}

/** The first result that says anything, from namespaces that the chart's selectors do not leave out. */
async function probeFirstUsable(
  namespaces: readonly NamespaceFacts[],
  context: CheckContext,
  route: Route,
): Promise<ProbeResult> {
  const selected = namespaces.filter((namespace) =>
    entriesForProbe(context, route.rule, namespace).some(({ called }) => called),
  );
  const candidates = (selected.length > 0 ? selected : namespaces).slice(0, NAMESPACES_TO_TRY);
  let first: ProbeResult | undefined;
  for (const each of candidates) {
    const result = await probe(context, route, each).catch((error) => notChecked(error, RIGHTS));
    if (result.status !== 'unknown') return result;
    first ??= result;
  }
  return first as ProbeResult;
}
