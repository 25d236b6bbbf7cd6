/**
 * Penalties, as preferred node-affinity terms.
 *
 * The scheduler adds up the weights of the terms that a node matches, and scales the best node's sum to
 * 100. Alone, a term of weight 1 would cost a node all 100 points. So one more term, which names no
 * node, brings the sum to 100, and a weight is then the points that a node loses by missing its term.
 */

import type { JsonObject } from '../../kube/json.js';
import { groupBy } from '../../runtime/group-by.js';
import { LOAD_AWARE_MARKER } from '../load-aware-term.js';
import type { Penalty } from './penalties.js';

const FULL_SCORE = 100;
/** Penalties are rounded to this many sizes, which keeps the patch small and their sum below 100. */
const TIERS = 3;

/** The penalties as the terms will give them. One that is small beside the largest is dropped. */
export function inTiers(penalties: readonly Penalty[]): Penalty[] {
  const step = Math.max(...penalties.map(({ points }) => points)) / TIERS;
  return penalties
    .map((each) => ({ ...each, points: Math.round(Math.round(each.points / step) * step) }))
    .filter(({ points }) => points > 0);
}

export function termsOf(tiered: readonly Penalty[]): JsonObject[] {
  const termAvoiding = (names: readonly string[], weight: number): JsonObject => {
    // By name, because the hostname label need not equal it. A field requirement takes only one value.
    const matchFields = names.map((name) => ({
      key: 'metadata.name',
      operator: 'NotIn',
      values: [name],
    }));
    const matchExpressions = [LOAD_AWARE_MARKER];
    return {
      weight,
      preference: matchFields.length > 0 ? { matchExpressions, matchFields } : { matchExpressions },
    };
  };
  // In order of weight and name, so that nodes trading places within a tier do not change the terms.
  const tiers = [...groupBy(tiered, ({ points }) => points)].sort(([a], [b]) => b - a);
  const terms = tiers.map(([points, each]) =>
    termAvoiding(each.map(({ node }) => node.name).sort(), points),
  );
  const rest = tiers.reduce((left, [points]) => left - points, FULL_SCORE);
  return rest > 0 ? [...terms, termAvoiding([], rest)] : terms;
}
