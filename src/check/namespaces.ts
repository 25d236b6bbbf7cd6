import type { AdmissionRule } from '../admission/rule.js';
import { isOptedIn } from '../admission/scope.js';
import { ForbiddenError } from '../cluster/api-errors.js';
import { namespaceSource, type NamespaceFacts } from '../cluster/namespaces.js';
import { chainOf, type BrokenLink, type NamespaceChain } from '../features/slice/mesh/chain.js';
import { summarise } from '../runtime/summarise.js';
import { failed, ok, type CheckContext, type Result } from './result.js';

export interface SliceChain extends NamespaceChain {
  readonly slice: string;
}

export async function optedInNamespaces(
  { reader, installation: { configuration } }: CheckContext,
  { optIn }: AdmissionRule,
): Promise<NamespaceFacts[]> {
  const excludeNamespaces =
    configuration instanceof Error ? [] : configuration.config.excludeNamespaces;
  const all = await reader.list(namespaceSource);
  return all.filter(
    ({ name, labels }) => isOptedIn(optIn, labels) && !excludeNamespaces.includes(name),
  );
}

/** Of each namespace that is labelled for a slice, or listed by one. */
export async function readChains(context: CheckContext): Promise<SliceChain[]> {
  const mesh = await context.mesh();
  const namespaces = mesh.enabled ? await context.reader.list(namespaceSource) : [];
  return namespaces
    .map((namespace) => chainOf(namespace, mesh))
    .filter((chain): chain is SliceChain => chain.slice !== undefined)
    .filter(({ membership }) => membership !== 'excluded');
}

export async function checkNamespaces(context: CheckContext): Promise<Result> {
  const chains = await readChains(context);
  const byReason = new Map<string, { first: BrokenLink; names: string[] }>();
  for (const { namespace, broken } of chains) {
    if (broken === undefined) continue;
    const group = byReason.get(broken.reason.code) ?? { first: broken, names: [] };
    byReason.set(broken.reason.code, group);
    group.names.push(namespace.name);
  }
  const groups = [...byReason.values()];
  if (groups.length > 0) {
    const messages = groups.map(
      ({ first, names }) =>
        `Pods start off their slice in ${summarise(names)} (${first.reason.code}). ${first.detail}`,
    );
    const remedies = groups.map(({ first }) => first.remedy);
    if (groups.some(({ names }) => names.length > 1))
      remedies.push('berth status has the remedy for each namespace.');
    return failed(messages.join(' '), remedies.join(' '));
  }
  const { statuses, injectors } = await context.mesh();
  if (statuses === undefined) throw new ForbiddenError('you may not list Slices');
  if (injectors === undefined)
    throw new ForbiddenError("you may not read the registration of the mesh's injector");
  const selected = injectors.length > 0 ? ", and the mesh's injector skips none" : '';
  return ok(
    `Namespaces with a slice label: ${chains.length}. None disagrees with its slice${selected}.`,
  );
}
