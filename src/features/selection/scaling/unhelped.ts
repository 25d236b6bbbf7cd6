/**
 * Finds the pods that the scheduler keeps off a pool's new nodes for a reason that Berth cannot see.
 * Another node would be the same, so the pool buys them no more.
 */

import type { NodeFacts } from '../../../cluster/nodes.js';
import { matchesLabels } from '../../../kube/label-selector.js';
import { readAmounts } from '../../../kube/pod-requests.js';
import { NANOS_PER_UNIT } from '../../../kube/quantity.js';
import type { WaitingPod } from '../controller/backlog.js';
import type { BoundPod, Occupancy } from '../pods/bound-pods.js';
import { areReplicas, clashOf, keyOf } from '../pods/footprint.js';
import type { PodNeeds } from '../pods/pod-needs.js';
import { isUsable, SETTLE_MS, type TrackedNode } from './node-states.js';
import type { PoolStatus } from './pool-status.js';

/** Long enough to span the runs of an hourly CronJob. */
const REMEMBER_MS = 3_600_000;
/** One node that fails as it comes is bad luck. This many are how the pool makes them. */
const MAX_FAILED_ARRIVALS = 3;

/** Of the pods of one shape. */
interface History {
  /**
   * When the first of them was created, or else the last Node that took one. Only later Nodes are judged.
   * It is by the API server's clock, and the other times are monotonic.
   */
  readonly waitingSince: number;
  readonly seenAt: number;
  /** Since when a node that came after the first has had room for one, without a break. */
  readonly roomSince?: number | undefined;
  /** That node, once the scheduler has had time to use it. It stands even if other pods fill the node. */
  readonly passedOver?: { readonly node: NodeFacts; readonly at: number } | undefined;
}

interface Round {
  readonly status: PoolStatus;
  readonly occupancy: Occupancy;
  readonly now: number;
}

const shapes = new WeakMap<WaitingPod, string>();

/** All that the pod asks of a node, so it is the same for a pod that is created again. */
export function shapeOf(pod: WaitingPod): string {
  const known = shapes.get(pod);
  if (known) return known;
  const { namespace, requests, hostPorts, apartFrom, nodeSelector, terms, tolerations, spread } =
    pod.input.needs;
  const claims = pod.input.volumes.flatMap(({ claim, claimName }) => (claim ? claimName : []));
  const placement = [apartFrom, nodeSelector, terms, tolerations, spread];
  const shape = keyOf([namespace, requests, hostPorts, claims, placement]);
  shapes.set(pod, shape);
  return shape;
}

export class UnhelpedPods {
  readonly #histories = new Map<string, History>();

  /** `pods` are those that wait, for any pool. */
  observe(pods: readonly WaitingPod[], round: Round): void {
    const { now } = round;
    for (const [shape, { seenAt }] of this.#histories)
      if (now - seenAt > REMEMBER_MS) this.#histories.delete(shape);
    const oldest = new Map<string, PodNeeds>();
    for (const pod of pods) {
      const { needs } = pod.input;
      if (needs.createdAt <= (oldest.get(shapeOf(pod))?.createdAt ?? Infinity))
        oldest.set(shapeOf(pod), needs);
    }
    for (const [shape, needs] of oldest) {
      const last = this.#histories.get(shape) ?? { waitingSince: needs.createdAt, seenAt: now };
      this.#histories.set(shape, nextHistory(last, needs, round));
    }
  }

  /** A Node that came while the pod or a forerunner waited, and was of no use to it. */
  unusedNodeFor(pod: WaitingPod, { unused, nodes }: PoolStatus): NodeFacts | undefined {
    const own = pod.input.needs.createdAt;
    const { waitingSince = own, passedOver } = this.#histories.get(shapeOf(pod)) ?? {};
    const hasFailed = ({ uid }: NodeFacts): boolean => nodes.get(uid)?.state === 'failed';
    // A failed Node may have served a forerunner, so it counts only against the pod that saw it come.
    return (
      passedOver?.node ??
      unused.find((node) => !hasFailed(node) && cameAfter(Math.min(waitingSince, own), node)) ??
      unused.filter((node) => cameAfter(own, node))[MAX_FAILED_ARRIVALS - 1]
    );
  }
}

function nextHistory(last: History, needs: PodNeeds, round: Round): History {
  const { status, occupancy, now } = round;
  const podsOn = ({ node }: TrackedNode): readonly BoundPod[] =>
    occupancy.pods.get(node.name) ?? [];
  const later = [...status.nodes.values()]
    .filter((each) => isUsable(each) && cameAfter(last.waitingSince, each.node))
    .sort((a, b) => (a.node.createdAt ?? 0) - (b.node.createdAt ?? 0));
  const helpful = later.findLast((each) =>
    podsOn(each).some(({ footprint }) => areReplicas(footprint, needs)),
  );
  if (helpful)
    return nextHistory({ waitingSince: helpful.node.createdAt ?? 0, seenAt: now }, needs, round);

  const { waitingSince, passedOver: before } = last;
  const stands = before && status.nodes.has(before.node.uid) && now - before.at < REMEMBER_MS;
  const history = { waitingSince, seenAt: now, passedOver: stands ? before : undefined };
  const roomy = later.find((each) => hasRoom(each.node, podsOn(each), needs));
  if (roomy === undefined) return history;
  // For a new node, the scheduler's time must end just as the node stops counting as upcoming.
  const isNew = now - roomy.openedAt < SETTLE_MS;
  const wasWaiting = now - last.seenAt < SETTLE_MS;
  const roomSince = (wasWaiting ? last.roomSince : undefined) ?? (isNew ? roomy.openedAt : now);
  return now - roomSince < SETTLE_MS
    ? { ...history, roomSince }
    : { ...history, roomSince, passedOver: { node: roomy.node, at: now } };
}

function cameAfter(time: number, { createdAt = 0 }: NodeFacts): boolean {
  return createdAt > time;
}

/** False if the pods that the node took explain why it does not take this one. */
function hasRoom(node: NodeFacts, pods: readonly BoundPod[], needs: PodNeeds): boolean {
  const isInTheWay = ({ isDaemon, footprint }: BoundPod): boolean =>
    !isDaemon &&
    (clashOf(needs, footprint) !== undefined ||
      (footprint.namespace === needs.namespace &&
        needs.spread.some(({ selector }) => matchesLabels(selector, footprint.labels))));
  if (pods.some(isInTheWay)) return false;
  const free = readAmounts(node.allocatable);
  for (const { requests } of [needs, ...pods.map(({ footprint }) => footprint)])
    for (const [resource, amount] of [...requests, ['pods', NANOS_PER_UNIT] as const]) {
      const left = free.get(resource);
      if (left !== undefined) free.set(resource, left - amount);
    }
  return ['pods', ...needs.requests.map(([resource]) => resource)].every(
    (resource) => (free.get(resource) ?? 0n) >= 0n,
  );
}
