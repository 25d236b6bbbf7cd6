import { Option, type Command } from 'commander';
import { formatJson } from '../files/dialect.js';
import { driftGroupsOf } from '../drift/report.js';
import { inspect, type InspectionFlags } from '../installation/inspection.js';
import { InputError } from '../runtime/errors.js';
import { driftText } from './drift-text.js';
import { addInspectionOptions, outputOption } from './options.js';
import { scan } from './scan.js';
import { asText, lines, notify, painter, print } from './terminal.js';

interface DriftFlags extends InspectionFlags {
  readonly output: 'table' | 'json';
}

const EXAMPLES = `
Examples:
  berth drift -A                                    every namespace of the current context
  berth drift -n shop -o json | jq -r '.groups[].command // empty'
  berth drift -A --state dump.yaml                  from the output of kubectl get -o yaml

It only reads. The exit status is 1 when it finds something.`;

export function addDriftCommand(program: Command, onFound: () => void): void {
  const command = program
    .command('drift')
    .description('list the pods and workloads that need attention, each with its fix')
    .addOption(new Option('-A, --all-namespaces', 'look in every namespace').conflicts('namespace'))
    .addOption(outputOption('table', 'json'));
  addInspectionOptions(command)
    .addHelpText('after', EXAMPLES)
    .action(async (flags: DriftFlags) => {
      if (await drift(flags)) onFound();
    });
}

/** Resolves with whether anything needs attention. */
async function drift(flags: DriftFlags): Promise<boolean> {
  if (flags.offline && !flags.state) throw new InputError('drift needs a cluster, or --state PATH');
  return inspect(flags, [], notify, async (inspection) => {
    const { owners, checked } = await scan(inspection, flags);
    const groups = driftGroupsOf(inspection, owners);
    const { configuration } = inspection;
    await print(
      lines(
        flags.output === 'json'
          ? [formatJson({ checked, configuration, groups }, 2)]
          : driftText(asText(groups), painter()),
      ),
    );
    const scope = flags.allNamespaces ? 'all namespaces' : `namespace ${inspection.namespace}`;
    const verdict = groups.length > 0 ? `owners that need attention: ${groups.length}` : 'no drift';
    notify(`pods and workloads checked in ${scope}: ${checked}; ${verdict}`);
    return groups.length > 0;
  });
}
