import { InvalidArgumentError, Option, type Command } from 'commander';
import { withLeftBehind } from '../drift/left-behind.js';
import { formatJson } from '../files/dialect.js';
import type { UserCluster } from '../installation/cluster.js';
import { inspect } from '../installation/inspection.js';
import { parseDuration } from '../kube/duration.js';
import type { LiveInspection } from '../repair/dry-run.js';
import { planRepair, runRepair, titleOf, tryRepair } from '../repair/index.js';
import type { OwnerReport, Repair } from '../repair/index.js';
import { retrying } from '../repair/retry.js';
import { InputError } from '../runtime/errors.js';
import { addClusterOptions, enforceOption, namespacesOption, outputOption } from './options.js';
import { ownerText, planText } from './repair-text.js';
import { addScanOptions, scan, sourcesOf, type ScanFlags } from './scan.js';
import { reportSources } from './sources.js';
import { asText, lines, notify, painter, print } from './terminal.js';

interface RepairFlags extends ScanFlags {
  readonly yes?: boolean;
  readonly concurrency: number;
  readonly timeout: number;
  readonly output: 'text' | 'json';
}

const EXAMPLES = `
Examples:
  berth repair -n shop                              the plan, and how many pods it restarts
  berth repair -n shop --yes                        carry it out
  berth repair deploy/web -n shop --yes             one workload first
  berth repair -n shop -l tier!=db --yes            all but some
  berth repair -n shop --enforce                    the plan for when the audit ends

It acts with your own rights. The exit status is 1 while anything is left to do.`;

export function addRepairCommand(
  program: Command,
  onLeft: () => void,
  onUnobserved: () => void,
): void {
  const command = program
    .command('repair')
    .description('restart what has drifted, one owner at a time')
    .addOption(namespacesOption('a namespace to repair'))
    .addOption(new Option('-A, --all-namespaces', 'every namespace').conflicts('namespace'))
    .option('--yes', 'carry out the plan, and do not just show it')
    .addOption(enforceOption().conflicts('yes'))
    .option(
      '--concurrency <owners>',
      'how many owners, such as Deployments, to repair at a time',
      parseConcurrency,
      1,
    )
    .addOption(
      new Option('--timeout <duration>', 'how long one owner may take')
        .argParser(parseTimeout)
        .default(600_000, '10m'),
    )
    .addOption(outputOption('text', 'json'));
  addClusterOptions(addScanOptions(command))
    .option('--config <file>', 'the configuration (default: the installed one)')
    .addHelpText('after', EXAMPLES)
    .action(async (objects: readonly string[], flags: RepairFlags) => {
      if (!flags.namespace && !flags.allNamespaces && objects.length === 0)
        throw new InputError('repair needs -n NAMESPACE, or -A');
      const owners = await inspect(sourcesOf(flags), [], notify, async (inspection) => {
        // With no --state or --offline to give, the inspection is always of a cluster.
        const { transport } = inspection.cluster as UserCluster;
        const reports = await repair({ ...inspection, transport }, objects, flags);
        reportSources(inspection, onUnobserved);
        return reports;
      });
      if (owners.some(({ status }) => status !== 'done')) onLeft();
    });
}

async function repair(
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

function parseConcurrency(text: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be a whole number, 1 or more.');
}

function parseTimeout(text: string): number {
  const milliseconds = parseDuration(text) ?? 0;
  if (milliseconds >= 1) return Math.round(milliseconds);
  throw new InvalidArgumentError('It must be a duration, such as 90s or 10m.');
}
