/** Where a Node is in its life, from what the cluster shows now, so that a new leader sees the same. */

import type { NodeFacts } from '../../../cluster/nodes.js';
import type { Taint } from '../../../kube/tolerations.js';
import type { Occupancy } from '../pods/bound-pods.js';

/** A node has these until its kubelet, its cloud controller and its network and storage agents are up. */
const STARTUP_TAINTS = [
  /^node\.kubernetes\.io\/network-unavailable$/,
  /\/(not-ready|agent-not-ready|uninitialized|unregistered)$/,
  /^(startup|ignore)-taint\.cluster-autoscaler\./,
  /^readiness\.k8s\.io\//,
];

/** A node gets these when it is drained, fails or is about to be removed. */
const OUT_OF_SERVICE_TAINTS = [
  /^node\.kubernetes\.io\/(unschedulable|unreachable|out-of-service|\w+-pressure)$/,
  /^node\.cloudprovider\.kubernetes\.io\/shutdown$/,
  /^karpenter\.sh\/disrupt/,
  /^status-taint\.cluster-autoscaler\./,
  /^aws-node-termination-handler\//,
  /^cloud\.google\.com\/impending-node-termination$/,
  /^(ToBeDeletedByClusterAutoscaler|NodeWithImpairedVolumes)$/,
  // What people and their scripts call a taint that takes a node out of use.
  /(^|[/._-])(maintenance|drain(ing|ed)?|cordon(ed)?|decommission(ing|ed)?|reboot(ing)?|upgrading)([_-][^/]*)?$/i,
];

/** Marks of a node that something would like to replace. */
const RETIRING_TAINTS = [/^node\.cluster\.x-k8s\.io\//, /^DeletionCandidateOfClusterAutoscaler$/];

/** A kubelet dates its first condition by its own clock, and the API server dates the Node. */
const CLOCK_SKEW_MS = 30_000;

/** Whether the taint says how one node is doing. A new node ends up with no such taint. */
export function isStatusTaint(taint: Taint): boolean {
  return [STARTUP_TAINTS, OUT_OF_SERVICE_TAINTS, RETIRING_TAINTS].some((keys) =>
    isAmong(keys, taint),
  );
}

/** Ready, and past the start-up taints that Berth knows. */
export function hasStarted({ notReady, taints = [] }: NodeFacts): boolean {
  return !notReady && !taints.some((taint) => isAmong(STARTUP_TAINTS, taint));
}

export function isOutOfService({ outage, taints = [], createdAt = 0 }: NodeFacts): boolean {
  if (taints.some((taint) => isAmong(OUT_OF_SERVICE_TAINTS, taint))) return true;
  // A Node registers as not Ready. If that condition has changed since, the Node was Ready in between.
  return (
    outage !== undefined &&
    (outage.status === 'Unknown' || outage.since > createdAt + CLOCK_SKEW_MS)
  );
}

/** Its cloud controller never gave it its labels. */
export function isHalfJoined({ taints = [] }: NodeFacts): boolean {
  return taints.some(({ key }) => /\/(uninitialized|unregistered)$/.test(key));
}

export function hasServed(node: NodeFacts, { occupied, onceReady }: Occupancy): boolean {
  return isOutOfService(node) || (hasStarted(node) ? occupied : onceReady).has(node.name);
}

function isAmong(keys: readonly RegExp[], { key }: Taint): boolean {
  return keys.some((pattern) => pattern.test(key));
}
