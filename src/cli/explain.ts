import type { Command } from 'commander';
import { formatJson } from '../files/dialect.js';
import { loadManifests, objectsOf } from '../files/manifests.js';
import { Explainer, type ObjectReport } from '../inspect/explanation.js';
import { inspect, type Inspection } from '../inspect/inspection.js';
import type { InspectionFlags } from '../inspect/origin.js';
import { reportNamespaces, reportOutdatedVersions, requireNode } from '../inspect/preview.js';
import type { KubeObject } from '../kube/objects.js';
import type { Resource } from '../kube/resources.js';
import { POD_KINDS, podKindNamed } from '../kube/workloads.js';
import { InputError } from '../runtime/errors.js';
import { explanationText, type ExplainResult } from './explain-text.js';
import { addInspectionOptions, filenameOption, outputOption } from './options.js';
import { lines, notify, painter, print } from './terminal.js';

interface ExplainFlags extends InspectionFlags {
  readonly filename?: readonly string[];
  readonly node?: string;
  readonly output: 'text' | 'json';
}

interface Reference {
  readonly resource: Resource;
  readonly name: string;
}

const EXAMPLES = `
Examples:
  berth explain deploy/web -n shop                  an object in the cluster, and its pods
  berth explain pod db-0 --context staging
  berth explain -f job.yaml --state cluster.yaml    a manifest, against a snapshot`;

export function addExplainCommand(program: Command): void {
  const command = program
    .command('explain')
    .description('show why each feature would or would not act')
    .argument('[object...]', 'an existing object, as KIND/NAME or KIND NAME')
    .addOption(filenameOption())
    .option('--node <name>', 'also explain binding each pod to this node')
    .addOption(outputOption('text', 'json'));
  addInspectionOptions(command).addHelpText('after', EXAMPLES).action(explain);
}

async function explain(words: readonly string[], flags: ExplainFlags): Promise<void> {
  const { filename, node } = flags;
  if (words.length > 0 === (filename !== undefined))
    throw new InputError('explain takes either -f FILE or an object such as deploy/web');
  const references = parseReferences(words);
  const manifests = objectsOf(await loadManifests(filename ?? []));
  if (filename && manifests.length === 0) throw new InputError('the input holds no objects');
  reportOutdatedVersions(manifests, notify);

  const result = await inspect(
    flags,
    manifests,
    notify,
    async (inspection): Promise<ExplainResult> => {
      await requireNode(inspection, node);
      reportNamespaces(
        manifests,
        { assumed: inspection.namespace, requested: flags.namespace },
        notify,
      );
      const { registrations } = inspection;
      // Imported late, because it brings in the certificate library.
      const checks = registrations && (await import('../inspect/webhook-checks.js'));
      const webhook = registrations && (await checks?.checkInstallation(inspection, registrations));
      const explainer = new Explainer(inspection, node);
      const objects: ObjectReport[] = [];
      for (const manifest of manifests) objects.push(await explainer.manifest(manifest));
      for (const reference of references)
        objects.push(await explainer.stored(await find(inspection, reference)));
      return { webhook, objects };
    },
  );
  await print(
    lines(flags.output === 'json' ? [formatJson(result, 2)] : explanationText(result, painter())),
  );
}

/** kubectl's two forms: `deploy/a pod/b`, and `deploy a b`. */
function parseReferences(words: readonly string[]): Reference[] {
  const [first = '', ...rest] = words;
  const pairs =
    first.includes('/') || rest.length === 0 ? words : rest.map((name) => `${first}/${name}`);
  return pairs.map((pair) => {
    const [, kind, name] = /^([^/]+)\/([^/]+)$/.exec(pair) ?? [];
    if (kind === undefined || name === undefined)
      throw new InputError(`"${pair}" is not KIND/NAME, such as deploy/web; for a file, use -f`);
    const resource = podKindNamed(kind)?.resource;
    if (resource) return { resource, name };
    const known = POD_KINDS.map((candidate) => candidate.resource.kind.toLowerCase());
    throw new InputError(
      `"${kind}" is not a kind that Berth acts on; use ${known.join(', ')}, or -f for a file`,
    );
  });
}

async function find(
  { inventory, namespace }: Inspection,
  { resource, name }: Reference,
): Promise<KubeObject> {
  const object = await inventory.find(resource, { namespace, name });
  if (object) return object;
  throw new InputError(`there is no ${resource.kind} "${name}" in namespace ${namespace}`);
}
