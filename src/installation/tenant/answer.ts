/** What a tenant can learn of one namespace, and what that stands for in the model. */
import type { NamespaceFacts } from '../../cluster/namespaces.js';
import { sliceFacts, type SliceFacts } from '../../features/slice/cluster-provider.js';
import {
  chainOf,
  type BrokenLink,
  type Mesh,
  type NamespaceChain,
} from '../../features/slice/mesh/chain.js';
import type { Injector } from '../../features/slice/mesh/injector.js';
import type { SliceStatus } from '../../features/slice/mesh/slice-status.js';
import { reasons } from '../../features/slice/reasons.js';
import type { Pod } from '../../kube/objects.js';

export type Placement = 'listed' | 'not-listed' | 'not-found' | 'no-overlay';

export interface Answer {
  /** The one that the namespace's label names. */
  readonly slice: string;
  /** Where the answer came from, as it follows "from". */
  readonly source: string;
  /** Undefined if it could not be learned. */
  readonly placement?: Placement | undefined;
  readonly audited?: boolean;
  /** Berth injects templates too. Unless that was seen, a template without keys is no drift. */
  readonly templates?: boolean;
  /** Why no dry run showed whether it does, in a namespace whose pods get the keys. */
  readonly workloadRefusal?: string | undefined;
  /** A dry-run pod that got the keys, as it was sent. */
  readonly injected?: Pod | undefined;
  /** Whether that pod got a sidecar too. */
  readonly sidecar?: boolean | undefined;
  readonly broken?: BrokenLink | undefined;
  /** Why something could not be observed, as a clause. */
  readonly gap?: string | undefined;
}

export interface Place {
  readonly chain: NamespaceChain;
  readonly mesh: Mesh;
}

/** A dry run shows that there is one, and not its name or its selectors. */
const UNSEEN_INJECTOR: Injector = {
  configuration: '',
  entry: '',
  namespaceSelector: [],
  objectSelector: [],
};

/**
 * A Slice that would draw this answer. With no placement it lists the namespace, so that pods are
 * compared with the namespace's label.
 */
export function sliceFactsOf({ placement }: Answer, namespace: string): SliceFacts | undefined {
  if (placement === 'not-found') return undefined;
  const overlay = placement === 'no-overlay' ? 'not single-network' : '';
  return sliceFacts(overlay, placement === 'not-listed' ? [] : [namespace]);
}

/** `shared` has whatever the user could read, which stays. The answer and the addresses fill in the rest. */
export function placeOf(
  namespace: NamespaceFacts,
  shared: Mesh,
  answer: Answer,
  addresses: SliceStatus,
): Place {
  const facts = sliceFactsOf(answer, namespace.name);
  const lacksSidecar = answer.sidecar === false && addresses.pods !== undefined;
  const broken = answer.broken ?? (lacksSidecar ? noSidecar(namespace.name) : undefined);
  const hasInjector = answer.sidecar === true || broken?.reason === reasons['mesh-skips-namespace'];
  const mesh = {
    ...shared,
    slices: new Map(facts ? [[answer.slice, facts]] : []),
    statuses: shared.statuses ?? new Map([[answer.slice, addresses]]),
    injectors: shared.injectors ?? (hasInjector ? [UNSEEN_INJECTOR] : undefined),
  };
  const chain = chainOf(namespace, mesh);
  const isAssumed = answer.placement === undefined;
  if (chain.membership === 'excluded') return { mesh, chain };
  return { mesh, chain: { ...chain, isAssumed, broken: chain.broken ?? broken } };
}

function noSidecar(namespace: string): BrokenLink {
  return {
    reason: reasons['mesh-skips-namespace'],
    detail: `A dry-run pod in ${namespace} gets its keys and no sidecar, although KubeSlice's operator reports on the pods there.`,
    remedy: "Ask an administrator to run berth check, which names what the mesh's injector needs.",
  };
}
