/** Asks the API server what would come back, before anything is taken away. */
import { json } from 'node:stream/consumers';
import type { BerthKey } from '../kube/berth-keys.js';
import jsonPatch from 'fast-json-patch';
import { creationOf } from '../admission/creation.js';
import { applyEdits, remove, set, type Edit } from '../admission/patch.js';
import { ApiError, ForbiddenError, hasStatus } from '../cluster/api-errors.js';
import { collectionPath, objectPath } from '../cluster/api-paths.js';
import type { ApiRequest, Transport } from '../cluster/transport.js';
import { availabilityOf } from '../drift/availability.js';
import { findDrift } from '../drift/findings.js';
import { newPodOf } from '../drift/new-pod.js';
import type { ObservedOwner } from '../drift/observe.js';
import { REPAIR_MANAGER } from '../drift/scan.js';
import type { Inspection } from '../installation/inspection.js';
import { warningsIn } from '../installation/probe-pod.js';
import { jsonEqual, type Json } from '../kube/json.js';
import { controllerOf, identityOf } from '../kube/metadata.js';
import type { KubeObject, Pod } from '../kube/objects.js';
import { pods } from '../kube/resources.js';
import { asStringMap } from '../kube/unchecked.js';
import { deployments, podKindOf, replicaSets, templateOf } from '../kube/workloads.js';
import { findFullQuota, listQuotas, quotaWithoutRoomFor, whyNoRoomForRevision } from './quota.js';
import { UnsafeError } from './reconcile.js';

/** Not kubectl's key, which a chart or a manifest may set, and would then set back. */
const RESTARTED_AT = [
  'spec',
  'template',
  'metadata',
  'annotations',
  'berth.dev/restarted-at' satisfies BerthKey,
] as const;

export type LiveInspection = Inspection & { readonly transport: Transport };

/** Each method throws an UnsafeError if what it tries would be refused, or would be no better. */
export class DryRun {
  readonly #inspection: LiveInspection;
  readonly #observed: ObservedOwner;
  readonly #warnings: Set<string>;

  /** The warnings of every admission webhook and plugin are added to `warnings`. */
  constructor(inspection: LiveInspection, observed: ObservedOwner, warnings: Set<string>) {
    this.#inspection = inspection;
    this.#observed = observed;
    this.#warnings = warnings;
  }

  /**
   * Tries the template, and a pod from it. It resolves with a write that gives that template, and spells
   * out the keys that Berth added, so the rollout is right even if Berth goes down in between.
   * `others` go into the same write.
   */
  async rollout(others: readonly Edit[] = []): Promise<ApiRequest> {
    const { workload = {}, template } = this.#observed;
    const edits = template?.patch ?? [];
    const restart = applyEdits(workload, [set(RESTARTED_AT, new Date().toISOString())]).operations;
    const tried = await this.#try(
      'Its template',
      patchOf(workload, edits.length > 0 ? edits : restart),
    );
    await this.#assertRolloutFitsQuotas(await this.#tryPod(tried, undefined));
    // The annotation stays only where nothing else would start the rollout.
    const [before, after] = [withoutRestart(workload), withoutRestart(tried)];
    const result = jsonEqual(keysOf(before), keysOf(after)) ? tried : after;
    const changes = jsonPatch.compare(metadataOf(workload), metadataOf(result));
    return patchOf(workload, [...changes, ...applyEdits(result, others).operations]);
  }

  /** Tries the pod that would replace the one called `name`. */
  async replacement(name: string): Promise<void> {
    await this.#tryPod(this.#observed.workload ?? (await this.#findTemplateOwner()), name);
  }

  /**
   * A dry run tries one pod, and a Deployment asks for its whole surge at once. While any of that is refused,
   * its ReplicaSet waits twice as long after each try, and the rollout all but stops.
   */
  async #assertRolloutFitsQuotas(admitted: Pod | undefined): Promise<void> {
    const { namespace, workload = {} } = this.#observed;
    const { style, maxSurge, desired } = availabilityOf(this.#observed).rollout;
    const quotas = await listQuotas(this.#inspection.inventory, namespace);
    const obstacle = whyNoRoomForRevision(quotas, workload);
    if (obstacle) throw new UnsafeError(obstacle);
    const surge = style === 'replicas' ? Math.min(maxSurge, desired) : 0;
    const full = admitted && surge > 0 && quotaWithoutRoomFor(quotas, admitted, surge);
    if (full) throw this.#noRoomToSurge(full);
  }

  #noRoomToSurge(quota: string): UnsafeError {
    const { maxSurge, maxUnavailable } = availabilityOf(this.#observed).rollout;
    const also = maxUnavailable > 0 ? '' : ' and its maxUnavailable to 1';
    return new UnsafeError(
      `Its rollout would stall, because ResourceQuota ${quota} has no room for its surge of ${maxSurge}. Raise the quota, or set its maxSurge to 0${also}.`,
    );
  }

  /** A custom controller may make its pods through a ReplicaSet, as Argo Rollouts does. */
  async #findTemplateOwner(): Promise<KubeObject | undefined> {
    const { namespace, sample = {} } = this.#observed;
    const controller = controllerOf(sample);
    const resource = controller && podKindOf({ ...controller })?.resource;
    if (resource !== replicaSets && resource?.kind !== 'ReplicationController') return undefined;
    return this.#inspection.inventory.find(resource, { namespace, name: controller?.name ?? '' });
  }

  /** Resolves with the pod as it would be stored, unless a full quota hides that. */
  async #tryPod(
    workload: KubeObject | undefined,
    name: string | undefined,
  ): Promise<Pod | undefined> {
    const { pods: own, downNodes } = this.#observed;
    const pod = newPodOf(this.#observed, workload, name);
    const nodeName = own
      .filter((each) => name === undefined || each.name === name)
      .find(({ node }) => node !== undefined && !downNodes.includes(node))?.node;
    let admitted: Pod | undefined;
    // Volume topology acts on a pod that has no node, and enrichment on one that has.
    for (const placement of nodeName === undefined ? [{}] : [{}, { nodeName }]) {
      // Without its name, because the pod that it would replace still has that.
      const value = {
        ...pod,
        metadata: { ...pod?.metadata, name: undefined },
        spec: { ...pod?.spec, ...placement },
      };
      admitted = await this.#try('A new pod', this.#creationOf(value)).catch((error: unknown) =>
        this.#excuseQuota(error, value, name),
      );
    }
    return admitted;
  }

  #creationOf(pod: Pod): ApiRequest {
    return {
      method: 'POST',
      path: `${collectionPath(pods, this.#observed.namespace)}?fieldManager=${REPAIR_MANAGER}`,
      body: { type: 'application/json', value: pod },
    };
  }

  /** Throws `error` again, unless it is from a quota in which the old pods make room by going first. */
  async #excuseQuota(error: unknown, pod: Pod, evicted: string | undefined): Promise<undefined> {
    if (!(error instanceof UnsafeError && hasStatus(error.cause, 403))) throw error;
    const { inventory } = this.#inspection;
    const availability = availabilityOf(this.#observed);
    const name = evicted ?? availability.pods[0]?.name;
    const old = name && (await inventory.find(pods, { namespace: this.#observed.namespace, name }));
    if (!old) throw error;
    const quota = await findFullQuota(inventory, error.cause, {
      pod,
      old,
      count: evicted ? 1 : availability.pods.length,
      send: (variant) => this.#send(this.#creationOf(variant)),
    });
    if (quota === undefined) throw await this.#withQuotaAdvice(error, old);
    if (!evicted && availability.rollout.maxSurge > 0) throw this.#noRoomToSurge(quota.name);
    if (quota.admitted) await this.#assertIsRight('A new pod', quota.admitted);
    const gap = quota.admitted ? '' : ', and a dry run cannot show it';
    this.#warnings.add(
      `ResourceQuota ${quota.name} is full, so each new pod starts only once an old one is gone${gap}.`,
    );
  }

  async #withQuotaAdvice(error: UnsafeError, pod: Pod): Promise<UnsafeError> {
    const quotas = await listQuotas(this.#inspection.inventory, this.#observed.namespace);
    const full = quotaWithoutRoomFor(quotas, pod, 1);
    const advice = `ResourceQuota ${full} has no room for another pod. If that is the cause, raise it.`;
    return full ? new UnsafeError(`${error.message} ${advice}`, { cause: error.cause }) : error;
  }

  async #try(subject: string, request: ApiRequest): Promise<KubeObject> {
    const result = await this.#send(request).catch((error: unknown) => {
      if (!(error instanceof ApiError) || !hasStatus(error, 400, 403, 422, 500)) throw error;
      const cause = error instanceof ForbiddenError ? error.denial : error.message;
      const message = `${subject} would be refused: ${cause}.`;
      // A webhook that is down gives 500, and a workload that has changed gives 422. Either may pass.
      throw error.status > 403
        ? new ApiError(error.status, message)
        : new UnsafeError(message, { cause: error });
    });
    await this.#assertIsRight(subject, result);
    return result;
  }

  async #assertIsRight(subject: string, result: KubeObject): Promise<void> {
    const { engine, reader } = this.#inspection;
    const { verdicts } = await engine.admit(creationOf(result, ''), reader);
    // What only a controller ever adds is not missing from a new pod.
    const wrong = (await findDrift(this.#inspection, result)).find(
      ({ feature, fix, audited }) =>
        !audited &&
        (fix !== 'wait' ||
          verdicts.some((each) => each.feature === feature && each.result === 'patched')),
    );
    if (wrong === undefined) return;
    const { reason, detail = reason.summary } = wrong;
    // Berth adds no keys to what has left its slice, so they come from elsewhere.
    const advice = wrong.removes
      ? "Take the slice's keys out of whatever creates it."
      : 'Run berth check.';
    throw new UnsafeError(`${subject} would come back wrong (${reason.code}): ${detail} ${advice}`);
  }

  #send(request: ApiRequest): Promise<KubeObject> {
    const dry = { ...request, path: `${request.path}&dryRun=All` };
    return this.#inspection.transport.stream(dry, (response) => {
      for (const text of warningsIn(response.headers.warning ?? '')) this.#warnings.add(text);
      return json(response) as Promise<KubeObject>;
    });
  }
}

/** The API server refuses it with 422 unless the workload's spec is still the one that was observed. */
export function patchOf(workload: KubeObject, operations: readonly object[]): ApiRequest {
  const { resource = deployments } = podKindOf(workload) ?? {};
  return {
    method: 'PATCH',
    path: `${objectPath(resource, identityOf(workload))}?fieldManager=${REPAIR_MANAGER}`,
    body: {
      type: 'application/json-patch+json',
      value: [
        { op: 'test', path: '/metadata/uid', value: identityOf(workload).uid },
        { op: 'test', path: '/metadata/generation', value: workload.metadata?.generation },
        ...(operations as Json[]),
      ],
    },
  };
}

function withoutRestart(workload: KubeObject): KubeObject {
  return applyEdits(workload, [remove(RESTARTED_AT)]).object;
}

function keysOf(workload: KubeObject): Json {
  const { labels, annotations } = templateOf(workload)?.metadata ?? {};
  return [asStringMap(labels), asStringMap(annotations)];
}

function metadataOf(workload: KubeObject): object {
  return {
    metadata: { labels: workload.metadata?.labels },
    spec: { template: { metadata: templateOf(workload)?.metadata } },
  };
}
