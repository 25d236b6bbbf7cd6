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
import type { Tenant } from '../installation/tenant/tenant.js';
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
  /** Stands in for the facts that the user may not read. */
  readonly tenant?: Tenant | undefined;
}

export interface Judgement {
  readonly findings: Drift[];
  /** Only a pod has one, and only until it finishes or is deleted. */
  readonly slice?: PodSliceState | undefined;
}

const meshes = new WeakMap<Reader, Promise<Mesh>>();
const chains = new WeakMap<Mesh, Map<string, NamespaceChain>>();

/** Reads the slices and the mesh's injector, once for each reader. A tenant knows more of one namespace. */
export async function loadMesh(context: DriftContext, name?: string): Promise<Mesh> {
  const { reader, config, clock, tenant } = context;
  const mesh = meshes.get(reader) ?? readMesh(reader, config, clock);
  meshes.set(reader, mesh);
  if (tenant === undefined || name === undefined) return mesh;
  const shared = await mesh;
  const namespace = await reader.get(namespaceSource, { name });
  return namespace ? (await tenant.loadPlace(namespace, shared)).mesh : shared;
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
  if (namespace) {
    const place = await context.tenant?.loadPlace(namespace, mesh);
    known.set(name, place?.chain ?? chainOf(namespace, mesh));
  }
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
    finding ? [sliceDriftOf(heldBackIfUnsure(finding, chain), chain, keys), ...others] : others;
  if (request.target !== 'Pod') {
    const isDisputed = keys && chain.membership === 'disputed';
    return { findings: withFinding(isDisputed && chain.broken ? findingOf(chain.broken) : keys) };
  }
  const slice = sliceStateOf(object, chain, await loadMesh(context, request.namespace), {
    finding: keys,
    isLeftOut,
  });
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
    if (!needsBerth || !(await isKeptFromBerth(context, request, finding, chain)))
      findings.push(finding);
    else if (finding.missing) isLeftOut ||= finding.feature === sliceRule.feature;
    else
      findings.push({ ...finding, fix: 'manual', reason: { ...finding.reason, remedy: LEFT_OUT } });
  }
  return { findings, isLeftOut };
}

/** A namespace without the label may have lost it and not left, and only the slices' lists tell which. */
function heldBackIfUnsure(finding: Finding, chain: NamespaceChain): Finding {
  if (!finding.removes || !chain.isAssumed || chain.membership !== 'none') return finding;
  const { name } = chain.namespace;
  const detail = `It carries a slice, and namespace ${name} has left that or lost its label.`;
  const remedy = `Ask an administrator, who can see which, to run berth repair -n ${name}.`;
  return { ...finding, reason: { ...finding.reason, remedy }, detail, fix: 'blocked' };
}

/** Audit mode holds back only what Berth would write. A missing sidecar is missing in either mode. */
function sliceDriftOf(finding: Finding, { mode }: NamespaceChain, keys: Drift | undefined): Drift {
  const audited = keys !== undefined && mode === 'audit';
  return { ...finding, feature: sliceRule.feature, audited };
}

async function isKeptFromBerth(
  { entries, tenant }: DriftContext,
  request: AdmissionRequest,
  { feature }: Drift,
  chain: NamespaceChain | undefined,
): Promise<boolean> {
  if (tenant && entries.length === 0 && feature === sliceRule.feature)
    return tenant.isLeftOut(request.object, request.namespace);
  const rule = FEATURES.find(({ name }) => name === feature)?.rule;
  if (rule === undefined) return false;
  return isLeftOutByChart(matchEntries(entries, rule, request, chain?.namespace.labels));
}
