import { isFresh, type NodeMetricFacts } from '../../cluster/node-metrics.js';
import type { NodeFacts } from '../../cluster/nodes.js';
import { parseObject, type JsonObject } from '../../kube/json.js';
import { readAmounts, type Amounts } from '../../kube/pod-requests.js';
import { parseQuantity, type Nanos } from '../../kube/quantity.js';

export const RESOURCES = ['cpu', 'memory'] as const;
export type ResourceName = (typeof RESOURCES)[number];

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

export interface SizedNode {
  readonly node: NodeFacts;
  readonly allocatable: Amounts;
  /** What usage is a percentage of, in billionths of a core or a byte. */
  readonly size: Readonly<Record<ResourceName, number>>;
}

export interface NodeLoad extends SizedNode {
  /** In percent. A resource that the NodeMetric leaves out is undefined. */
  readonly usage: Readonly<Record<ResourceName, number | undefined>>;
  /** Of the busier resource: 0 when idle, HOT at its threshold and 100 when full. By default, that is CPU's percentage. */
  readonly load: number;
  /** The busier resource. */
  readonly resource: ResourceName;
  /** The resources that are above their threshold, or still cooling from it. */
  readonly hotIn: readonly ResourceName[];
  readonly expiresAt: number;
}

export interface ClusterLoad {
  /** The nodes that have fresh usage. */
  readonly nodes: readonly NodeLoad[];
  readonly hotNodes: number;
  /** The other nodes. */
  readonly unmeasured: readonly SizedNode[];
}

export const UNKNOWN_LOAD: ClusterLoad = { nodes: [], hotNodes: 0, unmeasured: [] };

export function isHot({ hotIn }: NodeLoad): boolean {
  return hotIn.length > 0;
}

/** The load of each node that has fresh usage. One node's change never costs a pass over the others. */
export class LoadTable {
  readonly #options: LoadOptions;
  readonly #fresh = new Map<string, NodeLoad>();
  readonly #unmeasured = new Map<string, SizedNode>();
  #load = UNKNOWN_LOAD;
  #takenAt = -Infinity;
  /** When `#load` stops being true: at a change, or when its oldest usage expires. */
  #outdatedAt = Infinity;

  constructor(options: LoadOptions) {
    this.#options = options;
  }

  /** Call it when either object changes. Without its Node, a node is forgotten. */
  update(
    name: string,
    node: NodeFacts | undefined,
    metric: NodeMetricFacts | undefined,
    now: number,
  ): void {
    const sized = node && sizedNodeOf(node);
    const load = sized && metric && this.#measure(sized, metric, now);
    if (load) this.#fresh.set(name, load);
    else this.#fresh.delete(name);
    if (sized && !load) this.#unmeasured.set(name, sized);
    else this.#unmeasured.delete(name);
    this.#outdatedAt = -Infinity;
  }

  /** The same object until something changes or expires, so that what follows from it can be memoised. */
  load(now: number): ClusterLoad {
    const count = this.#load.nodes.length + this.#load.unmeasured.length;
    const keptMs = Math.floor(count * KEPT_MS_PER_NODE);
    if (now < this.#outdatedAt || Math.abs(now - this.#takenAt) < keptMs) return this.#load;
    this.#takenAt = now;
    this.#outdatedAt = Infinity;
    for (const [name, load] of this.#fresh) {
      if (load.expiresAt > now) {
        this.#outdatedAt = Math.min(this.#outdatedAt, load.expiresAt);
      } else {
        this.#fresh.delete(name);
        this.#unmeasured.set(name, load);
      }
    }
    const nodes = [...this.#fresh.values()];
    const unmeasured = [...this.#unmeasured.values()];
    return (this.#load = { nodes, hotNodes: nodes.filter(isHot).length, unmeasured });
  }

  #measure(sized: SizedNode, metric: NodeMetricFacts, now: number): NodeLoad | undefined {
    const { thresholds, hysteresis, expirationSeconds } = this.#options;
    const { updateTime, usage } = metric;
    if (updateTime === undefined || !isFresh(updateTime, now, expirationSeconds)) return undefined;
    if (usage.cpu === undefined && usage.memory === undefined) return undefined;

    const percents = {
      cpu: percentOf(usage.cpu, sized.size.cpu),
      memory: percentOf(usage.memory, sized.size.memory),
    };
    const before = this.#fresh.get(sized.node.name);
    const wasHotIn = before && now < before.expiresAt ? before.hotIn : [];
    const readings = RESOURCES.map((resource) => {
      const threshold = thresholds[resource];
      const percent = percents[resource] ?? 0;
      const limit = wasHotIn.includes(resource) ? threshold - hysteresis : threshold;
      const hot = threshold > 0 && percent > limit;
      return { resource, hot, load: loadOf(percent, threshold) };
    });
    const { resource, load } = readings.reduce((a, b) => (b.load > a.load ? b : a));
    return {
      node: sized.node,
      allocatable: sized.allocatable,
      size: sized.size,
      usage: percents,
      load,
      resource,
      hotIn: readings.filter(({ hot }) => hot).map((reading) => reading.resource),
      expiresAt: updateTime + expirationSeconds * 1000,
    };
  }
}

/** The node cache gives nodes of one size the same `allocatable`. */
const amountsByAllocatable = new WeakMap<JsonObject, Amounts>();

function sizedNodeOf(node: NodeFacts): SizedNode {
  const { cpu, memory } = realSizeOf(node);
  const size = { cpu: Number(parseQuantity(cpu) ?? 0), memory: Number(parseQuantity(memory) ?? 0) };
  const allocatable = amountsByAllocatable.get(node.allocatable) ?? readAmounts(node.allocatable);
  amountsByAllocatable.set(node.allocatable, allocatable);
  return { node, allocatable, size };
}

/** Koordinator can amplify a node's allocatable, and then keeps the real figures in an annotation. */
function realSizeOf({ allocatable, annotations }: NodeFacts): JsonObject {
  const raw = Object.entries(parseObject(annotations['node.koordinator.sh/raw-allocatable']));
  const valid = raw.filter(([, quantity]) => (parseQuantity(quantity) ?? 0n) > 0n);
  return { ...allocatable, ...Object.fromEntries(valid) };
}

/** Rounded to a whole number, as Koordinator's scheduler does. */
function percentOf(used: Nanos | undefined, size: number): number | undefined {
  return used === undefined || size <= 0 ? undefined : Math.round((100 * Number(used)) / size);
}

/** A resource's percentage, on the scale of `NodeLoad.load`. */
export function loadOf(percent: number, threshold: number): number {
  if (threshold === 0) return 0;
  if (percent <= threshold) return (HOT * percent) / threshold;
  return HOT + (100 - HOT) * Math.min((percent - threshold) / Math.max(100 - threshold, 1), 1);
}
