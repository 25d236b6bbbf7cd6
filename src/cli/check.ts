import type { Command } from 'commander';
import { formatJson } from '../files/dialect.js';
import type { CheckResult } from '../check/result.js';
import type { ClusterFlags } from '../installation/cluster.js';
import { summarise } from '../runtime/summarise.js';
import { addClusterOptions, outputOption } from './options.js';
import { asText, lines, notify, painter, print, type Paint } from './terminal.js';

interface CheckFlags extends ClusterFlags {
  readonly output: 'text' | 'json';
}

const EXAMPLES = `
Examples:
  berth check                                       is Berth doing its job in this cluster?
  berth check -o json | jq '.checks[] | select(.status != "ok")'

It stores nothing: its pods are dry runs. The exit status is 1 if a check failed, and 4 if
it could not prove that pods get through.`;

const STYLES = { ok: 'green', warning: 'yellow', failed: 'red', unknown: 'dim' } as const;
/** With the time that it takes to start, the command then ends within 30 s. */
const TIME_LIMIT_MS = 26_000;

export function addCheckCommand(
  program: Command,
  onFailed: () => void,
  onUnproved: () => void,
): void {
  const command = program
    .command('check')
    .description('test the installation, from registration to a dry-run pod')
    .addOption(outputOption('text', 'json'));
  addClusterOptions(command)
    .addHelpText('after', EXAMPLES)
    .action(async (flags: CheckFlags) => {
      // Imported late, so that the other commands start without them.
      const [{ withCluster }, { runChecks }] = await Promise.all([
        import('../installation/cluster.js'),
        import('../check/index.js'),
      ]);
      const deadline = AbortSignal.timeout(TIME_LIMIT_MS);
      const { checks, unproved } = await withCluster(flags, { notify, deadline }, (cluster) =>
        runChecks(cluster, deadline),
      );
      const ending = unprovedText(asText(unproved));
      if (flags.output === 'json') {
        await print(lines([formatJson({ checks }, 2)]));
        ending.forEach(notify);
      } else await print(lines([...checkText(asText(checks), painter()), ...ending]));
      if (checks.some(({ status }) => status === 'failed')) onFailed();
      else if (unproved.length > 0) onUnproved();
    });
}

function unprovedText(unproved: readonly CheckResult[]): string[] {
  if (unproved.length === 0) return [];
  const names = summarise(unproved.map(({ name }) => name));
  const needs = new Set(unproved.map(({ message, remedy }) => remedy ?? message));
  return [`Not proved: ${names}. Whether new pods get through is unknown.`, ...needs];
}

function checkText(checks: readonly CheckResult[], paint: Paint): string[] {
  return checks.flatMap(({ name, status, message, remedy }) => [
    `${paint(STYLES[status], status.padEnd(8))}${paint('bold', name)}: ${message}`,
    ...(remedy ? [`${' '.repeat(8)}${paint('cyan', 'fix:')} ${remedy}`] : []),
  ]);
}
