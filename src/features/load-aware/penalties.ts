/**
 * How many of its 100 NodeAffinity points each node should lose for its load.
 *
 * The stock scheduler doubles those points, as it does the points for spread and for pod affinity. Its
 * two resource scores together give about one point for each percent of a node that is not requested.
 */

import { entryOf } from '../../kube/unchecked.js';
import { groupBy } from '../../runtime/group-by.js';
import { HOT, type NodeLoad } from './load-table.js';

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

export interface Penalty {
  readonly node: NodeLoad;
  readonly points: number;
}

export interface PenaltyOptions {
  readonly maxNodes: number;
  /** In percent. */
  readonly weight: number;
}

/** `nodes` are those that the pod can run on. The result is hottest first, and each has over 0 points. */
export function penaltiesOf(
  nodes: readonly NodeLoad[],
  spreadKeys: readonly string[],
  { maxNodes, weight }: PenaltyOptions,
): Penalty[] {
  const mean = meanLoadOf(nodes);
  const domains = spreadKeys.length > 0 ? domainsOf(nodes, spreadKeys) : [nodes];
  const penalties = domains
    .flatMap((domain) => {
      // Every domain has a node at or below its own mean, so this part holds back no domain as a whole.
      const domainMean = meanLoadOf(domain);
      return domain.flatMap((node) => {
        const across = Math.min(pointsOf(node.load, mean), MAX_POINTS_AGAINST_SPREAD);
        const full = Math.max(pointsOf(node.load, domainMean), across);
        const points = Math.ceil((full * weight) / 100);
        return points > 0 ? [{ node, points }] : [];
      });
    })
    // Names break ties, so that every replica of Berth picks the same nodes.
    .sort((a, b) => b.node.load - a.node.load || (a.node.node.name < b.node.node.name ? -1 : 1));
  const unnamed = penalties[maxNodes]?.node.load ?? -Infinity;
  return penalties
    .slice(0, maxNodes)
    .filter(({ node }) => node.load >= unnamed + MIN_LEAD_OVER_UNNAMED);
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

function meanLoadOf(nodes: readonly NodeLoad[]): number {
  return nodes.reduce((sum, { load }) => sum + load, 0) / nodes.length;
}

function domainsOf(nodes: readonly NodeLoad[], keys: readonly string[]): (readonly NodeLoad[])[] {
  const domainOf = ({ node }: NodeLoad): string =>
    keys.map((key) => entryOf(node.labels, key)).join('/');
  return [...groupBy(nodes, domainOf).values()];
}
