import { isFresh, type NodeMetricFacts } from '../../cluster/node-metrics.js';
import type { NodeFacts } from '../../cluster/nodes.js';
import { parseObject, type JsonObject } from '../../kube/json.js';
import { readAmounts, type Amounts } from '../../kube/pod-requests.js';
import { parseQuantity, type Nanos } from '../../kube/quantity.js';

const RESOURCES = ['cpu', 'memory'] as const;
type ResourceName = (typeof RESOURCES)[number];

/** Where either resource's threshold lies on the scale of `NodeLoad.load`. */
export const HOT = 65;

/**
 * Each new ClusterLoad costs each kind of pod a pass over the nodes, and 5,000 nodes report 83 times a
 * second. So a ClusterLoad is kept this long for each node in it, which is a second for those 5,000.
 */
const KEPT_MS_PER_NODE = 0.2;

export interface LoadOptions {
  /** In percent of allocatable. Zero turns one off. */
  readonly thresholds: Readonly<Record<ResourceName, number>>;
  readonly hysteresis: number;
  readonly expirationSeconds: number;
}

export interface NodeLoad {
  readonly node: NodeFacts;
  readonly allocatable: Amounts;
  /** Of the busier resource: 0 when idle, HOT at its threshold and 100 when full. By default, that is CPU's percentage. */
  readonly load: number;
  /** The busier resource, and its percentage. */
  readonly resource: ResourceName;
  readonly percent: number;
  /** The resources that are above their threshold, or still cooling from it. */
  readonly hotIn: readonly ResourceName[];
  readonly expiresAt: number;
}

export interface ClusterLoad {
  /** The nodes that have fresh usage. */
  readonly nodes: readonly NodeLoad[];
  readonly hotNodes: number;
}

export function isHot({ hotIn }: NodeLoad): boolean {
  return hotIn.length > 0;
}

/** The load of each node that has fresh usage. One node's change never costs a pass over the others. */
export class LoadTable {
  readonly #options: LoadOptions;
  readonly #fresh = new Map<string, NodeLoad>();
  #load: ClusterLoad = { nodes: [], hotNodes: 0 };
  #takenAt = -Infinity;
  /** When `#load` stops being true: at a change, or when its oldest usage expires. */
  #outdatedAt = Infinity;

  constructor(options: LoadOptions) {
    this.#options = options;
  }

  /** Call it when either object changes. With one of them missing, the node is forgotten. */
  update(
    name: string,
    node: NodeFacts | undefined,
    metric: NodeMetricFacts | undefined,
    now: number,
  ): void {
    const load = node && metric && this.#measure(node, metric, now);
    if (load) this.#fresh.set(name, load);
    else this.#fresh.delete(name);
    this.#outdatedAt = -Infinity;
  }

  /** The same object until something changes or expires, so that what follows from it can be memoised. */
  load(now: number): ClusterLoad {
    const keptMs = Math.floor(this.#load.nodes.length * KEPT_MS_PER_NODE);
    if (now < this.#outdatedAt || Math.abs(now - this.#takenAt) < keptMs) return this.#load;
    this.#takenAt = now;
    this.#outdatedAt = Infinity;
    for (const [name, { expiresAt }] of this.#fresh) {
      if (expiresAt <= now) this.#fresh.delete(name);
      else this.#outdatedAt = Math.min(this.#outdatedAt, expiresAt);
    }
    const nodes = [...this.#fresh.values()];
    return (this.#load = { nodes, hotNodes: nodes.filter(isHot).length });
  }

  #measure(node: NodeFacts, metric: NodeMetricFacts, now: number): NodeLoad | undefined {
    const { thresholds, hysteresis, expirationSeconds } = this.#options;
    const { updateTime, usage } = metric;
    if (updateTime === undefined || !isFresh(updateTime, now, expirationSeconds)) return undefined;
    if (usage.cpu === undefined && usage.memory === undefined) return undefined;

    const size = realSizeOf(node);
    const before = this.#fresh.get(node.name);
    const wasHotIn = before && now < before.expiresAt ? before.hotIn : [];
    const readings = RESOURCES.map((resource) => {
      const threshold = thresholds[resource];
      const percent = percentOf(usage[resource], parseQuantity(size[resource]));
      const limit = wasHotIn.includes(resource) ? threshold - hysteresis : threshold;
      const hot = threshold > 0 && percent > limit;
      return { resource, percent, hot, load: loadOf(percent, threshold) };
    });
    const { resource, percent, load } = readings.reduce((a, b) => (b.load > a.load ? b : a));
    return {
      node,
      allocatable: readAmounts(node.allocatable),
      load,
      resource,
      percent,
      hotIn: readings.filter(({ hot }) => hot).map((reading) => reading.resource),
      expiresAt: updateTime + expirationSeconds * 1000,
    };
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

function loadOf(percent: number, threshold: number): number {
  if (threshold === 0) return 0;
  if (percent <= threshold) return (HOT * percent) / threshold;
  return HOT + (100 - HOT) * Math.min((percent - threshold) / Math.max(100 - threshold, 1), 1);
}
