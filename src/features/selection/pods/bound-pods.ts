/** Every pod of the cluster that has a node. It is watched only if a pool has a scale target. */

import type { Source } from '../../../cluster/source.js';
import { identityOf } from '../../../kube/metadata.js';
import type { Pod } from '../../../kube/objects.js';
import { isMirrorPod, nodeNameOf } from '../../../kube/pod.js';
import { pods } from '../../../kube/resources.js';
import { tolerates, tolerationsOf, type Taint } from '../../../kube/tolerations.js';
import { asString, itemsOf } from '../../../kube/unchecked.js';
import { BoundedMap } from '../../../runtime/bounded-map.js';
import { groupBy } from '../../../runtime/group-by.js';
import { HOSTNAME } from '../labels.js';
import {
  antiAffinityOf,
  footprintOf,
  keyOf,
  type AntiAffinityTerm,
  type Footprint,
} from './footprint.js';
import { HOLDS_A_NODE } from './scheduled-pods.js';

const NOT_READY: Taint = { key: 'node.kubernetes.io/not-ready', value: '', effect: 'NoSchedule' };

export interface BoundPod {
  readonly node: string;
  /** A DaemonSet's pod or a static pod, which even an empty node has. */
  readonly isDaemon: boolean;
  /** A static pod's name, without its node's. */
  readonly staticName: string | undefined;
  readonly footprint: Footprint;
  readonly toleratesNotReady: boolean;
  /** Its required terms, if any. Those by hostname are left out, since they cannot reach a new node. */
  readonly antiAffinity: readonly AntiAffinityTerm[] | undefined;
}

export const boundPodSource: Source<BoundPod> = {
  name: 'bound-pods',
  resource: pods,
  fields: HOLDS_A_NODE,
  trim(raw: Pod) {
    const owners = itemsOf(raw.metadata?.ownerReferences);
    const terms = antiAffinityOf(raw).filter(({ topologyKey }) => topologyKey !== HOSTNAME);
    const node = nodeNameOf(raw) ?? '';
    return {
      node,
      staticName: isMirrorPod(raw) ? identityOf(raw).name.replace(`-${node}`, '') : undefined,
      footprint: shared(footprintOf(raw)),
      isDaemon: isMirrorPod(raw) || owners.some(({ kind }) => asString(kind) === 'DaemonSet'),
      toleratesNotReady: tolerates(tolerationsOf(raw), NOT_READY),
      antiAffinity: terms.length > 0 ? terms : undefined,
    };
  },
};

const footprints = new BoundedMap<string, Footprint>(5000);

/** Replicas share one copy, to save memory. */
function shared(footprint: Footprint): Footprint {
  const key = keyOf(footprint);
  const first = footprints.get(key) ?? footprint;
  footprints.set(key, first);
  return first;
}

/** By the names of Nodes. Daemons count for neither set. */
export interface Occupancy {
  readonly pods: ReadonlyMap<string, readonly BoundPod[]>;
  readonly occupied: ReadonlySet<string>;
  /** They hold a pod that the scheduler puts only on a Ready node. */
  readonly onceReady: ReadonlySet<string>;
}

/** A cache gives the same list until it changes. */
const occupancies = new WeakMap<readonly BoundPod[], Occupancy>();

export function occupancyOf(bound: readonly BoundPod[]): Occupancy {
  const known = occupancies.get(bound);
  if (known) return known;
  const occupancy = {
    pods: groupBy(bound, ({ node }) => node),
    occupied: new Set<string>(),
    onceReady: new Set<string>(),
  };
  for (const { node, isDaemon, toleratesNotReady } of bound) {
    if (isDaemon) continue;
    occupancy.occupied.add(node);
    if (!toleratesNotReady) occupancy.onceReady.add(node);
  }
  occupancies.set(bound, occupancy);
  return occupancy;
}
