/** How far a new pod would get onto its slice. */
import { alsoHolding, creationOf } from '../admission/creation.js';
import type { Finding } from '../admission/finding.js';
import { settle, type Verdict } from '../admission/verdict.js';
import { judge, loadChain, loadMesh } from '../drift/findings.js';
import { hasKeys } from '../features/slice/cel/conditions.js';
import { hasMesh } from '../features/slice/mesh/chain.js';
import { isDrift, isExcludedByLabel, type PodSliceState } from '../features/slice/mesh/state.js';
import { reasons } from '../features/slice/reasons.js';
import { sliceRule } from '../features/slice/rule.js';
import type { Inspection } from '../installation/inspection.js';
import { controllerOf, identityOf } from '../kube/metadata.js';
import type { KubeObject, Pod } from '../kube/objects.js';
import { asObject } from '../kube/unchecked.js';
import { jobs, plannedOwner, plannedPods, podKindOf, type PlannedPod } from '../kube/workloads.js';
import {
  brokenNamespaceChainOf,
  newPodChainOf,
  type Cause,
  type ChainReport,
  type Place,
} from './chain.js';

/** Undefined if the namespace does not exist. */
export async function loadPlace(inspection: Inspection, name: string): Promise<Place | undefined> {
  const chain = await loadChain(inspection, name);
  return chain && { chain, mesh: await loadMesh(inspection, name) };
}

export interface NewPod {
  readonly chain: ChainReport;
  readonly warnings: readonly string[];
}

/** Which of the writes that lead to the pod would reach Berth. A stored workload is not written again. */
export interface Admitted {
  readonly workload: boolean;
  readonly pod: boolean;
}

/** For a pod, or a workload's first. Undefined for a workload that has no template. */
export async function explainNewPod(
  inspection: Inspection,
  object: KubeObject,
  place: Place,
  admitted: Admitted,
): Promise<NewPod | undefined> {
  const namespace = place.chain.namespace.name;
  const engine = inspection.engine.only(sliceRule.feature);
  const isPod = object.kind === 'Pod';
  const reader = alsoHolding(inspection.reader, isPod ? [] : [plannedOwner(object, namespace)]);
  const admit = (each: KubeObject): ReturnType<typeof engine.admit> =>
    engine.admit(creationOf(each, namespace), reader);
  const readState = async (pod: Pod): Promise<PodSliceState | undefined> =>
    (await judge({ ...inspection, engine, reader }, pod)).slice;

  const asGiven = firstPodOf(object, namespace);
  if (asGiven === undefined) return undefined;
  // Only a pod without the keys shows whether the chart's selectors keep it from Berth.
  if ((await readState(asGiven))?.state === 'excluded')
    return { chain: newPodChainOf(place, 'excluded'), warnings: [] };
  if (isBeyondEngine(place)) return explainByDryRun(inspection, asGiven, place);
  const workload = admitted.workload && !isPod ? (await admit(object)).object : object;
  const submitted = firstPodOf(workload, namespace) ?? asGiven;
  const { object: pod, verdicts } = admitted.pod
    ? await admit(submitted)
    : { object: submitted, verdicts: [] };
  const state = await readState(pod);
  if (state === undefined) return undefined;
  const cause =
    causeOf(state, verdicts[0]) ?? (await refusalOf(inspection, object, submitted, namespace));
  return {
    chain: newPodChainOf(place, state.state, cause),
    warnings: state.state === 'excluded' ? [] : sidecarWarnings(pod, place),
  };
}

/** A tenant's answer is drawn by another pod, which may get in where this one does not. */
async function refusalOf(
  { tenant }: Inspection,
  object: KubeObject,
  pod: Pod,
  namespace: string,
): Promise<Cause | undefined> {
  // A custom controller may fill in its template, and a stored pod has been through admission.
  const isAsSubmitted = podKindOf(object) && !(object.kind === 'Pod' && identityOf(object).uid);
  const refusal = isAsSubmitted && (await tenant?.findRefusal(pod, namespace));
  if (!refusal) return undefined;
  const { code: reason, summary, remedy = summary } = reasons['new-pod-refused'];
  return { reason, message: `A dry run of its own pod was refused: ${refusal}`, remedy };
}

/** The engine cannot tell these, so only what a tenant's dry run has shown is said. */
function isBeyondEngine({ chain: { broken, isAssumed = false } }: Place): boolean {
  return isAssumed || broken?.reason === reasons['new-pod-refused'];
}

async function explainByDryRun(
  { tenant }: Inspection,
  pod: Pod,
  place: Place,
): Promise<NewPod | undefined> {
  const chain = brokenNamespaceChainOf(place);
  // A pod that has its template's keys does not need Berth.
  const isSpared = chain && hasKeys(pod) && !(await tenant?.isRefused(pod));
  return chain && !isSpared ? { chain, warnings: [] } : undefined;
}

function firstPodOf(object: KubeObject, namespace: string): Pod | undefined {
  if (object.kind !== 'Pod') {
    const planned = plannedPods(object, namespace);
    // Of a custom resource's templates, some may be excluded and others not.
    const rank = ({ pod }: PlannedPod): number => Number(isExcludedByLabel(pod));
    const [first] = podKindOf(object) ? planned : [...planned].sort((a, b) => rank(a) - rank(b));
    return first?.pod;
  }
  const metadata = { ...asObject(object.metadata), namespace, deletionTimestamp: undefined };
  return { ...object, metadata, status: undefined };
}

/** A stored pod's remedy is often a restart. A new pod's is in what admission said of it. */
function causeOf({ state, finding }: PodSliceState, verdict?: Verdict): Cause | undefined {
  // The injector selects it, and has yet to see it.
  if (finding?.reason === reasons['no-sidecar']) return undefined;
  if (finding?.fix === 'blocked' || finding?.fix === 'manual') {
    const { reason, detail = reason.summary } = finding;
    return { reason: reason.code, message: detail, remedy: reason.remedy ?? reason.summary };
  }
  return isDrift(state) ? keysCauseOf(finding, verdict) : undefined;
}

function keysCauseOf(finding: Finding | undefined, verdict: Verdict | undefined): Cause {
  const reason = (finding?.reason ?? reasons['slice-missing']).code;
  if (verdict === undefined)
    return { reason, message: 'It would not be sent to Berth.', remedy: 'Run berth check.' };
  if (verdict.result === 'audited')
    return {
      reason,
      message: 'Berth only audits here.',
      remedy: 'Set slice.mode to enforce, and take any label berth.dev/mode off the namespace.',
    };
  if (verdict.reason.warn && verdict.remedy)
    return { reason: verdict.reason.code, message: verdict.message, remedy: verdict.remedy };
  return {
    reason,
    message: finding?.detail ?? verdict.message,
    remedy: "Take the slice's keys and the mesh's containers out of its manifest.",
  };
}

/** What goes wrong only once the mesh has added its containers. */
function sidecarWarnings(pod: Pod, { chain: { slice, namespace }, mesh }: Place): string[] {
  if (slice === undefined || !hasMesh(mesh, slice)) return [];
  const isJobs = podKindOf({ ...controllerOf(pod) })?.resource === jobs;
  const canStopSidecar = pod.spec?.shareProcessNamespace === true;
  const isRestricted = namespace.labels['pod-security.kubernetes.io/enforce'] === 'restricted';
  return [
    ...(isJobs && !canStopSidecar ? [reasons['sidecar-never-exits']] : []),
    ...(isRestricted && hasKeys(pod) ? [reasons['sidecar-not-allowed']] : []),
  ].flatMap((reason) => {
    const outcome = { reason, detail: `${reason.summary} ${reason.remedy}` };
    return settle(sliceRule.feature, 'enforce', outcome, pod).verdict.warnings;
  });
}
