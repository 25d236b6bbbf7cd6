/** What the next node of a pool will be like, judged by those that it has. */

import type { NodeFacts } from '../../../cluster/nodes.js';
import type { JsonObject } from '../../../kube/json.js';
import type { NodeRequirement } from '../../../kube/node-selector.js';
import { formatAmount, readAmounts } from '../../../kube/pod-requests.js';
import { formatTaint, type Taint } from '../../../kube/tolerations.js';
import { entryOf } from '../../../kube/unchecked.js';
import { HOSTNAME, stableKey } from '../labels.js';
import type { Occupancy } from '../pods/bound-pods.js';
import { toleratesAll } from '../pods/node-filter.js';
import { exists } from '../pods/pod-needs.js';
import { isDevice } from './limits.js';
import { hasStarted, isHalfJoined, isOutOfService, isStatusTaint } from './node-lifecycle.js';
import { daemonsOn, nextAllocatable, sizeAfter, type Daemon } from './node-size.js';
import type { DaemonPod, PoolSpec, PoolTaint } from './pool.js';

/** The Nodes that say something of the next one. */
interface Samples {
  /** Ready and schedulable. */
  readonly healthy: readonly NodeFacts[];
  /** Those of them that hold a pod. The others may have only just started, and lack labels. */
  readonly serving: readonly NodeFacts[];
  /** Drained or dead. People relabel and taint such nodes, so they count only while none is serving. */
  readonly retired: readonly NodeFacts[];
}

/** Adds the labels, taints, daemons and size that the pool's Nodes show, and that its settings do not. */
export function withNodeTemplate(
  spec: PoolSpec,
  nodes: readonly NodeFacts[],
  occupancy: Occupancy,
  daemonSets: readonly Daemon[],
): PoolSpec {
  const samples = samplesOf(nodes, occupancy);
  const { healthy, serving, retired } = samples;
  const best = [serving, healthy, retired].find(({ length }) => length > 0) ?? [];
  const newest = newestOf(healthy.length > 0 ? healthy : retired);
  if (newest === undefined) return spec;

  const learnt =
    healthy.length > 0 ? healthyTaints(samples) : retiredTaints(retired, occupancy, daemonSets);
  const taints = [...spec.taints, ...learnt.filter((taint) => !includesTaint(spec.taints, taint))];
  const labels = serving.length > 0 ? commonLabels(serving) : usualLabels([...healthy, ...retired]);
  const daemons = [...daemonsOn(best, taints, daemonSets), ...staticPodsOn(best, occupancy)];
  const allocatable = nextAllocatable(newest, [...healthy, ...retired]);
  return {
    ...spec,
    requirements: [...spec.requirements, ...undeclaredLabels(spec, labels)],
    wellKnown: [],
    taints,
    daemons,
    nodeSize: smallerOf(spec.nodeSize, sizeAfter(daemons, allocatable)),
  };
}

function samplesOf(nodes: readonly NodeFacts[], { occupied, onceReady }: Occupancy): Samples {
  const isHealthy = (node: NodeFacts): boolean =>
    hasStarted(node) && !isOutOfService(node) && !node.terminating;
  const healthy = nodes.filter(isHealthy);
  const serving = healthy.filter(({ name }) => occupied.has(name));
  const retired = (serving.length > 0 ? [] : nodes).filter(
    (node) =>
      !isHealthy(node) && !isHalfJoined(node) && (isOutOfService(node) || onceReady.has(node.name)),
  );
  return { healthy, serving, retired };
}

/** Creation times are in whole seconds, so the name settles a tie. */
function newestOf(nodes: readonly NodeFacts[]): NodeFacts | undefined {
  return nodes.reduce<NodeFacts | undefined>((newest, node) => {
    const lead = (node.createdAt ?? 0) - (newest?.createdAt ?? 0);
    return newest === undefined || lead > 0 || (lead === 0 && node.name > newest.name)
      ? node
      : newest;
  }, undefined);
}

function healthyTaints({ healthy, serving, retired }: Samples): PoolTaint[] {
  const unprovenSince = Math.min(...healthy.map(({ createdAt = 0 }) => createdAt));
  const isProven = (taint: Taint): boolean =>
    serving.length > 0 || retired.some(({ taints = [] }) => includesTaint(taints, taint));
  return commonTaints(healthy).map((taint) =>
    isProven(taint) ? taint : { ...taint, unprovenSince },
  );
}

/** If a Node runs a DaemonSet that does not tolerate one of its taints, that taint was added later. */
function retiredTaints(
  nodes: readonly NodeFacts[],
  { pods }: Occupancy,
  daemonSets: readonly Daemon[],
): Taint[] {
  const bound = nodes
    .flatMap(({ name }) => pods.get(name) ?? [])
    .filter(({ isDaemon }) => isDaemon);
  const running = daemonSets.filter(({ namespace, owner }) =>
    bound.some(({ footprint }) => footprint.namespace === namespace && footprint.owner === owner),
  );
  return commonTaints(nodes).filter((taint) =>
    running.every((daemon) => toleratesAll(daemon, [taint])),
  );
}

/** Those that all the nodes have. */
function staticPodsOn(nodes: readonly NodeFacts[], { pods }: Occupancy): DaemonPod[] {
  return (pods.get(nodes[0]?.name ?? '') ?? []).flatMap(({ staticName, footprint }) =>
    staticName !== undefined &&
    nodes.every(({ name }) => pods.get(name)?.some((pod) => pod.staticName === staticName))
      ? { ...footprint, title: `the static pod ${staticName}` }
      : [],
  );
}

/** The labels that at least half of the nodes have, for nodes of which any may lack some. */
function usualLabels(nodes: readonly NodeFacts[]): NodeRequirement[] {
  const keys = new Set(nodes.flatMap(({ labels }) => Object.keys(labels)));
  return [...keys].sort().flatMap((key) => {
    const having = nodes.filter(({ labels }) => entryOf(labels, key) !== undefined);
    return having.length * 2 >= nodes.length ? sharedLabel(key, having) : [];
  });
}

/** A label that only some of the nodes have was put there later, so a new node is taken to lack it. */
export function commonLabels(nodes: readonly NodeFacts[]): NodeRequirement[] {
  return Object.keys(nodes[0]?.labels ?? {})
    .sort()
    .flatMap((key) => sharedLabel(key, nodes));
}

function sharedLabel(key: string, nodes: readonly NodeFacts[]): NodeRequirement[] {
  if (key === HOSTNAME) return [];
  const values = new Set(nodes.map(({ labels }) => entryOf(labels, key)));
  if (values.has(undefined)) return [];
  const listed = [...(values as Set<string>)].sort();
  // Local storage drivers repeat the node's name, and a new node will have another.
  if (nodes.every(({ name, labels }) => entryOf(labels, key) === name))
    return [exists(key), { key, operator: 'NotIn', values: listed }];
  return [{ key, operator: 'In', values: listed }];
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
  common: readonly NodeRequirement[],
): NodeRequirement[] {
  const declared = new Set(requirements.map(({ key }) => stableKey(key)));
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
