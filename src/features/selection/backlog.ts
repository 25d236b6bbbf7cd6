import { toUnits, type Nanos } from '../../kube/quantity.js';
import type { Metrics } from '../../runtime/metrics.js';
import { selectionMetrics } from './metrics.js';
import type { PodNeeds } from './pod-needs.js';
import { POOL_STATES, type Pool } from './pool.js';
import type { Selection } from './select.js';

const UNPLACED_REASONS = ['no-pool-fits', 'pod-unsatisfiable', 'pool-not-judged'] as const;

interface Load {
  pods: number;
  cpu: Nanos;
  memory: Nanos;
}

interface Entry {
  /** A pool's title, or the reason for having none. */
  readonly group: string;
  readonly load: Load;
}

const NO_LOAD: Readonly<Load> = { pods: 0, cpu: 0n, memory: 0n };

/** What is waiting for each pool. Totals are kept as pods come and go, so a scrape visits no pod. */
export class Backlog {
  readonly #entries = new Map<string, Entry>();
  readonly #totals = new Map<string, Load>();

  set(pod: string, { requests }: PodNeeds, selection: Selection): void {
    this.delete(pod);
    const amounts = new Map(requests);
    const entry = {
      group: selection.result === 'pool-selected' ? selection.pool.title : selection.result,
      load: { pods: 1, cpu: amounts.get('cpu') ?? 0n, memory: amounts.get('memory') ?? 0n },
    };
    this.#entries.set(pod, entry);
    this.#count(entry, 1);
  }

  delete(pod: string): void {
    const entry = this.#entries.get(pod);
    if (entry) this.#count(entry, -1);
    this.#entries.delete(pod);
  }

  /** A pool with nothing waiting reports zeros, so that a scaler can tell it from a missing leader. */
  publish(metrics: Metrics, pools: readonly Pool[]): void {
    withdrawGauges(metrics);
    for (const { title, spec } of pools) {
      const labels = { pool: spec.name, kind: spec.kind };
      const { pods, cpu, memory } = this.#totals.get(title) ?? NO_LOAD;
      metrics.gauge(selectionMetrics.pendingPods).set(labels, pods);
      metrics.gauge(selectionMetrics.pendingCpu).set(labels, toUnits(cpu));
      metrics.gauge(selectionMetrics.pendingMemory).set(labels, toUnits(memory));
    }
    for (const reason of UNPLACED_REASONS) {
      const { pods } = this.#totals.get(reason) ?? NO_LOAD;
      metrics.gauge(selectionMetrics.unplacedPods).set({ reason }, pods);
    }
    for (const state of POOL_STATES) {
      const { length } = pools.filter((pool) => pool.state === state);
      metrics.gauge(selectionMetrics.pools).set({ state }, length);
    }
  }

  #count({ group, load }: Entry, sign: 1 | -1): void {
    const total = this.#totals.get(group) ?? { ...NO_LOAD };
    total.pods += sign * load.pods;
    total.cpu += BigInt(sign) * load.cpu;
    total.memory += BigInt(sign) * load.memory;
    if (total.pods === 0) this.#totals.delete(group);
    else this.#totals.set(group, total);
  }
}

export function withdrawGauges(metrics: Metrics): void {
  for (const spec of Object.values(selectionMetrics)) metrics.gauge(spec).reset();
}
