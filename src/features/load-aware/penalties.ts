/**
 * How many of its 100 NodeAffinity points each node should lose for its load.
 *
 * The stock scheduler doubles those points, as it does the points for spread and for pod affinity. Its
 * two resource scores together give about one point for each percent of a node that is not requested.
 */

import { entryOf } from '../../kube/unchecked.js';
import { groupBy } from '../../runtime/group-by.js';
import { BURST_SHARE, type Estimate } from './estimates.js';
import { HOT } from './load-table.js';

/** A node this close to the mean is as good as any other. */
const TOLERANCE = 5;

/**
 * Preferred pod anti-affinity gives 100 points for a lead of one pod, and 50 when the widest lead is
 * two. Staying below that, load decides only between nodes that have as many of the pods.
 */
const MAX_POINTS = 48;

/**
 * The most that load may count between the domains of a soft spread. Spread gives 100/n points for a
 * lead of one pod when the fullest domain has n, so this moves less than one pod until n is 50.
 */
const MAX_POINTS_AGAINST_SPREAD = 2;

/** Avoiding a node sends its pods to those left unnamed, so it must be this much hotter than they are. */
const MIN_LEAD_OVER_UNNAMED = 2;

export interface Penalty extends Estimate {
  readonly points: number;
}

export interface PenaltyOptions {
  readonly maxNodes: number;
  /** In percent. */
  readonly weight: number;
}

/** `nodes` are those that the pod can run on. The result is hottest first, and each has over 0 points. */
export function penaltiesOf(
  nodes: readonly Estimate[],
  spreadKeys: readonly string[],
  weight: number,
): Penalty[] {
  const mean = meanLoadOf(nodes);
  const domains = spreadKeys.length > 0 ? domainsOf(nodes, spreadKeys) : [nodes];
  return (
    domains
      .flatMap((domain) => {
        // Every domain has a node at or below its own mean, so this part holds back no domain as a whole.
        const domainMean = meanLoadOf(domain);
        return domain.flatMap((node) => {
          const across = Math.min(pointsOf(node.load, mean), MAX_POINTS_AGAINST_SPREAD);
          const full = Math.max(pointsOf(node.load, domainMean), across);
          const points = Math.ceil((full * weight) / 100);
          return points > 0 ? [{ ...node, points }] : [];
        });
      })
      // Names break ties, so that every replica of Berth picks the same nodes.
      .sort((a, b) => b.load - a.load || (a.node.name < b.node.name ? -1 : 1))
  );
}

/**
 * Those of `penalties`, which are hottest first, that a pod can safely be told of. The hottest node left
 * unnamed takes its part of the named nodes' pods, and must then be no hotter than the hottest would have been.
 */
export function namedOf(
  penalties: readonly Penalty[],
  nodeCount: number,
  maxNodes: number,
): readonly Penalty[] {
  if (penalties.length <= maxNodes) return penalties;
  const loadAt = (index: number): number => penalties[index]?.load ?? 0;
  for (let count = maxNodes; count > 0; count--) {
    const gain = (100 * BURST_SHARE * count) / (nodeCount - count);
    const unnamed = loadAt(count);
    const leads = loadAt(count - 1) >= loadAt(maxNodes) + MIN_LEAD_OVER_UNNAMED;
    if (leads && loadAt(count - 1) > unnamed && loadAt(0) >= unnamed + gain)
      return penalties.slice(0, count);
  }
  return [];
}

/** Whether every node's usage is known, and within the tolerance of one figure. */
export function isEven(nodes: readonly Estimate[]): boolean {
  const loads = nodes.flatMap(({ measured }) => measured?.load ?? []);
  return loads.length === nodes.length && Math.max(...loads) - Math.min(...loads) <= 2 * TOLERANCE;
}

/**
 * A node is compared with the mean, and not with the coolest. The fewer the cool nodes, the weaker the
 * push, so a burst of pods cannot pile onto one of them before its usage shows. The tolerance widens
 * once the mean itself is hot, because the cooler nodes then have little room to give.
 */
function pointsOf(load: number, mean: number): number {
  const tolerance = TOLERANCE + Math.max(mean - HOT, 0) / 2;
  return Math.min(Math.floor(load - mean - tolerance), MAX_POINTS);
}

/** By capacity, because an idle node can relieve the others only by as much as it holds. */
function meanLoadOf(nodes: readonly Estimate[]): number {
  const largest = nodes.reduce((most, { capacity }) => Math.max(most, capacity), 1);
  let [sum, weights] = [0, 0];
  for (const { load, capacity } of nodes) {
    // Equal nodes weigh exactly 1, so that rounding costs no point. One of no size still has a mean.
    const weight = Math.max(capacity, 1) / largest;
    sum += weight * load;
    weights += weight;
  }
  return sum / weights;
}

function domainsOf(nodes: readonly Estimate[], keys: readonly string[]): (readonly Estimate[])[] {
  const domainOf = ({ node }: Estimate): string =>
    keys.map((key) => entryOf(node.labels, key)).join('/');
  return [...groupBy(nodes, domainOf).values()];
}
