/** An owner's pods, sorted by what can be done with them, and its floor: the fewest that must stay ready. */
import type { Drift } from '../admission/engine.js';
import { controllerOf } from '../kube/metadata.js';
import { summarise } from '../runtime/summarise.js';
import type { DisruptionBudget } from './budgets.js';
import type { ObservedOwner } from './observe.js';
import {
  isStateful,
  ON_DELETE,
  ordinalOf,
  rolloutOf,
  withoutRollout,
  type Rollout,
} from './rollout.js';
import type { ScannedObject } from './scan.js';

type Pods = readonly ScannedObject[];

const REPLICA_KINDS = ['ReplicaSet', 'ReplicationController'];

export interface Availability {
  readonly rollout: Rollout;
  readonly budgets: readonly DisruptionBudget[];
  /** Those that are not terminating, or that their controller cannot replace until they are gone. */
  readonly pods: Pods;
  readonly ready: Pods;
  /** A new pod would be better, and may be made. Those that are not ready come first. */
  readonly wrong: Pods;
  /** A new pod would be better, and the update strategy holds it back. */
  readonly held: Pods;
  /** On a node that is down, and beyond help until that is back. */
  readonly lost: Pods;
  /** Not ready, and nothing that `repair` may do would change that. It includes `lost`. */
  readonly stuck: Pods;
  /** Right, and not ready yet, or without its address on the slice. */
  readonly starting: Pods;
  /** Terminating, on a node that can finish them. */
  readonly stopping: Pods;
  /** How many more exist than it wants. It is negative while some are missing. */
  readonly surplus: number;
  /** How many can be ready once the repair is over. */
  readonly attainable: number;
  /** Its controller is replacing pods, or has yet to begin. */
  readonly isRolling: boolean;
  /** Another controller owns the workload, and would undo a change to its template. */
  readonly operator: string | undefined;
}

export function availabilityOf(observed: ObservedOwner): Availability {
  const { workload, budgets = [], downNodes } = observed;
  const running = observed.pods.filter(({ terminating }) => !terminating);
  const isDown = ({ node }: ScannedObject): boolean => downNodes.includes(node ?? '');
  // For an owner that does not say, a pod that is stopping may be one that it has yet to replace.
  const replicas = observed.replicas ?? observed.pods.length;
  const rollout = workload ? rolloutOf(workload) : withoutRollout(replicas, observed.available);
  const operator = workload && controllerOf(workload);
  // A ReplicaSet makes a new pod at once. The others wait for a kubelet to confirm that the old has stopped.
  const replacesAtOnce =
    rollout.style === 'replicas' || REPLICA_KINDS.includes(observed.owner.kind);
  const lost = observed.pods.filter(
    (pod) => isDown(pod) && !(replacesAtOnce && (pod.terminating || isFixable(pod))),
  );
  const live = running.filter((pod) => !lost.includes(pod));
  const ready = live.filter((pod) => pod.ready && !isDown(pod));
  // An operator chooses OnDelete to time its own upgrades, and a pod that is up to date is not part of one.
  const isHeld = (pod: ScannedObject): boolean =>
    rollout.whyHeld(pod) === ON_DELETE && operator
      ? rollout.isOutdated(pod)
      : rollout.whyHeld(pod) !== undefined;
  const held = live.filter((pod) => isFixable(pod) && isHeld(pod));
  const wrong = live.filter((pod) => isFixable(pod) && !isHeld(pod));
  const right = live.filter((pod) => !isFixable(pod));
  const stuck = [...lost, ...held.filter((pod) => !ready.includes(pod))];
  return {
    rollout,
    budgets,
    pods: [...live, ...lost],
    ready,
    wrong: inRestartOrder(wrong, ready, rollout),
    held,
    lost,
    stuck,
    starting: right.filter((pod) => !pod.ready || lacksAddress(pod)),
    stopping: observed.pods.filter((pod) => pod.terminating && !isDown(pod)),
    surplus: observed.pods.length - rollout.desired,
    attainable: Math.max(rollout.desired - countPlaces(stuck, rollout), 0),
    isRolling:
      !rollout.observed ||
      (!rollout.paused && live.some((pod) => rollout.isOutdated(pod) && !rollout.whyHeld(pod))),
    operator: operator && `${operator.kind} ${operator.name}`,
  };
}

/** A DaemonSet that surges has two pods for one node. */
function countPlaces(pods: Pods, { style }: Rollout): number {
  return new Set(pods.map(({ node, uid }) => (style === 'nodes' && node) || uid)).size;
}

/** A StatefulSet starts its pods from the lowest ordinal up, and rolls them from the highest down. */
function inRestartOrder(pods: Pods, ready: Pods, rollout: Rollout): Pods {
  const sorted = isStateful(rollout) ? pods.toSorted((a, b) => ordinalOf(a) - ordinalOf(b)) : pods;
  const serving = sorted.filter((pod) => ready.includes(pod));
  return [
    ...sorted.filter((pod) => !ready.includes(pod)),
    ...(isStateful(rollout) ? serving.toReversed() : serving),
  ];
}

/** Whether admitting it again would help. */
export function isFixable({ findings }: ScannedObject): boolean {
  return findings.some((each) => each.fix !== 'wait' && whyNoRestartHelps(each) === undefined);
}

export function whyNoRestartHelps({ fix, reason, feature, audited }: Drift): string | undefined {
  if (fix === 'manual' || fix === 'blocked') return reason.remedy ?? reason.summary;
  return audited
    ? `${feature} is in audit mode, so this is what would change once it is enforced.`
    : undefined;
}

export function lacksAddress({ slice }: ScannedObject): boolean {
  return slice?.state === 'joining' || slice?.state === 'no-address';
}

/** Whether every pod that can be ready is. A StatefulSet's pod that scaling will remove stands in for no other. */
export function isAtStrength({ rollout, ready, attainable }: Availability): boolean {
  const end = rollout.firstOrdinal + rollout.desired;
  const kept = isStateful(rollout) ? ready.filter((pod) => ordinalOf(pod) < end) : ready;
  return kept.length >= attainable;
}

/** By its strategy alone. */
export function floorOf({ rollout }: Availability): number {
  return Math.max(rollout.desired - rollout.maxUnavailable, 0);
}

/** How many of the owner's pods a budget lets be down together, when it has just the pods that it wants. */
export function roomIn(budget: DisruptionBudget, { surplus }: Availability): number {
  return budget.capacity - (budget.countsPods ? surplus : 0);
}

/** The most pods that are down at once in a rollout. With none ready, it takes nothing down. */
export function downInRollout({ rollout, ready }: Availability): number {
  return ready.some((pod) => !rollout.whyHeld(pod))
    ? Math.min(rollout.maxUnavailable, rollout.desired)
    : 0;
}

/**
 * Someone has begun to change its pods, or it is below its floor, and its new pods do not serve. The
 * cause may be the slice, so nothing more is started beside it.
 */
export function isUnfinished(availability: Availability): boolean {
  const { rollout, ready, wrong, held, starting, stuck, isRolling } = availability;
  const serving = ready.filter((pod) => !starting.includes(pod)).length + stuck.length;
  const isShort = serving < Math.min(Math.max(floorOf(availability), 1), rollout.desired);
  const isHalfway = isRolling || wrong.length + held.length > 0;
  if (starting.some(({ unschedulable }) => !unschedulable) && isHalfway) return true;
  return isShort && (starting.length > 0 || wrong.length + held.length === 0);
}

/** Such as "pod/a is on node n1, which is down". */
export function describeStuck({ stuck, lost }: Availability): string {
  const names = (pods: Pods): string => summarise(pods.map(({ name }) => `pod/${name}`));
  const nodes = [...new Set(lost.map(({ node }) => node ?? ''))];
  if (nodes.length === 0) return `${names(stuck)} is not ready, and is held back`;
  return nodes.length === 1
    ? `node ${nodes[0]} is down under ${names(lost)}`
    : `nodes ${summarise(nodes)} are down under ${names(lost)}`;
}
