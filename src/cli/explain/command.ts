import { Option, type Command } from 'commander';
import { FEATURES } from '../../features/registry.js';
import { sliceSource } from '../../features/slice/cluster-provider.js';
import { sliceRule } from '../../features/slice/rule.js';
import { isBroken } from '../../explain/chain.js';
import { explainNamespace, explainSlice } from '../../explain/membership.js';
import { formatJson } from '../../files/dialect.js';
import { loadManifests, objectsOf } from '../../files/manifests.js';
import { Reporter } from '../../explain/explanation.js';
import type { ExplainResult, FeatureReport, ObjectReport } from '../../explain/report.js';
import { inspect, type Inspection, type InspectionFlags } from '../../installation/inspection.js';
import { vetInput } from '../../explain/preview.js';
import type { KubeObject } from '../../kube/objects.js';
import { namespaces, type Resource } from '../../kube/resources.js';
import { isSpellingOf, POD_KINDS } from '../../kube/workloads.js';
import { InputError } from '../../runtime/errors.js';
import { summaryText } from './summary.js';
import { verboseText } from './verbose.js';
import {
  addInspectionOptions,
  enforceOption,
  filenameOption,
  outputOption,
  strictOption,
} from '../options.js';
import { parseObjectNames } from '../scan.js';
import { asText, lines, notify, painter, print } from '../terminal.js';

interface ExplainFlags extends InspectionFlags {
  readonly filename?: readonly string[];
  readonly node?: string;
  readonly output: 'text' | 'json';
  readonly feature?: string;
  readonly verbose?: boolean;
  readonly strict?: boolean;
}

interface Reference {
  /** The versions of one kind, the preferred first. */
  readonly resources: readonly Resource[];
  readonly name: string;
}

/** These are explained by what is in them, and not by what admission would make of them. */
const GROUP_KINDS = [
  { resource: namespaces, shortName: 'ns', explain: explainNamespace },
  { resource: sliceSource.resource, explain: explainSlice },
];
const KINDS = [...POD_KINDS, ...GROUP_KINDS, ...FEATURES.flatMap(({ explains = [] }) => explains)];

const EXAMPLES = `
Examples:
  berth explain deploy/web -n shop                  an object in the cluster, and its pods
  berth explain pod db-0 --context staging
  berth explain ns/shop slice/red                   who is on a slice, and who only seems to be
  berth explain ingress/shop -n shop                the DNS records that it gives
  berth explain -f job.yaml --state cluster.yaml    a manifest, against a snapshot`;

export function addExplainCommand(program: Command, onWarning: () => void): void {
  const command = program
    .command('explain')
    .description(
      'follow an object onto its slice, and show why each feature would or would not act',
    )
    .argument('[object...]', 'an existing object, as KIND/NAME or KIND NAME')
    .addOption(filenameOption())
    .option('--node <name>', 'also explain binding each pod to this node')
    .addOption(
      new Option('--feature <name>', 'explain only this feature').choices(
        FEATURES.map(({ name }) => name),
      ),
    )
    .option('--verbose', 'show every check, and the patches')
    .addOption(strictOption())
    .addOption(enforceOption())
    .addOption(outputOption('text', 'json'));
  addInspectionOptions(command)
    .addHelpText('after', EXAMPLES)
    .action(async (words: readonly string[], flags: ExplainFlags) => {
      if ((await explain(words, flags)) && flags.strict) onWarning();
    });
}

/** Resolves with whether any object drew a warning, or has a broken link. */
async function explain(words: readonly string[], flags: ExplainFlags): Promise<boolean> {
  const { filename, node, feature } = flags;
  if (words.length > 0 === (filename !== undefined))
    throw new InputError('explain takes either -f FILE or an object such as deploy/web');
  const references = parseReferences(words);
  const manifests = objectsOf(await loadManifests(filename ?? []));
  if (filename && manifests.length === 0) throw new InputError('the input holds no objects');

  const result = await inspect(flags, manifests, notify, async (inspection) => {
    const { cluster, engine, explainers } = inspection;
    const features = [...explainers.keys(), ...engine.hooks.map(({ scope }) => scope.feature)];
    if (feature && !features.includes(feature))
      throw new InputError(`--feature: ${feature} is turned off, or has nothing to explain`);
    await vetInput(inspection, manifests, flags, notify);
    // Imported late, because it brings in the certificate library.
    const reachability = cluster && (await import('../../explain/reachability.js'));
    const webhook = cluster && (await reachability?.explainReachability(inspection, cluster));
    const reporter = new Reporter(inspection, node);
    const objects: ObjectReport[] = [];
    for (const manifest of manifests) objects.push(await reporter.manifest(manifest));
    for (const reference of references)
      objects.push(await explainReference(inspection, reporter, reference, feature));
    return { webhook, objects: objects.map((report) => aboutFeature(report, feature)) };
  });
  await print(lines(format(result, flags)));
  return result.objects.some(hasWarnings);
}

async function explainReference(
  inspection: Inspection,
  reporter: Reporter,
  reference: Reference,
  feature: string = sliceRule.feature,
): Promise<ObjectReport> {
  const group = GROUP_KINDS.find(({ resource }) => reference.resources.includes(resource));
  if (group === undefined) return reporter.stored(await find(inspection, reference));
  if (feature !== sliceRule.feature)
    throw new InputError(`--feature: ${feature} has nothing to say of a ${group.resource.kind}`);
  return group.explain(inspection, reference.name);
}

function format(result: ExplainResult, { output, verbose, feature }: ExplainFlags): string[] {
  if (output === 'json') return [formatJson(result, 2)];
  if (verbose) return verboseText(asText(result), painter());
  return summaryText(asText(result), feature !== undefined, painter());
}

function aboutFeature(report: ObjectReport, name: string | undefined): ObjectReport {
  if (name === undefined) return report;
  const only = (features: readonly FeatureReport[]): FeatureReport[] =>
    features.filter(({ feature }) => feature === name);
  const { features, binding, pods } = report;
  return {
    ...report,
    features: only(features),
    chains: name === sliceRule.feature ? report.chains : undefined,
    ...(binding && { binding: { ...binding, features: only(binding.features) } }),
    pods: pods.map((pod) => aboutFeature(pod, name)),
  };
}

function hasWarnings(report: ObjectReport): boolean {
  const { features, binding, pods, chains = [], members = [] } = report;
  if ([...chains, ...members.flatMap((member) => member.chains)].some(isBroken)) return true;
  const own = [...features, ...(binding?.features ?? [])];
  return own.some(({ warnings }) => warnings.length > 0) || pods.some(hasWarnings);
}

function parseReferences(words: readonly string[]): Reference[] {
  return parseObjectNames(words, '; for a file, use -f').map(({ kind, name }) => {
    const resources = KINDS.filter((each) => isSpellingOf(each, kind)).map(
      ({ resource }) => resource,
    );
    if (resources.length > 0) return { resources, name };
    const known = [...new Set(KINDS.map(({ resource }) => resource.kind.toLowerCase()))];
    throw new InputError(
      `"${kind}" is not a kind that Berth acts on; use ${known.join(', ')}, or -f for a file`,
    );
  });
}

async function find(
  { inventory, namespace }: Inspection,
  { resources, name }: Reference,
): Promise<KubeObject> {
  for (const resource of resources) {
    const object = await inventory.find(resource, { namespace, name });
    if (object) return object;
  }
  throw new InputError(`there is no ${resources[0]?.kind} "${name}" in namespace ${namespace}`);
}
