import type { Command } from 'commander';
import { formatJson } from '../files/dialect.js';
import type { CheckResult } from '../check/result.js';
import { addClusterOptions, outputOption } from './options.js';
import { asText, lines, notify, painter, print, type Paint } from './terminal.js';

interface CheckFlags {
  readonly kubeconfig?: string;
  readonly context?: string;
  readonly output: 'text' | 'json';
}

const EXAMPLES = `
Examples:
  berth check                                       is Berth doing its job in this cluster?
  berth check -o json | jq '.checks[] | select(.status != "ok")'

It stores nothing: its pods are dry runs. The exit status is 1 if a check failed.`;

const STYLES = { ok: 'green', warning: 'yellow', failed: 'red', unknown: 'dim' } as const;
/** With the time that it takes to start, the command then ends within 30 s. */
const TIME_LIMIT_MS = 26_000;

export function addCheckCommand(program: Command, onFailed: () => void): void {
  const command = program
    .command('check')
    .description('test the installation, from registration to a dry-run pod')
    .addOption(outputOption('text', 'json'));
  addClusterOptions(command)
    .addHelpText('after', EXAMPLES)
    .action(async (flags: CheckFlags) => {
      // Imported late, so that the other commands start without them.
      const [{ connectAsUser }, { runChecks }] = await Promise.all([
        import('../installation/live-origin.js'),
        import('../check/index.js'),
      ]);
      const { transport, inventory } = await connectAsUser(flags, notify);
      transport.endBy(AbortSignal.timeout(TIME_LIMIT_MS));
      const checks = await runChecks(transport, inventory, notify).finally(() => transport.close());
      await print(
        lines(
          flags.output === 'json'
            ? [formatJson({ checks }, 2)]
            : checkText(asText(checks), painter()),
        ),
      );
      if (checks.some(({ status }) => status === 'failed')) onFailed();
    });
}

function checkText(checks: readonly CheckResult[], paint: Paint): string[] {
  return checks.flatMap(({ name, status, message, remedy }) => [
    `${paint(STYLES[status], status.padEnd(8))}${paint('bold', name)}: ${message}`,
    ...(remedy ? [`${' '.repeat(8)}${paint('cyan', 'fix:')} ${remedy}`] : []),
  ]);
}
