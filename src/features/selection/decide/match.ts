/** One pod against one pool. Matching is kept apart from wording a mismatch, which most pools never need. */

import type { LabelSets } from '../../../kube/label-sets.js';
import { formatAmount } from '../../../kube/pod-requests.js';
import type { Nanos } from '../../../kube/quantity.js';
import { formatTaint, tolerates, type Taint } from '../../../kube/tolerations.js';
import {
  countValues,
  describeLabel,
  intersect,
  overlaps,
  type ValueSet,
} from '../../../kube/value-set.js';
import { unmentioned } from '../labels.js';
import { clashOf } from '../pods/footprint.js';
import type { PodNeeds } from '../pods/pod-needs.js';
import { describeLimit, isDevice } from '../pools/limits.js';
import type { Pool } from '../pools/pool.js';
import { describeDemands, type Alternative } from './alternative.js';

/** What rules a pool out whatever its labels and the pod's preferences, to follow its title. */
export function whyRuledOut(pool: Pool, needs: PodNeeds): string | undefined {
  if (pool.closed !== undefined) return pool.closed;
  const taint = untolerated(pool, needs, 'hard');
  if (taint) return describeTaint(taint);
  for (const [resource, requested] of needs.requests) {
    const shortage = describeShortage(pool, resource, requested);
    if (shortage) return `${shortage}, but the pod requests ${formatAmount(resource, requested)}`;
  }
  for (const daemon of pool.spec.daemons ?? []) {
    const clash = clashOf(needs, daemon);
    if (clash) return `runs ${daemon.title} on every node, and ${clash} keeps the pod away from it`;
  }
  return undefined;
}

function describeShortage(pool: Pool, resource: string, requested: Nanos): string | undefined {
  // A `nodeSize` that leaves out a device says that there is none. One that leaves out memory does not.
  const unlisted = pool.nodeSize.size > 0 && isDevice(resource) ? 0n : requested;
  const size = pool.nodeSize.get(resource) ?? unlisted;
  if (size < requested) return `has nodes with ${resource} ${formatAmount(resource, size)}`;
  // The amount left is not named: it changes with every node, and each wording is a new Event.
  const isShort = (pool.remaining.get(resource) ?? requested) < requested;
  return isShort
    ? `has too little left of its limit of ${describeLimit(pool.spec.limits, resource)}`
    : undefined;
}

/** A device that the pod requests, and that nothing says the pool's nodes have or lack. */
export function unknownDevice(
  { nodeSize, devices }: Pool,
  { requests }: PodNeeds,
): string | undefined {
  if (nodeSize.size > 0) return undefined;
  return requests.find(([resource]) => isDevice(resource) && !devices.has(resource))?.[0];
}

export function untolerated(
  pool: Pool,
  { tolerations, createdAt }: PodNeeds,
  strength: 'hard' | 'soft',
): Taint | undefined {
  return pool.spec.taints.find(
    (taint) =>
      (taint.effect === 'PreferNoSchedule') === (strength === 'soft') &&
      createdAt >= (taint.unprovenSince ?? 0) &&
      !tolerates(tolerations, taint),
  );
}

export function describeTaint(taint: Taint): string {
  return `has the untolerated taint ${formatTaint(taint)}`;
}

/** The first alternative that some node of the pool could meet. */
export function firstMet(
  pool: Pool,
  alternatives: readonly Alternative[],
): Alternative | undefined {
  return alternatives.find(({ labels }) => conflictingKey(pool, labels) === undefined);
}

function conflictingKey(pool: Pool, wanted: LabelSets): string | undefined {
  for (const [key, set] of wanted)
    if (!overlaps(offered(pool, key), set) || leavesTooFew(pool, key, set)) return key;
  return undefined;
}

/** Undefined if there is no conflict. */
export function describeConflict(pool: Pool, alternative: Alternative): string | undefined {
  const key = conflictingKey(pool, alternative.labels);
  const wanted = key === undefined ? undefined : alternative.labels.get(key);
  if (key === undefined || wanted === undefined) return undefined;
  const offer = overlaps(offered(pool, key), wanted)
    ? `has minValues ${pool.minValues.get(key)} for ${key}`
    : `offers ${describeLabel(key, offered(pool, key))}`;
  return `${offer}, but ${describeDemands(alternative, key)}`;
}

/** The labels in which the pod leaves the pool less choice than it had. */
export function describeNarrowing(pool: Pool, wanted: LabelSets): string[] {
  return [...wanted].flatMap(([key, set]) => {
    const narrowed = describeLabel(key, intersect(offered(pool, key), set));
    return narrowed === describeLabel(key, offered(pool, key)) ? [] : [narrowed];
  });
}

/** What of the pod's size could not be compared with the pool's nodes. */
export function unjudgedSize({ nodeSize }: Pool, { requests }: PodNeeds): string[] {
  if (nodeSize.size === 0) return ['size (the pool has no known node size)'];
  return requests
    .filter(([resource]) => !nodeSize.has(resource))
    .map(([resource]) => `size in ${resource} (not in the pool's nodeSize)`);
}

export function offered(pool: Pool, key: string): ValueSet {
  return pool.labels.get(key) ?? unmentioned(key, pool.wellKnown);
}

/** With no catalogue of machines, `minValues` can be held only against values that are listed. */
function leavesTooFew(pool: Pool, key: string, wanted: ValueSet): boolean {
  const fewest = pool.minValues.get(key);
  if (fewest === undefined) return false;
  return (countValues(intersect(offered(pool, key), wanted)) ?? Infinity) < fewest;
}
