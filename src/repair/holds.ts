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
  heldPartitionOf,
  isHeld,
  isHeldByOnDelete,
  isHeldByPause,
  isLifted,
  isMarked,
  holdDeployment,
  holdsEveryPod,
  holdStatefulSet,
  withoutHold,
} from '../drift/hold.js';
import type { ObservedOwner } from '../drift/observe.js';
import { whyRolloutBreaksBudget, type Plan } from '../drift/plan.js';
import { isStateful, ordinalOf } from '../drift/rollout.js';
import { objectsOf } from '../drift/scan.js';
import type { KubeObject } from '../kube/objects.js';
import {
  hasGapBelowRollout,
  needsOnDelete,
  nextOrdinalOf,
  unreadyPodsOf,
} from '../drift/unready-first.js';

export interface Hold {
  /** What it waits for. */
  readonly until: 'pods' | 'budgets' | 'addresses';
  readonly hold: readonly Edit[];
}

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

/** The hold that a rollout of `repair`'s needs now, in place of the one that it has. Undefined if nothing must change. */
export function nextHold(
  observed: ObservedOwner,
  availability: Availability,
  approved: RolloutSize | undefined,
): Hold | undefined {
  const { workload = {} } = observed;
  if (!isMarked(workload) || !availability.isRolling || availability.rollout.paused)
    return undefined;
  const holds: Hold[] = [
    { until: 'pods', hold: holdForUnreadyPods(workload, availability) },
    { until: 'budgets', hold: holdForBudgets(workload, availability, approved) },
    { until: 'addresses', hold: holdAgain(workload, availability) },
  ];
  return holds.find(({ hold }) => hold.length > 0);
}

/**
 * Only a StatefulSet needs it. A DaemonSet's surge stops a pod only once its node has another that is
 * ready, and `OnDelete` in the middle of one would have the controller delete the new pod.
 */
function holdForUnreadyPods(workload: KubeObject, availability: Availability): Edit[] {
  const { rollout } = availability;
  if (!isStateful(rollout) || isHeldByOnDelete(workload)) return [];
  const released = withoutHold(workload);
  const held = heldPartitionOf(workload);
  const lowest = Math.min(...unreadyPodsOf(availability).map(ordinalOf)) - rollout.firstOrdinal;
  const wouldReturnOld =
    held === undefined
      ? rollout.partition === undefined && (lowest < Infinity || hasGapBelowRollout(availability))
      : lowest < held;
  if (!rollout.partition)
    return wouldOvertake(availability) || wouldReturnOld ? holdByOnDelete(released) : [];
  // `OnDelete` would lift the user's own partition.
  if (wouldOvertake(availability)) {
    const above = nextOrdinalOf(availability) + 1 - rollout.firstOrdinal;
    return above > (held ?? 0) ? holdStatefulSet(released, above) : [];
  }
  return wouldReturnOld && !whyRolloutBreaksBudget(availability)
    ? holdStatefulSet(released, lowest)
    : [];
}

/** A Parallel StatefulSet does not wait for a lower pod to be ready. */
function wouldOvertake(availability: Availability): boolean {
  return availability.rollout.style === 'parallel' && hasGapBelowRollout(availability);
}

/** A budget's status trails scaling, so a change of size since `approved` is reason enough. The release asks the budget. */
function holdForBudgets(
  workload: KubeObject,
  availability: Availability,
  approved: RolloutSize | undefined,
): Edit[] {
  const { rollout, budgets, wrong, ready } = availability;
  const hasPodsToLose = rollout.observed && wrong.some((pod) => ready.includes(pod));
  const mayNotFit = approved
    ? budgets.length > 0 && needsMoreRoom(sizeOf(availability), approved)
    : hasPodsToLose && whyRolloutBreaksBudget(availability) !== undefined;
  if (!mayNotFit) return [];
  if (rollout.style === 'replicas') return isHeldByPause(workload) ? [] : holdByPause();
  return isHeld(workload) || rollout.style === 'recreate'
    ? []
    : holdOldPods(withoutHold(workload), availability);
}

/** For a hold that was lifted before any new pod served. */
function holdAgain(lifted: KubeObject, availability: Availability): Edit[] {
  if (!isLifted(lifted) || cannotBeHeld(availability) || hasServingNewPod(availability)) return [];
  const workload = withoutHold(lifted);
  if (availability.rollout.style === 'replicas') return holdDeployment(workload);
  // With no new pod on its way, such a hold would have nothing to wait for.
  const isBegun = availability.starting.length > 0 || !isAtStrength(availability);
  return isBegun ? holdOldPods(workload, availability) : [];
}

/** A partition that is raised just as the controller deletes a pod brings it back old, so `OnDelete` is better. */
function holdOldPods(workload: KubeObject, availability: Availability): Edit[] {
  return availability.rollout.partition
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
  if (wouldOvertake(availability)) return false;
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
