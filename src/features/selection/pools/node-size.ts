import type { NodeFacts } from '../../../cluster/nodes.js';
import type { Source } from '../../../cluster/source.js';
import type { JsonObject } from '../../../kube/json.js';
import { formatKey, identityOf } from '../../../kube/metadata.js';
import type { Workload } from '../../../kube/objects.js';
import { formatAmount, readAmounts, type Amounts } from '../../../kube/pod-requests.js';
import { NANOS_PER_UNIT, type Nanos } from '../../../kube/quantity.js';
import type { Taint } from '../../../kube/tolerations.js';
import { daemonSets, templateOf } from '../../../kube/workloads.js';
import { footprintOf } from '../pods/footprint.js';
import { affinityFilter, toleratesAll } from '../pods/node-filter.js';
import { readNeeds, type PodNeeds } from '../pods/pod-needs.js';
import { isDevice } from './limits.js';
import type { DaemonPod } from './pool.js';

export type Daemon = DaemonPod & Pick<PodNeeds, 'nodeSelector' | 'terms' | 'tolerations'>;

export const daemonSetSource: Source<Daemon> = {
  name: 'daemon-sets',
  resource: daemonSets,
  trim(raw: Workload) {
    const { namespace = '', name } = identityOf(raw);
    const template = templateOf(raw);
    const pod = {
      metadata: { namespace, labels: template?.metadata?.labels },
      spec: template?.spec,
    };
    const { nodeSelector, terms, tolerations } = readNeeds(pod);
    const title = `DaemonSet ${formatKey({ namespace, name })}`;
    return { ...footprintOf(pod), owner: name, title, nodeSelector, terms, tolerations };
  },
};

/** One that only some of the nodes have, by their names or a label added by hand, skips a new node. */
export function daemonsOn(
  nodes: readonly NodeFacts[],
  taints: readonly Taint[],
  daemons: readonly Daemon[],
): Daemon[] {
  return daemons.filter(
    (daemon) => toleratesAll(daemon, taints) && nodes.every(affinityFilter(daemon)),
  );
}

/**
 * What a scale target's next node will have. A target makes nodes from its present template, which the
 * newest shows. Devices come late and plugins fail, so those are taken from any of the nodes.
 */
export function nextAllocatable(
  newest: NodeFacts,
  nodes: readonly NodeFacts[],
): Map<string, Nanos> {
  const devices = [...mostAllocatable(nodes)].filter(([resource]) => isDevice(resource));
  return new Map([...readAmounts(newest.allocatable), ...devices]);
}

/** The most of each resource that any of the nodes has. */
export function mostAllocatable(nodes: readonly NodeFacts[]): Map<string, Nanos> {
  const size = new Map<string, Nanos>();
  // The nodes of a group are mostly alike, and parsing all of 5,000 would hold up admission for 50 ms.
  const distinct = new Map(
    nodes.map(({ allocatable }) => [JSON.stringify(allocatable), allocatable]),
  );
  for (const allocatable of distinct.values()) {
    for (const [resource, amount] of readAmounts(allocatable))
      if (amount > (size.get(resource) ?? 0n)) size.set(resource, amount);
  }
  return size;
}

/** What a node has left for other pods. */
export function sizeAfter(daemons: readonly DaemonPod[], allocatable: Amounts): JsonObject {
  const size = new Map(allocatable);
  for (const daemon of daemons) {
    for (const [resource, amount] of [...daemon.requests, ['pods', NANOS_PER_UNIT] as const]) {
      const left = size.get(resource);
      if (left !== undefined) size.set(resource, left > amount ? left - amount : 0n);
    }
  }
  return Object.fromEntries([...size].map(([name, amount]) => [name, formatAmount(name, amount)]));
}
