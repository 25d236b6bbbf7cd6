import * as z from 'zod';
import type { CollectPolicy } from '../../cluster/node-metrics.js';
import { parseDuration } from '../../kube/duration.js';
import type { JsonObject } from '../../kube/json.js';

/** Koordinator's built-in values. */
export const DEFAULT_POLICY = {
  aggregateDurationSeconds: 300,
  reportIntervalSeconds: 60,
  durations: ['5m0s', '10m0s', '30m0s'],
  nodeMemoryCollectPolicy: 'usageWithoutPageCache',
} as const satisfies CollectPolicy;

const MEMORY_POLICIES = [
  'usageWithoutPageCache',
  'usageWithHotPageCache',
  'usageWithPageCache',
] as const;

/** The CRD refuses any other value, so a typo let through here would fail every write. */
export const memoryPolicySchema = z.enum(
  MEMORY_POLICIES,
  `must be one of ${MEMORY_POLICIES.join(', ')}`,
);

export const secondsSchema = z.int('must be a whole number above 0').min(1);

const NOT_A_WINDOW = 'must be a duration of at least 1s, such as 5m or 1h30m';

export const windowSchema = z
  .string(NOT_A_WINDOW)
  .refine((text) => (parseDuration(text) ?? 0) >= 1000, NOT_A_WINDOW);

export function specOf({ durations, ...rest }: CollectPolicy): JsonObject {
  return { metricCollectPolicy: { ...rest, nodeAggregatePolicy: { durations } } };
}
