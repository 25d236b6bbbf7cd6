/** Many owners: which go first, which may go together, and when to start no more. */
import { availabilityOf, isUnfinished } from '../drift/availability.js';
import type { ObservedOwner } from '../drift/observe.js';
import { groupBy } from '../runtime/group-by.js';
import { cannotBeHeld } from './holds.js';
import { Reconciler, type Outcome, type OwnerClient, type ReconcileOptions } from './reconcile.js';

export interface RunOptions extends ReconcileOptions {
  readonly concurrency: number;
  /** Those that have nothing to do with the run. They go last, so that they hold up no other. */
  readonly bystanders?: ReadonlySet<ObservedOwner>;
  clientFor(owner: ObservedOwner): OwnerClient;
  /** `position` counts from 1, in the order of starting. */
  report(owner: ObservedOwner, position: number, progress: string): void;
}

/** An owner that was not started has no outcome. Those under way are always seen to their end. */
export async function runOwners(
  owners: readonly ObservedOwner[],
  options: RunOptions,
): Promise<Map<ObservedOwner, Outcome>> {
  const outcomes = new Map<ObservedOwner, Outcome>();
  const reconcilers = new Map<ObservedOwner, Reconciler>();
  let isHalted = false;
  const mayStart = (): boolean => !isHalted && !options.signal.aborted;

  const reconcile = async (owner: ObservedOwner): Promise<void> => {
    const position = [...reconcilers.keys(), owner].indexOf(owner) + 1;
    const report = (progress: string): void => options.report(owner, position, progress);
    const reconciler =
      reconcilers.get(owner) ?? new Reconciler(options.clientFor(owner), options, report);
    reconcilers.set(owner, reconciler);
    const outcome = await reconciler.run();
    if (outcome.status !== outcomes.get(owner)?.status) report(outcome.status);
    outcomes.set(owner, outcome);
    isHalted ||= outcome.haltsRun;
  };
  const runAll = async (queue: ObservedOwner[]): Promise<void> => {
    const running = new Map<ObservedOwner, Promise<unknown>>();
    while (running.size > 0 || (queue.length > 0 && mayStart())) {
      const hasRoom = running.size < options.concurrency && mayStart();
      const index = hasRoom ? queue.findIndex((owner) => !sharesBudget(owner, running.keys())) : -1;
      const [owner] = index < 0 ? [] : queue.splice(index, 1);
      if (owner === undefined) await Promise.race(running.values());
      else
        running.set(
          owner,
          reconcile(owner).then(() => running.delete(owner)),
        );
    }
  };

  const turns = groupBy(owners, (owner) =>
    options.bystanders?.has(owner) ? 'bystander' : turnOf(owner),
  );
  const inTurn = (...names: Turn[]): ObservedOwner[] =>
    names.flatMap((name) => turns.get(name) ?? []);
  await runAll(inTurn('unfinished'));
  await runAll(inTurn('rolling', 'ordinary', 'all-at-once'));
  await runAll(inTurn('bystander'));
  // An early owner may have lost its pods since, as when it needed a later one.
  await runAll(owners.filter((owner) => outcomes.get(owner)?.status === 'done'));
  return outcomes;
}

/**
 * - `rolling`: others under its budget would wait for it, and it may be held.
 * - `all-at-once`: its rollout cannot be held, so the others try the slice first.
 */
type Turn = 'unfinished' | 'rolling' | 'ordinary' | 'all-at-once' | 'bystander';

function turnOf(owner: ObservedOwner): Turn {
  const availability = availabilityOf(owner);
  if (isUnfinished(availability)) return 'unfinished';
  if (availability.isRolling) return 'rolling';
  return cannotBeHeld(availability) ? 'all-at-once' : 'ordinary';
}

/** Two rollouts under one budget could each take its last disruption. */
function sharesBudget(
  { namespace, budgets = [] }: ObservedOwner,
  others: Iterable<ObservedOwner>,
): boolean {
  return [...others].some(
    (other) =>
      other.namespace === namespace &&
      other.budgets?.some(({ name }) => budgets.some((budget) => budget.name === name)),
  );
}
