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
  readonly nodes: number;
  readonly pods: readonly WaitingPod[];
}

export interface EstimateOptions {
  readonly pools: readonly Pool[];
  /** How many nodes the pool may add, apart from its limits. */
  room(pool: Pool): number;
  /** Whether an earlier scale-up of this pool for this pod was in vain. */
  isBackedOff(pool: Pool, pod: WaitingPod): boolean;
}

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
  for (const pod of largestFirst(pods)) {
    estimator.place(pod);
    await yieldToEventLoop();
  }
  return estimator.estimates();
}

class Estimator {
  readonly #options: EstimateOptions;
  readonly #packings = new Map<string, { packing: Packing; pods: WaitingPod[] }>();
  readonly #forecasts = new Map<string, Forecast>();
  readonly #openPools: ReadonlyMap<string, Pool>;

  constructor(options: EstimateOptions) {
    this.#options = options;
    const open = options.pools.filter(({ state }) => state === 'open');
    this.#openPools = new Map(open.map((pool) => [pool.title, pool]));
  }

  estimates(): Map<string, Estimate> {
    return new Map(
      [...this.#packings].map(([title, { packing, pods }]) => [
        title,
        { nodes: packing.nodes, pods },
      ]),
    );
  }

  place(pod: WaitingPod): void {
    const { needs, spread: present } = pod.input;
    const spread = present
      .filter(({ constraint }) => constraint.key !== HOSTNAME)
      .map((domains) => this.#forecastOf(domains));
    if (spread.some(placeOnExistingNode)) return;
    let { pools } = this.#options;
    for (;;) {
      const selection = this.#select(pod, pools, spread);
      if (selection === undefined) return;
      const { pool } = selection;
      const domains = spread.map((forecast) => emptiestDomain(forecast, selection));
      const labels = combine(selection.labels, labelsOf(spread, domains));
      const { packing, pods } = this.#packingOf(pool);
      const packed = { namespace: pod.identity.namespace ?? '', needs, labels, spread: present };
      if (!this.#options.isBackedOff(pool, pod) && packing.add(packed)) {
        pods.push(pod);
        return spread.forEach((forecast, index) => count(forecast, domains[index]));
      }
      pools = pools.filter((other) => other !== pool);
    }
  }

  #select(pod: WaitingPod, pools: readonly Pool[], spread: Forecast[]): Selected | undefined {
    // Most pods get the pool that was selected for them alone, which spares a second selection.
    const own = this.#openPools.get(pod.selection.pool.title);
    if (own && spread.length === 0 && pools === this.#options.pools)
      return { ...pod.selection, pool: own };
    const byHost = pod.input.spread.filter(({ constraint }) => constraint.key === HOSTNAME);
    const selection = selectPool({ ...pod.input, pools, spread: [...spread, ...byHost] }, noTrace);
    return selection.result === 'pool-selected' ? selection : undefined;
  }

  #packingOf(pool: Pool): { packing: Packing; pods: WaitingPod[] } {
    const entry = this.#packings.get(pool.title) ?? {
      packing: new Packing(pool, Math.min(this.#options.room(pool), roomWithinLimits(pool))),
      pods: [],
    };
    this.#packings.set(pool.title, entry);
    return entry;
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
