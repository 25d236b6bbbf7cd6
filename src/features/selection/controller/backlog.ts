import type { Identity } from '../../../kube/metadata.js';
import { toUnits, type Nanos } from '../../../kube/quantity.js';
import type { Metrics } from '../../../runtime/metrics.js';
import { selectionMetrics } from '../metrics.js';
import { POOL_STATES, type Pool } from '../pools/pool.js';
import type { Question, Selected, Selection } from '../decide/select.js';

const UNPLACED_REASONS = ['no-pool-fits', 'pod-unsatisfiable', 'pool-not-judged'] as const;

interface Load {
  pods: number;
  cpu: Nanos;
  memory: Nanos;
}

export interface DecidedPod<Result = Selection> {
  readonly identity: Identity;
  readonly createdAt: number;
  readonly question: Question;
  readonly selection: Result;
}

/** A pod that has a pool, and waits for a node of it. */
export type WaitingPod = DecidedPod<Selected>;

interface Entry {
  readonly pod: DecidedPod;
  /** A pool's title, or the reason for having none. */
  readonly group: string;
  readonly load: Load;
}

const NO_LOAD: Readonly<Load> = { pods: 0, cpu: 0n, memory: 0n };

/** What is waiting for each pool. Totals are kept as pods come and go, so a scrape visits no pod. */
export class Backlog {
  readonly #entries = new Map<string, Entry>();
  readonly #totals = new Map<string, Load>();

  get isEmpty(): boolean {
    return this.#entries.size === 0;
  }

  waiting(): WaitingPod[] {
    return [...this.#entries.values()]
      .map(({ pod }) => pod)
      .filter((pod): pod is WaitingPod => pod.selection.result === 'pool-selected');
  }

  /** The pods that request more of something than one of these pools has left of its limit. */
  largerThanRoomIn(pools: readonly Pool[]): string[] {
    const least = new Map<string, Nanos>();
    for (const [resource, left] of pools.flatMap(({ remaining }) => [...remaining]))
      if (left < (least.get(resource) ?? left + 1n)) least.set(resource, left);
    return [...this.#entries].flatMap(([key, { pod }]) =>
      pod.question.needs.requests.some(
        ([resource, amount]) => amount > (least.get(resource) ?? amount),
      )
        ? [key]
        : [],
    );
  }

  /** By the API server's clock. It is 0 with no pod. */
  newestCreation(): number {
    let newest = 0;
    for (const { pod } of this.#entries.values()) newest = Math.max(newest, pod.createdAt);
    return newest;
  }

  set(key: string, pod: DecidedPod): void {
    this.delete(key);
    const { question, selection } = pod;
    const amounts = new Map(question.needs.requests);
    const entry = {
      pod,
      group: selection.result === 'pool-selected' ? selection.pool.title : selection.result,
      load: { pods: 1, cpu: amounts.get('cpu') ?? 0n, memory: amounts.get('memory') ?? 0n },
    };
    this.#entries.set(key, entry);
    this.#count(entry, 1);
  }

  /** Returns whether the pod was there. */
  delete(key: string): boolean {
    const entry = this.#entries.get(key);
    if (entry) this.#count(entry, -1);
    return this.#entries.delete(key);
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
