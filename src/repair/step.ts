/** The next step for one owner: a pure function of what is observed now. */
import type { Edit } from '../admission/patch.js';
import { availabilityOf, isUnfinished, type Availability } from '../drift/availability.js';
import {
  describeHold,
  isHeld,
  isLifted,
  isMarked,
  markWithoutHold,
  releaseOf,
} from '../drift/hold.js';
import type { ObservedOwner } from '../drift/observe.js';
import { planOf, whyRolloutBreaksBudget, type Plan, type PlanContext } from '../drift/plan.js';
import { objectsOf, type ScannedObject } from '../drift/scan.js';
import type { KubeObject } from '../kube/objects.js';
import { hasRepairManager } from './field-ownership.js';
import { holdOf, mayRelease, nextHold, type Hold, type RolloutSize } from './holds.js';
import {
  FOR_CONTROLLER,
  stop,
  untilBudgetsAllowRollout,
  untilNeighbourHasRolled,
  untilReady,
  untilStarted,
  untilSteady,
  wait,
  type Stop,
  type Wait,
} from './waits.js';

export type Action =
  /** It releases any earlier hold. `hold` is the new one, and may be empty. */
  | { readonly type: 'roll'; readonly hold: readonly Edit[] }
  /** Stops a rollout that is under way, in place of any earlier hold. */
  | ({ readonly type: 'hold' } & Hold)
  /** The rollout goes on, and stays marked as `repair`'s own. */
  | { readonly type: 'release' }
  /** The rollout is over, so the mark goes, and any hold with it. */
  | { readonly type: 'unmark' }
  /** `serves` is false for a pod that is not ready, whose loss costs nothing. */
  | { readonly type: 'evict'; readonly pod: ScannedObject; readonly serves: boolean }
  /** Gives up the fields that an earlier write took. */
  | { readonly type: 'disown' };

/** What an action writes to the workload, apart from its template. */
export function editsOf(action: Action, workload: KubeObject): Edit[] {
  const hold = 'hold' in action ? action.hold : [];
  const mark = action.type === 'unmark' || hold.length > 0 ? [] : markWithoutHold();
  return [...releaseOf(workload), ...hold, ...mark];
}

export type Step = Action | Wait | Stop;

/** What this run has done to the owner. A new run needs none of it to finish the owner. */
export interface History {
  /** The uids of the pods that existed before the first write. Undefined until that write. */
  readonly original: ReadonlySet<string> | undefined;
  /** The uids of the pods that it has evicted, or may have. */
  readonly evicted: readonly string[];
  readonly hasRolled: boolean;
  /** Of the rollout that it has started or released. */
  readonly approved?: RolloutSize | undefined;
}

export const NO_HISTORY: History = { original: undefined, evicted: [], hasRolled: false };

const CAME_BACK_WRONG =
  'Its new pods have drifted too. Look for the slice keys in whatever creates them, and run berth check.';
const REVERTED =
  'Its template was put right, and is wrong again. Correct it where it comes from: in its operator, or in Git.';
const WOULD_RESTART_AGAIN =
  'It has changed since its first eviction, and only a rollout can mend it now, which would restart the new pods too. Give it room for an eviction, or run repair again to roll it.';
const BY_HAND: Partial<Record<Plan['method'], string>> = {
  recreate: 'It has no controller to bring it back, so repair does not delete it.',
  interrupt:
    "Its pods would lose their work. Let them finish, or evict them yourself. One with the mesh's sidecar may never finish.",
  resume: 'It is paused. Resume it, and run repair again.',
};

export function nextStep(observed: ObservedOwner, context: PlanContext, history: History): Step {
  const availability = availabilityOf(observed);
  // A write that races a Deployment's first change of status can cost it its progress deadline.
  if (hasRepairManager(observed.workload))
    return availability.rollout.observed ? { type: 'disown' } : wait(FOR_CONTROLLER);
  const hold = nextHold(observed, availability, history.approved);
  if (hold) return { type: 'hold', ...hold };
  const plan = planOf(observed, context, availability);
  const ending = isHeld(observed.workload)
    ? mayRelease(observed, plan, availability) && release(observed, availability)
    : tidyMark(observed, availability);
  return ending || follow(observed, plan, availability, history);
}

/** For an owner that is not held, and needs no hold. */
function tidyMark(
  { workload }: ObservedOwner,
  { rollout, isRolling }: Availability,
): Action | undefined {
  if (!isMarked(workload) || !rollout.observed) return undefined;
  if (!isRolling) return { type: 'unmark' };
  return isLifted(workload) ? { type: 'release' } : undefined;
}

function release(observed: ObservedOwner, availability: Availability): Step {
  if (!availability.isRolling) return { type: 'unmark' };
  const obstacle = whyRolloutBreaksBudget(availability);
  if (obstacle) return stop('skipped', obstacle, ...describeHold(observed.workload));
  return untilBudgetsAllowRollout(observed, availability) ?? { type: 'release' };
}

function follow(
  observed: ObservedOwner,
  plan: Plan,
  availability: Availability,
  history: History,
): Step {
  const byHand = BY_HAND[plan.method];
  if (byHand) return stop('manual', ...plan.notes, byHand);
  if (plan.method === 'unsafe') {
    const hasNewPods = history.original !== undefined || isUnfinished(availability);
    return (hasNewPods ? untilStarted(availability) : undefined) ?? stop('skipped', ...plan.notes);
  }
  if (plan.method === 'none') return conclude(observed, plan, availability, history);
  if (!availability.rollout.observed) return wait(FOR_CONTROLLER);
  return plan.method === 'roll'
    ? beforeRollout(observed, plan, availability, history)
    : replace(observed, plan, availability, history);
}

function beforeRollout(
  observed: ObservedOwner,
  plan: Plan,
  availability: Availability,
  history: History,
): Step {
  const { rollout, pods } = availability;
  if (history.hasRolled) return stop('failed', plan.evictions[0] ? CAME_BACK_WRONG : REVERTED);
  if (history.evicted.some((uid) => !pods.some((pod) => pod.uid === uid)))
    return stop('skipped', WOULD_RESTART_AGAIN);
  const forPods = untilStarted(availability);
  if (forPods) return forPods;
  if (rollout.style === 'parallel' && pods.length < rollout.desired)
    return untilReady(availability);
  const hold = holdOf(observed, availability);
  return untilBudgetsAllowRollout(observed, availability) ?? { type: 'roll', hold };
}

function replace(
  observed: ObservedOwner,
  plan: Plan,
  availability: Availability,
  history: History,
): Step {
  const { ready, stopping } = availability;
  const [pod] = plan.evictions;
  const isNew = ({ uid }: ScannedObject): boolean => history.original?.has(uid) === false;
  if (plan.evictions.some(isNew)) return stop('failed', CAME_BACK_WRONG);
  // An owner that does not say how many pods it wants can be counted only while none is on its way out.
  if (stopping[0] && !observed.workload && observed.replicas === undefined)
    return wait(`pod/${stopping[0].name} to stop`);
  if (pod && !ready.includes(pod)) return evict(pod, availability, history);
  const pause = untilSteady(observed, availability);
  if (pause || pod === undefined) return pause ?? untilReady(availability);
  return untilMayGo(pod, observed, availability) ?? evict(pod, availability, history);
}

function untilMayGo(
  pod: ScannedObject,
  observed: ObservedOwner,
  { rollout, budgets, stopping, attainable }: Availability,
): Wait | undefined {
  if (rollout.available < attainable) return wait('its pods to pass minReadySeconds');
  // A budget may still count the pods that are stopping.
  const short = budgets.find(
    (budget) => budget.selects(pod.labels) && budget.spare - stopping.length < 1,
  );
  return (
    untilNeighbourHasRolled(observed) ??
    (short && wait(`PodDisruptionBudget ${short.name} to let pod/${pod.name} go`))
  );
}

function evict(pod: ScannedObject, { ready }: Availability, { original }: History): Step {
  return original && !original.has(pod.uid)
    ? stop('failed', CAME_BACK_WRONG)
    : { type: 'evict', pod, serves: ready.includes(pod) };
}

/** There is nothing more to restart. The owner is done once its pods are ready. */
function conclude(
  observed: ObservedOwner,
  { notes }: Plan,
  availability: Availability,
  { original }: History,
): Step {
  const isUntouched = original === undefined;
  const findings = objectsOf(observed).flatMap((each) => each.findings);
  // No earlier run can have begun an owner like this.
  const isOutOfReach = findings.some(({ fix, audited }) => audited || fix === 'blocked');
  const isHalfway = isUnfinished(availability) || isHeld(observed.workload);
  if (notes.length > 0 && isUntouched && (isOutOfReach || !isHalfway))
    return stop('manual', ...notes);
  const pause = untilSteady(observed, availability);
  if (pause) return pause;
  const isMending = findings.some(({ fix, audited }) => fix === 'wait' && !audited);
  if (isMending && !isUntouched) return wait("Berth's controller");
  return stop(notes.length > 0 ? 'manual' : 'done', ...notes);
}
