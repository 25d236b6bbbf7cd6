import type { NodeFacts } from '../../../cluster/nodes.js';
import { readAmounts } from '../../../kube/pod-requests.js';
import { formatTaint } from '../../../kube/tolerations.js';
import { isDevice } from '../pools/limits.js';
import type { Pool } from '../pools/pool.js';

/** The scheduler backs off from a pod for up to 10 s, so it may take that long to use a new node. */
export const SETTLE_MS = 15_000;

/** Counts one pool's Nodes as they become usable. A new leader takes all of them to have just done so. */
export class PoolNodes {
  /** Nodes that can take pods, or that once could, or that have been there too long to be starting. */
  joined = 0;
  /** Those of them that the scheduler has had time to fill. */
  settled = 0;
  #usableSince = new Map<string, number>();

  /** `now` is monotonic. A Node created before `startedAfter`, by the API server's clock, is not starting. */
  update(pool: Pool, nodes: readonly NodeFacts[], now: number, startedAfter: number): void {
    const usableSince = new Map<string, number>();
    let broken = 0;
    for (const node of nodes) {
      const since = this.#usableSince.get(node.uid) ?? (isUsable(node, pool) ? now : undefined);
      if (since !== undefined) usableSince.set(node.uid, since);
      else if ((node.createdAt ?? 0) < startedAfter) broken += 1;
    }
    this.#usableSince = usableSince;
    const settled = [...usableSince.values()].filter((since) => now - since >= SETTLE_MS);
    this.joined = usableSince.size + broken;
    this.settled = settled.length + broken;
  }
}

/** A node is Ready before its start-up taints are gone and its device plugins have registered. */
function isUsable(
  { notReady, taints = [], allocatable }: NodeFacts,
  { spec, nodeSize }: Pool,
): boolean {
  const declared = spec.taints.map(formatTaint);
  const has = readAmounts(allocatable);
  return (
    !notReady &&
    taints.every(
      (taint) => taint.effect === 'PreferNoSchedule' || declared.includes(formatTaint(taint)),
    ) &&
    [...nodeSize].every(
      ([resource, size]) => !isDevice(resource) || size === 0n || (has.get(resource) ?? 0n) > 0n,
    )
  );
}
