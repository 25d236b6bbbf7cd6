import type { NodeFacts } from '../../../cluster/nodes.js';
import type { Source } from '../../../cluster/source.js';
import type { JsonObject } from '../../../kube/json.js';
import type { Workload } from '../../../kube/objects.js';
import { formatAmount, readAmounts } from '../../../kube/pod-requests.js';
import { NANOS_PER_UNIT, type Nanos } from '../../../kube/quantity.js';
import type { Taint } from '../../../kube/tolerations.js';
import { daemonSets, templateOf } from '../../../kube/workloads.js';
import { affinityFilter, toleratesAll } from '../pods/node-filter.js';
import { readNeeds, type PodNeeds } from '../pods/pod-needs.js';

export type Daemon = Pick<PodNeeds, 'nodeSelector' | 'terms' | 'tolerations' | 'requests'>;

export const daemonSetSource: Source<Daemon> = {
  name: 'daemon-sets',
  resource: daemonSets,
  trim(raw: Workload) {
    const { nodeSelector, terms, tolerations, requests } = readNeeds(templateOf(raw) ?? {});
    return { nodeSelector, terms, tolerations, requests };
  },
};

/** What the largest of these nodes has left for other pods once its DaemonSets run. Empty with no node. */
export function learnNodeSize(
  nodes: readonly NodeFacts[],
  taints: readonly Taint[],
  daemons: readonly Daemon[],
): JsonObject {
  const size = new Map<string, Nanos>();
  // The nodes of a group are mostly alike, and parsing all of 5,000 would hold up admission for 50 ms.
  const distinct = new Map(
    nodes.map(({ allocatable }) => [JSON.stringify(allocatable), allocatable]),
  );
  for (const allocatable of distinct.values()) {
    for (const [resource, amount] of readAmounts(allocatable))
      if (amount > (size.get(resource) ?? 0n)) size.set(resource, amount);
  }
  for (const daemon of daemons) {
    // One that only some of the nodes have, by their names or a label added by hand, skips a new node.
    if (!toleratesAll(daemon, taints) || !nodes.every(affinityFilter(daemon))) continue;
    for (const [resource, amount] of [...daemon.requests, ['pods', NANOS_PER_UNIT] as const]) {
      const left = size.get(resource);
      if (left !== undefined) size.set(resource, left > amount ? left - amount : 0n);
    }
  }
  return Object.fromEntries([...size].map(([name, amount]) => [name, formatAmount(name, amount)]));
}
