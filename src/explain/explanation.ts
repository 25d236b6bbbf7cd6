import { alsoHolding, bindingOf, creationOf } from '../admission/creation.js';
import { scanObject, type ScannedOwner } from '../drift/scan.js';
import type { Explanation } from '../admission/engine.js';
import type { Mode } from '../admission/hook.js';
import type { AdmissionRequest } from '../admission/request.js';
import type { TraceEntry } from '../admission/trace.js';
import { ForbiddenError, orForbidden } from '../cluster/api-errors.js';
import type { Reader } from '../cluster/source.js';
import type { ObjectVerdict } from '../features/feature.js';
import type { PodSliceState } from '../features/slice/mesh/state.js';
import { sliceRule } from '../features/slice/rule.js';
import { LAST_APPLIED } from '../kube/applied.js';
import type { PatchOperation } from '../kube/json-patch.js';
import type { Json, StringMap } from '../kube/json.js';
import { displayName, identityOf } from '../kube/metadata.js';
import type { KubeObject, Pod } from '../kube/objects.js';
import { nodeNameOf } from '../kube/pod.js';
import { namespacedResource, splitApiVersion } from '../kube/resources.js';
import { asObject, asString, asStringMap } from '../kube/unchecked.js';
import {
  plannedOwner,
  plannedPods,
  podKindOf,
  podTemplateOf,
  type PlannedPod,
} from '../kube/workloads.js';
import { statusOf } from '../status/report.js';
import { brokenNamespaceChainOf, storedChainsOf, type ChainReport, type Place } from './chain.js';
import { explainControllers, type ControllerExplanation } from './controllers.js';
import { driftGroupsOf, type DriftGroup } from '../drift/report.js';
import type { Inspection } from '../installation/inspection.js';
import type { MemberReport } from './membership.js';
import { explainNewPod, loadPlace, type NewPod } from './new-pod.js';
import { awaitsBinding } from './preview.js';
import type { ReachabilityStep } from './reachability.js';
import { explainRouting, type Routing } from './routing.js';

/** One feature's part in the explanation of one write. This is also the shape of `-o json`. */
export interface FeatureReport {
  readonly feature: string;
  readonly mode: Mode | 'explain';
  /** On a live cluster: whether the API server would send the write to this feature. */
  readonly routing: readonly TraceEntry[];
  /** On a live cluster: whether the admission policy or the webhook deals with the write, if either does. */
  readonly handledBy: Routing['handledBy'];
  readonly checks: readonly TraceEntry[];
  /** The index of the check that ended it, when one did. */
  readonly decidedBy: number | undefined;
  readonly result: Explanation['result'];
  readonly reason: string;
  readonly message: string;
  readonly remedy: string | undefined;
  readonly patch: readonly PatchOperation[];
  readonly warnings: readonly string[];
  /** Only from a controller that judges the object as it is, and not its creation. */
  readonly records?: ObjectVerdict['records'];
  readonly notes?: ObjectVerdict['notes'];
  /** Only from the slice feature. The last two are a stored pod's. */
  readonly slice?: PodSliceState['slice'];
  readonly state?: PodSliceState['state'] | undefined;
  readonly address?: PodSliceState['address'];
}

export interface ObjectReport {
  readonly kind: string;
  readonly namespace: string | undefined;
  readonly name: string;
  /** For an object that exists: what it has. Everything else says what would happen now. */
  readonly stored?: StoredReport;
  readonly features: readonly FeatureReport[];
  /** How far its stored pods have got onto their slice, and then how far a new one would. */
  readonly chains?: readonly ChainReport[] | undefined;
  /** Only a slice has them. */
  readonly members?: readonly MemberReport[];
  /** What would happen on binding it to `--node`. */
  readonly binding?: { readonly node: string; readonly features: readonly FeatureReport[] };
  /** The pods that it would create. */
  readonly pods: readonly ObjectReport[];
  readonly morePods?: true;
  /** Berth does not know the kind, and it may well have a controller that creates pods. */
  readonly mayCreatePods?: true;
}

export interface ExplainResult {
  /** Only on a live cluster. */
  readonly webhook: readonly ReachabilityStep[] | undefined;
  readonly objects: readonly ObjectReport[];
}

/** Of a workload, the labels, annotations and affinity are its pod template's. */
export interface StoredReport {
  readonly created: string | undefined;
  readonly phase: string | undefined;
  readonly node: string | undefined;
  readonly labels: StringMap;
  readonly annotations: StringMap;
  readonly nodeAffinity: Json | undefined;
  readonly drift: readonly DriftGroup[];
  /** The user may not read what it takes to tell. */
  readonly driftUnknown?: true;
}

const MAX_PLANNED_PODS = 10;
const claims = namespacedResource('v1', 'PersistentVolumeClaim', 'persistentvolumeclaims');

/** Explains the creation of objects, and of the pods that follow from them. */
export class Reporter {
  readonly #inspection: Inspection;
  readonly #node: string | undefined;

  /** With a `node`, each pod's binding to it is explained too. */
  constructor(inspection: Inspection, node: string | undefined) {
    this.#inspection = inspection;
    this.#node = node;
  }

  async manifest(object: KubeObject): Promise<ObjectReport> {
    return this.#withChains(await this.#creation(object, this.#inspection.reader), object, []);
  }

  async stored(object: Pod): Promise<ObjectReport> {
    if (podKindOf(object) === undefined) return this.manifest(object);
    const pod = podTemplateOf(object);
    const owners = await orForbidden(scanObject(this.#inspection, object as KubeObject));
    const stored = {
      created: asString(object.metadata?.creationTimestamp),
      phase: asString(object.status?.phase),
      node: nodeNameOf(pod ?? {}),
      labels: asStringMap(pod?.metadata?.labels),
      annotations: asStringMap(pod?.metadata?.annotations, (key) => key !== LAST_APPLIED),
      nodeAffinity: pod?.spec?.affinity?.nodeAffinity,
      ...(owners instanceof ForbiddenError
        ? { drift: [], driftUnknown: true as const }
        : { drift: driftGroupsOf(this.#inspection, owners) }),
    };
    const report = { ...(await this.#creation(object, this.#inspection.reader, true)), stored };
    return this.#withChains(report, object, owners instanceof ForbiddenError ? [] : owners);
  }

  async #withChains(
    report: ObjectReport,
    object: KubeObject,
    owners: readonly ScannedOwner[],
  ): Promise<ObjectReport> {
    const inspection = this.#inspection;
    const place = podKindOf(object) && (await this.#place(report));
    if (place === undefined) return report;
    const { slice } = place.chain;
    const status = statusOf([place.chain], owners, inspection.kubectlOptions);
    const { chain, warnings } = (await this.#newPod(report, object, place)) ?? {};
    // A stored pod is not what its replacement is made from, so only its namespace can speak for that.
    const isPod = report.kind === 'Pod';
    const next = isPod && report.stored ? brokenNamespaceChainOf(place) : chain;
    const chains = [...storedChainsOf(status, place), ...(next ? [next] : [])];
    if (isPod) return { ...withSlice(report, podFactsOf(owners) ?? { slice }, warnings), chains };
    const pods = report.pods.map((each) => withSlice(each, { slice }, warnings));
    return { ...withSlice(report, { slice }), pods, chains };
  }

  /** The slice feature's own report names a namespace that is missing, or may not be read. */
  async #place({ namespace = '' }: ObjectReport): Promise<Place | undefined> {
    if (!this.#inspection.config.slice.enabled) return undefined;
    const place = await orForbidden(loadPlace(this.#inspection, namespace));
    return place instanceof ForbiddenError ? undefined : place;
  }

  async #newPod(
    report: ObjectReport,
    object: KubeObject,
    place: Place,
  ): Promise<NewPod | undefined> {
    if (place.chain.slice === undefined) return undefined;
    const admitted = {
      workload: report.stored === undefined && reachesBerth(report),
      pod: reachesBerth(report.pods[0] ?? report),
    };
    const found = await orForbidden(explainNewPod(this.#inspection, object, place, admitted));
    return found instanceof ForbiddenError ? undefined : found;
  }

  async #creation(object: KubeObject, reader: Reader, exists = false): Promise<ObjectReport> {
    const request = creationOf(object, this.#inspection.namespace);
    const created = await this.#write(request, reader);
    const metadata = { ...asObject(created.object.metadata), namespace: request.namespace };
    const { explainers } = this.#inspection;
    const controllers = await explainControllers(
      explainers,
      { ...created.object, metadata },
      reader,
    );
    const report = {
      kind: request.kind,
      // Nothing here says whether another kind has namespaces.
      namespace:
        podKindOf(object) || controllers.length > 0
          ? request.namespace
          : identityOf(object).namespace,
      name: displayName(object),
      features: [...created.features, ...controllers.map((each) => reportOf(each))],
      ...(mayCreatePods(object) && { mayCreatePods: true as const }),
      // The controller of a stored workload reads the template that it has, not the one it would get.
      ...(await this.#pods(exists ? object : created.object, request.namespace)),
    };
    const node = this.#node;
    if (node === undefined || !awaitsBinding(request)) return report;
    const binding = bindingOf({ ...request, object: created.object }, node, reader);
    const { features } = await this.#write(binding.request, binding.reader);
    return { ...report, binding: { node, features } };
  }

  async #pods(
    workload: KubeObject,
    namespace: string,
  ): Promise<Pick<ObjectReport, 'pods' | 'morePods'>> {
    const pods: ObjectReport[] = [];
    for (const planned of plannedPods(workload, namespace)) {
      if (pods.length === MAX_PLANNED_PODS) return { pods, morePods: true };
      pods.push(
        await this.#creation(
          planned.pod,
          alsoHolding(await this.#withNewClaims(planned), [plannedOwner(workload, namespace)]),
        ),
      );
    }
    return { pods };
  }

  async #withNewClaims(planned: PlannedPod): Promise<Reader> {
    const { inventory, reader } = this.#inspection;
    const missing: KubeObject[] = [];
    for (const claim of planned.claims)
      if (!(await orForbidden(inventory.find(claims, identityOf(claim))))) missing.push(claim);
    return alsoHolding(reader, missing);
  }

  async #write(
    request: AdmissionRequest,
    reader: Reader,
  ): Promise<{ object: KubeObject; features: FeatureReport[] }> {
    const { engine } = this.#inspection;
    const { object, verdicts } = await engine.explain(request, reader);
    const features: FeatureReport[] = [];
    for (const verdict of verdicts) {
      const routing = await orForbidden(explainRouting(this.#inspection, request, verdict));
      features.push(reportOf(verdict, routing instanceof ForbiddenError ? undefined : routing));
    }
    return { object, features };
  }
}

type SliceFields = Pick<FeatureReport, 'slice' | 'state' | 'address'>;

function podFactsOf([owner]: readonly ScannedOwner[]): SliceFields | undefined {
  const found = owner?.pods[0]?.slice;
  return found && { slice: found.slice, state: found.state, address: found.address };
}

function withSlice(
  report: ObjectReport,
  fields: SliceFields,
  warnings: readonly string[] = [],
): ObjectReport {
  const features = report.features.map((each) =>
    each.feature === sliceRule.feature
      ? { ...each, ...fields, warnings: [...each.warnings, ...warnings] }
      : each,
  );
  return { ...report, features };
}

function reachesBerth({ features }: ObjectReport): boolean {
  const routing = features.find(({ feature }) => feature === sliceRule.feature)?.routing ?? [];
  return routing.every(({ holds }) => holds !== false);
}

/** A custom resource may be an operator's, whether or not it holds a pod template. */
function mayCreatePods(object: KubeObject): boolean {
  const { group } = splitApiVersion(asString(object.apiVersion) ?? '');
  return group.includes('.') && !group.endsWith('.k8s.io');
}

function reportOf(
  verdict: Explanation | ControllerExplanation,
  routing: Routing = { steps: [] },
): FeatureReport {
  const { feature, mode, steps, result, reason, message, remedy, operations, warnings } = verdict;
  const last = steps.findLastIndex(({ holds }) => holds !== undefined);
  return {
    feature,
    mode,
    routing: routing.steps,
    handledBy: routing.handledBy,
    checks: steps,
    decidedBy: result === 'skipped' && steps[last]?.holds === false ? last : undefined,
    result,
    reason: reason.code,
    message,
    remedy,
    patch: operations,
    warnings,
    ...(verdict.mode === 'explain' && { records: verdict.records, notes: verdict.notes }),
  };
}
