import type { NodeFacts } from '../../../cluster/nodes.js';
import { readAmounts } from '../../../kube/pod-requests.js';
import type { Occupancy } from '../pods/bound-pods.js';
import { isDevice } from '../pools/limits.js';
import { hasServed } from '../pools/node-lifecycle.js';
import { includesTaint } from '../pools/node-template.js';
import type { Pool } from '../pools/pool.js';

/** The scheduler backs off from a pod for up to 10 s, so it may take that long to use a new node. */
export const SETTLE_MS = 15_000;

/**
 *     starting ──▶ empty ◀──▶ occupied
 *                    ▲           ▲
 *                    └─▶ failed ◀┘       drained, dead, deleted or tainted since
 */
export type NodeState = 'starting' | 'empty' | 'occupied' | 'failed';

export interface TrackedNode {
  readonly node: NodeFacts;
  readonly state: NodeState;
  /** When it last gained room for pods, on the monotonic clock. To a new leader, that is just now. */
  readonly openedAt: number;
}

/** By uid. */
export type TrackedNodes = ReadonlyMap<string, TrackedNode>;

export interface PoolNodes {
  readonly pool: Pool;
  readonly nodes: readonly NodeFacts[];
  readonly occupancy: Occupancy;
}

export function trackNodes(before: TrackedNodes, seen: PoolNodes, now: number): TrackedNodes {
  return new Map(
    seen.nodes.map((node) => {
      const last = before.get(node.uid);
      const state = stateOf(node, last?.state ?? 'starting', seen);
      const isSameRoom =
        last && (state === last.state || (last.state === 'empty' && state === 'occupied'));
      return [node.uid, { node, state, openedAt: isSameRoom ? last.openedAt : now }];
    }),
  );
}

export function isUsable({ state }: TrackedNode): boolean {
  return state === 'empty' || state === 'occupied';
}

function stateOf(node: NodeFacts, last: NodeState, { pool, occupancy }: PoolNodes): NodeState {
  if (node.terminating) return 'failed';
  const takesPods = !node.notReady && hasOnlyTaintsOf(pool, node);
  const missing = missingDevicesOf(pool, node);
  if (takesPods && missing.length === 0)
    return occupancy.occupied.has(node.name) ? 'occupied' : 'empty';
  // Pods may arrive before a device plugin has registered. Until it has, the kubelet does not list
  // the device at all, so a count of zero means that the plugin was there and the device is lost.
  const awaitsPlugin = takesPods && missing.every((device) => !(device in node.allocatable));
  const wasUp = last !== 'starting' || (!awaitsPlugin && hasServed(node, occupancy));
  return wasUp ? 'failed' : 'starting';
}

function hasOnlyTaintsOf({ spec }: Pool, { taints = [] }: NodeFacts): boolean {
  const permanent = spec.taints.filter(({ unprovenSince }) => unprovenSince === undefined);
  return taints.every(
    (taint) => taint.effect === 'PreferNoSchedule' || includesTaint(permanent, taint),
  );
}

export function missingDevicesOf({ nodeSize }: Pool, { allocatable }: NodeFacts): string[] {
  return [...nodeSize].flatMap(([resource, size]) =>
    isDevice(resource) && size > 0n && (readAmounts(allocatable).get(resource) ?? 0n) === 0n
      ? resource
      : [],
  );
}
