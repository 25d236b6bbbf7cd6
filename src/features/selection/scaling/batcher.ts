import type { Watched } from '../../../cluster/live.js';
import type { NodeFacts } from '../../../cluster/nodes.js';
import type { ControllerContext } from '../../../controller/controller.js';
import { WorkQueue } from '../../../controller/work-queue.js';
import type { Backlog, WaitingPod } from '../controller/backlog.js';
import { selectionMetrics } from '../metrics.js';
import type { Pool } from '../pools/pool.js';
import type { PoolWatch } from '../pools/watch.js';
import type { PoolSettings } from '../settings.js';
import { crowdedDomains } from '../decide/spread.js';
import { SETTLE_MS } from './arrivals.js';
import { planNodes, type Need } from './plan.js';
import { Scaler } from './scaler.js';

/** Karpenter's window: a batch ends after a second without a change, or after ten in all. */
const BATCH = { idleMs: 1000, maxMs: 10_000 };
/** Targets are read and not watched, so that RBAC can name each one and its CRD may come late. */
const POLL = { busyMs: 3000, idleMs: 30_000 };
const PLAN = 'plan';

/** Where a spread constraint turns pods away, and since when. */
interface Crowding {
  readonly crowded: string;
  readonly since: number;
}

export interface Inputs {
  readonly backlog: Backlog;
  readonly pools: PoolWatch;
  readonly nodes: Watched<NodeFacts>;
  readonly pending: Pick<Watched<unknown>, 'state'>;
}

/** Plans for the waiting pods in batches, publishes the plan, and hands it to the pools that can scale. */
export class Batcher {
  readonly #context: ControllerContext;
  readonly #inputs: Inputs;
  readonly #scalers: ReadonlyMap<string, Scaler>;
  readonly #queue: WorkQueue;
  #batch: { readonly firstAt: number; lastAt: number } | undefined;
  #needs: ReadonlyMap<string, Need> | undefined;
  /** By `Domains.id`. */
  #crowding = new Map<string, Crowding>();

  constructor(context: ControllerContext, inputs: Inputs, settings: readonly PoolSettings[]) {
    this.#context = context;
    this.#inputs = inputs;
    this.#scalers = new Map(
      settings.flatMap((pool) =>
        pool.scaleTarget ? [[pool.name, new Scaler(pool, pool.scaleTarget, context)] as const] : [],
      ),
    );
    this.#queue = new WorkQueue(context, {
      name: 'selection-plan',
      concurrency: 1,
      reconcile: () => this.#reconcile(),
    });
  }

  run(): Promise<void> {
    this.notice();
    return this.#queue.run();
  }

  /** Something has changed that the plan depends on. */
  notice(): void {
    const now = this.#context.clock.monotonic();
    if (this.#batch) {
      this.#batch.lastAt = now;
      return;
    }
    this.#batch = { firstAt: now, lastAt: now };
    this.#queue.addAfter(PLAN, BATCH.idleMs);
  }

  /** There is no series before the first plan, or for a pool whose nodes have no known size. */
  publish(): void {
    const { metrics } = this.#context;
    for (const pool of this.#needs ? this.#inputs.pools.ranked() : []) {
      const labels = { pool: pool.spec.name, kind: pool.spec.kind };
      if (pool.nodeSize.size > 0)
        metrics
          .gauge(selectionMetrics.neededNodes)
          .set(labels, this.#needs?.get(pool.title)?.nodes ?? 0);
      const scaler = this.#scalerOf(pool);
      if (scaler === undefined) continue;
      const own = { pool: scaler.name };
      metrics.gauge(selectionMetrics.awaitedNodes).set(own, scaler.missing);
      metrics
        .gauge(selectionMetrics.scalingBlocked)
        .set(own, Number(scaler.closure?.state === 'inactive'));
    }
  }

  async #reconcile(): Promise<void> {
    const now = this.#context.clock.monotonic();
    const { firstAt = -Infinity, lastAt = -Infinity } = this.#batch ?? {};
    const wait = Math.min(lastAt + BATCH.idleMs, firstAt + BATCH.maxMs) - now;
    if (wait > 0) return this.#queue.addAfter(PLAN, wait);
    this.#batch = undefined;
    if (this.#scalers.size > 0) return this.#handOver();
    this.#needs = await this.#plan(this.#inputs.backlog.waiting());
  }

  async #handOver(): Promise<void> {
    const { backlog, pools, nodes, pending } = this.#inputs;
    const scalers = [...this.#scalers.values()];
    await this.#observe();
    const waiting = backlog.waiting();
    if (scalers.every(({ coming, closure }) => coming === 0 || closure))
      for (const scaler of scalers) scaler.endRound(waiting);
    const needs = (this.#needs = await this.#plan(this.#steady(waiting)));
    // A cache that is behind may show pods that have a node by now.
    const isCurrent = nodes.state() === 'current' && pending.state() === 'current';
    await Promise.all(
      (isCurrent ? pools.ranked() : []).map(async (pool) => {
        const need = needs.get(pool.title);
        if (need) await this.#scalerOf(pool)?.ask(need);
      }),
    );
    for (const { name, closure } of scalers) pools.setClosure(name, closure);
    const isBusy = !backlog.isEmpty || scalers.some(({ coming }) => coming > 0);
    this.#queue.addAfter(PLAN, isBusy ? POLL.busyMs : POLL.idleMs);
  }

  async #observe(): Promise<void> {
    const { backlog, pools, nodes } = this.#inputs;
    const newestPod = backlog.newestCreation();
    await Promise.all(
      pools
        .ranked()
        .map(async (pool) => this.#scalerOf(pool)?.observe(pool, () => nodes.list(), newestPod)),
    );
    for (const { name, closure } of this.#scalers.values()) pools.setClosure(name, closure);
  }

  #plan(pods: readonly WaitingPod[]): Promise<Map<string, Need>> {
    return planNodes(pods, {
      pools: this.#inputs.pools.ranked(),
      room: (pool) => this.#scalerOf(pool)?.room ?? Infinity,
      passesOver: (pool, pod) => this.#scalerOf(pool)?.hasFailed(pod) ?? false,
    });
  }

  /** Leaves out the pods to which spread has only just opened a domain: the scheduler has yet to try it. */
  #steady(pods: readonly WaitingPod[]): WaitingPod[] {
    const now = this.#context.clock.monotonic();
    const before = this.#crowding;
    const crowding = (this.#crowding = new Map<string, Crowding>());
    for (const domains of pods.flatMap(({ question }) => question.spread)) {
      if (crowding.has(domains.id)) continue;
      const crowded = crowdedDomains(domains).join();
      const known = before.get(domains.id);
      crowding.set(domains.id, known?.crowded === crowded ? known : { crowded, since: now });
    }
    return pods.filter(({ question }) =>
      question.spread.every(({ id }) => now - (crowding.get(id)?.since ?? now) >= SETTLE_MS),
    );
  }

  #scalerOf({ spec }: Pool): Scaler | undefined {
    return spec.kind === 'pool' ? this.#scalers.get(spec.name) : undefined;
  }
}
