import { hasDrift, type ScannedOwner } from '../drift/scan.js';
import { UnavailableError } from '../runtime/errors.js';
import { driftGroupOf, type DriftGroup } from '../drift/report.js';
import { UnsafeError, type LiveInspection } from './dry-run.js';
import { OwnerRepair } from './owner.js';
import { findMissingPermissions } from './permissions.js';
import { assign, stepsOf, type Task } from './task.js';

/** One owner in a run. This is also the shape of `-o json`. */
export interface OwnerReport extends Pick<DriftGroup, 'namespace' | 'owner' | 'notes'> {
  /**
   * - `planned`: not started.
   * - `manual`: what remains is for a person, as `notes` and `command` say.
   * - `skipped`: the next step would have done harm.
   */
  readonly status: 'planned' | 'done' | 'manual' | 'skipped' | 'failed';
  readonly steps: readonly string[];
  readonly restarts: number;
  readonly command?: string | undefined;
}

export interface RunOptions {
  readonly concurrency: number;
  readonly timeoutMs: number;
  report(progress: string): void;
}

export interface Repair {
  readonly jobs: readonly { readonly report: OwnerReport; readonly task: Task | undefined }[];
  readonly missingPermissions: readonly string[];
}

export async function planRepair(
  inspection: LiveInspection,
  owners: readonly ScannedOwner[],
): Promise<Repair> {
  const jobs = owners.filter(hasDrift).map((owner) => jobOf(inspection, owner));
  const tasks = jobs.flatMap(({ task }) => task ?? []);
  return { jobs, missingPermissions: await findMissingPermissions(inspection.transport, tasks) };
}

function jobOf(inspection: LiveInspection, scanned: ScannedOwner): Repair['jobs'][number] {
  const { task, notes } = assign(inspection, scanned);
  const { namespace, owner, command } = driftGroupOf(inspection, scanned);
  const report: OwnerReport = task
    ? { namespace, owner, status: 'planned', steps: stepsOf(task), restarts: task.restarts, notes }
    : { namespace, owner, status: 'manual', steps: [], restarts: 0, notes, command };
  return { report, task };
}

/** After a failure no further owner is started, and those under way are seen to their end. */
export async function runRepair(
  inspection: LiveInspection,
  { jobs }: Repair,
  options: RunOptions,
): Promise<OwnerReport[]> {
  const reports = jobs.map(({ report }) => report);
  const waiting = [...jobs.entries()].filter(([, { task }]) => task);
  const total = waiting.length;
  const budgetsInUse = new Set<string>();
  const work = async (): Promise<void> => {
    for (let next = waiting.shift(); next; next = waiting.shift()) {
      const [index, { report: planned, task }] = next;
      if (task === undefined || reports.some(({ status }) => status === 'failed')) return;
      const prefix = `[${total - waiting.length}/${total}] ${titleOf(planned)}`;
      const report = (progress: string): void => options.report(`${prefix}: ${progress}`);
      const repair = new OwnerRepair(inspection, task, { ...options, budgetsInUse, report });
      const result = await repairOwner(inspection, repair);
      reports[index] = { ...planned, ...result };
      report(result.status);
    }
  };
  await Promise.all(Array.from({ length: Math.min(options.concurrency, total) }, work));
  return reports;
}

async function repairOwner(
  inspection: LiveInspection,
  repair: OwnerRepair,
): Promise<Pick<OwnerReport, 'status' | 'notes' | 'command'>> {
  try {
    const remaining = await repair.run();
    if (remaining === undefined) return { status: 'done', notes: [] };
    const { notes, command } = jobOf(inspection, remaining).report;
    return { status: 'manual', notes, command };
  } catch (error) {
    if (error instanceof UnsafeError) return { status: 'skipped', notes: [error.message] };
    if (error instanceof UnavailableError) return { status: 'failed', notes: [error.message] };
    throw error;
  }
}

export function titleOf({ namespace, owner }: OwnerReport): string {
  return `${namespace} ${owner.kind.toLowerCase()}/${owner.name}`;
}
