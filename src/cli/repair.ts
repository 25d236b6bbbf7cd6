import { InvalidArgumentError, Option, type Command } from 'commander';
import { formatJson } from '../files/dialect.js';
import type { UserCluster } from '../installation/cluster.js';
import { inspect, type InspectionFlags } from '../installation/inspection.js';
import type { LiveInspection } from '../repair/dry-run.js';
import { planRepair, runRepair, titleOf, type OwnerReport } from '../repair/index.js';
import { parseDuration } from '../kube/duration.js';
import { InputError } from '../runtime/errors.js';
import { fixText } from './drift-text.js';
import { addClusterOptions, outputOption, parseNamespace } from './options.js';
import { scan } from './scan.js';
import { asText, lines, notify, painter, print } from './terminal.js';

interface RepairFlags extends InspectionFlags {
  readonly yes?: boolean;
  readonly concurrency: number;
  readonly timeout: number;
  readonly output: 'text' | 'json';
}

const EXAMPLES = `
Examples:
  berth repair -n shop                              the plan, and how many pods it restarts
  berth repair -n shop --yes                        carry it out

It acts with your own rights. The exit status is 1 while anything is left to do.`;

const STYLES = {
  planned: 'cyan',
  done: 'green',
  manual: 'yellow',
  skipped: 'yellow',
  failed: 'red',
} as const;

export function addRepairCommand(program: Command, onLeft: () => void): void {
  const command = program
    .command('repair')
    .description('restart what has drifted, one owner at a time')
    .option('-n, --namespace <namespace>', 'the namespace', parseNamespace)
    .addOption(new Option('-A, --all-namespaces', 'every namespace').conflicts('namespace'))
    .option('--yes', 'carry out the plan, and do not just show it')
    .option('--concurrency <owners>', 'how many owners at a time', parseConcurrency, 1)
    .addOption(
      new Option('--timeout <duration>', 'how long one owner may take')
        .argParser(parseTimeout)
        .default(600_000, '10m'),
    )
    .addOption(outputOption('text', 'json'));
  addClusterOptions(command)
    .option('--config <file>', 'the configuration (default: the installed one)')
    .addHelpText('after', EXAMPLES)
    .action(async (flags: RepairFlags) => {
      if (!flags.namespace && !flags.allNamespaces)
        throw new InputError('repair needs -n NAMESPACE, or -A');
      // With no --state or --offline to give, the inspection is always of a cluster.
      const owners = await inspect(flags, [], notify, (inspection) =>
        repair({ ...inspection, transport: (inspection.cluster as UserCluster).transport }, flags),
      );
      if (owners.some(({ status }) => status !== 'done')) onLeft();
    });
}

async function repair(inspection: LiveInspection, flags: RepairFlags): Promise<OwnerReport[]> {
  const plan = await planRepair(inspection, (await scan(inspection, flags)).owners);
  const { missingPermissions } = plan;
  let owners = plan.jobs.map(({ report }) => report);
  const planned = owners.filter(({ status }) => status === 'planned');
  const restarts = planned.reduce((sum, owner) => sum + owner.restarts, 0);
  const acts = flags.yes === true && missingPermissions.length === 0 && planned.length > 0;
  const summary = `owners to repair: ${planned.length}; pods to restart: ${restarts}`;
  if (acts) {
    for (const owner of asText(planned))
      notify(`plan: ${titleOf(owner)}: ${owner.steps.join(', ')}`);
    notify(summary);
    const { concurrency, timeout: timeoutMs } = flags;
    owners = await runRepair(inspection, plan, {
      concurrency,
      timeoutMs,
      report: (text) => notify(asText(text)),
    });
  }
  const { configuration } = inspection;
  await print(
    lines(
      flags.output === 'json'
        ? [formatJson({ configuration, restarts, missingPermissions, owners }, 2)]
        : asText(owners).flatMap(ownerText),
    ),
  );
  if (!acts) notify(summary);
  if (missingPermissions.length > 0)
    notify(`nothing was changed, because you may not: ${missingPermissions.join('; ')}`);
  else if (!acts && planned.length > 0) notify('nothing was changed; add --yes to go ahead');
  return owners;
}

function ownerText(report: OwnerReport): string[] {
  const { status, steps, restarts, command, notes } = report;
  const paint = painter();
  const details = [
    ...(status === 'planned' ? [...steps, `pods to restart: ${restarts}`] : []),
    ...fixText({ command, notes }, paint),
  ];
  return [
    `${paint(STYLES[status], status.padEnd(8))}${titleOf(report)}`,
    ...details.map((line) => `${' '.repeat(8)}${line}`),
  ];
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
