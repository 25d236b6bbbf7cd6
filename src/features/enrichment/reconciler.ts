import type { Warning } from '../../admission/outcome.js';
import { nodeSource } from '../../cluster/nodes.js';
import type { Reader, Source } from '../../cluster/source.js';
import { hasStatus } from '../../cluster/api-errors.js';
import type { ControllerContext } from '../../controller/controller.js';
import { formatKey, parseKey, type Identity } from '../../kube/metadata.js';
import { pods } from '../../kube/resources.js';
import { enrichmentFor, type Enrichment } from './annotations.js';
import { enrichmentMetrics } from './metrics.js';
import { getLabelledPod, type LabelledPod } from './pods.js';
import { reasons } from './reasons.js';
import type { Settings } from './settings.js';

export interface PodCaches {
  readonly podSources: readonly Source<LabelledPod>[];
  cachedPod(key: string): LabelledPod | undefined;
  /** Whether the controller may change this namespace's pods. */
  covers(namespace: string): boolean;
  /** Whether it only reports there. */
  audits(namespace: string | undefined): boolean;
}

/** Brings one pod's annotations in line with its node. */
export class PodEnrichmentReconciler {
  readonly #context: ControllerContext;
  readonly #settings: Settings;
  readonly #caches: PodCaches;

  constructor(context: ControllerContext, settings: Settings, caches: PodCaches) {
    this.#context = context;
    this.#settings = settings;
    this.#caches = caches;
    // So that dashboards show 0 instead of no data.
    for (const spec of Object.values(enrichmentMetrics)) context.metrics.counter(spec);
  }

  async reconcile(text: string): Promise<void> {
    const key = parseKey(text);
    const cached = this.#caches.cachedPod(text);
    if (cached === undefined || !this.#caches.covers(key.namespace ?? '')) return;
    const reader = this.#context.reader();
    const suspected = await this.#assess(reader, cached, false);
    if (suspected === undefined) return;
    if (!differs(suspected)) return this.#warn({ ...key, uid: cached.uid }, suspected.warnings);

    // The caches may not show our own last patch yet, nor the newer address that a hook saw.
    const pod = await getLabelledPod(reader, this.#caches.podSources, key, true);
    const enrichment = pod && (await this.#assess(reader, pod, suspected.stale.length > 0));
    if (pod === undefined || enrichment === undefined) return;
    const identity = { ...key, uid: pod.uid };
    this.#warn(identity, enrichment.warnings);
    if (differs(enrichment)) await this.#updateNodeAddrToPodMeta(identity, enrichment);
  }

  /** Undefined when there is nothing to do until the pod changes or its node appears. */
  async #assess(
    reader: Reader,
    pod: LabelledPod,
    confirmNode: boolean,
  ): Promise<Enrichment | undefined> {
    if (pod.nodeName === undefined || pod.excluded || pod.inert) return undefined;
    const node = await reader.get(nodeSource, { name: pod.nodeName }, () => confirmNode);
    return node && enrichmentFor(pod, node, this.#settings);
  }

  async #updateNodeAddrToPodMeta(pod: Identity, enrichment: Enrichment): Promise<void> {
    const { writer, log } = this.#context;
    const annotations = Object.fromEntries(
      [...enrichment.missing, ...enrichment.stale].map((key) => [key, enrichment.annotations[key]]),
    );
    if (this.#caches.audits(pod.namespace)) {
      log.info({ pod: formatKey(pod), annotations }, 'audit mode: pod not enriched');
      return;
    }
    try {
      // With the uid in it, the API server refuses the patch for a later pod of the same name.
      await writer.mergePatch(pods, pod, { metadata: { uid: pod.uid, annotations } });
    } catch (error) {
      if (hasStatus(error, 404)) return;
      throw error;
    }
    log.info({ pod: formatKey(pod), annotations }, 'pod enriched');
    this.#announce(pod, enrichment);
  }

  #announce(pod: Identity, { annotations, missing, stale }: Enrichment): void {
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
    if (stale.length > 0) {
      metrics.counter(enrichmentMetrics.refreshed).inc();
      events.record(pods, pod, {
        type: 'Normal',
        reason: 'EnrichmentRefreshed',
        message: `Set ${list(stale)} to match the node. A variable keeps its old value until its container restarts.`,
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

function differs({ missing, stale }: Enrichment): boolean {
  return missing.length > 0 || stale.length > 0;
}
