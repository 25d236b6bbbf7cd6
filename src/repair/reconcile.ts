/** The loop for one owner: observe, ask for the next step, take it, and observe again. */
import { ApiError, retryAfterMs } from '../cluster/api-errors.js';
import { availabilityOf, isUnfinished } from '../drift/availability.js';
import { describeHold, isHeld, isLifted } from '../drift/hold.js';
import type { ObservedOwner } from '../drift/observe.js';
import type { PlanContext } from '../drift/plan.js';
import { formatDuration } from '../kube/duration.js';
import { sleep, type Clock } from '../runtime/clock.js';
import { UnavailableError } from '../runtime/errors.js';
import { hasRepairManager } from './field-ownership.js';
import { sizeOf, type Hold } from './holds.js';
import { isPassing } from './retry.js';
import { NO_HISTORY, nextStep, type Action, type History, type Step } from './step.js';
import { stop, type Stop } from './waits.js';

/** All of the I/O. Each call throws an UnavailableError if the API server fails it. */
export interface OwnerClient {
  /** Undefined if the owner no longer exists. */
  observe(): Promise<ObservedOwner | undefined>;
  /** It throws an UnsafeError, and changes nothing, if a dry run shows that the action would do harm. */
  take(action: Action, observed: ObservedOwner): Promise<void>;
}

export class UnsafeError extends Error {}

export interface ReconcileOptions extends PlanContext {
  readonly clock: Clock;
  readonly timeoutMs: number;
  readonly signal: AbortSignal;
}

export interface Outcome {
  readonly status: Stop['status'] | 'interrupted';
  readonly notes: readonly string[];
  /** The cause may be the slice itself, so no other owner may be started. */
  readonly haltsRun: boolean;
}

/** A small rollout is seen to end at once, and a long one costs the API server few reads. */
const POLL_MS = { first: 200, last: 2000 };
/** A budget's status trails its pods, so a verdict that may rest on it must hold for this long. */
const CONFIRM_MS = 1000;
/** An API server that is starting answers 401, 403 or 500 for a moment. After this long, it means it. */
const DOUBT_MS = 5000;

const LIFTED =
  'Another write, such as an apply of its manifest, lifted its hold. Until repair looked again, its rollout could go below its floor.';
const HELD_UNTIL: Record<Hold['until'], string> = {
  pods: 'its unready pods are replaced or ready',
  budgets: 'it is seen to fit its disruption budgets',
  addresses: 'its first new pods are ready on the slice',
};

export class Reconciler {
  readonly #client: OwnerClient;
  readonly #options: ReconcileOptions;
  readonly #report: (progress: string) => void;
  #history = NO_HISTORY;
  #observed: ObservedOwner | undefined;
  /** The last thing that it waited for. */
  #awaited = '';
  /** A verdict or an error that is not believed yet, and when it was first seen. */
  #doubt: { readonly subject: string; readonly since: number } | undefined;
  #pollMs = POLL_MS.first;
  #wasLifted = false;

  constructor(client: OwnerClient, options: ReconcileOptions, report: (progress: string) => void) {
    this.#client = client;
    this.#options = options;
    this.#report = report;
  }

  /** It can be called again, to see that an owner is still done. */
  async run(): Promise<Outcome> {
    const outcome = await this.#loop();
    return this.#wasLifted ? { ...outcome, notes: [...outcome.notes, LIFTED] } : outcome;
  }

  async #loop(): Promise<Outcome> {
    const { clock, signal, timeoutMs } = this.#options;
    const deadline = clock.monotonic() + timeoutMs;
    while (!signal.aborted) {
      const next = await this.#pass().catch((error: unknown) => this.#recover(error));
      if (typeof next !== 'number') return this.#outcome(next);
      if (next > 0 && clock.monotonic() >= deadline) return this.#outcome(this.#timedOut());
      if (next > 0) await sleep(clock, Math.min(next, deadline - clock.monotonic()), signal);
    }
    return this.#interrupted();
  }

  /** Resolves with the end, or with how long to sleep. */
  async #pass(): Promise<Stop | number> {
    const observed = await this.#observe();
    if (observed === undefined) return stop('skipped', 'It has been deleted.');
    this.#wasLifted ||= isLifted(observed.workload);
    const step = nextStep(observed, this.#options, this.#history);
    if (this.#mayRestOnBudget(step, observed) && this.#isInDoubt(step.type, CONFIRM_MS))
      return this.#waitFor('its disruption budget to be counted');
    if (step.type === 'stop') return step;
    if (step.type !== 'wait') return this.#take(step, observed);
    this.#doubt = undefined;
    // A pod that someone else started has had some of its time already.
    const { clock, timeoutMs } = this.#options;
    const isOverdue = !this.#history.original && clock.now() - (step.since ?? Infinity) > timeoutMs;
    const delay = this.#waitFor(step.awaited);
    return isOverdue ? this.#timedOut() : delay;
  }

  async #observe(): Promise<ObservedOwner | undefined> {
    const observed = await this.#client.observe();
    // A controller that does not say how many pods it wants had the right number before the first eviction.
    const replicas = observed?.replicas ?? this.#history.original?.size;
    return (this.#observed = observed && { ...observed, replicas });
  }

  async #take(action: Action, observed: ObservedOwner): Promise<number> {
    if (this.#options.signal.aborted) return 0;
    const before = this.#history;
    // A write may land although its answer is lost. Only a refusal proves that it did not.
    this.#history = historyAfter(action, observed, before);
    await this.#client.take(action, observed).catch((error: unknown) => {
      if (error instanceof UnsafeError || (error instanceof ApiError && error.status <= 500))
        this.#history = before;
      throw error;
    });
    if (action.type === 'roll') this.#history = { ...this.#history, hasRolled: true };
    if (action.type === 'hold') this.#history = { ...this.#history, approved: undefined };
    const progress = describeAction(action, observed);
    if (progress) this.#report(progress);
    this.#doubt = undefined;
    this.#awaited = 'its last step to take effect';
    this.#pollMs = POLL_MS.first;
    return this.#pollMs;
  }

  #recover(error: unknown): Stop | number {
    if (error instanceof UnsafeError) return stop('skipped', error.message);
    if (!(error instanceof UnavailableError)) throw error;
    // A write is refused if the workload has changed since it was observed, and each change is a new case.
    const subject = `error at generation ${JSON.stringify(this.#observed?.workload?.metadata?.generation)}`;
    if (!isPassing(error) && !this.#isInDoubt(subject, DOUBT_MS))
      return stop('skipped', error.message);
    return Math.max(this.#waitFor(`the API server (${error.message})`), retryAfterMs(error));
  }

  #mayRestOnBudget(step: Step, { budgets = [] }: ObservedOwner): boolean {
    return budgets.length > 0 && step.type === 'stop' && step.status === 'skipped';
  }

  #isInDoubt(subject: string, forMs: number): boolean {
    const now = this.#options.clock.monotonic();
    if (this.#doubt?.subject !== subject) this.#doubt = { subject, since: now };
    return now - this.#doubt.since < forMs;
  }

  #waitFor(awaited: string): number {
    if (awaited !== this.#awaited) this.#report(`waiting for ${awaited}`);
    this.#awaited = awaited;
    return (this.#pollMs = Math.min(this.#pollMs * 1.2, POLL_MS.last));
  }

  #timedOut(): Stop {
    const limit = formatDuration(this.#options.timeoutMs);
    return stop('failed', `Timed out after ${limit}, waiting for ${this.#awaited}.`);
  }

  #outcome({ status, notes }: Stop): Outcome {
    const observed = this.#observed;
    if (status === 'done' || status === 'manual' || observed === undefined)
      return { status, notes, haltsRun: false };
    const availability = availabilityOf(observed);
    const isTouched = this.#history.original !== undefined;
    const progress = isTouched ? [describeProgress(observed)] : [];
    const hasSuspect = availability.starting.some(({ unschedulable }) => !unschedulable);
    return {
      status: isTouched && availability.isRolling ? 'failed' : status,
      notes: [...new Set([...notes, ...progress, ...describeHold(observed.workload)])],
      haltsRun: (isTouched && hasSuspect) || (status === 'failed' && isUnfinished(availability)),
    };
  }

  async #interrupted(): Promise<Outcome> {
    try {
      const last = await this.#observe();
      if (last && hasRepairManager(last.workload))
        await this.#client.take({ type: 'disown' }, last);
    } catch (error) {
      // The report is then of the observation before, and the next run gives up the fields.
      if (!(error instanceof UnavailableError)) throw error;
    }
    const observed = this.#observed;
    const notes = observed ? [describeProgress(observed), ...describeHold(observed.workload)] : [];
    return { status: 'interrupted', notes, haltsRun: true };
  }
}

function historyAfter(action: Action, observed: ObservedOwner, before: History): History {
  if (['disown', 'hold', 'unmark'].includes(action.type)) return before;
  const availability = availabilityOf(observed);
  const original = before.original ?? new Set(availability.pods.map(({ uid }) => uid));
  return action.type === 'evict'
    ? { ...before, original, evicted: [...before.evicted, action.pod.uid] }
    : { ...before, original, approved: sizeOf(availability) };
}

function describeAction(action: Action, { workload }: ObservedOwner): string | undefined {
  if (action.type === 'disown') return undefined;
  if (action.type === 'evict') return `evicted pod/${action.pod.name}`;
  if (action.type === 'release' || action.type === 'unmark')
    return isHeld(workload) ? 'rollout released' : undefined;
  if (action.type === 'hold')
    return `rollout held ${isLifted(workload) ? 'again ' : ''}until ${HELD_UNTIL[action.until]}`;
  return action.hold.length > 0
    ? `template changed, and rollout held until ${HELD_UNTIL.addresses}`
    : 'template changed';
}

function describeProgress(observed: ObservedOwner): string {
  const { rollout, ready, wrong, starting, isRolling } = availabilityOf(observed);
  const counts = `It has ${ready.length} of ${rollout.desired} pods ready, ${starting.length} starting and ${wrong.length} still to replace.`;
  return isRolling && !isHeld(observed.workload)
    ? `${counts} Its rollout is in flight, and goes on without repair.`
    : counts;
}
