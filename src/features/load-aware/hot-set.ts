import { isFresh, type NodeMetricFacts } from '../../cluster/node-metrics.js';
import type { NodeFacts } from '../../cluster/nodes.js';
import { parseObject, type JsonObject } from '../../kube/json.js';
import { parseQuantity, type Nanos } from '../../kube/quantity.js';

const RESOURCES = ['cpu', 'memory'] as const;
type ResourceName = (typeof RESOURCES)[number];

export interface HotSetOptions {
  /** In percent of allocatable. Zero turns one off. */
  readonly thresholds: Readonly<Record<ResourceName, number>>;
  readonly hysteresis: number;
  readonly maxNodes: number;
  readonly expirationSeconds: number;
}

export interface Excess {
  readonly resource: ResourceName;
  readonly percent: number;
  /** At or above `percent` while the node is cooling. */
  readonly threshold: number;
}

export interface NodeLoad {
  readonly name: string;
  /** Empty unless the node is hot. */
  readonly excesses: readonly Excess[];
  /** How much of the room between a threshold and 100% is used up, for the worse resource. */
  readonly heat: number;
  readonly expiresAt: number;
}

export interface ClusterLoad {
  readonly freshNodes: number;
  readonly hotNodes: number;
  /** At most `maxNodes`, hottest first. */
  readonly hottest: readonly NodeLoad[];
}

/** The nodes that are above a threshold. One node's change never costs a pass over the others. */
export class HotSet {
  readonly #options: HotSetOptions;
  readonly #fresh = new Map<string, NodeLoad>();
  /** Kept hottest first, because sorting 5,000 hot nodes would cost a review 3 ms. */
  readonly #hot: NodeLoad[] = [];
  /** Nothing expires before this. Timestamps are whole seconds, so sweeps are a second apart at least. */
  #nextExpiry = Infinity;
  #load: ClusterLoad | undefined;

  constructor(options: HotSetOptions) {
    this.#options = options;
  }

  /** Call it when either object changes. With one of them missing, the node is forgotten. */
  update(
    name: string,
    node: NodeFacts | undefined,
    metric: NodeMetricFacts | undefined,
    now: number,
  ): void {
    const before = this.#fresh.get(name);
    const load = node && metric && this.#measure(node, metric, now);
    if (before) this.#forget(before);
    if (!load) return;
    this.#fresh.set(name, load);
    if (load.excesses.length > 0) this.#hot.splice(this.#rankOf(load), 0, load);
    this.#nextExpiry = Math.min(this.#nextExpiry, load.expiresAt);
    this.#load = undefined;
  }

  /** The same object until something changes or expires. */
  load(now: number): ClusterLoad {
    if (now >= this.#nextExpiry) this.#sweep(now);
    return (this.#load ??= {
      freshNodes: this.#fresh.size,
      hotNodes: this.#hot.length,
      hottest: this.#hot.slice(0, this.#options.maxNodes),
    });
  }

  #measure(node: NodeFacts, metric: NodeMetricFacts, now: number): NodeLoad | undefined {
    const { thresholds, hysteresis, expirationSeconds } = this.#options;
    const { updateTime, usage } = metric;
    if (updateTime === undefined || !isFresh(updateTime, now, expirationSeconds)) return undefined;
    if (usage.cpu === undefined && usage.memory === undefined) return undefined;

    const size = realSizeOf(node);
    const before = this.#fresh.get(node.name);
    const held = before && now < before.expiresAt ? before.excesses : [];
    const excesses = RESOURCES.flatMap((resource) => {
      const threshold = thresholds[resource];
      const percent = percentOf(usage[resource], parseQuantity(size[resource]));
      const wasHot = held.some((excess) => excess.resource === resource);
      const isHot = threshold > 0 && percent > (wasHot ? threshold - hysteresis : threshold);
      return isHot ? [{ resource, percent, threshold }] : [];
    });
    return {
      name: node.name,
      excesses,
      heat: Math.max(...excesses.map(heatOf)),
      expiresAt: updateTime + expirationSeconds * 1000,
    };
  }

  #forget(load: NodeLoad): void {
    this.#fresh.delete(load.name);
    if (load.excesses.length > 0) this.#hot.splice(this.#rankOf(load), 1);
    this.#load = undefined;
  }

  #sweep(now: number): void {
    this.#nextExpiry = Infinity;
    for (const load of this.#fresh.values()) {
      if (load.expiresAt <= now) this.#forget(load);
      else this.#nextExpiry = Math.min(this.#nextExpiry, load.expiresAt);
    }
  }

  /** Where `load` is, or belongs. Names break ties, so that replicas pick the same nodes. */
  #rankOf({ heat, name }: NodeLoad): number {
    let [low, high] = [0, this.#hot.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      const other = this.#hot[middle] as NodeLoad;
      if (other.heat > heat || (other.heat === heat && other.name < name)) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

/** Koordinator can amplify a node's allocatable, and then keeps the real figures in an annotation. */
function realSizeOf({ allocatable, annotations }: NodeFacts): JsonObject {
  const raw = Object.entries(parseObject(annotations['node.koordinator.sh/raw-allocatable']));
  const valid = raw.filter(([, quantity]) => (parseQuantity(quantity) ?? 0n) > 0n);
  return { ...allocatable, ...Object.fromEntries(valid) };
}

/** Rounded to a whole number, as Koordinator's scheduler does. What is unknown counts as idle. */
function percentOf(used: Nanos | undefined, allocatable: Nanos | undefined): number {
  if (used === undefined || allocatable === undefined || allocatable <= 0n) return 0;
  return Number((200n * used + allocatable) / (2n * allocatable));
}

function heatOf({ percent, threshold }: Excess): number {
  return (percent - threshold) / Math.max(100 - threshold, 1);
}
