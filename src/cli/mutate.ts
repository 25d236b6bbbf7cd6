import { Option, type Command } from 'commander';
import { creationOf } from '../admission/creation.js';
import type { Admission } from '../admission/engine.js';
import { undoInjection } from '../features/slice/undo.js';
import { objectsOf } from '../files/manifests.js';
import {
  hasInput,
  inspectRepository,
  loadInput,
  type RepositoryFlags,
} from '../explain/gate/repository.js';
import { awaitsBinding, preview, referenceTo, vetInput } from '../explain/preview.js';
import { InputError } from '../runtime/errors.js';
import { summarise } from '../runtime/summarise.js';
import type { KubeObject } from '../kube/objects.js';
import { addInputOptions } from './input-options.js';
import { MUTATE_FORMATS, type Admissions } from './mutate-output.js';
import { addInspectionOptions, enforceOption, outputOption, strictOption } from './options.js';
import { reportSources } from './sources.js';
import { notify, print } from './terminal.js';

interface MutateFlags extends RepositoryFlags {
  readonly node?: string;
  readonly undo?: boolean;
  readonly output: keyof typeof MUTATE_FORMATS;
}

const EXAMPLES = `
Examples:
  berth mutate -f web.yaml -n shop -o diff          what the cluster's Berth would change
  berth mutate -f web.yaml --state cluster.yaml     the same, from a snapshot
  berth mutate -f pod.yaml --node worker-1          with what it gets on being bound there
  berth mutate -f web.yaml --undo                   without its slice's keys
  helm template ./shop | berth mutate -f - -n shop | kubectl apply -n shop -f -

Formats:
  yaml    the input with Berth's keys added; comments, order, indentation and quoting stay
  json    a List of every input object, in order
  diff    a unified diff of the yaml form
  patch   one line for each input object: its JSON Patch, or []`;

export function addMutateCommand(
  program: Command,
  onWarning: () => void,
  onUnobserved: () => void,
): void {
  const command = program.command('mutate').description("print manifests with Berth's changes");
  addInputOptions(command)
    .option(
      '--node <name>',
      'add what each Pod with no node would get on being bound to this one; spec.nodeName is not set',
    )
    .addOption(
      new Option(
        '--undo',
        "take the slice's keys off instead, but not your own networks or a label that the selector needs; it needs no cluster",
      ).conflicts(['node', 'enforce']),
    )
    .addOption(strictOption())
    .addOption(enforceOption())
    .addOption(outputOption('yaml', 'json', 'diff', 'patch'));
  addInspectionOptions(command)
    .addHelpText('after', EXAMPLES)
    .action(async (flags: MutateFlags) => {
      if (!hasInput(flags)) throw new InputError('mutate needs -f, --filename or -k, --kustomize');
      if (flags.undo) await undo(flags);
      else if (await mutate(flags, onUnobserved)) onWarning();
    });
}

async function undo(flags: MutateFlags): Promise<void> {
  const files = await loadInput(flags);
  const undone = objectsOf(files).map(
    (object) => [object, { ...undoInjection(object), verdicts: [] }] as const,
  );
  if (undone.length === 0) notify('the input holds no objects');
  await print(MUTATE_FORMATS[flags.output](files, new Map(undone)));
}

/** Resolves with whether `--strict` has any finding. */
async function mutate(flags: MutateFlags, onUnobserved: () => void): Promise<boolean> {
  const { node } = flags;
  const files = await loadInput(flags);
  const objects = objectsOf(files);
  const admissions = new Map<KubeObject, Admission>();
  const strict = flags.strict ? await import('./mutate-strict.js') : undefined;
  const gate = await inspectRepository(flags, files, notify, async (repository) => {
    const { inspection } = repository;
    await vetInput(inspection, objects, flags, notify);
    for (const object of objects) admissions.set(object, await preview(inspection, object, node));
    reportSources(inspection, onUnobserved);
    return strict?.judge(repository, node);
  });
  if (objects.length === 0) notify('the input holds no objects');
  if (node !== undefined && !objects.some((object) => awaitsBinding(creationOf(object, ''))))
    notify(
      "--node has no effect: the input has no Pod without a node; for a workload's pods, use explain",
    );
  if (gate) strict?.reportFindings(gate);
  else reportWarnings(admissions);
  await print(MUTATE_FORMATS[flags.output](files, admissions));
  return gate !== undefined && gate.findings.length > 0;
}

/** A missing namespace would otherwise be reported once for each object in it. */
function reportWarnings(admissions: Admissions): void {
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
}
