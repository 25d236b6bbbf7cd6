/** What an owner may have to wait for. Each `until` gives undefined once there is no need. */
import { downInRollout, floorOf, isAtStrength, type Availability } from '../drift/availability.js';
import type { ObservedOwner } from '../drift/observe.js';
import { whyRolloutCannotEnd } from '../drift/plan.js';
import type { ScannedObject } from '../drift/scan.js';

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

export const FOR_CONTROLLER = 'its controller to see the last change';

export function untilBudgetsAllowRollout(
  observed: ObservedOwner,
  availability: Availability,
): Wait | undefined {
  const { rollout, budgets, ready } = availability;
  const down = downInRollout(availability);
  if (down === 0) return undefined;
  // Its pods that are down already count towards what the rollout takes down, and any surplus goes too.
  const needed = down - (rollout.desired - ready.length);
  const short = budgets.find(({ isCurrent, spare }) => !isCurrent || spare < needed);
  return (
    untilNeighbourHasRolled(observed) ??
    (short && wait(`PodDisruptionBudget ${short.name} to allow a rollout`))
  );
}

/** Between two of its waves a budget seems to have room, and the next wave does not ask. */
export function untilNeighbourHasRolled({ rollingNeighbour }: ObservedOwner): Wait | undefined {
  const { title, budget } = rollingNeighbour ?? {};
  return title === undefined
    ? undefined
    : wait(`the rollout of ${title}, which shares PodDisruptionBudget ${budget}`);
}

/** Undefined if no rollout is under way, and every pod that can be ready is. */
export function untilSteady(
  observed: ObservedOwner,
  availability: Availability,
): Wait | Stop | undefined {
  const { rollout, isRolling } = availability;
  if (!rollout.observed) return wait(FOR_CONTROLLER);
  if (isRolling) {
    const obstacle = whyRolloutCannotEnd(observed, availability);
    if (obstacle) return stop('skipped', obstacle);
    if (rollout.failure) return stop('failed', `Its rollout has failed: ${rollout.failure}`);
  }
  const isShort = isRolling || !isAtStrength(availability);
  return untilStarted(availability) ?? (isShort ? untilReady(availability) : undefined);
}

export function untilStarted(availability: Availability): Wait | Stop | undefined {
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

export function untilReady(availability: Availability): Wait {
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

export function wait(awaited: string): Wait {
  return { type: 'wait', awaited };
}

export function stop(status: Stop['status'], ...notes: string[]): Stop {
  return { type: 'stop', status, notes };
}
