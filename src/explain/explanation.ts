import { alsoHolding, bindingOf, creationOf } from '../admission/creation.js';
import type { Explanation } from '../admission/engine.js';
import { engineReasons } from '../admission/reasons.js';
import type { AdmissionRequest } from '../admission/request.js';
import { isWarningFor } from '../admission/verdict.js';
import { ForbiddenError, orForbidden } from '../cluster/api-errors.js';
import type { Reader } from '../cluster/source.js';
import { reportDrift } from '../drift/report.js';
import { scanObject } from '../drift/scan.js';
import { isSliceConfig } from '../features/slice/hub/slice-config.js';
import type { Inspection } from '../installation/inspection.js';
import { LAST_APPLIED } from '../kube/applied.js';
import { isCustom } from '../kube/custom-workloads.js';
import { displayName, identityOf } from '../kube/metadata.js';
import type { KubeObject, Pod } from '../kube/objects.js';
import { nodeNameOf } from '../kube/pod.js';
import { namespacedResource } from '../kube/resources.js';
import { asObject, asString, asStringMap } from '../kube/unchecked.js';
import {
  makesPods,
  plannedOwner,
  plannedPods,
  podKindOf,
  podTemplateOf,
  type PlannedPod,
} from '../kube/workloads.js';
import { explainControllers, type ControllerExplanation } from './controllers.js';
import { isDeployer } from './gate/unseen.js';
import { HistoryReader } from './history.js';
import { awaitsBinding } from './preview.js';
import type { FeatureReport, ObjectReport, StoredReport } from './report.js';
import { explainRouting, type Routing } from './routing.js';
import { addChains } from './slice-report.js';
import { warnOfUnmetReads } from './unmet-reads.js';

const MAX_PLANNED_PODS = 10;
const claims = namespacedResource('v1', 'PersistentVolumeClaim', 'persistentvolumeclaims');

/** Explains the creation of objects, and of the pods that follow from them. */
export class Reporter {
  readonly #inspection: Inspection;
  readonly #node: string | undefined;
  readonly #history: HistoryReader | undefined;

  /** With a `node`, each pod's binding to it is explained too. */
  constructor(inspection: Inspection, node: string | undefined) {
    this.#inspection = inspection;
    this.#node = node;
    this.#history = inspection.cluster && new HistoryReader(inspection.cluster);
  }

  async manifest(object: KubeObject): Promise<ObjectReport> {
    const report = await this.#creation(object, this.#inspection.reader);
    const history = await this.#history?.ofManifest(report);
    return addChains(this.#inspection, { ...report, history }, object, []);
  }

  async stored(object: Pod): Promise<ObjectReport> {
    if (podKindOf(object) === undefined) {
      const report = await this.manifest(object);
      return { ...report, history: await this.#history?.ofStored(report, object, []) };
    }
    const owners = await orForbidden(scanObject(this.#inspection, object as KubeObject));
    const stored = {
      ...storedFactsOf(object),
      ...(owners instanceof ForbiddenError
        ? { drift: [], driftUnknown: true as const }
        : { drift: await reportDrift(this.#inspection, owners) }),
    };
    const report = { ...(await this.#creation(object, this.#inspection.reader, true)), stored };
    const scanned = owners instanceof ForbiddenError ? [] : owners;
    const podUids = scanned.flatMap(({ pods }) => pods.map(({ uid }) => uid));
    const history = await this.#history?.ofStored(
      report,
      object,
      object.kind === 'Pod' ? [] : podUids,
    );
    return addChains(this.#inspection, { ...report, history }, object, scanned);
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
        makesPods(object) || (controllers.length > 0 && request.kind !== 'Node')
          ? request.namespace
          : identityOf(object).namespace,
      name: displayName(object),
      features: joined(
        created.features,
        controllers.map((each) => reportOf(each)),
      ),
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
      // Only a StatefulSet's pods are alike enough to leave some out.
      if (podKindOf(workload) && pods.length === MAX_PLANNED_PODS) return { pods, morePods: true };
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
      const report = reportOf(verdict, routing instanceof ForbiddenError ? undefined : routing);
      features.push(await warnOfUnmetReads(this.#inspection, request, report, this.#node));
    }
    return { object, features };
  }
}

function storedFactsOf(object: Pod): Omit<StoredReport, 'drift'> {
  const pod = podTemplateOf(object);
  return {
    created: asString(object.metadata?.creationTimestamp),
    phase: asString(object.status?.phase),
    node: nodeNameOf(pod ?? {}),
    labels: asStringMap(pod?.metadata?.labels),
    annotations: asStringMap(pod?.metadata?.annotations, (key) => key !== LAST_APPLIED),
    nodeAffinity: pod?.spec?.affinity?.nodeAffinity,
  };
}

/** A custom resource with no pod template may still be an operator's. */
function mayCreatePods(object: KubeObject): boolean {
  return isCustom(object) && !makesPods(object) && !isSliceConfig(object) && !isDeployer(object);
}

/**
 * Where a feature has both a hook and an explainer, the explainer's warning joins the
 * hook's report, in place of any that the hook gave for the same reason on less evidence.
 */
function joined(
  hooks: readonly FeatureReport[],
  explainers: readonly FeatureReport[],
): FeatureReport[] {
  const reports = [...hooks];
  for (const found of explainers) {
    const index = hooks.findIndex(({ feature }) => feature === found.feature);
    const own = hooks[index];
    if (own === undefined || found.reason === engineReasons.unknown.code) reports.push(found);
    else if (own.reason !== found.reason) {
      const others = own.warnings.filter(
        (text) => !isWarningFor(text, found.feature, found.reason),
      );
      reports[index] = {
        ...own,
        checks: [...own.checks, ...found.checks],
        warnings: [...others, ...found.warnings],
        remedy: [found.remedy, own.remedy].filter(Boolean).join(' '),
      };
    }
  }
  return reports;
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
