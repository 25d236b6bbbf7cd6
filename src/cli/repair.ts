import { InvalidArgumentError, Option, type Command } from 'commander';
import { parseDuration } from '../kube/duration.js';
import { InputError } from '../runtime/errors.js';
import {
  addClusterOptions,
  addScanOptions,
  enforceOption,
  namespacesOption,
  outputOption,
} from './options.js';
import type { RepairFlags } from './repair-action.js';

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
      const { repair } = await import('./repair-action.js');
      if (!(await repair(objects, flags, onUnobserved))) onLeft();
    });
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
