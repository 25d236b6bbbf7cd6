/** What the user can change, where the plan can go no further. */
import { templateOf } from '../kube/workloads.js';
import { summarise } from '../runtime/summarise.js';
import { describeStuck, roomIn, type Availability } from './availability.js';
import type { DisruptionBudget } from './budgets.js';
import type { ObservedOwner } from './observe.js';
import { podFactsOf } from './pod-facts.js';
import { ON_DELETE } from './rollout.js';
import type { ScannedObject } from './scan.js';

const LOWER_PARTITION =
  'A deleted pod would come back with the keys of its old revision, so lower the partition, and run repair again.';

/** For a budget that does not let `down` pods be down together. `other` is one more way, as a clause. */
export function adviceOnBudget(
  budget: DisruptionBudget,
  availability: Availability,
  down: number,
  other?: string,
): string {
  if (!budget.canCount)
    return 'Kubernetes cannot count its pods for that budget, so give the budget an integer minAvailable.';
  // A DaemonSet has as many pods as it has nodes.
  const isReplicaEnough =
    availability.rollout.style !== 'nodes' &&
    roomIn(budget, availability) + budget.gainPerReplica >= down;
  const way = other ?? (isReplicaEnough ? 'add a replica' : undefined);
  return way ? `Relax the budget, or ${way}.` : 'Relax the budget.';
}

export function adviceOnStuck(availability: Availability): string {
  const { lost, stuck } = availability;
  if (lost.length > 0) return 'Bring the node back, or delete it.';
  return wouldKeepKeys(stuck, availability) ? LOWER_PARTITION : 'Delete that pod first.';
}

/** The pods that the plan passes over. */
export function adviceOnLeftBehind(observed: ObservedOwner, availability: Availability): string[] {
  const { rollout, held, lost } = availability;
  const notes: string[] = [];
  if (held[0]) {
    const names = summarise(held.map(({ name }) => name));
    const advice = wouldKeepKeys(held, availability, observed.template)
      ? LOWER_PARTITION
      : 'To stay available, delete one at a time.';
    notes.push(`Left for you to replace, because ${rollout.whyHeld(held[0])}: ${names}. ${advice}`);
  }
  if (lost.length > 0)
    notes.push(`Left as it is: ${describeStuck(availability)}. ${adviceOnStuck(availability)}`);
  return notes;
}

/** Berth looks after no template of a ReplicaSet or a ReplicationController. */
export function adviceOnOwnKeys(
  { owner, workload }: ObservedOwner,
  { rollout, wrong }: Availability,
): string | undefined {
  const slice = rollout.style === 'none' && podFactsOf(templateOf(workload) ?? {}).carries;
  return slice && wrong.some(isLeaving)
    ? `Its own template has the keys of slice ${slice}, so a new pod would have them too, and repair does not write to a ${owner.kind}. Take them out of the template, and run repair again.`
    : undefined;
}

/**
 * Below a partition, a pod comes back from its old revision. On a slice Berth corrects it as it is created,
 * but it sees no pod of a namespace that has left.
 */
function wouldKeepKeys(
  pods: readonly ScannedObject[],
  { rollout }: Availability,
  template?: ScannedObject,
): boolean {
  const hasOldKeys = (pod: ScannedObject): boolean =>
    rollout.isOutdated(pod) || template?.carries !== undefined;
  return pods.some(
    (pod) => rollout.whyHeld(pod) !== ON_DELETE && isLeaving(pod) && hasOldKeys(pod),
  );
}

export function isLeaving({ findings }: ScannedObject): boolean {
  return findings.some(({ removes }) => removes);
}
