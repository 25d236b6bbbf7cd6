import type { Identity } from '../../../kube/metadata.js';
import { toUnits, type Nanos } from '../../../kube/quantity.js';
import { groupBy } from '../../../runtime/group-by.js';
import type { Metrics } from '../../../runtime/metrics.js';
import type { SelectionInput, Selected, Selection } from '../decide/select.js';
import { selectionMetrics } from '../metrics.js';
import { POOL_STATES, type Pool } from '../pools/pool.js';

const UNPLACED_REASONS = ['no-pool-fits', 'pod-unsatisfiable', 'pool-not-judged'] as const;

export interface DecidedPod<Result = Selection> {
  readonly identity: Identity;
  readonly input: SelectionInput;
  readonly selection: Result;
}

/** A pod that has a pool, and waits for a node of it. */
export type WaitingPod = DecidedPod<Selected>;

/** The unschedulable pods, each with its decision. */
export class Backlog {
  readonly #pods = new Map<string, DecidedPod>();

  get isEmpty(): boolean {
    return this.#pods.size === 0;
  }

  waiting(): WaitingPod[] {
    return [...this.#pods.values()].filter(
      (pod): pod is WaitingPod => pod.selection.result === 'pool-selected',
    );
  }

  /** The pods that request more of something than one of these pools has left of its limit. */
  largerThanRoomIn(pools: readonly Pool[]): string[] {
    const least = new Map<string, Nanos>();
    for (const [resource, left] of pools.flatMap(({ remaining }) => [...remaining]))
      if (left < (least.get(resource) ?? left + 1n)) least.set(resource, left);
    return [...this.#pods].flatMap(([key, pod]) =>
      pod.input.needs.requests.some(
        ([resource, amount]) => amount > (least.get(resource) ?? amount),
      )
        ? [key]
        : [],
    );
  }

  /** By the API server's clock. It is 0 with no pod. */
  newestCreation(): number {
    let newest = 0;
    for (const pod of this.#pods.values()) newest = Math.max(newest, pod.input.needs.createdAt);
    return newest;
  }

  set(key: string, pod: DecidedPod): void {
    this.#pods.delete(key);
    this.#pods.set(key, pod);
  }

  /** Returns whether the pod was there. */
  delete(key: string): boolean {
    return this.#pods.delete(key);
  }

  /** A pool with nothing waiting reports zeros, so that a scaler can tell it from a missing leader. */
  publish(metrics: Metrics, pools: readonly Pool[]): void {
    withdrawGauges(metrics);
    const groups = groupBy(this.#pods.values(), ({ selection }) =>
      selection.result === 'pool-selected' ? selection.pool.title : selection.result,
    );
    for (const { title, spec } of pools) {
      const labels = { pool: spec.name, kind: spec.kind };
      const pods = groups.get(title) ?? [];
      metrics.gauge(selectionMetrics.pendingPods).set(labels, pods.length);
      metrics.gauge(selectionMetrics.pendingCpu).set(labels, totalRequest(pods, 'cpu'));
      metrics.gauge(selectionMetrics.pendingMemory).set(labels, totalRequest(pods, 'memory'));
    }
    for (const reason of UNPLACED_REASONS)
      metrics.gauge(selectionMetrics.unplacedPods).set({ reason }, groups.get(reason)?.length ?? 0);
    for (const state of POOL_STATES) {
      const { length } = pools.filter((pool) => pool.state === state);
      metrics.gauge(selectionMetrics.pools).set({ state }, length);
    }
  }
}

export function withdrawGauges(metrics: Metrics): void {
  for (const spec of Object.values(selectionMetrics)) metrics.gauge(spec).reset();
}

function totalRequest(pods: Iterable<DecidedPod>, resource: string): number {
  let total = 0n;
  for (const { input } of pods) total += new Map(input.needs.requests).get(resource) ?? 0n;
  return toUnits(total);
}
