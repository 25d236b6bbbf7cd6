import { withLeftBehind } from '../drift/left-behind.js';
import { formatJson } from '../files/dialect.js';
import type { UserCluster } from '../installation/cluster.js';
import { inspect } from '../installation/inspection.js';
import type { LiveInspection } from '../repair/dry-run.js';
import { planRepair, runRepair, titleOf, tryRepair } from '../repair/index.js';
import type { OwnerReport, Repair } from '../repair/index.js';
import { retrying } from '../repair/retry.js';
import { ownerText, planText } from './repair-text.js';
import { scan, sourcesOf, type ScanFlags } from './scan.js';
import { reportSources } from './sources.js';
import { asText, lines, notify, painter, print } from './terminal.js';

export interface RepairFlags extends ScanFlags {
  readonly yes?: boolean;
  readonly concurrency: number;
  readonly timeout: number;
  readonly output: 'text' | 'json';
}

/** Resolves with whether every owner is done. */
export function repair(
  objects: readonly string[],
  flags: RepairFlags,
  onUnobserved: () => void,
): Promise<boolean> {
  return inspect(sourcesOf(flags), [], notify, async (inspection) => {
    // With no --state or --offline to give, the inspection is always of a cluster.
    const { transport } = inspection.cluster as UserCluster;
    const owners = await planAndRun({ ...inspection, transport }, objects, flags);
    reportSources(inspection, onUnobserved);
    return owners.every(({ status }) => status === 'done');
  });
}

async function planAndRun(
  inspection: LiveInspection,
  objects: readonly string[],
  flags: RepairFlags,
): Promise<OwnerReport[]> {
  const { transport, clock, configuration, isPreview } = inspection;
  const plan = await retrying(clock, flags.timeout, notify, async () => {
    const fresh = { ...inspection.afresh(), transport };
    const { owners } = await scan(fresh, objects, flags);
    return planRepair(fresh, withLeftBehind(fresh, owners), flags.allNamespaces === true);
  });
  const { missingPermissions } = plan;
  const mayWrite = missingPermissions.length === 0;
  // The cluster's webhook still audits, so it cannot show what --enforce would give.
  const reports =
    mayWrite && !flags.yes && !isPreview
      ? await retrying(clock, flags.timeout, notify, () => tryRepair(inspection, plan))
      : plan.jobs.map(({ report }) => report);
  const planned = reports.filter(({ status }) => status === 'planned');
  const restarts = planned.reduce((sum, owner) => sum + owner.restarts, 0);
  const acts = flags.yes === true && mayWrite && planned.length > 0;
  const summary = `owners to repair: ${planned.length}; pods to restart: ${restarts}`;
  if (acts) for (const line of [...asText(planned).flatMap(planText), summary]) notify(line);
  const owners = acts ? await run(inspection, plan, planned.length, flags) : reports;
  await print(
    lines(
      flags.output === 'json'
        ? [formatJson({ configuration, restarts, missingPermissions, owners }, 2)]
        : asText(owners).flatMap((owner) => ownerText(owner, painter())),
    ),
  );
  if (!acts) for (const line of [summary, ...whyUnchanged(plan, planned, isPreview)]) notify(line);
  return owners;
}

function whyUnchanged(
  { missingPermissions }: Repair,
  planned: readonly OwnerReport[],
  isPreview: boolean,
): string[] {
  if (missingPermissions.length > 0)
    return [`nothing was changed, because you may not: ${missingPermissions.join('; ')}`];
  const next = isPreview ? 'end the audit, and then run it with --yes' : 'add --yes to go ahead';
  return planned.length > 0 ? [`nothing was changed; ${next}`] : [];
}

/** The first signal ends the run after the request that is under way, and a second ends the process. */
async function run(
  inspection: LiveInspection,
  plan: Repair,
  total: number,
  { concurrency, timeout }: RepairFlags,
): Promise<OwnerReport[]> {
  const interruption = new AbortController();
  const stopListening = (): void => void process.off('SIGINT', interrupt).off('SIGTERM', interrupt);
  const interrupt = (): void => {
    stopListening();
    notify('interrupted; nothing more is started. Run it again to go on from here');
    interruption.abort();
  };
  process.on('SIGINT', interrupt).on('SIGTERM', interrupt);
  return runRepair(inspection, plan, {
    concurrency,
    timeoutMs: timeout,
    signal: interruption.signal,
    report: (owner, position, progress) =>
      notify(asText(`[${position}/${total}] ${titleOf(owner)}: ${progress}`)),
  }).finally(stopListening);
}
