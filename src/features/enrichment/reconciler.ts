import type { Warning } from '../../admission/outcome.js';
import { nodeSource } from '../../cluster/nodes.js';
import type { Reader, Source } from '../../cluster/source.js';
import { hasStatus, ignoreStatus } from '../../cluster/api-errors.js';
import type { ControllerContext } from '../../controller/controller.js';
import { formatKey, parseKey, type Identity } from '../../kube/metadata.js';
import { pods } from '../../kube/resources.js';
import { entryOf } from '../../kube/unchecked.js';
import { messageOf } from '../../runtime/errors.js';
import { enrichmentFor, leftoverKeys, type Enrichment } from './annotations.js';
import { CHANGES_ANNOTATION } from './keys.js';
import { enrichmentMetrics } from './metrics.js';
import { anyPodSource, type LabelledPod } from './pods.js';
import { reasons } from './reasons.js';
import type { Settings } from './settings.js';
import { recordChange } from './variables.js';

export interface PodCaches {
  cachedPod(key: string): LabelledPod | undefined;
  /** Whether the controller may change this namespace's pods. */
  covers(namespace: string): boolean;
  /** Whether it only reports there. */
  audits(namespace: string | undefined): boolean;
}

/** The API server refuses a patch for what is in that one pod, so the controller has not failed. */
class PodRefusedError extends Error {
  readonly pod: Identity;
  readonly event: {
    readonly type: 'Warning';
    readonly reason: 'EnrichmentRefused';
    readonly message: string;
  };

  constructor(pod: Identity, cause: unknown) {
    super(`Cannot update the pod's annotations: ${messageOf(cause)}`);
    this.pod = pod;
    this.event = { type: 'Warning', reason: 'EnrichmentRefused', message: this.message };
  }
}

/** Brings one pod's annotations in line with its node. */
export class PodEnrichmentReconciler {
  readonly #context: ControllerContext;
  readonly #settings: Settings;
  readonly #caches: PodCaches;
  readonly #anyPod: Source<LabelledPod>;
  /** By pod, so that its Event can be ended. */
  readonly #refusals = new Map<string, PodRefusedError>();

  constructor(context: ControllerContext, settings: Settings, caches: PodCaches) {
    this.#context = context;
    this.#settings = settings;
    this.#caches = caches;
    this.#anyPod = anyPodSource(settings.nodeLabels);
    // So that dashboards show 0 instead of no data.
    for (const spec of Object.values(enrichmentMetrics)) context.metrics.counter(spec);
  }

  async reconcile(key: string): Promise<'done' | 'refused'> {
    const { events } = this.#context;
    try {
      await this.#enrich(key);
    } catch (error) {
      if (!(error instanceof PodRefusedError)) throw error;
      this.#refusals.set(key, error);
      events.record(pods, error.pod, error.event);
      return 'refused';
    }
    const earlier = this.#refusals.get(key);
    if (earlier) events.end(pods, earlier.pod, earlier.event);
    this.#refusals.delete(key);
    return 'done';
  }

  async #enrich(text: string): Promise<void> {
    const key = parseKey(text);
    if (!this.#caches.covers(key.namespace ?? '')) return;
    const reader = this.#context.reader();
    const cached = this.#caches.cachedPod(text);
    const fromCache = cached && (await this.#readEnrichment(reader, cached, false));
    if (cached && !(fromCache && differs(fromCache)))
      return this.#warn({ ...key, uid: cached.uid }, fromCache?.warnings ?? []);

    // The caches may not show our own last patch yet, nor the newer address that a hook saw.
    const pod = await reader.get(this.#anyPod, key, () => true);
    if (pod === undefined) return;
    const identity = { ...key, uid: pod.uid };
    if (pod.addressKeys.length === 0) return this.#removeAnnotations(identity, pod);
    const enrichment = await this.#readEnrichment(reader, pod, !fromCache || losesValue(fromCache));
    if (enrichment === undefined) return;
    this.#warn(identity, enrichment.warnings);
    if (differs(enrichment)) await this.#updateAnnotations(identity, pod, enrichment);
  }

  /** Undefined when there is nothing to do until the pod changes or its node appears. */
  async #readEnrichment(
    reader: Reader,
    pod: LabelledPod,
    confirmNode: boolean,
  ): Promise<Enrichment | undefined> {
    if (pod.nodeName === undefined || pod.excluded || pod.ignored) return undefined;
    const node = await reader.get(nodeSource, { name: pod.nodeName }, () => confirmNode);
    return node && enrichmentFor(pod, node, this.#settings);
  }

  /** The pod has lost its label, so nothing would keep its values true. */
  async #removeAnnotations(identity: Identity, pod: LabelledPod): Promise<void> {
    const keys = Object.keys(pod.annotations);
    if (keys.length === 0 || pod.excluded || pod.ignored) return;
    await this.#patch(identity, Object.fromEntries(keys.map((key) => [key, null])));
  }

  async #updateAnnotations(
    identity: Identity,
    pod: LabelledPod,
    enrichment: Enrichment,
  ): Promise<void> {
    const { annotations, missing, stale, obsolete } = enrichment;
    const patch = Object.fromEntries(
      [...missing, ...stale, ...obsolete].map((key) => [key, entryOf(annotations, key) ?? null]),
    );
    // In the same write as the values, so that a pod is never mended without the record.
    const record = recordChange(pod, annotations, this.#context.clock.now());
    if (record !== undefined) patch[CHANGES_ANNOTATION] = record;
    if (await this.#patch(identity, patch))
      this.#recordEvents(identity, enrichment, leftoverKeys(pod, enrichment));
  }

  /** Resolves with whether the pod was changed. A null removes its key. */
  async #patch(pod: Identity, annotations: Record<string, string | null>): Promise<boolean> {
    const { writer, log } = this.#context;
    if (this.#caches.audits(pod.namespace)) {
      log.info({ pod: formatKey(pod), annotations }, 'audit mode: pod not enriched');
      return false;
    }
    // With the uid in it, the API server refuses the patch for a later pod of the same name.
    const patch = { metadata: { uid: pod.uid, annotations } };
    try {
      if (!(await writer.mergePatch(pods, pod, patch).catch(ignoreStatus(404)))) return false;
    } catch (error) {
      throw hasStatus(error, 413, 422) ? new PodRefusedError(pod, error) : error;
    }
    log.info({ pod: formatKey(pod), annotations }, 'pod enriched');
    return true;
  }

  #recordEvents(
    pod: Identity,
    { annotations, missing, stale }: Enrichment,
    removed: readonly string[],
  ): void {
    const { events, metrics } = this.#context;
    const list = (keys: readonly string[]): string =>
      keys.map((key) => `${key}=${annotations[key]}`).join(', ');
    if (missing.length > 0) {
      metrics.counter(enrichmentMetrics.late).inc();
      events.record(pods, pod, {
        type: 'Warning',
        reason: 'EnrichedLate',
        message: `Added ${list(missing)} after scheduling. A variable that was read empty stays empty until its container restarts.`,
      });
    }
    const changes = [
      ...(stale.length > 0 ? [`Set ${list(stale)} to match the node.`] : []),
      ...(removed.length > 0
        ? [`Removed ${removed.join(', ')}, which the node does not have.`]
        : []),
    ];
    if (changes.length > 0) {
      metrics.counter(enrichmentMetrics.refreshed).inc();
      events.record(pods, pod, {
        type: 'Normal',
        reason: 'EnrichmentRefreshed',
        message: `${changes.join(' ')} A variable keeps its old value until its container restarts.`,
      });
    }
  }

  #warn(pod: Identity, warnings: readonly Warning[]): void {
    if (this.#caches.audits(pod.namespace)) return;
    for (const { reason, detail = reason.summary } of warnings) {
      this.#context.events.record(pods, pod, {
        type: 'Warning',
        reason: reason === reasons['node-has-no-address'] ? 'NoNodeAddress' : 'InvalidAddressTypes',
        message: detail,
      });
    }
  }
}

function differs(enrichment: Enrichment): boolean {
  return enrichment.missing.length > 0 || losesValue(enrichment);
}

function losesValue({ stale, obsolete }: Enrichment): boolean {
  return stale.length > 0 || obsolete.length > 0;
}
