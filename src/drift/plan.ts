/** How one owner's findings are mended. `drift` prints this plan, and `repair` follows it step by step. */
import type { Inspection } from '../installation/inspection.js';
import { summarise } from '../runtime/summarise.js';
import { adviceOnBudget, adviceOnLeftBehind, adviceOnOwnKeys, adviceOnStuck } from './advice.js';
import {
  availabilityOf,
  describeStuck,
  downInRollout,
  floorOf,
  isFixable,
  roomIn,
  whyNoRestartHelps,
  type Availability,
} from './availability.js';
import { describeHold, heldPartitionOf, isHeldByOnDelete } from './hold.js';
import type { ObservedOwner } from './observe.js';
import { isStateful, ordinalOf } from './rollout.js';
import { hasGapBelowRollout, needsOnDelete, whyUnreadyPodIsOvertaken } from './unready-first.js';
import { isBare, objectsOf, type ScannedObject } from './scan.js';

export type PlanContext = Pick<Inspection, 'configuration'>;

export interface Plan {
  /**
   * `repair` does these:
   * - `roll`: change the template, so that the controller replaces the pods.
   * - `follow`: a rollout that is under way replaces them.
   * - `evict`: one pod at a time.
   *
   * The user does these:
   * - `recreate`: a pod without a controller.
   * - `interrupt`: evict pods that would lose their work.
   * - `resume`: a paused Deployment.
   *
   * And with these, nothing is restarted:
   * - `unsafe`: every way would break the floor, or could not end.
   * - `none`: nothing is wrong that a restart would mend.
   */
  readonly method:
    'roll' | 'follow' | 'evict' | 'recreate' | 'interrupt' | 'resume' | 'unsafe' | 'none';
  /** The pods to evict, in order. In a rollout, they are those that it would not get past. */
  readonly evictions: readonly ScannedObject[];
  readonly restarts: number;
  /** The fewest pods that stay ready. */
  readonly fewestReady: number;
  /** What the plan does not cover, and why. */
  readonly notes: readonly string[];
}

type Choice = Pick<Plan, 'method'> & Partial<Plan>;

export function isForRepair({ method }: Plan): boolean {
  return method === 'roll' || method === 'follow' || method === 'evict';
}

/** A pure function of what has been observed. */
export function planOf(
  observed: ObservedOwner,
  { configuration }: PlanContext,
  availability = availabilityOf(observed),
): Plan {
  const nothing = { evictions: [], restarts: 0, fewestReady: availability.ready.length };
  const findings = objectsOf(observed).flatMap((each) => each.findings);
  const doubt = whyFindingsMayBeWrong(findings, configuration);
  if (doubt) return { ...nothing, method: 'none', notes: [doubt] };
  const notes = [...new Set(findings.flatMap((finding) => whyNoRestartHelps(finding) ?? []))];
  notes.push(...describeHold(observed.workload));
  if (findings.some(({ fix }) => fix === 'blocked')) return { ...nothing, method: 'none', notes };
  if (findings.length > 0 && findings.every(({ fix, audited }) => fix === 'wait' && !audited))
    notes.push("Berth's controller will put this right.");
  const choice = choose(observed, availability);
  const left = choice.method === 'unsafe' ? [] : adviceOnLeftBehind(observed, availability);
  return { ...nothing, ...choice, notes: [...notes, ...left, ...(choice.notes ?? [])] };
}

/** Berth may be running with a configuration other than the one that the findings come from. */
function whyFindingsMayBeWrong(
  findings: ScannedObject['findings'],
  configuration: PlanContext['configuration'],
): string | undefined {
  if (configuration === 'partial' && findings.length > 0)
    return 'The installed configuration has keys that this command does not know, so nothing is restarted. Use the installed version of berth, or pass --config.';
  return configuration === 'guessed' && findings.some(({ removes }) => removes)
    ? 'The configuration was guessed, so nothing is offered that takes it off a slice. Pass --config, or ask an administrator.'
    : undefined;
}

function choose(observed: ObservedOwner, availability: Availability): Choice {
  const { rollout, wrong, isRolling } = availability;
  const isTemplateWrong = observed.template !== undefined && isFixable(observed.template);
  if (!isTemplateWrong && wrong.length === 0) return { method: 'none' };
  if (isBare(observed)) return { method: 'recreate' };
  if (observed.owner.kind === 'Job' || wrong.some((pod) => pod.runsToCompletion))
    return { method: 'interrupt', evictions: wrong };
  const ownKeys = adviceOnOwnKeys(observed, availability);
  if (ownKeys) return unsafe(ownKeys);
  if (observed.templateDoubt !== undefined)
    return unsafe(
      `Its template lacks the slice's keys and could not be judged, so pods restarted now might have to restart again. A dry-run Deployment was refused: ${observed.templateDoubt}. Mend that, or ask an administrator to run berth repair.`,
    );
  if (rollout.paused) return byResuming(isTemplateWrong, observed, availability);
  if (isTemplateWrong) return byRollout('roll', observed, availability);
  return isRolling
    ? byRollout('follow', observed, availability)
    : byEviction(observed, availability);
}

/** Resuming is offered only if what follows it is safe. It starts any rollout that the pause has kept back. */
function byResuming(
  isTemplateWrong: boolean,
  observed: ObservedOwner,
  availability: Availability,
): Choice {
  const { rollout, pods } = availability;
  const resumed =
    isTemplateWrong || pods.some((pod) => rollout.isOutdated(pod))
      ? byRollout('roll', observed, availability)
      : byEviction(observed, availability);
  return resumed.method === 'unsafe'
    ? unsafe(...(resumed.notes ?? []), 'It is paused too. Resume it only after that.')
    : { method: 'resume' };
}

function byEviction(observed: ObservedOwner, availability: Availability): Choice {
  const { rollout, wrong, ready, stuck, attainable, operator } = availability;
  // An ordered StatefulSet makes no pod until those below it are ready.
  const wouldReturn = (pod: ScannedObject): boolean =>
    rollout.style !== 'ordered' || stuck.every((other) => ordinalOf(other) > ordinalOf(pod));
  const unready = wrong.filter((pod) => !ready.includes(pod) && wouldReturn(pod));
  const evict = (evictions: readonly ScannedObject[], fewestReady: number): Choice => ({
    method: 'evict',
    evictions,
    restarts: evictions.length,
    fewestReady: Math.min(fewestReady, ready.length),
  });
  if (unready.length === wrong.length) return evict(wrong, ready.length);
  const limit = whyFloorForbidsEviction(availability);
  const obstacle = limit ?? whyEvictionIsRefused(availability);
  if (obstacle === undefined) return evict(wrong, attainable - 1);

  const reasons = [obstacle];
  if (limit && rollout.maxSurge > 0) {
    const rolled = operator
      ? unsafe(`${operator} owns it, and would undo a rollout.`)
      : byRollout('roll', observed, availability);
    if (rolled.method === 'roll') return rolled;
    reasons.push(...(rolled.notes ?? []));
  }
  return unready.length > 0
    ? { ...evict(unready, ready.length), notes: reasons }
    : unsafe(...reasons);
}

function whyFloorForbidsEviction(availability: Availability): string | undefined {
  const { rollout, budgets, attainable, stuck } = availability;
  const down = rollout.desired - attainable + 1;
  const tight = budgets.find((budget) => roomIn(budget, availability) < down);
  if (down <= rollout.maxUnavailable && tight === undefined) return undefined;
  const rule = tight ? `PodDisruptionBudget ${tight.name}` : 'Its strategy';
  if (stuck.length > 0)
    return `${rule} lets no more pods go while ${describeStuck(availability)}. ${adviceOnStuck(availability)}`;
  return tight
    ? `${rule} lets none of its pods go. ${adviceOnBudget(tight, availability, down)}`
    : `${rule} lets none of its pods go. Raise its maxUnavailable.`;
}

function whyEvictionIsRefused({ wrong, budgets }: Availability): string | undefined {
  for (const { name, labels } of wrong) {
    const names = budgets.filter((budget) => budget.selects(labels)).map((budget) => budget.name);
    if (names.length > 1)
      return `Kubernetes cannot evict pod/${name}, because more than one PodDisruptionBudget selects it: ${summarise(names)}. Keep one of them.`;
  }
  return undefined;
}

function byRollout(
  method: 'roll' | 'follow',
  observed: ObservedOwner,
  availability: Availability,
): Choice {
  const { rollout, pods, ready, wrong } = availability;
  const replaced = pods.filter((pod) => !rollout.whyHeld(pod));
  const partition = method === 'roll' ? undefined : heldPartitionOf(observed.workload ?? {});
  const obstacle =
    replaced.length === 0 ? undefined : whyRolloutIsUnsafe(method, observed, availability);
  if (obstacle) return unsafe(obstacle);
  // A StatefulSet waits for a pod that is not ready, where the other controllers replace it unless held.
  const isOnDelete =
    method === 'roll' ? needsOnDelete(availability) : isHeldByOnDelete(observed.workload ?? {});
  // Below a partition, an evicted pod would come back from the old revision.
  const returnsNew = (pod: ScannedObject): boolean =>
    partition === undefined || ordinalOf(pod) >= rollout.firstOrdinal + partition;
  const unready = wrong.filter((pod) => !ready.includes(pod) && returnsNew(pod));
  const evictions = isStateful(rollout) || isOnDelete ? unready : [];
  // An operator's OnDelete pods are outdated by a new template, and are then the operator's.
  const restarted = method === 'roll' ? replaced : wrong;
  return {
    method,
    evictions,
    restarts: restarted.length,
    fewestReady: Math.min(
      ready.length,
      downInRollout(availability) > 0 ? floorOf(availability) : rollout.desired,
    ),
  };
}

function whyRolloutIsUnsafe(
  method: 'roll' | 'follow',
  observed: ObservedOwner,
  availability: Availability,
): string | undefined {
  const stall = whyRolloutCannotEnd(observed, availability);
  if (method === 'roll')
    return stall ?? whyRolloutBreaksBudget(availability) ?? whyUnreadyPodIsOvertaken(availability);
  const isHeldAtGap =
    heldPartitionOf(observed.workload ?? {}) !== undefined && hasGapBelowRollout(availability);
  return stall ?? (isHeldAtGap ? whyUnreadyPodIsOvertaken(availability) : undefined);
}

export function whyRolloutCannotEnd(
  { surgeObstacle }: ObservedOwner,
  availability: Availability,
): string | undefined {
  const { rollout, stuck, attainable } = availability;
  const { style, desired, maxSurge, maxUnavailable } = rollout;
  // A DaemonSet's pod that is down uses up a place in its rollout. Only a rolling Deployment leaves it behind.
  const places = style === 'nodes' ? maxSurge || maxUnavailable : 1;
  if (style !== 'replicas' && stuck.length > 0 && Math.max(desired - attainable, 1) >= places)
    return `Its rollout cannot end while ${describeStuck(availability)}. ${adviceOnStuck(availability)}`;
  return (
    surgeObstacle &&
    `Its rollout must start a new pod before it stops an old one, and cannot: ${surgeObstacle}. Set its maxUnavailable to 1 and its maxSurge to 0.`
  );
}

export function whyRolloutBreaksBudget(availability: Availability): string | undefined {
  const down = downInRollout(availability);
  const tight = availability.budgets.find((budget) => roomIn(budget, availability) < down);
  if (tight === undefined || down === 0) return undefined;
  const room = Math.max(roomIn(tight, availability), 0);
  // A StatefulSet cannot surge, so its rollout takes down at least one.
  const canLower = room > 0 || !isStateful(availability.rollout);
  const other = canLower ? 'have its strategy take down fewer' : undefined;
  return `Its rollout may take down ${down} at once, and PodDisruptionBudget ${tight.name} allows ${room}. ${adviceOnBudget(tight, availability, down, other)}`;
}

function unsafe(...notes: string[]): Choice {
  return { method: 'unsafe', notes };
}
