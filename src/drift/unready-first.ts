/** The rollouts that would go wrong beside an old pod that is not ready, unless that pod is replaced first. */
import type { Availability } from './availability.js';
import { isStateful, ordinalOf } from './rollout.js';
import type { ScannedObject } from './scan.js';

/**
 * Whether the template must go in with the strategy `OnDelete`, until the unready pods have been evicted.
 * Evicting them before the template changes would restart them twice.
 */
export function needsOnDelete(availability: Availability): boolean {
  const { rollout, ready } = availability;
  if (unreadyPodsOf(availability).length === 0) return false;
  // A surge goes node by node, and stops an old pod however few are ready on the other nodes.
  if (rollout.style === 'nodes') return rollout.maxSurge > 0 && ready.length > 0;
  if (!isStateful(rollout)) return false;
  // Without a `rollingUpdate`, an evicted pod comes back from the old template unless it is the highest old one.
  if (rollout.partition === undefined) return true;
  return rollout.partition === 0 && findOvertaken(availability) !== undefined;
}

/** `OnDelete` has no partition, so under it a pod below the user's could come back from the new template. */
export function whyUnreadyPodIsOvertaken(availability: Availability): string | undefined {
  const pod = availability.rollout.partition ? findOvertaken(availability) : undefined;
  return (
    pod &&
    `Its rollout would take down a ready pod while pod/${pod.name} is not ready. Get that pod ready, or set the partition to 0, and run repair again.`
  );
}

/** Those that the rollout is to replace. */
export function unreadyPodsOf({ wrong, ready, rollout }: Availability): ScannedObject[] {
  return wrong.filter((pod) => !ready.includes(pod) && !rollout.whyHeld(pod));
}

/** Whether a StatefulSet's rollout has yet to take down a ready pod above one that is missing or not ready. */
export function hasGapBelowRollout(availability: Availability): boolean {
  const { rollout, ready } = availability;
  const next = nextOrdinalOf(availability);
  const below = ready.filter((pod) => ordinalOf(pod) < next);
  return below.length < next - rollout.firstOrdinal;
}

/** That of the next ready pod that a StatefulSet's rollout takes down, or -1. */
export function nextOrdinalOf({ rollout, ready }: Availability): number {
  const old = ready.filter((pod) => rollout.isOutdated(pod) && !rollout.whyHeld(pod));
  const end = rollout.firstOrdinal + rollout.desired;
  return Math.max(-1, ...old.map(ordinalOf).filter((ordinal) => ordinal < end));
}

/** A Parallel StatefulSet rolls from its highest ordinal down, and does not wait for a lower pod to be ready. */
function findOvertaken(availability: Availability): ScannedObject | undefined {
  const { rollout, ready } = availability;
  if (rollout.style !== 'parallel') return undefined;
  return unreadyPodsOf(availability).find((pod) =>
    ready.some((other) => ordinalOf(other) > ordinalOf(pod)),
  );
}
