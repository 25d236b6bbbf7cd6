/**
 * How busy each node would be if pods were steered to it, so that nodes of any size can be compared.
 *
 * Pods steered since the last sample are not counted. A replica of Berth sees only some of them, and
 * never learns where they land. Each node is judged with a share of a burst of pods instead.
 */

import type { Amounts } from '../../kube/pod-requests.js';
import {
  isHot,
  loadOf,
  RESOURCES,
  type LoadOptions,
  type NodeLoad,
  type ResourceName,
  type SizedNode,
} from './load-table.js';

/**
 * What a burst brings to each node, as a part of the average node. It is the same for all, because the
 * scheduler gives a small node as many pods as a large one while their requests are low.
 */
export const BURST_SHARE = 0.1;

export interface Estimate {
  readonly node: SizedNode['node'];
  /** Undefined if the node's usage is unknown. */
  readonly measured: NodeLoad | undefined;
  /** The measured load, raised by however much more a burst fills this node than one of average size. */
  readonly load: number;
  /** How much the node has of the resource that is short. */
  readonly capacity: number;
}

export interface Candidates {
  readonly nodes: readonly NodeLoad[];
  readonly unmeasured: readonly SizedNode[];
}

/**
 * Empty if no node is hot. A node of unknown usage counts as the busiest does: as an average one it
 * would lose no points, and so take the pods that the hot nodes lose.
 */
export function estimatesOf(
  { nodes, unmeasured }: Candidates,
  requests: Amounts,
  thresholds: LoadOptions['thresholds'],
): Estimate[] {
  if (!nodes.some(isHot)) return [];
  const busiest = nodes.reduce((a, b) => (isBusier(b, a) ? b : a));
  const all = [...nodes, ...unmeasured];
  const bursts = RESOURCES.map((resource) => burstOf(resource, all, requests));

  const estimate = ({ node, size }: SizedNode, measured: NodeLoad | undefined): Estimate => {
    const { usage } = measured ?? busiest;
    const loads = bursts.map(({ resource, amount, meanSize }) => {
      const isSmall = size[resource] > 0 && size[resource] < meanSize;
      const extra = isSmall ? Math.round(100 * (amount / size[resource] - amount / meanSize)) : 0;
      return loadOf((usage[resource] ?? 0) + extra, thresholds[resource]);
    });
    return { node, measured, load: Math.max(...loads), capacity: size[busiest.resource] };
  };
  const isKnown = ({ usage }: NodeLoad): boolean => usage[busiest.resource] !== undefined;
  return [
    ...nodes.map((each) => estimate(each, isKnown(each) || isHot(each) ? each : undefined)),
    ...unmeasured.map((each) => estimate(each, undefined)),
  ];
}

/** Names break ties, so that every replica of Berth picks the same node. */
function isBusier(a: NodeLoad, b: NodeLoad): boolean {
  return a.load === b.load ? a.node.name < b.node.name : a.load > b.load;
}

/** What a burst brings to each node, which is at least one pod. */
function burstOf(
  resource: ResourceName,
  nodes: readonly SizedNode[],
  requests: Amounts,
): { resource: ResourceName; amount: number; meanSize: number } {
  const meanSize = nodes.reduce((sum, { size }) => sum + size[resource], 0) / nodes.length;
  const amount = Math.max(BURST_SHARE * meanSize, Number(requests.get(resource) ?? 0));
  return { resource, amount, meanSize };
}
