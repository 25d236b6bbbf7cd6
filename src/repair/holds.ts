/** When a rollout is held, and when it may go on. `drift/hold.ts` has the means. */
import type { Edit } from '../admission/patch.js';
import { isLeaving } from '../drift/advice.js';
import {
  downInRollout,
  isAtStrength,
  lacksAddress,
  type Availability,
} from '../drift/availability.js';
import {
  holdByOnDelete,
  holdByPause,
  isHeld,
  isHeldByOnDelete,
  isHeldByPause,
  holdDeployment,
  holdsEveryPod,
  holdStatefulSet,
  withoutHold,
} from '../drift/hold.js';
import type { ObservedOwner } from '../drift/observe.js';
import type { Plan } from '../drift/plan.js';
import { isStateful, ordinalOf } from '../drift/rollout.js';
import { objectsOf } from '../drift/scan.js';
import type { KubeObject } from '../kube/objects.js';
import { needsOnDelete, unreadyPodsOf } from '../drift/unready-first.js';

/** What a rollout was found to fit its disruption budgets with. */
export interface RolloutSize {
  readonly desired: number;
  readonly down: number;
}

export function sizeOf(availability: Availability): RolloutSize {
  return { desired: availability.rollout.desired, down: downInRollout(availability) };
}

/** `Recreate` stops every old pod first, and a DaemonSet has no setting that spares only its old ones. */
export function cannotBeHeld({ rollout }: Availability): boolean {
  return rollout.style === 'recreate' || rollout.style === 'nodes';
}

/** What to write with the template. It is empty if there is no need, or nothing that a hold would spare. */
export function holdOf(observed: ObservedOwner, availability: Availability): Edit[] {
  const { rollout, ready, pods } = availability;
  const workload = withoutHold(observed.workload ?? {});
  if (needsOnDelete(availability)) return holdByOnDelete(workload);
  const awaitsAddress = observed.awaitsFirstAddress && !objectsOf(observed).some(isLeaving);
  if (!awaitsAddress || cannotBeHeld(availability)) return [];
  if (rollout.style === 'replicas')
    return ready.length > 0 && rollout.maxUnavailable < rollout.desired
      ? holdDeployment(workload)
      : [];
  // Below the partition, a pod that is not ready would come back from the old revision.
  const replaced = pods.filter((pod) => !rollout.whyHeld(pod));
  const unready = replaced.filter((pod) => !ready.includes(pod));
  const first = Math.min(rollout.firstOrdinal + rollout.desired - 1, ...unready.map(ordinalOf));
  return replaced.some((pod) => ordinalOf(pod) < first)
    ? holdStatefulSet(workload, first - rollout.firstOrdinal)
    : [];
}

/**
 * Stops a rollout whose owner has been scaled so that it may no longer fit a budget. It does not ask the
 * budget, whose status trails the scaling: the release does that. It is empty if there is no need.
 */
export function holdAfterScaling(
  { workload = {} }: ObservedOwner,
  availability: Availability,
  approved: RolloutSize | undefined,
): Edit[] {
  const { rollout, budgets, isRolling } = availability;
  if (!approved || !isRolling || budgets.length === 0 || rollout.paused) return [];
  if (!needsMoreRoom(sizeOf(availability), approved)) return [];
  if (rollout.style === 'replicas') return isHeldByPause(workload) ? [] : holdByPause();
  if (isHeld(workload) || rollout.style === 'recreate') return [];
  return isStateful(rollout) && rollout.partition
    ? holdAboveOldPods(workload, availability)
    : holdByOnDelete(workload);
}

/** A budget never has less room for more pods, but a percentage in the strategy may take more of them down. */
function needsMoreRoom({ desired, down }: RolloutSize, approved: RolloutSize): boolean {
  return (
    down > 0 && (desired > approved.desired ? down > approved.down : desired < approved.desired)
  );
}

/** For a StatefulSet with a partition of the user's, which `OnDelete` would lift. */
function holdAboveOldPods(workload: KubeObject, availability: Availability): Edit[] {
  const { rollout, pods } = availability;
  const old = pods.filter((pod) => rollout.isOutdated(pod) && !rollout.whyHeld(pod));
  // An unready pod is evicted first, or it would come back from the old revision.
  if (old.length === 0 || unreadyPodsOf(availability).length > 0) return [];
  return holdStatefulSet(workload, Math.max(...old.map(ordinalOf)) + 1 - rollout.firstOrdinal);
}

/** For an owner that is held. */
export function mayRelease(
  observed: ObservedOwner,
  { method }: Plan,
  availability: Availability,
): boolean {
  const { workload = {} } = observed;
  const { rollout, starting } = availability;
  if (hasTemplateToMend(observed) || method === 'unsafe' || !rollout.observed) return false;
  // These would go on beside a pod that is not ready. A DaemonSet without a surge counts such pods itself.
  if (isHeldByOnDelete(workload) && (isStateful(rollout) || rollout.maxSurge > 0))
    return starting.length === 0 && isAtStrength(availability);
  // A pod that finds no node may need the room of an old one.
  if (starting.some(({ unschedulable }) => !unschedulable)) return false;
  return !availability.isRolling || holdsEveryPod(workload) || hasServingNewPod(availability);
}

function hasTemplateToMend(observed: ObservedOwner): boolean {
  const isBlocked = objectsOf(observed).some(({ findings }) =>
    findings.some(({ fix }) => fix === 'blocked'),
  );
  return isBlocked || Boolean(observed.template?.findings.length);
}

function hasServingNewPod({ rollout, ready, wrong, held }: Availability): boolean {
  const serving = ready.filter((pod) => ![...wrong, ...held].includes(pod) && !lacksAddress(pod));
  return rollout.updated > 0 && serving.length > 0;
}
