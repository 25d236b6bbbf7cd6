/** Every pod of the cluster that has a node. It is watched only if a pool has a scale target. */

import type { Source } from '../../../cluster/source.js';
import { readLabelSelector, type LabelSelector } from '../../../kube/label-selector.js';
import { identityOf } from '../../../kube/metadata.js';
import type { Pod } from '../../../kube/objects.js';
import { isMirrorPod, nodeNameOf } from '../../../kube/pod.js';
import { pods } from '../../../kube/resources.js';
import { tolerates, tolerationsOf, type Taint } from '../../../kube/tolerations.js';
import { asString, asStrings, itemsOf } from '../../../kube/unchecked.js';
import { HOSTNAME } from '../labels.js';
import { HOLDS_A_NODE } from './scheduled-pods.js';

const NOT_READY: Taint = { key: 'node.kubernetes.io/not-ready', value: '', effect: 'NoSchedule' };

export interface AntiAffinityTerm {
  readonly topologyKey: string;
  readonly selector: LabelSelector;
  /** The term applies in these namespaces, and in those that `namespaceSelector` matches. */
  readonly namespaces: readonly string[];
  readonly namespaceSelector: LabelSelector | undefined;
}

export interface BoundPod {
  readonly node: string;
  /** A DaemonSet's pod or a static pod, which even an empty node has. */
  readonly isDaemon: boolean;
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
    const terms = antiAffinityOf(raw);
    return {
      node: nodeNameOf(raw) ?? '',
      isDaemon: isMirrorPod(raw) || owners.some(({ kind }) => asString(kind) === 'DaemonSet'),
      toleratesNotReady: tolerates(tolerationsOf(raw), NOT_READY),
      antiAffinity: terms.length > 0 ? terms : undefined,
    };
  },
};

/** Names of Nodes. Daemons count for neither set. */
export interface Occupancy {
  readonly occupied: ReadonlySet<string>;
  /** They hold a pod that the scheduler puts only on a Ready node. */
  readonly onceReady: ReadonlySet<string>;
}

/** A cache gives the same list until it changes. */
const occupancies = new WeakMap<readonly BoundPod[], Occupancy>();

export function occupancyOf(bound: readonly BoundPod[]): Occupancy {
  const known = occupancies.get(bound);
  if (known) return known;
  const occupancy = { occupied: new Set<string>(), onceReady: new Set<string>() };
  for (const { node, isDaemon, toleratesNotReady } of bound) {
    if (isDaemon) continue;
    occupancy.occupied.add(node);
    if (!toleratesNotReady) occupancy.onceReady.add(node);
  }
  occupancies.set(bound, occupancy);
  return occupancy;
}

/** The API server has already merged `matchLabelKeys` into each selector. */
function antiAffinityOf(pod: Pod): AntiAffinityTerm[] {
  const terms = pod.spec?.affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  return itemsOf(terms).flatMap((term) => {
    const topologyKey = asString(term.topologyKey) ?? '';
    if (topologyKey === HOSTNAME || !term.labelSelector) return [];
    const listed = asStrings(term.namespaces);
    const namesNone = listed.length === 0 && !term.namespaceSelector;
    return {
      topologyKey,
      selector: readLabelSelector(term.labelSelector),
      namespaces: namesNone ? [identityOf(pod).namespace ?? ''] : listed,
      namespaceSelector: term.namespaceSelector
        ? readLabelSelector(term.namespaceSelector)
        : undefined,
    };
  });
}
