/** What is wrong with one stored object. */
import { creationOf } from '../admission/creation.js';
import type { Drift, Engine } from '../admission/engine.js';
import type { Finding } from '../admission/finding.js';
import type { AdmissionRequest } from '../admission/request.js';
import { namespaceSource } from '../cluster/namespaces.js';
import type { Reader } from '../cluster/source.js';
import type { Config } from '../config/schema.js';
import { FEATURES } from '../features/registry.js';
import { chainOf, type Mesh, type NamespaceChain } from '../features/slice/mesh/chain.js';
import { readMesh } from '../features/slice/mesh/read.js';
import { findingOf, sliceStateOf, type PodSliceState } from '../features/slice/mesh/state.js';
import { sliceRule } from '../features/slice/rule.js';
import { isLeftOutByChart, matchEntries } from '../installation/matcher.js';
import { isTerminating } from '../kube/metadata.js';
import type { KubeObject, Webhook } from '../kube/objects.js';
import { isFinished, isMirrorPod } from '../kube/pod.js';
import type { Clock } from '../runtime/clock.js';

const LEFT_OUT =
  "The chart's selectors keep it from Berth, so a restart would change nothing. Correct it by hand.";

export interface DriftContext {
  readonly engine: Engine;
  /** What it has read stands for as long as it does, so take a new one to look again. */
  readonly reader: Reader;
  readonly config: Config;
  readonly clock: Clock;
  /** The registered webhook entries. With none, no object counts as left out by their selectors. */
  readonly entries: readonly Webhook[];
}

export interface Judgement {
  readonly findings: Drift[];
  /** Only a pod has one, and only until it finishes or is deleted. */
  readonly slice?: PodSliceState | undefined;
}

const meshes = new WeakMap<Reader, Promise<Mesh>>();
const chains = new WeakMap<Mesh, Map<string, NamespaceChain>>();

/** Reads the slices and the mesh's injector, once for each reader. */
export function loadMesh({ reader, config, clock }: DriftContext): Promise<Mesh> {
  const mesh = meshes.get(reader) ?? readMesh(reader, config, clock);
  meshes.set(reader, mesh);
  return mesh;
}

/** Undefined if the namespace does not exist. */
export async function loadChain(
  context: DriftContext,
  name: string,
): Promise<NamespaceChain | undefined> {
  const mesh = await loadMesh(context);
  const known = chains.get(mesh) ?? new Map<string, NamespaceChain>();
  chains.set(mesh, known);
  const namespace = known.has(name)
    ? undefined
    : await context.reader.get(namespaceSource, { name });
  if (namespace) known.set(name, chainOf(namespace, mesh));
  return known.get(name);
}

export async function findDrift(context: DriftContext, object: KubeObject): Promise<Drift[]> {
  return (await judge(context, object)).findings;
}

/** What has finished, or is on its way out, needs nothing. */
export async function judge(context: DriftContext, object: KubeObject): Promise<Judgement> {
  if (isTerminating(object) || isFinished(object)) return { findings: [] };
  const request = creationOf(object, '');
  const chain = isMirrorPod(object) ? undefined : await loadChain(context, request.namespace);
  const { findings, isLeftOut } = await askEngine(context, request, chain);
  if (chain === undefined) return { findings };

  // The engine has judged the keys, which are only one link of the chain.
  const keys = findings.find(({ feature }) => feature === sliceRule.feature);
  const others = findings.filter((finding) => finding !== keys);
  const withFinding = (finding: Finding | undefined): Drift[] =>
    finding ? [sliceDriftOf(finding, chain, keys), ...others] : others;
  if (request.target !== 'Pod') {
    const isDisputed = keys && chain.membership === 'disputed';
    return { findings: withFinding(isDisputed && chain.broken ? findingOf(chain.broken) : keys) };
  }
  const slice = sliceStateOf(object, chain, await loadMesh(context), { finding: keys, isLeftOut });
  return { findings: withFinding(slice.finding), slice };
}

/** `isLeftOut`: it lacks the slice's keys only because the chart's selectors keep it from Berth. */
async function askEngine(
  context: DriftContext,
  request: AdmissionRequest,
  chain: NamespaceChain | undefined,
): Promise<{ findings: Drift[]; isLeftOut: boolean }> {
  const findings: Drift[] = [];
  let isLeftOut = false;
  for (const finding of await context.engine.drift(request, context.reader)) {
    const needsBerth = finding.missing === true || finding.fix === 'reinject';
    if (!needsBerth || !isKeptFromBerth(context, request, finding, chain)) findings.push(finding);
    else if (finding.missing) isLeftOut ||= finding.feature === sliceRule.feature;
    else
      findings.push({ ...finding, fix: 'manual', reason: { ...finding.reason, remedy: LEFT_OUT } });
  }
  return { findings, isLeftOut };
}

/** Audit mode holds back only what Berth would write. A missing sidecar is missing in either mode. */
function sliceDriftOf(finding: Finding, { mode }: NamespaceChain, keys: Drift | undefined): Drift {
  const audited = keys !== undefined && mode === 'audit';
  return { ...finding, feature: sliceRule.feature, audited };
}

function isKeptFromBerth(
  { entries }: DriftContext,
  request: AdmissionRequest,
  { feature }: Drift,
  chain: NamespaceChain | undefined,
): boolean {
  const rule = FEATURES.find(({ name }) => name === feature)?.rule;
  if (rule === undefined) return false;
  return isLeftOutByChart(matchEntries(entries, rule, request, chain?.namespace.labels));
}
