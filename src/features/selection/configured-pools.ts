import type { NodeFacts } from '../../cluster/nodes.js';
import { type LabelSets } from '../../kube/label-sets.js';
import { readAmounts } from '../../kube/pod-requests.js';
import type { Nanos } from '../../kube/quantity.js';
import { entryOf } from '../../kube/unchecked.js';
import { has } from '../../kube/value-set.js';
import { yieldToEventLoop } from '../../runtime/event-loop.js';
import { labelRequirements, stableLabelSets } from './labels.js';
import { reachedLimit, type PoolFacts, type PoolSpec } from './pool.js';
import type { PoolSettings } from './settings.js';

interface Tally {
  readonly spec: PoolSpec;
  readonly labels: LabelSets;
  readonly usage: Map<string, Nanos>;
  reached: string | undefined;
}

export function hasLimits({ limits }: Pick<PoolSpec, 'limits'>): boolean {
  return Object.keys(limits).length > 0;
}

/** `selection.pools`. They have no status, so their usage is added up from the Nodes that match. */
export class ConfiguredPools {
  readonly #all: readonly Tally[];
  readonly #limited: readonly Tally[];

  constructor(settings: readonly PoolSettings[]) {
    this.#all = settings.map(({ labels, ...pool }) => {
      const requirements = [...pool.requirements, ...labelRequirements(labels)];
      const usage = new Map<string, Nanos>();
      return {
        spec: { ...pool, kind: 'pool', uid: '', requirements },
        labels: stableLabelSets(requirements),
        usage,
        reached: reachedLimit(pool.limits, usage),
      };
    });
    this.#limited = this.#all.filter(({ spec }) => hasLimits(spec));
  }

  facts(): PoolFacts[] {
    return this.#all.map(({ spec, reached }) => ({ spec, reached }));
  }

  async addNodes(nodes: readonly NodeFacts[]): Promise<void> {
    for (const node of nodes) {
      this.replaceNode(undefined, node);
      await yieldToEventLoop();
    }
  }

  /** Returns whether that filled a pool or freed one. */
  replaceNode(before: NodeFacts | undefined, after: NodeFacts | undefined): boolean {
    let changed = false;
    for (const tally of this.#limited) {
      const left = count(tally, before, -1n);
      const joined = count(tally, after, 1n);
      if (!left && !joined) continue;
      const reached = reachedLimit(tally.spec.limits, tally.usage);
      changed ||= reached !== tally.reached;
      tally.reached = reached;
    }
    return changed;
  }
}

function count({ labels, usage }: Tally, node: NodeFacts | undefined, sign: bigint): boolean {
  if (node === undefined) return false;
  for (const [key, set] of labels) if (!has(set, entryOf(node.labels, key))) return false;
  for (const [resource, amount] of readAmounts({ ...node.allocatable, nodes: 1 }))
    usage.set(resource, (usage.get(resource) ?? 0n) + sign * amount);
  return true;
}
