import type { Watched } from '../../../cluster/live.js';
import type { NodeFacts } from '../../../cluster/nodes.js';
import type { ControllerContext } from '../../../controller/controller.js';
import { WorkQueue } from '../../../controller/work-queue.js';
import type { Backlog, WaitingPod } from '../controller/backlog.js';
import { domainsAtMaxSkew } from '../decide/spread.js';
import { selectionMetrics } from '../metrics.js';
import type { Pool } from '../pools/pool.js';
import type { PoolWatch } from '../pools/watch.js';
import type { PoolSettings } from '../settings.js';
import { estimateNodes, type Estimate } from './estimate.js';
import { SETTLE_MS } from './pool-nodes.js';
import { Scaler } from './scaler.js';

/** Karpenter's window: a batch ends after a second without a change, or after ten in all. */
const BATCH = { idleMs: 1000, maxMs: 10_000 };
/** Targets are read and not watched, so that RBAC can name each one and its CRD may come late. */
const POLL = { busyMs: 3000, idleMs: 30_000 };
const ROUND = 'round';

/** The domains in which a spread constraint turns pods away, and since when they have been these. */
interface Skew {
  readonly atMaxSkew: string;
  readonly since: number;
}

export interface Inputs {
  readonly backlog: Backlog;
  readonly pools: PoolWatch;
  readonly nodes: Watched<NodeFacts>;
  readonly pending: Pick<Watched<unknown>, 'state'>;
}

/** In each round, estimates the nodes that the waiting pods need, and scales the pools that have a target. */
export class ScalingLoop {
  readonly #context: ControllerContext;
  readonly #inputs: Inputs;
  readonly #scalers: ReadonlyMap<string, Scaler>;
  readonly #queue: WorkQueue;
  #batch: { readonly firstAt: number; lastAt: number } | undefined;
  #estimates: ReadonlyMap<string, Estimate> | undefined;
  /** By `Domains.id`. */
  #skews = new Map<string, Skew>();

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
    this.trigger();
    return this.#queue.run();
  }

  /** Something has changed that the estimate depends on. A burst of calls starts one round. */
  trigger(): void {
    const now = this.#context.clock.monotonic();
    if (this.#batch) {
      this.#batch.lastAt = now;
      return;
    }
    this.#batch = { firstAt: now, lastAt: now };
    this.#queue.addAfter(ROUND, BATCH.idleMs);
  }

  /** There is no series before the first round, or for a pool whose nodes have no known size. */
  publish(): void {
    const { metrics } = this.#context;
    for (const pool of this.#estimates ? this.#inputs.pools.ranked() : []) {
      const labels = { pool: pool.spec.name, kind: pool.spec.kind };
      if (pool.nodeSize.size > 0)
        metrics
          .gauge(selectionMetrics.neededNodes)
          .set(labels, this.#estimates?.get(pool.title)?.nodes ?? 0);
      const scaler = this.#scalerOf(pool);
      if (scaler === undefined) continue;
      const own = { pool: scaler.name };
      metrics.gauge(selectionMetrics.awaitedNodes).set(own, scaler.provisioning);
      metrics
        .gauge(selectionMetrics.scalingBlocked)
        .set(own, Number(scaler.block?.state === 'inactive'));
    }
  }

  async #reconcile(): Promise<void> {
    const now = this.#context.clock.monotonic();
    const { firstAt = -Infinity, lastAt = -Infinity } = this.#batch ?? {};
    const wait = Math.min(lastAt + BATCH.idleMs, firstAt + BATCH.maxMs) - now;
    if (wait > 0) return this.#queue.addAfter(ROUND, wait);
    this.#batch = undefined;
    if (this.#scalers.size > 0) return this.#scale();
    this.#estimates = await this.#estimate(this.#inputs.backlog.waiting());
  }

  async #scale(): Promise<void> {
    const { backlog, pools, nodes, pending } = this.#inputs;
    const scalers = [...this.#scalers.values()];
    await this.#observe();
    const waiting = backlog.waiting();
    if (scalers.every(({ upcoming, block }) => upcoming === 0 || block))
      for (const scaler of scalers) scaler.endScaleUp(waiting);
    const estimates = (this.#estimates = await this.#estimate(this.#withSettledSpread(waiting)));
    // A cache that is behind may show pods that have a node by now.
    const isCurrent = nodes.state() === 'current' && pending.state() === 'current';
    await Promise.all(
      (isCurrent ? pools.ranked() : []).map(async (pool) => {
        const estimate = estimates.get(pool.title);
        if (estimate) await this.#scalerOf(pool)?.scaleUp(estimate);
      }),
    );
    for (const { name, block } of scalers) pools.setBlock(name, block);
    const isBusy = !backlog.isEmpty || scalers.some(({ upcoming }) => upcoming > 0);
    this.#queue.addAfter(ROUND, isBusy ? POLL.busyMs : POLL.idleMs);
  }

  async #observe(): Promise<void> {
    const { backlog, pools, nodes } = this.#inputs;
    const newestPod = backlog.newestCreation();
    await Promise.all(
      pools
        .ranked()
        .map(async (pool) => this.#scalerOf(pool)?.observe(pool, () => nodes.list(), newestPod)),
    );
    for (const { name, block } of this.#scalers.values()) pools.setBlock(name, block);
  }

  #estimate(pods: readonly WaitingPod[]): Promise<Map<string, Estimate>> {
    return estimateNodes(pods, {
      pools: this.#inputs.pools.ranked(),
      room: (pool) => this.#scalerOf(pool)?.room ?? Infinity,
      isBackedOff: (pool, pod) => this.#scalerOf(pool)?.backoff.has(pod) ?? false,
    });
  }

  /** Leaves out the pods to which spread has only just opened a domain: the scheduler has yet to try it. */
  #withSettledSpread(pods: readonly WaitingPod[]): WaitingPod[] {
    const now = this.#context.clock.monotonic();
    const before = this.#skews;
    const skews = (this.#skews = new Map<string, Skew>());
    for (const domains of pods.flatMap(({ input }) => input.spread)) {
      if (skews.has(domains.id)) continue;
      const atMaxSkew = domainsAtMaxSkew(domains).join();
      const known = before.get(domains.id);
      skews.set(domains.id, known?.atMaxSkew === atMaxSkew ? known : { atMaxSkew, since: now });
    }
    return pods.filter(({ input }) =>
      input.spread.every(({ id }) => now - (skews.get(id)?.since ?? now) >= SETTLE_MS),
    );
  }

  #scalerOf({ spec }: Pool): Scaler | undefined {
    return spec.kind === 'pool' ? this.#scalers.get(spec.name) : undefined;
  }
}
