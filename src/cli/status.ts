import { InvalidArgumentError, Option, type Command } from 'commander';
import { parseDuration } from '../kube/duration.js';
import { addSourceOptions, namespacesOption, outputOption } from './options.js';
import type { StatusFlags } from './status-action.js';

const EXAMPLES = `
Examples:
  berth status                                      is everything on its slice?
  berth status -n shop -o wide                      each pod, with its address
  berth status -n shop --wait 5m                    at the end of a pipeline
  berth status --state dump.yaml                    from the output of kubectl get -o yaml

It only reads. The exit status is 1 if a link is broken or, with --wait, a pod is still to join.`;

export function addStatusCommand(
  program: Command,
  onFound: () => void,
  onUnobserved: () => void,
): void {
  const command = program
    .command('status')
    .description('show whether every pod is really on its slice')
    .addOption(
      namespacesOption(
        "a namespace to look in (default: all, or the context's if you may not list them)",
      ),
    )
    .addOption(new Option('-A, --all-namespaces', 'look in every namespace').conflicts('namespace'))
    .option(
      '--slice <name>',
      'show only this slice, with the namespaces that it lists or whose pods carry it',
    )
    .addOption(
      new Option(
        '--wait <duration>',
        'look again every 2s, for at most this long, until every workload has its pods and none is joining or needs attention',
      )
        .argParser(parseWait)
        .conflicts(['state', 'offline']),
    )
    .addOption(outputOption('text', 'wide', 'json'));
  addSourceOptions(command)
    .addHelpText('after', EXAMPLES)
    .action(async (flags: StatusFlags) => {
      const { showStatus } = await import('./status-action.js');
      if (!(await showStatus(flags, onUnobserved))) onFound();
    });
}

function parseWait(text: string): number {
  const milliseconds = parseDuration(text) ?? -1;
  if (milliseconds >= 0) return milliseconds;
  throw new InvalidArgumentError('Give a duration such as 90s or 5m.');
}
