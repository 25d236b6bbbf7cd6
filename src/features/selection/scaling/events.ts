/** What scaling tells a pod and a scale target. */

import { noTrace } from '../../../admission/trace.js';
import { EVENT_REASONS } from '../../../controller/event-reasons.js';
import type { EventContent } from '../../../controller/events.js';
import { selectPool, type SelectionInput } from '../decide/select.js';
import type { Pool, ScalingBlock } from '../pools/pool.js';

type ScalingReason =
  | ScalingBlock['reason']
  | 'NodesRequested'
  | 'NodesOnTheirWay'
  | 'NodesJoined'
  | 'NodesDidNotHelp'
  | 'PoolAtLimit'
  | 'ReplicasLowered';

export function scalingEvent(pool: string, reason: ScalingReason, message: string): EventContent {
  // With one topic for the pool, a state that returns is recorded again.
  return { type: EVENT_REASONS[reason].type, reason, message, topic: `scaling ${pool}` };
}

export function blockEvent(pool: string, { reason, why }: ScalingBlock): EventContent {
  return scalingEvent(
    pool,
    reason,
    `Pool ${pool} ${why}. Its pods go to the next pool that fits, if there is one.`,
  );
}

/** The pools that would have been selected for the pod, had they been able to grow. */
export function blockedChoicesOf(input: SelectionInput): { name: string; block: ScalingBlock }[] {
  const choices = [];
  let { pools } = input;
  while (pools.some(({ block }) => block)) {
    const selection = selectPool({ ...input, pools: pools.map(unblocked) }, noTrace);
    if (selection.result !== 'pool-selected') break;
    const { spec, block } = selection.pool;
    if (block === undefined) break;
    choices.push({ name: spec.name, block });
    pools = pools.filter((pool) => pool.spec !== spec);
  }
  return choices;
}

function unblocked(pool: Pool): Pool {
  return pool.block ? { ...pool, state: 'open', closed: undefined } : pool;
}
