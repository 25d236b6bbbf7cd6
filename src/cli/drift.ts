import { Option, type Command } from 'commander';
import { formatJson } from '../files/dialect.js';
import { withLeftBehind } from '../drift/left-behind.js';
import { reportDrift } from '../drift/report.js';
import { inspect } from '../installation/inspection.js';
import { InputError } from '../runtime/errors.js';
import { driftText } from './drift-text.js';
import {
  addSourceOptions,
  collect,
  enforceOption,
  namespacesOption,
  outputOption,
} from './options.js';
import { addScanOptions, scan, scopeText, sourcesOf, type ScanFlags } from './scan.js';
import { reportSources } from './sources.js';
import { asText, lines, notify, painter, print } from './terminal.js';

interface DriftFlags extends ScanFlags {
  readonly output: 'table' | 'json';
}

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
      if (await drift(objects, flags, onUnobserved)) onFound();
    });
}

/** Resolves with whether anything needs attention. */
async function drift(
  objects: readonly string[],
  flags: DriftFlags,
  onUnobserved: () => void,
): Promise<boolean> {
  if (flags.offline && !flags.state) throw new InputError('drift needs a cluster, or --state PATH');
  return inspect(sourcesOf(flags), [], notify, async (inspection) => {
    if (flags.values)
      notify(
        'only config is previewed: a change to the webhooks selectors is not taken into account',
      );
    const { owners, checked } = await scan(inspection, objects, flags);
    const groups = await reportDrift(inspection, withLeftBehind(inspection, owners));
    const { configuration } = inspection;
    await print(
      lines(
        flags.output === 'json'
          ? [formatJson({ checked, configuration, groups }, 2)]
          : driftText(asText(groups), painter()),
      ),
    );
    const scope = scopeText(inspection, flags);
    const restarts = groups.reduce((sum, group) => sum + group.restarts, 0);
    const cost = inspection.isPreview ? `; pods to restart: ${restarts}` : '';
    const calm = reportSources(inspection, onUnobserved)
      ? 'no drift'
      : 'nothing found in what could be observed';
    const verdict =
      groups.length > 0 ? `owners that need attention: ${groups.length}${cost}` : calm;
    notify(`pods and workloads checked in ${scope}: ${checked}; ${verdict}`);
    return groups.length > 0;
  });
}
