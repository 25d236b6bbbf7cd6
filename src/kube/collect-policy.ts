import * as z from 'zod';
import { formatDuration, parseDuration } from './duration.js';
import type { JsonObject } from './json.js';
import { asNumber, asString, asStrings, type Unchecked } from './unchecked.js';

/** A NodeMetric's `spec.metricCollectPolicy`: the only part of the spec that Berth owns. */
export interface CollectPolicy {
  readonly aggregateDurationSeconds: number;
  readonly reportIntervalSeconds: number;
  /** Go durations, spelled as Go writes them, so that equal lengths are equal strings. */
  readonly durations: readonly string[];
  readonly nodeMemoryCollectPolicy: string;
}

/** The policy as the CRD stores it. */
export interface PolicyShape extends Omit<CollectPolicy, 'durations'> {
  nodeAggregatePolicy: { durations: string[] };
}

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

export function normalizeDurations(durations: readonly string[]): string[] {
  return durations.map((text) => {
    const length = parseDuration(text);
    return length === undefined ? text : formatDuration(length);
  });
}

/** An absent field reads as zero or empty, which no valid policy has. */
export function readPolicy(stored: Unchecked<PolicyShape> | null | undefined): CollectPolicy {
  return {
    aggregateDurationSeconds: asNumber(stored?.aggregateDurationSeconds) ?? 0,
    reportIntervalSeconds: asNumber(stored?.reportIntervalSeconds) ?? 0,
    durations: normalizeDurations(asStrings(stored?.nodeAggregatePolicy?.durations)),
    nodeMemoryCollectPolicy: asString(stored?.nodeMemoryCollectPolicy) ?? '',
  };
}

export function specOf({ durations, ...rest }: CollectPolicy): JsonObject {
  return { metricCollectPolicy: { ...rest, nodeAggregatePolicy: { durations } } };
}
