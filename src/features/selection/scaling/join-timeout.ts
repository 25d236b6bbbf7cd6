/**
 * How long a pool waits for replicas that are not usable Nodes yet.
 *
 *     waiting ──none joins in time──▶ backed off ──one joins, or the backoff ends──▶ may grow again
 *
 * Berth never lowers the replicas, so those that timed out stay asked for. It only stops counting on them.
 */

/** As in cluster-autoscaler. It doubles each time, so that a pool that is out of quota asks ever less often. */
const FIRST_BACKOFF_MS = 5 * 60_000;

/** Times are on the monotonic clock. */
export interface JoinWait {
  /** When the wait began, or a node last joined. Undefined if no node is awaited. */
  readonly since: number | undefined;
  /** Missing replicas that have timed out. */
  readonly overdue: number;
  /** Timeouts since a node last joined. */
  readonly timeouts: number;
  readonly backoffUntil: number;
}

export const NO_WAIT: JoinWait = {
  since: undefined,
  overdue: 0,
  timeouts: 0,
  backoffUntil: -Infinity,
};

export interface Progress {
  /** Replicas that are not usable Nodes yet. */
  readonly missing: number;
  /** Those of them that are Nodes, and too old to be starting. */
  readonly stuck: number;
  /** Since the last round, a node has joined or someone has lowered the replicas. */
  readonly hasMoved: boolean;
  readonly timeoutMs: number;
  readonly now: number;
}

export function nextJoinWait(last: JoinWait, progress: Progress): JoinWait {
  const { missing, hasMoved, timeoutMs, now } = progress;
  if (missing === 0) return NO_WAIT;
  // If a node joins during the backoff, it was only late, and the others may follow.
  const overdue = hasMoved && now < last.backoffUntil ? 0 : Math.min(last.overdue, missing);
  const wait = { ...(hasMoved ? NO_WAIT : last), overdue };
  if (awaitedOf(wait, progress) === 0) return { ...wait, since: undefined };
  const since = wait.since ?? now;
  if (now - since < timeoutMs) return { ...wait, since };
  const backoffUntil = now + FIRST_BACKOFF_MS * 2 ** wait.timeouts;
  return { since: undefined, overdue: missing, timeouts: wait.timeouts + 1, backoffUntil };
}

/** The nodes that are on their way. A stuck Node may be one of the overdue replicas. */
export function awaitedOf({ overdue }: JoinWait, { missing, stuck }: Progress): number {
  return missing - Math.max(overdue, stuck);
}
