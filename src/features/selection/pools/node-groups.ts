/** Pools that are learnt from the Nodes which share a value of one of `selection.nodeGroupLabels`. */

import type { NodeFacts } from '../../../cluster/nodes.js';
import type { NodeRequirement } from '../../../kube/node-selector.js';
import { formatTaint, type Taint } from '../../../kube/tolerations.js';
import { entryOf } from '../../../kube/unchecked.js';
import { yieldToEventLoop } from '../../../runtime/event-loop.js';
import { HOSTNAME } from '../labels.js';
import { exists } from '../pods/pod-needs.js';
import { learnNodeSize, type Daemon } from './node-size.js';
import type { PoolFacts } from './pool.js';

/** These say how a node is doing, or that it is on its way in or out. A new node ends up with none. */
const PASSING_TAINT =
  /^(node\.(cloudprovider\.)?kubernetes\.io\/|node\.cluster\.x-k8s\.io\/|karpenter\.sh\/|(startup|ignore|status)-taint\.cluster-autoscaler\.|ToBeDeletedByClusterAutoscaler$|DeletionCandidateOfClusterAutoscaler$)/;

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
        nodeSize: learnNodeSize(members, taints, daemons),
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

/** A label that only some of the nodes have was put there later, so a new node is taken to lack it. */
function commonLabels(nodes: readonly NodeFacts[]): NodeRequirement[] {
  const keys = Object.keys(nodes[0]?.labels ?? {}).filter((key) => key !== HOSTNAME);
  return keys.sort().flatMap((key) => {
    const values = new Set(nodes.map(({ labels }) => entryOf(labels, key)));
    if (values.has(undefined)) return [];
    const listed = [...(values as Set<string>)].sort();
    // Local storage drivers repeat the node's name, and a new node will have another.
    if (nodes.every(({ name, labels }) => entryOf(labels, key) === name))
      return [exists(key), { key, operator: 'NotIn', values: listed }];
    return [{ key, operator: 'In', values: listed }];
  });
}

function commonTaints(nodes: readonly NodeFacts[]): Taint[] {
  const has = ({ taints = [] }: NodeFacts, taint: Taint): boolean =>
    taints.some((each) => formatTaint(each) === formatTaint(taint));
  return (nodes[0]?.taints ?? []).filter(
    (taint) => !PASSING_TAINT.test(taint.key) && nodes.every((node) => has(node, taint)),
  );
}
