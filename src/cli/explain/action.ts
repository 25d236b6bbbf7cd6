import { FEATURES } from '../../features/registry.js';
import { sliceSource } from '../../features/slice/cluster-provider.js';
import { sliceRule } from '../../features/slice/rule.js';
import { objectionsOf } from '../../explain/gate/findings.js';
import { judgeRepository, type GateResult } from '../../explain/gate/gate.js';
import {
  hasInput,
  inspectRepository,
  loadInput,
  type RepositoryFlags,
} from '../../explain/gate/repository.js';
import { explainNamespace, explainSlice } from '../../explain/membership.js';
import { formatJson } from '../../files/dialect.js';
import { objectsOf } from '../../files/manifests.js';
import { Reporter } from '../../explain/explanation.js';
import type { ExplainResult, FeatureReport, ObjectReport } from '../../explain/report.js';
import type { Inspection } from '../../installation/inspection.js';
import { vetInput } from '../../explain/preview.js';
import type { KubeObject } from '../../kube/objects.js';
import { namespaces, type Resource } from '../../kube/resources.js';
import { isSpellingOf, POD_KINDS } from '../../kube/workloads.js';
import { InputError } from '../../runtime/errors.js';
import { findingText, tallyText } from './gate-text.js';
import { sarifOf } from './sarif.js';
import { summaryText } from './summary.js';
import { verboseText } from './verbose.js';
import { parseObjectNames } from '../scan.js';
import { reportSources } from '../sources.js';
import { asText, lines, notify, painter, print } from '../terminal.js';

export interface ExplainFlags extends RepositoryFlags {
  readonly node?: string;
  readonly output: 'text' | 'json' | 'sarif';
  readonly feature?: string;
  readonly verbose?: boolean;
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

/** Resolves with whether there is any finding. */
export async function explain(
  words: readonly string[],
  flags: ExplainFlags,
  onUnobserved: () => void,
): Promise<boolean> {
  const { node, feature } = flags;
  if (words.length > 0 === hasInput(flags))
    throw new InputError(
      'explain takes either -f FILE or an object such as deploy/web; -k FOLDER may stand for -f',
    );
  if (flags.output === 'sarif' && !hasInput(flags))
    throw new InputError('-o sarif points at lines in files, so it needs -f or -k');
  const references = parseReferences(words);
  const files = await loadInput(flags);
  if (hasInput(flags) && objectsOf(files).length === 0)
    throw new InputError('the input holds no objects');

  const { result, gate } = await inspectRepository(flags, files, notify, async (repository) => {
    const { inspection, input: manifests } = repository;
    const { cluster, engine, explainers } = inspection;
    const features = [...explainers.keys(), ...engine.hooks.map(({ scope }) => scope.feature)];
    if (feature && !features.includes(feature))
      throw new InputError(`--feature: ${feature} is turned off, or has nothing to explain`);
    await vetInput(inspection, manifests, flags, notify);
    // Imported late, because it brings in the certificate library.
    const reachability = cluster && (await import('../../explain/reachability.js'));
    const webhook = cluster && (await reachability?.explainReachability(inspection, cluster));
    const reporter = new Reporter(inspection, node);
    const reports = new Map<KubeObject, ObjectReport>();
    for (const manifest of manifests)
      reports.set(manifest, aboutFeature(await reporter.manifest(manifest), feature));
    const objects = [...reports.values()];
    for (const reference of references)
      objects.push(
        aboutFeature(await explainReference(inspection, reporter, reference, feature), feature),
      );
    reportSources(inspection, onUnobserved, feature);
    return {
      result: { webhook, objects },
      gate: hasInput(flags)
        ? await judgeRepository(repository, reports, notify, feature)
        : undefined,
    };
  });
  await print(lines(format(result, gate, flags)));
  // A log shows this when the output goes to a file.
  if (gate && flags.strict && flags.output !== 'text') notify(tallyText(gate));
  return (gate?.findings ?? result.objects.flatMap(objectionsOf)).length > 0;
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

function format(
  result: ExplainResult,
  gate: GateResult | undefined,
  flags: ExplainFlags,
): string[] {
  const { output, verbose, feature } = flags;
  if (output === 'json') return [formatJson({ ...result, ...gate }, 2)];
  if (output === 'sarif' && gate) return [formatJson(sarifOf(gate, flags), 2)];
  const paint = painter();
  const report = verbose
    ? verboseText(asText(result), paint)
    : summaryText(asText(result), feature !== undefined, paint);
  if (gate === undefined) return report;
  const findings = asText(gate.findings).flatMap((finding) => findingText(finding, paint));
  return [...report, '', ...findings, tallyText(gate)];
}

function aboutFeature(report: ObjectReport, name: string | undefined): ObjectReport {
  if (name === undefined) return report;
  const only = (features: readonly FeatureReport[]): FeatureReport[] =>
    features.filter(({ feature }) => feature === name);
  const { features, binding, pods, history } = report;
  return {
    ...report,
    features: only(features),
    history: history && {
      ...history,
      controllers: history.controllers.filter((each) => each.name === name),
    },
    chains: name === sliceRule.feature ? report.chains : undefined,
    ...(binding && { binding: { ...binding, features: only(binding.features) } }),
    pods: pods.map((pod) => aboutFeature(pod, name)),
  };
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
    const object = await inventory.find(
      resource,
      resource.namespaced ? { namespace, name } : { name },
    );
    if (object) return object;
  }
  const where = resources[0]?.namespaced ? ` in namespace ${namespace}` : '';
  throw new InputError(`there is no ${resources[0]?.kind} "${name}"${where}`);
}
