/** The plan that `berth repair` shows, and the run that follows it. */
import { ApiError } from '../cluster/api-errors.js';
import { isLeaving } from '../drift/advice.js';
import { availabilityOf, isFixable } from '../drift/availability.js';
import { loadChain } from '../drift/findings.js';
import { isHeld, isMarked } from '../drift/hold.js';
import { Observer, type ObservedOwner } from '../drift/observe.js';
import { isForRepair, planOf, type Plan } from '../drift/plan.js';
import { reportOwner, type DriftGroup } from '../drift/report.js';
import { hasDrift, isBare, objectsOf, type ScannedOwner } from '../drift/scan.js';
import { LiveOwnerClient } from './client.js';
import { DryRun, type LiveInspection } from './dry-run.js';
import { hasRepairManager } from './field-ownership.js';
import { FirstReports } from './first-reports.js';
import { findMissingPermissions } from './permissions.js';
import { UnsafeError, type Outcome } from './reconcile.js';
import { isPassing } from './retry.js';
import { runOwners, type RunOptions } from './run.js';
import { NO_HISTORY, nextStep } from './step.js';

/** One owner in a run. This is also the shape of `-o json`. */
export interface OwnerReport extends Pick<
  DriftGroup,
  'namespace' | 'owner' | 'notes' | 'restarts' | 'warnings'
> {
  /**
   * - `planned`: not started.
   * - `manual`: what remains is for a person, as `notes` and `command` say.
   * - `skipped`: the next step would have done harm.
   */
  readonly status: 'planned' | Outcome['status'];
  readonly steps: readonly string[];
  /** The slices that its wrong pods are on, and the one that they belong on. */
  readonly from: readonly string[];
  readonly to: string | null;
  readonly replicas: number;
  readonly fewestReady: number;
  readonly command?: string | undefined;
}

export interface Job {
  readonly observed: ObservedOwner;
  readonly plan: Plan;
  readonly report: OwnerReport;
}

export interface Repair {
  readonly jobs: readonly Job[];
  /** See `RunOptions`. */
  readonly bystanders: ReadonlySet<ObservedOwner>;
  readonly missingPermissions: readonly string[];
}

/** It has the owners with drift, and those that are right but not ready, since an earlier run may have left them so. */
export async function planRepair(
  inspection: LiveInspection,
  owners: readonly ScannedOwner[],
  everyNamespace: boolean,
): Promise<Repair> {
  const isOnSlice = ({ pods }: ScannedOwner): boolean => pods.some(({ carries }) => carries);
  const concerned = new Set(
    owners.filter((owner) => hasDrift(owner) || isOnSlice(owner)).map((owner) => owner.namespace),
  );
  // A namespace that has left its slice bears no sign of it, so on the way out any may be halfway.
  const isAllConcerned = !everyNamespace || owners.flatMap(objectsOf).some(isLeaving);
  const isInScope = ({ namespace }: ScannedOwner): boolean =>
    !everyNamespace || !inspection.config.excludeNamespaces.includes(namespace);
  const isCandidate = (owner: ScannedOwner): boolean =>
    hasDrift(owner) ||
    hasRepairManager(owner.workload) ||
    isMarked(owner.workload) ||
    (isInScope(owner) && mayBeUnready(owner));
  const observer = new Observer(inspection);
  const jobs: Job[] = [];
  for (const owner of owners.filter(isCandidate)) {
    const job = await planOwner(inspection, await observer.observe(owner));
    if (job.report.status !== 'done') jobs.push(job);
  }
  const bystanders = jobs
    .map(({ observed }) => observed)
    .filter(({ namespace }) => !isAllConcerned && !concerned.has(namespace));
  const missingPermissions = await findMissingPermissions(inspection.transport, jobs);
  return { jobs, bystanders: new Set(bystanders), missingPermissions };
}

/** Only of the owners that `repair` might have restarted. */
function mayBeUnready(owner: ScannedOwner): boolean {
  const { pods } = owner;
  if (isBare(owner) || owner.owner.kind === 'Node' || pods.some((pod) => pod.runsToCompletion))
    return false;
  const isLeftOut = pods.some(({ slice }) => slice?.state === 'excluded' && slice.slice);
  const { ready, starting, rollout, isRolling } = availabilityOf({
    ...owner,
    budgets: [],
    downNodes: [],
  });
  return !isLeftOut && (isRolling || starting.length > 0 || ready.length < rollout.desired);
}

async function planOwner(inspection: LiveInspection, observed: ObservedOwner): Promise<Job> {
  const plan = planOf(observed, inspection);
  const step = nextStep(observed, inspection, NO_HISTORY);
  const { namespace, owner, command, warnings } = await reportOwner(inspection, observed);
  // A failure may have passed by the owner's turn. If not, it is the run that it must stop.
  const end = step.type === 'stop' && step.status !== 'failed' ? step : undefined;
  const report: OwnerReport = {
    namespace,
    owner,
    status: end?.status ?? 'planned',
    steps: end ? [] : stepsOf(observed, plan),
    ...slicesOf(observed, (await loadChain(inspection, namespace))?.slice),
    restarts: end ? 0 : plan.restarts,
    replicas: availabilityOf(observed).rollout.desired,
    fewestReady: plan.fewestReady,
    notes: step.type === 'stop' ? step.notes : plan.notes,
    warnings,
    command: isForRepair(plan) ? undefined : command,
  };
  return { observed, plan, report };
}

function slicesOf(
  observed: ObservedOwner,
  slice: string | undefined,
): Pick<OwnerReport, 'from' | 'to'> {
  const drifted = objectsOf(observed).filter(({ findings }) => findings.length > 0);
  const to = drifted.some(isLeaving) ? undefined : slice;
  return { from: [...new Set(drifted.flatMap(({ carries }) => carries ?? []))], to: to ?? null };
}

function stepsOf({ template, workload }: ObservedOwner, { method, evictions }: Plan): string[] {
  const steps = evictions.map(({ name }) => `evict pod/${name}`);
  if (method !== 'roll' && isHeld(workload))
    return [...steps, 'release its rollout once its new pods are ready on the slice'];
  if (method === 'evict') return steps;
  if (method === 'follow') return [...steps, 'wait for the rollout that is under way'];
  if (method !== 'roll')
    return hasRepairManager(workload) || isMarked(workload)
      ? ['give up the fields that an earlier repair took']
      : ['wait for its pods to be ready'];
  const change = template?.patch.length
    ? "take the slice's keys off its template"
    : 'have the webhook correct its template';
  const start =
    template && isFixable(template) ? change : 'restart it, since no pod may be evicted';
  return [`${start}, and wait for the rollout`, ...steps];
}

/** The reports, once a dry run has tried each plan. A run does that before each step instead. */
export async function tryRepair(
  inspection: LiveInspection,
  { jobs }: Repair,
): Promise<OwnerReport[]> {
  const reports: OwnerReport[] = [];
  for (const job of jobs) reports.push(await tryJob(inspection, job));
  return reports;
}

async function tryJob(
  inspection: LiveInspection,
  { observed, plan, report }: Job,
): Promise<OwnerReport> {
  const warnings = new Set(report.warnings);
  const dryRun = new DryRun(inspection, observed, warnings);
  try {
    if (plan.method === 'roll') await dryRun.rollout();
    else if (isForRepair(plan) && plan.evictions[0])
      await dryRun.replacement(plan.evictions[0].name);
    return { ...report, warnings: [...warnings] };
  } catch (error) {
    if (!(error instanceof UnsafeError || (error instanceof ApiError && !isPassing(error))))
      throw error;
    return { ...report, status: 'skipped', steps: [], restarts: 0, notes: [error.message] };
  }
}

export async function runRepair(
  inspection: LiveInspection,
  { jobs, bystanders }: Repair,
  options: Pick<RunOptions, 'concurrency' | 'timeoutMs' | 'signal' | 'report'>,
): Promise<OwnerReport[]> {
  const planned = jobs.filter(({ report }) => report.status === 'planned');
  const warnings = new Map(jobs.map((job) => [job.observed, new Set(job.report.warnings)]));
  const firstReports = new FirstReports(jobs.map(({ observed }) => observed));
  const outcomes = await runOwners(
    planned.map(({ observed }) => observed),
    {
      ...options,
      bystanders,
      configuration: inspection.configuration,
      clock: inspection.clock,
      clientFor: (owner) =>
        new LiveOwnerClient(inspection, owner, warnings.get(owner) ?? new Set(), firstReports),
    },
  );
  const cause = planned.find(({ observed }) => outcomes.get(observed)?.haltsRun)?.report;
  return jobs.map(({ observed, report }) => {
    const { status, notes } = outcomes.get(observed) ?? report;
    const isHeldUp = status === 'planned' && cause && !options.signal.aborted;
    return {
      ...report,
      status,
      notes: isHeldUp ? [...notes, whyHeldUp(cause)] : notes,
      warnings: [...(warnings.get(observed) ?? [])],
    };
  });
}

function whyHeldUp(cause: OwnerReport): string {
  return `Not started, because ${titleOf(cause)} is unfinished, and the cause may be the slice. Mend that, or leave it out with -l or by naming the others.`;
}

export function titleOf({ namespace, owner }: Pick<OwnerReport, 'namespace' | 'owner'>): string {
  return `${namespace} ${owner.kind.toLowerCase()}/${owner.name}`;
}
