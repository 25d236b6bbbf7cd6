import type { Watched } from '../../../cluster/live.js';
import type { NodeFacts } from '../../../cluster/nodes.js';
import type { ControllerContext } from '../../../controller/controller.js';
import { WorkQueue } from '../../../controller/work-queue.js';
import type { Backlog, WaitingPod } from '../controller/backlog.js';
import { domainsAtMaxSkew } from '../decide/spread.js';
import { selectionMetrics } from '../metrics.js';
import { occupancyOf, type BoundPod } from '../pods/bound-pods.js';
import type { Pool } from '../pools/pool.js';
import type { PoolWatch } from '../pools/watch.js';
import type { PoolSettings } from '../settings.js';
import type { Autoscaler } from './autoscalers.js';
import { estimateNodes, NO_NEED, type Estimate } from './estimate.js';
import { SETTLE_MS } from './node-states.js';
import { isFault } from './pool-status.js';
import { Scaler } from './scaler.js';

/** Karpenter's window: a batch ends after a second without a change, or after ten in all. */
const BATCH = { idleMs: 1000, maxMs: 10_000 };
/** Targets are read and not watched, so that RBAC can name each one and its CRD may come late. */
const POLL = { busyMs: 3000, idleMs: 10_000 };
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
  readonly bound: Watched<BoundPod> | undefined;
  readonly autoscalers: Watched<Autoscaler> | undefined;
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
      metrics.gauge(selectionMetrics.awaitedNodes).set(own, scaler.status.awaited);
      metrics.gauge(selectionMetrics.scalingBlocked).set(own, Number(isFault(scaler.status.block)));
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
    const { backlog, pools, nodes, pending, bound, autoscalers } = this.#inputs;
    await this.#forEachScaler(async (scaler, pool) => {
      const reading = await scaler.read(autoscalers?.list() ?? []);
      const occupancy = occupancyOf(bound?.list() ?? []);
      const newestPod = backlog.newestCreation();
      scaler.observe(
        reading,
        { pool, nodes: nodes.list(), occupancy, newestPod },
        backlog.waiting(),
      );
      pools.setBlock(scaler.name, scaler.status.block);
    });
    const estimates = await this.#estimate(this.#withSettledSpread(backlog.waiting()));
    this.#estimates = estimates;
    // A cache that is behind may show pods that have a node by now.
    if ([nodes, pending, bound, autoscalers].every((cache) => cache?.state() === 'current'))
      await this.#forEachScaler((scaler, pool) => scaler.act(estimates.get(pool.title) ?? NO_NEED));
    const isGrowing = [...this.#scalers.values()].some(({ status }) => status.upcoming > 0);
    this.#queue.addAfter(ROUND, isGrowing || !backlog.isEmpty ? POLL.busyMs : POLL.idleMs);
  }

  async #forEachScaler(step: (scaler: Scaler, pool: Pool) => Promise<void>): Promise<void> {
    await Promise.all(
      this.#inputs.pools.ranked().flatMap((pool) => {
        const scaler = this.#scalerOf(pool);
        return scaler ? [step(scaler, pool)] : [];
      }),
    );
  }

  #estimate(pods: readonly WaitingPod[]): Promise<Map<string, Estimate>> {
    return estimateNodes(pods, {
      pools: this.#inputs.pools.ranked(),
      supplyOf: (pool) => this.#scalerOf(pool)?.supply,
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
