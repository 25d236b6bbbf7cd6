/** The pools that come from Berth's configuration. They have no status, so their Nodes stand in for one. */

import { nodeSource, type NodeFacts } from '../../../cluster/nodes.js';
import type { Reader, Source } from '../../../cluster/source.js';
import { labelRequirements } from '../../../kube/node-selector.js';
import { readAmounts } from '../../../kube/pod-requests.js';
import type { Nanos } from '../../../kube/quantity.js';
import { yieldToEventLoop } from '../../../runtime/event-loop.js';
import { stableLabelSets } from '../labels.js';
import { boundPodSource, occupancyOf } from '../pods/bound-pods.js';
import { hasLabels } from '../pods/node-filter.js';
import type { PoolSettings, Settings } from '../settings.js';
import { remainingOf } from './limits.js';
import { learnNodeGroups } from './node-groups.js';
import { daemonSetSource } from './node-size.js';
import { withNodeTemplate } from './node-template.js';
import type { PoolFacts, PoolRequirement } from './pool.js';
import { ANY_PROVIDER } from './providers.js';

export function scales({ pools }: Pick<Settings, 'pools'>): boolean {
  return pools.some(({ scaleTarget }) => scaleTarget !== undefined);
}

function readsDaemonSets({ pools, nodeGroupLabels }: Settings): boolean {
  return nodeGroupLabels.length > 0 || scales({ pools });
}

function readsNodes(settings: Settings): boolean {
  return readsDaemonSets(settings) || settings.pools.some(hasLimits);
}

/** What `readConfiguredPools` lists. */
export function configuredPoolSources(settings: Settings): Source<unknown>[] {
  if (scales(settings)) return [nodeSource, daemonSetSource, boundPodSource];
  if (readsDaemonSets(settings)) return [nodeSource, daemonSetSource];
  return readsNodes(settings) ? [nodeSource] : [];
}

export function nodesOf(pool: PoolSettings, nodes: readonly NodeFacts[]): NodeFacts[] {
  const labels = stableLabelSets(requirementsOf(pool));
  return nodes.filter((node) => hasLabels(node, labels));
}

/** `selection.pools`, and the node groups. */
export async function readConfiguredPools(
  settings: Settings,
  reader: Pick<Reader, 'list'>,
): Promise<PoolFacts[]> {
  const nodes = readsNodes(settings) ? await reader.list(nodeSource) : [];
  const daemons = readsDaemonSets(settings) ? await reader.list(daemonSetSource) : [];
  const occupancy = occupancyOf(scales(settings) ? await reader.list(boundPodSource) : []);
  const pools: PoolFacts[] = [];
  const taken = new Set<NodeFacts>();
  for (const pool of settings.pools) {
    const members = nodesOf(pool, nodes);
    const { spec, remaining } = await describePool(pool, members);
    // Only a scale target is sure to make more of the same Nodes.
    const learnt = pool.scaleTarget ? withNodeTemplate(spec, members, occupancy, daemons) : spec;
    pools.push({ spec: learnt, remaining });
    // Otherwise its nodes would form a group too, with none of its limits.
    if (Object.keys(pool.labels).length > 0) for (const node of members) taken.add(node);
    await yieldToEventLoop();
  }
  const free = nodes.filter((node) => !taken.has(node));
  return [...pools, ...(await learnNodeGroups(settings.nodeGroupLabels, free, daemons))];
}

async function describePool(pool: PoolSettings, nodes: readonly NodeFacts[]): Promise<PoolFacts> {
  const { name, weight, taints, limits, nodeSize } = pool;
  const usage = new Map<string, Nanos>();
  for (const node of hasLimits(pool) ? nodes : []) {
    for (const [resource, amount] of readAmounts({ ...node.allocatable, nodes: 1 }))
      usage.set(resource, (usage.get(resource) ?? 0n) + amount);
    await yieldToEventLoop();
  }
  return {
    spec: {
      kind: 'pool',
      name,
      uid: '',
      weight,
      requirements: requirementsOf(pool),
      wellKnown: ANY_PROVIDER,
      taints,
      limits,
      nodeSize,
    },
    remaining: remainingOf(limits, usage),
  };
}

function requirementsOf({ requirements, labels }: PoolSettings): PoolRequirement[] {
  return [...requirements, ...labelRequirements(labels)];
}

function hasLimits({ limits }: PoolSettings): boolean {
  return Object.keys(limits).length > 0;
}
