/** Follows a new pod in every namespace of each slice: to Berth, and on to the mesh's sidecar. */
import { ForbiddenError, orForbidden } from '../cluster/api-errors.js';
import { carriedSlice, SLICE_LABEL } from '../features/slice/keys.js';
import type { Mesh } from '../features/slice/mesh/chain.js';
import { sliceStateOf } from '../features/slice/mesh/state.js';
import { reasons } from '../features/slice/reasons.js';
import { sliceRule } from '../features/slice/rule.js';
import { policyCovers } from '../installation/find.js';
import { isLeftOutByChart } from '../installation/matcher.js';
import type { Pod } from '../kube/objects.js';
import { findKubeSliceWebhook, injectsIn } from './injecting.js';
import { readChains, type SliceChain } from './namespaces.js';
import type { Attempt, Path } from './attempts.js';
import { entriesForProbe, probe, type Route } from './probe.js';
import { failed, ok, unknown, type CheckContext, type ProbeResult } from './result.js';

const isEnforced = ({ membership, mode }: SliceChain): boolean =>
  membership === 'member' && mode === 'enforce';

export async function findSlicePaths(context: CheckContext): Promise<Path[]> {
  const rival = await orForbidden(findKubeSliceWebhook(context));
  const bySlice = new Map<string, SliceChain[]>();
  // Berth is not called for a namespace without the label, and `namespaces` reports those.
  for (const chain of await readChains(context))
    if (SLICE_LABEL in chain.namespace.labels)
      bySlice.set(chain.slice, [...(bySlice.get(chain.slice) ?? []), chain]);
  const attempt = (chain: SliceChain, route: Route): Attempt => ({
    namespace: chain.namespace.name,
    run: () => follow(context, route, chain),
  });
  const webhookRoute = (chain: SliceChain): Route => ({
    rule: sliceRule,
    through: 'webhook',
    // Where Berth would leave the rule's marker in the list of networks, the mesh's injector would act on it.
    additions: isEnforced(chain) ? sliceRule.probe : {},
    hasRival: !(rival instanceof ForbiddenError) && injectsIn(rival, chain.namespace),
  });
  const { registrations } = context.installation;
  return [...bySlice].flatMap(([slice, all]): Path[] => {
    const selected = all.filter(
      (chain) => !isLeftOutByChart(entriesForProbe(context, webhookRoute(chain), chain.namespace)),
    );
    const chains = selected.length > 0 ? selected : all;
    const name = `path/slice/${slice}`;
    const attempts = chains.map((chain) => attempt(chain, webhookRoute(chain)));
    const hasPolicy =
      !(registrations instanceof Error) &&
      policyCovers(registrations, context.installed().config, slice);
    const byPolicy = (hasPolicy ? chains.filter(isEnforced) : []).map((chain) =>
      attempt(chain, { rule: sliceRule, through: 'policy', additions: {} }),
    );
    const policy = { name: `${name}/policy`, needs: 'one', attempts: byPolicy } as const;
    return [{ name, needs: 'all', attempts }, ...(byPolicy.length > 0 ? [policy] : [])];
  });
}

async function follow(
  context: CheckContext,
  route: Route,
  chain: SliceChain,
): Promise<ProbeResult> {
  const { result, pod } = await probe(context, route, chain.namespace);
  const hasKeys = chain.membership === 'member' && carriedSlice(pod) !== undefined;
  if (pod === undefined || !hasKeys || result.status === 'failed') return result;
  const sidecar = judgeSidecar(pod, chain, await context.mesh());
  if (sidecar.status !== 'ok') return sidecar;
  return result.status === 'ok' ? ok(`${result.message} ${sidecar.message}`) : result;
}

function judgeSidecar(pod: Pod, chain: SliceChain, mesh: Mesh): ProbeResult {
  const subject = `A dry-run pod in ${chain.namespace.name}`;
  const { state, finding } = sliceStateOf(pod, chain, mesh, {
    finding: undefined,
    isLeftOut: false,
  });
  if (state === 'joining') return ok(`It came back with a sidecar for slice ${chain.slice}.`);
  if (state === 'injected')
    return mesh.injectors
      ? ok('No mesh is installed, so it got no sidecar.')
      : unknown(
          `Not checked: a dry-run pod in ${chain.namespace.name} got no sidecar, and whether there is a mesh is unknown.`,
          'It takes the right to list MutatingWebhookConfigurations.',
        );
  // The user's pods may have the labels that it lacks.
  if (finding?.reason === reasons['mesh-skips-pod'])
    return unknown(
      `Not checked: a dry-run pod in ${chain.namespace.name} got no sidecar. ${finding.detail}`,
      'berth status shows whether the real pods have one.',
    );
  const { detail = '', reason } = finding ?? {};
  return failed(
    `${subject} came back as ${state}, and would not join slice ${chain.slice}. ${detail}`.trim(),
    reason?.remedy ??
      "Read the log of the mesh's injector, and see whether it fails open or a later webhook undoes its work.",
  );
}
