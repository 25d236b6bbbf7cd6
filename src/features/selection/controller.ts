import { noTrace } from '../../admission/trace.js';
import type { Watched } from '../../cluster/live.js';
import { hasStatus } from '../../cluster/transport.js';
import { readPodVolumes, STORAGE_SOURCES } from '../../cluster/volumes.js';
import type { Controller, ControllerContext } from '../../controller/controller.js';
import { WorkQueue } from '../../controller/work-queue.js';
import { jsonEqual } from '../../kube/json.js';
import { pods } from '../../kube/resources.js';
import { sleep } from '../../runtime/clock.js';
import { Backlog, withdrawGauges } from './backlog.js';
import { Dependencies } from './dependencies.js';
import { describeSelection } from './message.js';
import { NODE_POOL_ANNOTATION, pendingPodSource, type PendingPod } from './pending-pod.js';
import { PoolWatch } from './pool-watch.js';
import { CLEANUP_INTERVAL_MS, Preferences } from './preferences.js';
import { selectPool, type Selection } from './select.js';
import type { PoolSettings } from './settings.js';
import { selectionSources } from './sources.js';

const EVENTS = {
  'pool-selected': { type: 'Normal', reason: 'PoolSelected' },
  'no-pool-fits': { type: 'Warning', reason: 'NoPoolFits' },
  'pod-unsatisfiable': { type: 'Warning', reason: 'NoPoolFits' },
  'pool-not-judged': { type: 'Warning', reason: 'PoolNotJudged' },
} as const satisfies Record<Selection['result'], unknown>;

/** Events expire after an hour, and a pod that is still stuck should still say why. */
const RESYNC_INTERVAL_MS = 40 * 60_000;
const EVERY_POD = 'all';

export function selectionController(
  settings: readonly PoolSettings[],
  excludeNamespaces: ReadonlySet<string>,
): Controller {
  return {
    name: 'selection',
    sources: [pendingPodSource, ...selectionSources(settings)],
    permissions: [{ resource: pods, verbs: ['patch'] }],
    async run(context) {
      const [pools, [pending, ...storage]] = await Promise.all([
        PoolWatch.open(context, settings),
        context.watch(pendingPodSource, ...STORAGE_SOURCES),
      ]);
      await new SelectionController(context, { pools, pending, storage }, excludeNamespaces).run();
    },
  };
}

interface Caches {
  readonly pools: PoolWatch;
  readonly pending: Watched<PendingPod>;
  /** In the order of STORAGE_SOURCES. */
  readonly storage: readonly Watched<unknown>[];
}

/** One term as leader. Deciding has a queue apart from writing, so a slow write holds up no decision. */
class SelectionController {
  readonly #context: ControllerContext;
  readonly #caches: Caches;
  readonly #excludeNamespaces: ReadonlySet<string>;
  readonly #preferences: Preferences;
  readonly #dependencies = new Dependencies();
  readonly #backlog = new Backlog();
  /** The annotation that each decided pod should have. */
  readonly #wanted = new Map<string, string | undefined>();
  readonly #decisions: WorkQueue;
  readonly #annotations: WorkQueue;
  /** Has one key, so that a burst of changes to pools costs one pass over the pods. */
  readonly #resyncs: WorkQueue;

  constructor(context: ControllerContext, caches: Caches, excludeNamespaces: ReadonlySet<string>) {
    this.#context = context;
    this.#caches = caches;
    this.#excludeNamespaces = excludeNamespaces;
    this.#preferences = new Preferences(context.clock);
    this.#decisions = new WorkQueue(context, {
      name: 'selection',
      reconcile: (key) => this.#decide(key),
    });
    this.#annotations = new WorkQueue(context, {
      name: 'selection-annotations',
      concurrency: 16,
      reconcile: (key) => this.#annotate(key),
    });
    this.#resyncs = new WorkQueue(context, {
      name: 'selection-pools',
      concurrency: 1,
      reconcile: () => this.#resync(),
    });
  }

  async run(): Promise<void> {
    const { metrics, signal } = this.#context;
    this.#subscribe();
    this.#resyncs.add(EVERY_POD);
    metrics.beforeScrape(() => this.#backlog.publish(metrics, this.#caches.pools.ranked()), signal);
    const queues = [this.#decisions, this.#annotations, this.#resyncs];
    await Promise.all([...queues.map((queue) => queue.run()), this.#sweep()]);
    withdrawGauges(metrics);
  }

  #subscribe(): void {
    const { pools, pending, storage } = this.#caches;
    pools.onChange((change) => {
      if (change === 'declaration') this.#preferences.resetAll();
      this.#resyncs.add(EVERY_POD);
    });
    pending.onChange((key, after, before) => {
      // When nothing but the annotation differs, the decision stands. Mostly it is our own write.
      const isSamePod = after?.identity.uid === before?.identity.uid;
      if (isSamePod && jsonEqual(after?.wants, before?.wants)) return this.#annotations.add(key);
      this.#wanted.delete(key);
      this.#startOver(key);
    });
    STORAGE_SOURCES.forEach((source, index) =>
      storage[index]?.onChange((key) => {
        for (const pod of this.#dependencies.podsThatRead(source, key)) this.#startOver(pod);
      }),
    );
  }

  #startOver(key: string): void {
    this.#preferences.reset(key);
    this.#decisions.add(key);
  }

  #resync(): void {
    this.#caches.pools.reportInvalid();
    this.#decisions.addAll(this.#caches.pending.keys());
    this.#resyncs.addAfter(EVERY_POD, RESYNC_INTERVAL_MS);
  }

  async #sweep(): Promise<void> {
    const { clock, signal } = this.#context;
    while (!signal.aborted) {
      await sleep(clock, CLEANUP_INTERVAL_MS, signal);
      this.#decisions.addAll(this.#preferences.cleanup());
    }
  }

  async #decide(key: string): Promise<void> {
    const { pools, pending } = this.#caches;
    const pod = pending.get(key);
    const namespace = pod?.identity.namespace ?? '';
    if (pod?.wants === undefined || this.#excludeNamespaces.has(namespace)) {
      this.#dependencies.forget(key);
      this.#backlog.delete(key);
      if (pod && !this.#excludeNamespaces.has(namespace)) this.#want(key, undefined);
      return;
    }
    const { needs, storage } = pod.wants;
    const reader = this.#dependencies.track(key, this.#context.reader());
    const volumes = await readPodVolumes(reader, { namespace, pod: storage });
    // The pod changed while its volumes were read, so this answer would be for another one.
    if (pending.get(key) !== pod) return this.#decisions.add(key);

    const relaxation = this.#preferences.relaxationOf(key);
    const selection = selectPool({ needs, volumes, pools: pools.ranked(), relaxation }, noTrace);
    const selected = selection.result === 'pool-selected' ? selection : undefined;
    if (selected) this.#preferences.relax(key, selected.relaxation);
    this.#backlog.set(key, needs, selection);
    this.#want(key, selected?.pool.spec.name);
    const notice = {
      ...EVENTS[selection.result],
      topic: 'selection',
      message: describeSelection(selection),
    };
    this.#context.events.record(pods, pod.identity, notice);
  }

  #want(key: string, pool: string | undefined): void {
    this.#wanted.set(key, pool);
    if (this.#caches.pending.get(key)?.annotation !== pool) this.#annotations.add(key);
  }

  async #annotate(key: string): Promise<void> {
    const pod = this.#caches.pending.get(key);
    const pool = this.#wanted.get(key);
    if (pod === undefined || !this.#wanted.has(key) || pod.annotation === pool) return;
    const annotations = { [NODE_POOL_ANNOTATION]: pool ?? null };
    try {
      await this.#context.writer.mergePatch(pods, pod.identity, {
        metadata: { uid: pod.identity.uid, annotations },
      });
    } catch (error) {
      if (!hasStatus(error, 404)) throw error;
    }
  }
}
