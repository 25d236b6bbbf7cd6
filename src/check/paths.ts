/** Proves the path from the API server to each feature that a namespace uses, and to each slice. */
import type { AdmissionRule } from '../admission/rule.js';
import { isAudited } from '../admission/scope.js';
import type { NamespaceFacts } from '../cluster/namespaces.js';
import { FEATURES } from '../features/registry.js';
import { sliceRule } from '../features/slice/rule.js';
import { policyCovers } from '../installation/find.js';
import { notChecked } from './context.js';
import { optedInNamespaces, sliceVerdicts } from './namespaces.js';
import { entriesForProbe, probePolicy, probeWebhook, type ProbeResult } from './probe.js';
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
  readonly probe?: () => Promise<ProbeResult>;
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
  const results = await probeAll(paths);
  const isAnyProved = [...results.values()].some(({ status }) => status === 'ok');
  const [checks, unproved]: [CheckResult[], CheckResult[]] = [[], []];
  for (const path of paths) {
    const result: ProbeResult = results.get(path) ?? unknown('Not checked: no namespace uses it.');
    const { traceless, ...rest } = result;
    const check = { name: path.name, ...rest };
    checks.push(check);
    // A path on which Berth does nothing matters only if nothing else shows that Berth is called.
    if (path.probe && check.status === 'unknown' && !(traceless && isAnyProved))
      unproved.push(check);
  }
  return { checks, unproved };
}

async function findPaths(context: CheckContext, rule: AdmissionRule): Promise<Path[]> {
  const name = `path/${rule.feature}`;
  try {
    const namespaces = await optedInNamespaces(context, rule);
    if (namespaces.length === 0) return [{ name }];
    if (rule === sliceRule) return await findSlicePaths(context);
    const enforcedFirst = preferring(namespaces, ({ labels }) => !isAudited(labels));
    return [{ name, probe: () => probeOneOf(enforcedFirst, context, rule, probeWebhook) }];
  } catch (error) {
    return [{ name, probe: () => Promise.resolve(notChecked(error, RIGHTS)) }];
  }
}

async function findSlicePaths(context: CheckContext): Promise<Path[]> {
  const verdicts = await sliceVerdicts(context);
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
    const webhook: Path = { name, probe: () => probeOneOf(all, context, sliceRule, probeWebhook) };
    const policy: Path = {
      name: `${name}/policy`,
      probe: () => probeOneOf(enforced, context, sliceRule, probePolicy),
    };
    return hasPolicy(slice) && enforced.length > 0 ? [webhook, policy] : [webhook];
  });
}

/** The first result that says anything, from namespaces that the chart's selectors do not leave out. */
async function probeOneOf(
  namespaces: readonly NamespaceFacts[],
  context: CheckContext,
  rule: AdmissionRule,
  probe: typeof probeWebhook,
): Promise<ProbeResult> {
  const selected = namespaces.filter((namespace) =>
    entriesForProbe(context, rule, namespace).some(({ called }) => called),
  );
  const results: ProbeResult[] = [];
  for (const namespace of (selected.length > 0 ? selected : namespaces).slice(
    0,
    NAMESPACES_TO_TRY,
  )) {
    const result = await probe(context, rule, namespace).catch((error) =>
      notChecked(error, RIGHTS),
    );
    if (result.status !== 'unknown') return result;
    results.push(result);
  }
  return results[0] as ProbeResult;
}

async function probeAll(paths: readonly Path[]): Promise<Map<Path, ProbeResult>> {
  const results = new Map<Path, ProbeResult>();
  // The workers share one iterator, so each path is taken once.
  const waiting = paths.values();
  const work = async (): Promise<void> => {
    for (const path of waiting) if (path.probe) results.set(path, await path.probe());
  };
  await Promise.all(Array.from({ length: CONCURRENCY }, work));
  return results;
}

function preferring<T>(items: readonly T[], isPreferred: (item: T) => boolean): T[] {
  return [...items.filter(isPreferred), ...items.filter((item) => !isPreferred(item))];
}
