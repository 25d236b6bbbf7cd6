/** Pools that are learnt from the Nodes which share a value of one of `selection.nodeGroupLabels`. */

import type { NodeFacts } from '../../../cluster/nodes.js';
import { entryOf } from '../../../kube/unchecked.js';
import { yieldToEventLoop } from '../../../runtime/event-loop.js';
import { commonLabels, commonTaints } from './node-template.js';
import { daemonsOn, mostAllocatable, sizeAfter, type Daemon } from './node-size.js';
import type { PoolFacts } from './pool.js';

/** Karpenter's nodes belong to its pools, which are read from their own objects. */
const KARPENTER_LABELS = ['karpenter.sh/nodepool', 'karpenter.sh/provisioner-name'];

interface Group {
  readonly key: string;
  readonly value: string;
  readonly nodes: NodeFacts[];
}

export async function learnNodeGroups(
  keys: readonly string[],
  nodes: readonly NodeFacts[],
  daemons: readonly Daemon[],
): Promise<PoolFacts[]> {
  const groups = groupNodes(keys, nodes);
  const pools: PoolFacts[] = [];
  for (const { key, value, nodes: all } of groups) {
    // A node that is still starting may lack labels and devices that it will get.
    const ready = all.filter(({ notReady }) => !notReady);
    const members = ready.length > 0 ? ready : all;
    const taints = commonTaints(members);
    const isAmbiguous = groups.some((other) => other.value === value && other.key !== key);
    pools.push({
      spec: {
        kind: 'NodeGroup',
        name: isAmbiguous ? `${key}=${value}` : value,
        uid: '',
        weight: 0,
        requirements: commonLabels(members),
        wellKnown: [],
        taints,
        limits: {},
        nodeSize: sizeAfter(daemonsOn(members, taints, daemons), mostAllocatable(members)),
      },
      remaining: [],
    });
    await yieldToEventLoop();
  }
  return pools;
}

/** A node goes by the first of the keys that it has. */
function groupNodes(keys: readonly string[], nodes: readonly NodeFacts[]): Group[] {
  const groups = new Map<string, Group>();
  for (const node of nodes) {
    const key = keys.find((each) => entryOf(node.labels, each));
    if (key === undefined || KARPENTER_LABELS.some((each) => entryOf(node.labels, each))) continue;
    const value = entryOf(node.labels, key) ?? '';
    const group = groups.get(`${key}=${value}`) ?? { key, value, nodes: [] };
    group.nodes.push(node);
    groups.set(`${key}=${value}`, group);
  }
  return [...groups.values()];
}
