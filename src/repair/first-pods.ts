/** When a rollout is held after its first new pods, and when it may go on. `drift/hold.ts` has the means. */
import type { Edit } from '../admission/patch.js';
import { isLeaving } from '../drift/advice.js';
import { lacksAddress, type Availability } from '../drift/availability.js';
import { holdDeployment, holdsEveryPod, holdStatefulSet, withoutHold } from '../drift/hold.js';
import type { ObservedOwner } from '../drift/observe.js';
import type { Plan } from '../drift/plan.js';
import { ordinalOf } from '../drift/rollout.js';
import { objectsOf } from '../drift/scan.js';

/** `Recreate` stops every old pod first, and a DaemonSet has no setting that spares only its old ones. */
export function cannotBeHeld({ rollout }: Availability): boolean {
  return rollout.style === 'recreate' || rollout.style === 'nodes';
}

/** What to write with the template. It is empty if there is no need, or nothing that a hold would spare. */
export function holdOf(observed: ObservedOwner, availability: Availability): Edit[] {
  const { rollout, ready, pods } = availability;
  const isNeeded = observed.awaitsFirstAddress && !objectsOf(observed).some(isLeaving);
  if (!isNeeded || !observed.workload || cannotBeHeld(availability)) return [];
  const workload = withoutHold(observed.workload);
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

/** For an owner that is held. */
export function mayRelease(
  observed: ObservedOwner,
  { method }: Plan,
  { rollout, ready, wrong, held, starting, isRolling }: Availability,
): boolean {
  const { workload = {}, template } = observed;
  const isBlocked = objectsOf(observed).some(({ findings }) =>
    findings.some(({ fix }) => fix === 'blocked'),
  );
  if (isBlocked || template?.findings.length || method === 'unsafe' || !rollout.observed)
    return false;
  // A pod that finds no node may need the room of an old one.
  if (starting.some(({ unschedulable }) => !unschedulable)) return false;
  if (!isRolling || holdsEveryPod(workload)) return true;
  const serving = ready.filter((pod) => ![...wrong, ...held].includes(pod) && !lacksAddress(pod));
  return rollout.updated > 0 && serving.length > 0;
}
