/** What the next node of a pool will be like, judged by those that it has. */

import type { NodeFacts } from '../../../cluster/nodes.js';
import type { JsonObject } from '../../../kube/json.js';
import type { NodeRequirement } from '../../../kube/node-selector.js';
import { formatAmount, readAmounts } from '../../../kube/pod-requests.js';
import { formatTaint, type Taint } from '../../../kube/tolerations.js';
import { entryOf } from '../../../kube/unchecked.js';
import { HOSTNAME, stableKey } from '../labels.js';
import type { Occupancy } from '../pods/bound-pods.js';
import { exists } from '../pods/pod-needs.js';
import { isDevice } from './limits.js';
import { hasServed, hasStarted, isStatusTaint } from './node-lifecycle.js';
import { learnNodeSize, type Daemon } from './node-size.js';
import type { PoolSpec, PoolTaint } from './pool.js';

/** Adds the labels, taints and size that the pool's Nodes show, and that its settings do not. */
export function withNodeTemplate(
  spec: PoolSpec,
  nodes: readonly NodeFacts[],
  occupancy: Occupancy,
  daemons: readonly Daemon[],
): PoolSpec {
  const served = nodes.filter((node) => hasServed(node, occupancy));
  const started = nodes.filter(hasStarted);
  // A node that has only just started may lack labels and devices that it will get.
  const samples = served.length > 0 ? served : started;
  if (samples.length === 0) return spec;

  const firstCreated = Math.min(...samples.map(({ createdAt = 0 }) => createdAt));
  const learnt = commonTaints([...served, ...started])
    .filter((taint) => !includesTaint(spec.taints, taint))
    .map((taint): PoolTaint =>
      served.length > 0 ? taint : { ...taint, unprovenSince: firstCreated },
    );
  const taints = [...spec.taints, ...learnt];
  return {
    ...spec,
    requirements: [...spec.requirements, ...undeclaredLabels(spec, samples)],
    wellKnown: [],
    taints,
    nodeSize: smallerOf(spec.nodeSize, learnNodeSize(samples, taints, daemons)),
  };
}

/** A label that only some of the nodes have was put there later, so a new node is taken to lack it. */
export function commonLabels(nodes: readonly NodeFacts[]): NodeRequirement[] {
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

export function commonTaints(nodes: readonly NodeFacts[]): Taint[] {
  return (nodes[0]?.taints ?? []).filter(
    (taint) =>
      !isStatusTaint(taint) && nodes.every(({ taints = [] }) => includesTaint(taints, taint)),
  );
}

export function includesTaint(taints: readonly Taint[], taint: Taint): boolean {
  return taints.some((each) => formatTaint(each) === formatTaint(taint));
}

/** An old spelling is left out beside its stable key, because a difference would make the pool invalid. */
function undeclaredLabels(
  { requirements }: PoolSpec,
  nodes: readonly NodeFacts[],
): NodeRequirement[] {
  const declared = new Set(requirements.map(({ key }) => stableKey(key)));
  const common = commonLabels(nodes);
  return common.filter(({ key }) => {
    const stable = stableKey(key);
    return !declared.has(stable) && (key === stable || !common.some((each) => each.key === stable));
  });
}

/** A declared size may hold some back, but cannot make a node larger. Zero is a device whose plugin is down. */
function smallerOf(declared: JsonObject, learnt: JsonObject): JsonObject {
  const size = readAmounts(learnt);
  for (const [resource, amount] of readAmounts(declared)) {
    const seen = size.get(resource) ?? 0n;
    if (amount < seen || (seen === 0n && isDevice(resource)) || !size.has(resource))
      size.set(resource, amount);
  }
  return Object.fromEntries([...size].map(([name, amount]) => [name, formatAmount(name, amount)]));
}
