/**
 * Decides how one pool stands, and how far to raise it. Everything here is pure.
 *
 * Nodes on their way = the target's replicas minus the pool's Nodes that are past starting. Both are in
 * the cluster, so a new leader, which has only `FIRST_STATUS`, asks for no node twice.
 */

import type { NodeFacts } from '../../../cluster/nodes.js';
import { hasStarted } from '../pools/node-lifecycle.js';
import type { ScalingBlock } from '../pools/pool.js';
import { awaitedOf, nextJoinWait, NO_WAIT, type JoinWait } from './join-timeout.js';
import {
  isUsable,
  missingDevicesOf,
  SETTLE_MS,
  trackNodes,
  type PoolNodes,
  type TrackedNode,
  type TrackedNodes,
} from './node-states.js';
import type { Reading } from './target.js';

/** Longer than an API server takes to restart. */
const NO_ANSWER_GRACE_MS = 120_000;

export interface Policy {
  /** The target's title. */
  readonly target: string;
  readonly maxNodes: number;
  readonly joinTimeoutSeconds: number;
}

export interface Observation extends PoolNodes {
  readonly reading: Reading;
  /** When the newest waiting pod was created, or 0. It dates Nodes without trusting Berth's clock. */
  readonly newestPod: number;
  /** On the monotonic clock. */
  readonly now: number;
}

export interface PoolStatus {
  readonly replicas: number;
  readonly nodes: TrackedNodes;
  /** Failed Nodes that are no longer among the replicas, as during a scale-down or a replacement. */
  readonly leaving: number;
  readonly wait: JoinWait;
  /** A Node became usable in this round. */
  readonly hasJoined: boolean;
  /** Nodes that are on their way. */
  readonly awaited: number;
  /** Those, and the Nodes that the scheduler has not had time to fill. */
  readonly upcoming: number;
  /** Nodes that came, and that the scheduler does not use. */
  readonly unused: readonly NodeFacts[];
  /** While it is set, the pool's pods go to the next pool. */
  readonly block?: ScalingBlock | undefined;
  /** What someone should mend, to follow the pool's name. */
  readonly problem?: string | undefined;
  readonly noAnswerSince?: number;
}

export const FIRST_STATUS: PoolStatus = {
  replicas: 0,
  nodes: new Map(),
  leaving: 0,
  wait: NO_WAIT,
  hasJoined: false,
  awaited: 0,
  upcoming: 0,
  unused: [],
};

export function nextStatus(last: PoolStatus, seen: Observation, policy: Policy): PoolStatus {
  const { reading, now } = seen;
  if (!('problem' in reading)) {
    const status = countNodes(last, reading.replicas, seen, policy);
    return { ...status, ...judge(status, policy, now) };
  }
  const fault = unusable(policy, reading.problem);
  if (!reading.isTransient) return { ...last, ...fault };
  // Moving the pods to another pool for one failed request would get them nodes twice.
  const { noAnswerSince = now } = last;
  const block = now - noAnswerSince > NO_ANSWER_GRACE_MS ? fault.block : last.block;
  return { ...last, problem: fault.problem, block, noAnswerSince };
}

/** The replicas at which `needed` nodes would be upcoming. It is never fewer than there are. */
export function replicasFor(needed: number, status: PoolStatus, { maxNodes }: Policy): number {
  const { replicas, upcoming, block } = status;
  return block ? replicas : Math.max(replicas, Math.min(replicas + needed - upcoming, maxNodes));
}

/** A pool that is full works as it should. */
export function isFault(block: ScalingBlock | undefined): boolean {
  return block !== undefined && block.reason !== 'PoolAtMaxNodes';
}

function countNodes(
  last: PoolStatus,
  replicas: number,
  seen: Observation,
  policy: Policy,
): PoolStatus {
  const { newestPod, now } = seen;
  const timeoutMs = policy.joinTimeoutSeconds * 1000;
  const nodes = trackNodes(last.nodes, seen, now);
  const all = [...nodes.values()];
  const starting = all.filter(({ state }) => state === 'starting');
  const leaving = countLeaving(last, nodes, replicas);
  // With no pod waiting there is no time to judge by, and no reason to wait for such a Node.
  const startedAfter = newestPod > 0 ? newestPod - timeoutMs : Infinity;
  const hasJoined = all.some((each) => hasJustJoined(each, last.nodes));
  const progress = {
    missing: Math.max(replicas - (nodes.size - leaving), 0) + starting.length,
    stuck: starting.filter(({ node }) => (node.createdAt ?? 0) < startedAfter).length,
    hasMoved: hasJoined || replicas < last.replicas,
    timeoutMs,
    now,
  };
  const wait = nextJoinWait(last.wait, progress);
  const awaited = awaitedOf(wait, progress);
  const isFresh = (each: TrackedNode): boolean => isUsable(each) && now - each.openedAt < SETTLE_MS;
  const isUnused = (each: TrackedNode): boolean =>
    each.state === 'starting'
      ? wait.overdue > 0 && hasStarted(each.node)
      : !isFresh(each) &&
        (!seen.occupancy.occupied.has(each.node.name) ||
          missingDevicesOf(seen.pool, each.node).length > 0);
  const unused = all.filter(isUnused).map(({ node }) => node);
  return {
    replicas,
    nodes,
    leaving,
    wait,
    hasJoined,
    awaited,
    upcoming: awaited + all.filter(isFresh).length,
    unused,
  };
}

function hasJustJoined(each: TrackedNode, before: TrackedNodes): boolean {
  return isUsable(each) && (before.get(each.node.uid)?.state ?? 'starting') === 'starting';
}

/** It is carried over, because once the replicas have been raised the surplus no longer shows. */
function countLeaving(last: PoolStatus, nodes: TrackedNodes, replicas: number): number {
  const failed = [...nodes.values()].filter(({ state }) => state === 'failed').length;
  const gone = [...last.nodes.keys()].filter((uid) => !nodes.has(uid)).length;
  return Math.min(Math.max(nodes.size - replicas, last.leaving - gone, 0), failed);
}

function judge(
  status: PoolStatus,
  policy: Policy,
  now: number,
): Pick<PoolStatus, 'block' | 'problem'> {
  const { replicas, nodes, leaving, wait, upcoming } = status;
  const { target, maxNodes, joinTimeoutSeconds } = policy;
  if (nodes.size - leaving > replicas)
    return unusable(
      policy,
      `has ${replicas} replicas, but ${nodes.size} Nodes have the pool's labels, so Berth cannot tell how many are on their way`,
    );
  const late = `has waited over ${joinTimeoutSeconds} s for ${wait.overdue} nodes of ${target}`;
  const problem = wait.overdue > 0 ? late : undefined;
  // Not while nodes are upcoming: the pods that they are for must keep this pool.
  const isFull = replicas >= maxNodes && upcoming === 0;
  if (problem && (isFull || now < wait.backoffUntil))
    return { problem, block: { reason: 'NodesTimedOut', why: late } };
  return { problem, block: isFull ? atMaxNodes(policy) : undefined };
}

export function atMaxNodes({ maxNodes }: Policy): ScalingBlock {
  return { reason: 'PoolAtMaxNodes', why: `is at its maxNodes of ${maxNodes}` };
}

function unusable({ target }: Policy, what: string): { block: ScalingBlock; problem: string } {
  const why = `cannot grow: ${target} ${what}`;
  return { block: { reason: 'ScaleTargetUnusable', why }, problem: why };
}
