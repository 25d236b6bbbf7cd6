/** How many new nodes each pool needs for all the pods that wait, taken together. */

import { noTrace } from '../../../admission/trace.js';
import { combine, type LabelSets } from '../../../kube/label-sets.js';
import { NANOS_PER_UNIT, type Nanos } from '../../../kube/quantity.js';
import { has, intersect } from '../../../kube/value-set.js';
import { yieldToEventLoop } from '../../../runtime/event-loop.js';
import type { WaitingPod } from '../controller/backlog.js';
import { offered } from '../decide/match.js';
import { selectPool, type Selected } from '../decide/select.js';
import { domainsAtMaxSkew, type Domains } from '../decide/spread.js';
import { HOSTNAME, stableKey, stableLabelSets } from '../labels.js';
import { isDevice } from '../pools/limits.js';
import type { Pool } from '../pools/pool.js';
import { Packing } from './packing.js';

export interface Estimate {
  /** Upcoming nodes included. */
  readonly nodes: number;
  readonly pods: readonly WaitingPod[];
  /** The pods that would have had this pool if it had had more room. */
  readonly overflow: readonly WaitingPod[];
  /** The pods that would have had it, if it had not declined them. */
  readonly declined: readonly WaitingPod[];
}

export const NO_NEED: Estimate = { nodes: 0, pods: [], overflow: [], declined: [] };

/** What a pool can do for the waiting pods. */
export interface Supply {
  /** Nodes that have been asked for, and that the scheduler has yet to fill. */
  readonly upcoming: number;
  /** Those, and the nodes that the pool may still add, apart from its limits. */
  readonly room: number;
  declines(pod: WaitingPod): boolean;
}

export interface EstimateOptions {
  readonly pools: readonly Pool[];
  /** Undefined for a pool that Berth does not scale. */
  supplyOf(pool: Pool): Supply | undefined;
}

/** One pool's part of the estimate. */
interface Share {
  readonly packing: Packing;
  readonly supply: Supply;
  readonly pods: WaitingPod[];
  readonly overflow: WaitingPod[];
  readonly declined: WaitingPod[];
}

/**
 * Pods are placed in this order, so that no node is bought for a pod that an upcoming node will take.
 * The scheduler uses whichever node comes, even if the pod would now select another pool.
 */
const PASSES = ['upcoming in its own pool', 'upcoming in any pool', 'new'] as const;
type Pass = (typeof PASSES)[number];

const UNLIMITED: Supply = { upcoming: 0, room: Infinity, declines: () => false };

/** A constraint's counts as they would be once the pods before this one had been placed. */
interface Forecast extends Domains {
  readonly counts: Map<string, number>;
  /** Where the constraint turns pods away today. Those domains may well have room. */
  readonly atMaxSkewNow: readonly string[];
}

/** By the pool's title. A pod for which its pool has no room goes to the next that fits. */
export async function estimateNodes(
  pods: readonly WaitingPod[],
  options: EstimateOptions,
): Promise<Map<string, Estimate>> {
  const estimator = new Estimator(options);
  let left = largestFirst(pods);
  for (const pass of PASSES) {
    const pools = poolsFor(pass, options);
    if (pools.length === 0) continue;
    const unplaced: WaitingPod[] = [];
    for (const pod of left) {
      if (!estimator.place(pod, pools, pass)) unplaced.push(pod);
      await yieldToEventLoop();
    }
    left = unplaced;
  }
  return estimator.estimates();
}

function poolsFor(pass: Pass, options: EstimateOptions): readonly Pool[] {
  if (pass === 'new') return options.pools;
  const growing = options.pools.filter((pool) => options.supplyOf(pool)?.upcoming);
  if (pass === 'upcoming in its own pool') return growing.length > 0 ? options.pools : [];
  // A node of unknown size would seem to hold the pods of every pool.
  return growing.filter(({ nodeSize }) => nodeSize.size > 0);
}

class Estimator {
  readonly #options: EstimateOptions;
  readonly #shares = new Map<string, Share>();
  readonly #forecasts = new Map<string, Forecast>();
  readonly #openPools: ReadonlyMap<string, Pool>;

  constructor(options: EstimateOptions) {
    this.#options = options;
    const open = options.pools.filter(({ state }) => state === 'open');
    this.#openPools = new Map(open.map((pool) => [pool.title, pool]));
  }

  estimates(): Map<string, Estimate> {
    return new Map(
      [...this.#shares].map(([title, { packing, pods, overflow, declined }]) => [
        title,
        { nodes: packing.nodes, pods, overflow, declined },
      ]),
    );
  }

  /** Returns whether the pod got a place. */
  place(pod: WaitingPod, candidates: readonly Pool[], pass: Pass): boolean {
    const { needs, spread: present } = pod.input;
    const spread = present
      .filter(({ constraint }) => constraint.key !== HOSTNAME)
      .map((domains) => this.#forecastOf(domains));
    if (spread.some(placeOnExistingNode)) return true;
    let pools = candidates;
    for (;;) {
      const selection = this.#select(pod, pools, spread);
      if (selection === undefined) return false;
      const { pool } = selection;
      const domains = spread.map((forecast) => emptiestDomain(forecast, selection));
      const labels = combine(selection.labels, labelsOf(spread, domains));
      const { packing, supply, pods, overflow, declined } = this.#shareOf(pool);
      const packed = { namespace: pod.identity.namespace ?? '', needs, labels, spread: present };
      const room = pass === 'new' ? Math.min(supply.room, roomWithinLimits(pool)) : supply.upcoming;
      const isDeclined = supply.declines(pod);
      if (!isDeclined && packing.add(packed, room)) {
        pods.push(pod);
        spread.forEach((forecast, index) => count(forecast, domains[index]));
        return true;
      }
      if (pass === 'upcoming in its own pool') return false;
      if (pass === 'new') (isDeclined ? declined : overflow).push(pod);
      pools = pools.filter((other) => other !== pool);
    }
  }

  #select(pod: WaitingPod, pools: readonly Pool[], spread: Forecast[]): Selected | undefined {
    // Most pods get the pool that was selected for them alone, which spares a second selection.
    const own = this.#openPools.get(pod.selection.pool.title);
    if (
      own?.spec === pod.selection.pool.spec &&
      spread.length === 0 &&
      pools === this.#options.pools
    )
      return { ...pod.selection, pool: own };
    const byHost = pod.input.spread.filter(({ constraint }) => constraint.key === HOSTNAME);
    const selection = selectPool({ ...pod.input, pools, spread: [...spread, ...byHost] }, noTrace);
    return selection.result === 'pool-selected' ? selection : undefined;
  }

  #shareOf(pool: Pool): Share {
    const share = this.#shares.get(pool.title) ?? {
      packing: new Packing(pool),
      supply: this.#options.supplyOf(pool) ?? UNLIMITED,
      pods: [],
      overflow: [],
      declined: [],
    };
    this.#shares.set(pool.title, share);
    return share;
  }

  #forecastOf(domains: Domains): Forecast {
    const forecast = this.#forecasts.get(domains.id) ?? {
      ...domains,
      counts: new Map(domains.counts),
      atMaxSkewNow: domainsAtMaxSkew(domains),
    };
    this.#forecasts.set(domains.id, forecast);
    return forecast;
  }
}

/**
 * A domain that spread rules out today is not known to be full, so its share of the pods asks for no
 * node. If it is full, that shows once the others have caught up, and a later estimate asks for it.
 */
function placeOnExistingNode(forecast: Forecast): boolean {
  const atMaxSkew = domainsAtMaxSkew(forecast);
  const domain = forecast.atMaxSkewNow.find((each) => !atMaxSkew.includes(each));
  count(forecast, domain);
  return domain !== undefined;
}

/** Undefined if the pool does not list its values, and none that it could offer has a node yet. */
function emptiestDomain(
  { constraint, counts }: Forecast,
  { pool, labels }: Selected,
): string | undefined {
  const key = stableKey(constraint.key);
  const possible = intersect(offered(pool, key), labels.get(key) ?? offered(pool, key));
  const domains =
    'only' in possible
      ? [...possible.only]
      : [...counts.keys()].filter((each) => has(possible, each));
  return domains.sort((a, b) => (counts.get(a) ?? 0) - (counts.get(b) ?? 0))[0];
}

function labelsOf(
  spread: readonly Forecast[],
  domains: readonly (string | undefined)[],
): LabelSets {
  return stableLabelSets(
    spread.flatMap(({ constraint: { key } }, index) => {
      const domain = domains[index];
      return domain === undefined ? [] : [{ key, operator: 'In', values: [domain] }];
    }),
  );
}

function count({ constraint, counts }: Forecast, domain: string | undefined): void {
  if (domain !== undefined && constraint.matchesItself && constraint.selector.length > 0)
    counts.set(domain, (counts.get(domain) ?? 0) + 1);
}

/** Rounded up, because a pool takes nodes until a limit is reached. */
function roomWithinLimits({ remaining, nodeSize }: Pool): number {
  let room = Infinity;
  for (const [resource, left] of remaining) {
    const size = resource === 'nodes' ? NANOS_PER_UNIT : (nodeSize.get(resource) ?? 0n);
    if (size > 0n) room = Math.min(room, Number((left + size - 1n) / size));
  }
  return room;
}

/** By devices, then CPU, then memory. */
function largestFirst(pods: readonly WaitingPod[]): WaitingPod[] {
  const sized = pods.map((pod) => {
    const sum = (counts: (resource: string) => boolean): number =>
      Number(
        pod.input.needs.requests.reduce<Nanos>(
          (total, [resource, amount]) => (counts(resource) ? total + amount : total),
          0n,
        ),
      );
    const [cpu, memory] = [sum((name) => name === 'cpu'), sum((name) => name === 'memory')];
    return { pod, devices: sum(isDevice), cpu, memory };
  });
  sized.sort((a, b) => b.devices - a.devices || b.cpu - a.cpu || b.memory - a.memory);
  return sized.map(({ pod }) => pod);
}
