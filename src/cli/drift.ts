import { Option, type Command } from 'commander';
import { scanForDrift, unfinishedPods, workloads, type Drifted } from '../admission/drift-scan.js';
import { formatJson } from '../files/dialect.js';
import { groupDrift } from '../inspect/drift-groups.js';
import { inspect, type Inspection } from '../inspect/inspection.js';
import type { InspectionFlags } from '../inspect/origin.js';
import { namespaces } from '../kube/resources.js';
import { InputError } from '../runtime/errors.js';
import { driftText } from './drift-text.js';
import { addInspectionOptions, outputOption } from './options.js';
import { asText, lines, notify, painter, print, showProgress } from './terminal.js';

interface DriftFlags extends InspectionFlags {
  readonly allNamespaces?: boolean;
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
    const namespace = flags.allNamespaces ? undefined : inspection.namespace;
    const tally = { checked: 0 };
    const groups = await groupDrift(inspection, scan(inspection, namespace, tally)).finally(() =>
      showProgress(''),
    );
    // A mistyped namespace must not pass for a healthy one.
    if (
      flags.namespace &&
      tally.checked === 0 &&
      !(await inspection.inventory.find(namespaces, { name: flags.namespace }))
    )
      throw new InputError(`there is no namespace "${flags.namespace}"`);

    await print(
      lines(
        flags.output === 'json'
          ? [formatJson({ ...tally, groups }, 2)]
          : driftText(asText(groups), painter()),
      ),
    );
    const scope = namespace === undefined ? 'all namespaces' : `namespace ${namespace}`;
    const verdict = groups.length > 0 ? `owners that need attention: ${groups.length}` : 'no drift';
    notify(`pods and workloads checked in ${scope}: ${tally.checked}; ${verdict}`);
    return groups.length > 0;
  });
}

async function* scan(
  inspection: Inspection,
  namespace: string | undefined,
  tally: { checked: number },
): AsyncGenerator<Drifted> {
  for (const query of [...workloads(namespace), unfinishedPods(namespace)]) {
    yield* scanForDrift(inspection, query, (objects) => {
      tally.checked += objects;
      showProgress(`Reading ${query.resource.plural}: ${tally.checked} objects checked`);
    });
  }
}
