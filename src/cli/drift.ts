import { Option, type Command } from 'commander';
import type { DriftFlags } from './drift-action.js';
import {
  addScanOptions,
  addSourceOptions,
  collect,
  enforceOption,
  namespacesOption,
  outputOption,
} from './options.js';

const EXAMPLES = `
Examples:
  berth drift -A                                    every namespace of the current context
  berth drift -n shop -o json | jq -r '.groups[].command // empty'
  berth drift deploy/web -n shop                    one workload; -l selects by label
  berth drift -n shop --enforce                     what ending an audit would cost
  berth drift -A --values new-values.yaml           what a helm upgrade would leave to do
  berth drift -A --state dump.yaml                  from the output of kubectl get -o yaml

It only reads. The exit status is 1 when it finds something.`;

export function addDriftCommand(
  program: Command,
  onFound: () => void,
  onUnobserved: () => void,
): void {
  const command = program
    .command('drift')
    .description('list the pods and workloads that need attention, each with its fix')
    .addOption(namespacesOption("a namespace to look in (default: the context's, else default)"))
    .addOption(new Option('-A, --all-namespaces', 'look in every namespace').conflicts('namespace'))
    .addOption(enforceOption())
    .addOption(
      new Option(
        '--values <file...>',
        'Helm values, to preview an upgrade by their config; later files win',
      )
        .argParser(collect)
        .conflicts('config'),
    )
    .addOption(outputOption('table', 'json'));
  addSourceOptions(addScanOptions(command))
    .addHelpText('after', EXAMPLES)
    .action(async (objects: readonly string[], flags: DriftFlags) => {
      const { drift } = await import('./drift-action.js');
      if (await drift(objects, flags, onUnobserved)) onFound();
    });
}
