/** The next step for one owner: a pure function of what is observed now. */
import {
  availabilityOf,
  downInRollout,
  floorOf,
  isUnfinished,
  type Availability,
} from '../drift/availability.js';
import type { ObservedOwner } from '../drift/observe.js';
import {
  overtaken,
  planOf,
  whyRolloutCannotEnd,
  type Plan,
  type PlanContext,
} from '../drift/plan.js';
import { objectsOf, type ScannedObject } from '../drift/scan.js';
import { hasRepairManager } from './field-ownership.js';

export type Action =
  | { readonly type: 'roll' }
  /** `serves` is false for a pod that is not ready, whose loss costs nothing. */
  | { readonly type: 'evict'; readonly pod: ScannedObject; readonly serves: boolean }
  /** Gives up the fields that an earlier write took. */
  | { readonly type: 'disown' };

export interface Wait {
  readonly type: 'wait';
  readonly awaited: string;
  /** Since when its pods have been starting, by the API server's clock. */
  readonly since?: number;
}

export interface Stop {
  readonly type: 'stop';
  readonly status: 'done' | 'manual' | 'skipped' | 'failed';
  readonly notes: readonly string[];
}

export type Step = Action | Wait | Stop;

/** What this run has done to the owner. It only keeps the run from going in circles, and a new run needs none of it. */
export interface History {
  /** The uids of the pods that existed before the first write. Undefined until that write. */
  readonly original: ReadonlySet<string> | undefined;
  readonly hasRolled: boolean;
}

export const NO_HISTORY: History = { original: undefined, hasRolled: false };

const FOR_CONTROLLER = 'its controller to see the last change';
const CAME_BACK_WRONG =
  'Its new pods have drifted too. Look for the slice keys in whatever creates them, and run berth check.';
const REVERTED =
  'Its template was put right, and is wrong again. Correct it where it comes from: in its operator, or in Git.';
const BY_HAND: Partial<Record<Plan['method'], string>> = {
  recreate: 'It has no controller to bring it back, so repair does not delete it.',
  interrupt: 'Its pods would lose their work. Let them finish, or evict them yourself.',
  resume: 'It is paused. Resume it, and run repair again.',
};

export function nextStep(observed: ObservedOwner, context: PlanContext, history: History): Step {
  const availability = availabilityOf(observed);
  // A write that races a Deployment's first change of status can cost it its progress deadline.
  if (hasRepairManager(observed.workload))
    return availability.rollout.observed ? { type: 'disown' } : wait(FOR_CONTROLLER);
  const plan = planOf(observed, context, availability);
  const byHand = BY_HAND[plan.method];
  if (byHand) return stop('manual', ...plan.notes, byHand);
  if (plan.method === 'unsafe') {
    const hasNewPods = history.original !== undefined || isUnfinished(availability);
    return (hasNewPods ? untilStarted(availability) : undefined) ?? stop('skipped', ...plan.notes);
  }
  if (plan.method === 'none') return conclude(observed, plan, availability, history);
  if (!availability.rollout.observed) return wait(FOR_CONTROLLER);
  return plan.method === 'roll'
    ? beforeRollout(plan, availability, history)
    : replace(observed, plan, availability, history);
}

function beforeRollout(plan: Plan, availability: Availability, history: History): Step {
  const { rollout, budgets, ready, pods } = availability;
  if (history.hasRolled) return stop('failed', plan.evictions[0] ? CAME_BACK_WRONG : REVERTED);
  const [first] = overtaken(plan.evictions, availability);
  if (first) return evict(first, availability, history);
  const forPods = untilStarted(availability);
  if (forPods) return forPods;
  if (rollout.style === 'parallel' && pods.length < rollout.desired)
    return untilReady(availability);
  // Pods of its own that are down already count towards what the rollout takes down.
  const down = downInRollout(availability);
  const needed = down - Math.max(rollout.desired - ready.length, 0);
  const short = budgets.find(({ isCurrent, spare }) => down > 0 && (!isCurrent || spare < needed));
  return short ? wait(`PodDisruptionBudget ${short.name} to allow a rollout`) : { type: 'roll' };
}

function replace(
  observed: ObservedOwner,
  plan: Plan,
  availability: Availability,
  history: History,
): Step {
  const { rollout, budgets, ready, stopping, attainable } = availability;
  const [pod] = plan.evictions;
  // An owner that does not say how many pods it wants can be counted only while none is on its way out.
  if (stopping[0] && !observed.workload && observed.replicas === undefined)
    return wait(`pod/${stopping[0].name} to stop`);
  if (pod && !ready.includes(pod)) return evict(pod, availability, history);
  const pause = untilSteady(observed, availability);
  if (pause || pod === undefined) return pause ?? untilReady(availability);
  if (rollout.available < attainable) return wait('its pods to pass minReadySeconds');
  // A budget may still count the pods that are stopping.
  const short = budgets.find(
    (budget) => budget.selects(pod.labels) && budget.spare - stopping.length < 1,
  );
  return short
    ? wait(`PodDisruptionBudget ${short.name} to let pod/${pod.name} go`)
    : evict(pod, availability, history);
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
  if (notes.length > 0 && isUntouched && (isOutOfReach || !isUnfinished(availability)))
    return stop('manual', ...notes);
  const pause = untilSteady(observed, availability);
  if (pause) return pause;
  const isMending = findings.some(({ fix, audited }) => fix === 'wait' && !audited);
  if (isMending && !isUntouched) return wait("Berth's controller");
  return stop(notes.length > 0 ? 'manual' : 'done', ...notes);
}

/** Undefined if no rollout is under way, and every pod that can be ready is. */
function untilSteady(observed: ObservedOwner, availability: Availability): Step | undefined {
  const { rollout, ready, attainable, isRolling } = availability;
  if (!rollout.observed) return wait(FOR_CONTROLLER);
  if (isRolling) {
    const obstacle = whyRolloutCannotEnd(observed, availability);
    if (obstacle) return stop('skipped', obstacle);
    if (rollout.failure) return stop('failed', `Its rollout has failed: ${rollout.failure}`);
  }
  const isShort = isRolling || ready.length < attainable;
  return untilStarted(availability) ?? (isShort ? untilReady(availability) : undefined);
}

function untilStarted(availability: Availability): Step | undefined {
  const { starting } = availability;
  const unconnected = starting.find(({ slice }) => slice?.state === 'no-address');
  if (unconnected) {
    const { name, slice } = unconnected;
    const remedy = slice?.finding?.reason.remedy ?? [];
    return stop(
      'failed',
      ...[`pod/${name} has no address on slice ${slice?.slice}.`, remedy].flat(),
    );
  }
  if (starting[0] === undefined) return undefined;
  return {
    ...wait(`${describeStart(starting[0])} (${describeCount(availability)})`),
    since: Math.max(...starting.map(({ since }) => since)),
  };
}

function describeStart({ name, ready, unschedulable, slice, node }: ScannedObject): string {
  if (unschedulable) return `pod/${name} to find a node`;
  if (ready) return `pod/${name} to get an address on slice ${slice?.slice}`;
  return `pod/${name} to be ready${node ? ` on node ${node}` : ''}`;
}

function untilReady(availability: Availability): Wait {
  const { isRolling, rollout } = availability;
  const refusal = rollout.refusal ? `; a new pod is refused: ${rollout.refusal}` : '';
  return wait(
    `${isRolling ? 'the rollout' : 'its pods'} (${describeCount(availability)}${refusal})`,
  );
}

function describeCount(availability: Availability): string {
  const { rollout, ready, budgets } = availability;
  const broken = budgets.find(({ isCurrent, spare }) => isCurrent && spare < 0);
  const limit = ready.length < floorOf(availability) ? ', below its floor' : '';
  return `${ready.length} of ${rollout.desired} ready${broken ? `, below PodDisruptionBudget ${broken.name}` : limit}`;
}

function wait(awaited: string): Wait {
  return { type: 'wait', awaited };
}

export function stop(status: Stop['status'], ...notes: string[]): Stop {
  return { type: 'stop', status, notes };
}
