import { Option, type Command } from 'commander';
import { creationOf } from '../admission/creation.js';
import type { Admission } from '../admission/engine.js';
import { undoInjection } from '../features/slice/undo.js';
import { loadManifests, objectsOf } from '../files/manifests.js';
import { inspect, type InspectionFlags } from '../installation/inspection.js';
import { awaitsBinding, preview, referenceTo, vetInput } from '../explain/preview.js';
import { summarise } from '../runtime/summarise.js';
import type { KubeObject } from '../kube/objects.js';
import { MUTATE_FORMATS, type Admissions } from './mutate-output.js';
import {
  addInspectionOptions,
  enforceOption,
  filenameOption,
  outputOption,
  strictOption,
} from './options.js';
import { notify, print } from './terminal.js';

interface MutateFlags extends InspectionFlags {
  readonly filename: readonly string[];
  readonly node?: string;
  readonly strict?: boolean;
  readonly undo?: boolean;
  readonly output: keyof typeof MUTATE_FORMATS;
}

const EXAMPLES = `
Examples:
  berth mutate -f web.yaml -n shop -o diff          what the cluster's Berth would change
  berth mutate -f web.yaml --state cluster.yaml     the same, from a snapshot
  berth mutate -f pod.yaml --node worker-1          with what it gets on being bound there
  berth mutate -f web.yaml --undo                   without its slice's keys
  helm template ./shop | berth mutate -f - -n shop | kubectl apply -n shop -f -`;

export function addMutateCommand(program: Command, onWarning: () => void): void {
  const command = program
    .command('mutate')
    .description("print manifests with Berth's changes")
    .addOption(filenameOption().makeOptionMandatory())
    .option('--node <name>', 'also show what each Pod would get on being bound to this node')
    .addOption(
      new Option('--undo', "take the slice's keys off instead; it needs no cluster").conflicts([
        'node',
        'enforce',
      ]),
    )
    .addOption(strictOption())
    .addOption(enforceOption())
    .addOption(outputOption('yaml', 'json', 'diff', 'patch'));
  addInspectionOptions(command)
    .addHelpText('after', EXAMPLES)
    .action(async (flags: MutateFlags) => {
      if (flags.undo) await undo(flags);
      else if ((await mutate(flags)) && flags.strict) onWarning();
    });
}

async function undo({ filename, output }: MutateFlags): Promise<void> {
  const files = await loadManifests(filename);
  const undone = objectsOf(files).map(
    (object) => [object, { ...undoInjection(object), verdicts: [] }] as const,
  );
  if (undone.length === 0) notify('the input holds no objects');
  await print(MUTATE_FORMATS[output](files, new Map(undone)));
}

/** Resolves with whether any object drew a warning. */
async function mutate(flags: MutateFlags): Promise<boolean> {
  const { node } = flags;
  const files = await loadManifests(flags.filename);
  const objects = objectsOf(files);
  const admissions = new Map<KubeObject, Admission>();
  await inspect(flags, objects, notify, async (inspection) => {
    await vetInput(inspection, objects, flags, notify);
    for (const object of objects) admissions.set(object, await preview(inspection, object, node));
  });
  if (objects.length === 0) notify('the input holds no objects');
  if (node !== undefined && !objects.some((object) => awaitsBinding(creationOf(object, ''))))
    notify(
      "--node has no effect: the input has no Pod without a node; for a workload's pods, use explain",
    );
  const hasWarnings = reportWarnings(admissions);
  await print(MUTATE_FORMATS[flags.output](files, admissions));
  return hasWarnings;
}

/** A missing namespace would otherwise be reported once for each object in it. */
function reportWarnings(admissions: Admissions): boolean {
  const concerned = new Map<string, Set<KubeObject>>();
  for (const [object, { verdicts }] of admissions) {
    for (const { feature, result, warnings } of verdicts) {
      const audit = `${feature} is in audit mode, so its patch is left out; --enforce shows it.`;
      // The first warning of an audit result is the one that kubectl would show instead.
      for (const warning of result === 'audited' ? warnings.with(0, audit) : warnings)
        concerned.set(warning, (concerned.get(warning) ?? new Set<KubeObject>()).add(object));
    }
  }
  for (const [warning, objects] of concerned)
    notify(
      `warning: ${summarise([...objects].map(referenceTo))}: ${warning.replace(/^berth /, '')}`,
    );
  return concerned.size > 0;
}
