/** Proves the path from the API server to each feature that a namespace uses, and to each slice. */
import type { AdmissionRule } from '../admission/rule.js';
import { FEATURES } from '../features/registry.js';
import { sliceRule } from '../features/slice/rule.js';
import { checkBindings } from './bindings.js';
import { notChecked } from './context.js';
import { optedInNamespaces } from './namespaces.js';
import { provePaths, RIGHTS, type Path } from './attempts.js';
import { entriesForProbe, probe } from './probe.js';
import { unknown, type CheckContext, type CheckResult, type ProbeResult } from './result.js';
import { findSlicePaths } from './slice-paths.js';

export interface PathReport {
  readonly checks: readonly CheckResult[];
  /** Those of `checks` that pods depend on, and that were neither proved nor seen to fail. */
  readonly unproved: readonly CheckResult[];
}

export async function checkPaths(
  context: CheckContext,
  deadline: AbortSignal,
): Promise<PathReport> {
  const { configuration } = context.installation;
  const rules = FEATURES.flatMap(({ configKey, rule }) =>
    rule && (configuration instanceof Error || configuration.config[configKey].enabled) ? rule : [],
  );
  const found = (await Promise.all(rules.map((rule) => findPaths(context, rule)))).flat();
  const paths = found.filter((each) => 'attempts' in each);
  const proofs = await provePaths(paths, deadline);
  const isAnyProved = proofs.some(({ status }) => status === 'ok');
  const [checks, unproved]: [CheckResult[], CheckResult[]] = [[], []];
  for (const each of found) {
    const result = 'attempts' in each ? (proofs[paths.indexOf(each)] as ProbeResult) : each;
    const { status, message, remedy, isMoot } = result;
    const check = { name: each.name, status, message, remedy };
    checks.push(check);
    // A path on which Berth does nothing matters only if nothing else shows that Berth is called.
    const isNeeded = !('isUnused' in each) && !(isMoot && isAnyProved);
    if (status === 'unknown' && isNeeded) unproved.push(check);
  }
  return { checks, unproved };
}

/** A path that has nothing to try. */
interface Untried extends ProbeResult {
  readonly name: string;
  readonly isUnused?: true;
}

async function findPaths(context: CheckContext, rule: AdmissionRule): Promise<(Path | Untried)[]> {
  const name = `path/${rule.feature}`;
  try {
    const namespaces = await optedInNamespaces(context, rule);
    if (namespaces.length === 0)
      return [{ name, ...unknown('Not checked: no namespace uses it.'), isUnused: true }];
    if (rule === sliceRule) return await findSlicePaths(context);
    const bindings = checkBindings(context, rule, namespaces);
    if (bindings?.status === 'failed') return [{ name, ...bindings }];
    const route = { rule, through: 'webhook', additions: rule.probe } as const;
    const selected = namespaces.filter((namespace) =>
      entriesForProbe(context, route, namespace).some(({ called }) => called),
    );
    const attempts = (selected.length > 0 ? selected : namespaces).map((namespace) => ({
      namespace: namespace.name,
      run: async () => (await probe(context, route, namespace)).result,
    }));
    return [
      { name, needs: 'one', attempts },
      ...(bindings ? [{ name: `${name}/bindings`, ...bindings }] : []),
    ];
  } catch (error) {
    return [{ name, ...notChecked(error, RIGHTS) }];
  }
}
