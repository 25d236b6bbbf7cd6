import { noTrace } from '../../../admission/trace.js';
import type { Watched } from '../../../cluster/live.js';
import { nodeSource, type NodeFacts } from '../../../cluster/nodes.js';
import { STORAGE_SOURCES } from '../../../cluster/volumes.js';
import type { ControllerContext } from '../../../controller/controller.js';
import { WorkQueue } from '../../../controller/work-queue.js';
import { jsonEqual } from '../../../kube/json.js';
import { pods } from '../../../kube/resources.js';
import { repeat } from '../../../runtime/clock.js';
import { Annotator } from './annotator.js';
import { Backlog, withdrawGauges, type DecidedPod } from './backlog.js';
import { ClaimUsers } from './claim-users.js';
import { Dependencies } from './dependencies.js';
import { describeSelection, DID } from '../decide/message.js';
import { boundPodSource, type BoundPod } from '../pods/bound-pods.js';
import { pendingPodSource, type PendingPod } from '../pods/pending-pod.js';
import { ScheduledPodWatch } from './scheduled-pod-watch.js';
import type { Pool } from '../pools/pool.js';
import { scales } from '../pools/configured.js';
import { PoolWatch } from '../pools/watch.js';
import { CLEANUP_INTERVAL_MS, Preferences } from '../decide/preferences.js';
import { autoscalerSource, type Autoscaler } from '../scaling/autoscalers.js';
import { blockEvent, blockedChoicesOf } from '../scaling/events.js';
import { ScalingLoop } from '../scaling/loop.js';
import { selectPool, type Selection } from '../decide/select.js';
import type { Settings } from '../settings.js';
import { readClusterFacts } from '../decide/cluster-facts.js';

const EVENTS = {
  'pool-selected': { type: 'Normal', reason: 'PoolSelected' },
  'no-pool-fits': { type: 'Warning', reason: 'NoPoolFits' },
  'pod-unsatisfiable': { type: 'Warning', reason: 'NoPoolFits' },
  'pool-not-judged': { type: 'Warning', reason: 'PoolNotJudged' },
} as const satisfies Partial<Record<Selection['result'], unknown>>;

/** Events expire after an hour, and a pod that is still stuck should still say why. */
const RESYNC_INTERVAL_MS = 40 * 60_000;
const EVERY_POD = 'all';
const USAGE = 'usage';
/** Nodes and scheduled pods change in streams, and each change may concern thousands of pods. */
const REQUEUE_DELAY_MS = 1000;
/** No namespace has this name. */
const NODES = '(nodes)';

/** Opens the caches, and selects pools until the term as leader ends. */
export async function lead(
  context: ControllerContext,
  settings: Settings,
  excludeNamespaces: ReadonlySet<string>,
): Promise<void> {
  const [pools, [pending, nodes, ...storage]] = await Promise.all([
    PoolWatch.open(context, settings),
    context.watch(pendingPodSource, nodeSource, ...STORAGE_SOURCES),
  ]);
  const [bound, autoscalers] = scales(settings)
    ? await context.watch(boundPodSource, autoscalerSource)
    : [];
  const caches = { pools, pending, nodes, bound, autoscalers, storage };
  await new SelectionController(context, caches, settings, excludeNamespaces).run();
}

interface Caches {
  readonly pools: PoolWatch;
  readonly pending: Watched<PendingPod>;
  readonly nodes: Watched<NodeFacts>;
  /** These two are undefined unless a pool has a scale target. */
  readonly bound: Watched<BoundPod> | undefined;
  readonly autoscalers: Watched<Autoscaler> | undefined;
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
  readonly #decisions: WorkQueue;
  readonly #annotator: Annotator;
  /** Has a key for each kind of change, so that a burst of changes to pools costs one pass over the pods. */
  readonly #resyncs: WorkQueue;
  /** Requeues the pods that depend on a namespace's scheduled pods, or with the key NODES, on Nodes. */
  readonly #delayed: WorkQueue;
  readonly #scheduled: ScheduledPodWatch;
  readonly #claimUsers: ClaimUsers;
  readonly #scaling: ScalingLoop;
  #poolsSeen: readonly Pool[] = [];

  constructor(
    context: ControllerContext,
    caches: Caches,
    settings: Settings,
    excludeNamespaces: ReadonlySet<string>,
  ) {
    this.#context = context;
    this.#caches = caches;
    this.#excludeNamespaces = excludeNamespaces;
    this.#preferences = new Preferences(context.clock);
    this.#decisions = new WorkQueue(context, {
      name: 'selection',
      reconcile: (key) => this.#decide(key),
    });
    this.#annotator = new Annotator(context, caches.pending);
    this.#resyncs = new WorkQueue(context, {
      name: 'selection-pools',
      concurrency: 1,
      reconcile: (key) => (key === USAGE ? this.#followUsage() : this.#resync()),
    });
    this.#delayed = new WorkQueue(context, {
      name: 'selection-neighbours',
      reconcile: (key) =>
        this.#decisions.addAll(
          key === NODES
            ? this.#dependencies.podsThatRead(nodeSource, key)
            : this.#scheduled.waitingIn(key),
        ),
    });
    this.#scheduled = new ScheduledPodWatch(context, (namespace) =>
      this.#delayed.addAfter(namespace, REQUEUE_DELAY_MS),
    );
    this.#claimUsers = new ClaimUsers(context);
    this.#scaling = new ScalingLoop(context, { ...caches, backlog: this.#backlog }, settings.pools);
  }

  async run(): Promise<void> {
    const { clock, metrics, signal } = this.#context;
    this.#subscribe();
    this.#resyncs.add(EVERY_POD);
    const { pools } = this.#caches;
    metrics.beforeScrape(() => {
      this.#backlog.publish(metrics, pools.ranked());
      this.#scaling.publish();
    }, signal);
    const tasks = [
      this.#decisions,
      this.#annotator,
      this.#resyncs,
      this.#delayed,
      this.#scaling,
      pools,
    ];
    const sweeping = repeat(clock, CLEANUP_INTERVAL_MS, signal, () => this.#sweep());
    await Promise.all([...tasks.map((task) => task.run()), sweeping]);
    withdrawGauges(metrics);
  }

  #subscribe(): void {
    const { pools, pending, nodes, bound, storage } = this.#caches;
    bound?.onChange((_key, after, before) => {
      if (after?.antiAffinity ?? before?.antiAffinity)
        this.#resyncs.addAfter(EVERY_POD, REQUEUE_DELAY_MS);
    });
    nodes.onChange(() => this.#delayed.addAfter(NODES, REQUEUE_DELAY_MS));
    pools.onChange((change) => {
      if (change === 'declaration') this.#preferences.resetAll();
      this.#resyncs.add(change === 'usage' ? USAGE : EVERY_POD);
    });
    pending.onChange((key, after, before) => {
      // When nothing but the annotation differs, the decision stands. Mostly it is our own write.
      const isSamePod = after?.identity.uid === before?.identity.uid;
      if (isSamePod && jsonEqual(after?.wants, before?.wants)) return this.#annotator.recheck(key);
      this.#annotator.forget(key);
      this.#decideAfresh(key);
    });
    STORAGE_SOURCES.forEach((source, index) =>
      storage[index]?.onChange((key) => {
        for (const pod of this.#dependencies.podsThatRead(source, key)) this.#decideAfresh(pod);
      }),
    );
  }

  #decideAfresh(key: string): void {
    this.#preferences.reset(key);
    this.#decisions.add(key);
  }

  /** Usage changes with every node. While no pool opens or closes, it matters only to the largest pods. */
  #followUsage(): void {
    const [before, after] = [this.#poolsSeen, this.#caches.pools.ranked()];
    const summary = (pools: readonly Pool[]): unknown =>
      pools.map(({ title, closed, devices }) => [title, closed, [...devices]]);
    if (!jsonEqual(summary(before), summary(after))) return this.#resync();
    this.#poolsSeen = after;
    this.#decisions.addAll(this.#backlog.largerThanRoomIn([...before, ...after]));
    this.#scaling.trigger();
  }

  #resync(): void {
    this.#poolsSeen = this.#caches.pools.ranked();
    this.#caches.pools.reportInvalid();
    this.#decisions.addAll(this.#caches.pending.keys());
    this.#resyncs.addAfter(EVERY_POD, RESYNC_INTERVAL_MS);
  }

  #sweep(): void {
    this.#decisions.addAll([...this.#preferences.cleanup(), ...this.#claimUsers.expire()]);
  }

  async #decide(key: string): Promise<void> {
    const { pools, pending } = this.#caches;
    const pod = pending.get(key);
    const namespace = pod?.identity.namespace ?? '';
    if (pod?.wants === undefined || this.#excludeNamespaces.has(namespace)) {
      this.#dependencies.forget(key);
      this.#scheduled.release(key);
      this.#withdraw(key);
      if (pod && !this.#excludeNamespaces.has(namespace)) this.#annotator.set(key, undefined);
      return;
    }
    const { needs, storage } = pod.wants;
    const scheduled = needs.spread.length > 0 ? this.#scheduled.acquire(key) : [];
    if (scheduled === undefined) {
      this.#withdraw(key);
      return this.#delayed.addAfter(namespace, REQUEUE_DELAY_MS);
    }
    const cluster = await readClusterFacts(needs, storage, {
      namespace,
      reader: this.#dependencies.track(key, this.#context.reader()),
      pods: scheduled,
      readsBoundPods: this.#caches.bound !== undefined,
      claimsInUse: () => this.#claimUsers.read(key),
    });
    // The pod changed while its volumes were read, so this answer would be for another one.
    if (pending.get(key) !== pod) return this.#decisions.add(key);

    const relaxation = this.#preferences.relaxationOf(key);
    const input = { needs, pools: pools.ranked(), relaxation, ...cluster };
    const selection = selectPool(input, noTrace);
    this.#record(key, { identity: pod.identity, input, selection });
  }

  #record(key: string, pod: DecidedPod): void {
    const { selection, identity } = pod;
    const selected = selection.result === 'pool-selected' ? selection : undefined;
    if (selected) this.#preferences.relax(key, selected.relaxation);
    this.#annotator.set(key, selected?.pool.spec.name);
    if (selection.result === 'not-provisionable') return this.#withdraw(key);
    this.#backlog.set(key, pod);
    this.#scaling.trigger();
    const { events } = this.#context;
    for (const { name, block } of blockedChoicesOf(pod.input))
      events.record(pods, identity, blockEvent(name, block));
    const message = describeSelection(selection, DID);
    events.record(pods, identity, {
      ...EVENTS[selection.result],
      topic: 'selection',
      message,
    });
  }

  #withdraw(key: string): void {
    if (this.#backlog.delete(key)) this.#scaling.trigger();
  }
}
