import type { CollectPolicy } from '../../../cluster/node-metrics.js';
import { DEFAULT_POLICY } from '../collect-policy.js';
import { formatDuration, parseDuration } from '../../../kube/duration.js';
import type { JsonObject } from '../../../kube/json.js';
import { formatBinary, formatDecimal, NANOS_PER_UNIT } from '../../../kube/quantity.js';
import type { History, Readings } from './samples.js';

/** Each window adds to every write, and a node's own annotation can ask for any number. */
const MAX_WINDOWS = 16;

/** A policy's periods, in milliseconds. */
export interface Periods {
  readonly report: number;
  readonly average: number;
  readonly windows: readonly number[];
}

/** The policy is as stored, and may hold anything until the controller has corrected it. */
export function periodsOf(policy: CollectPolicy): Periods {
  const seconds = (field: 'reportIntervalSeconds' | 'aggregateDurationSeconds'): number =>
    policy[field] > 0 ? policy[field] : DEFAULT_POLICY[field];
  return {
    report: seconds('reportIntervalSeconds') * 1000,
    average: seconds('aggregateDurationSeconds') * 1000,
    windows: policy.durations
      .slice(0, MAX_WINDOWS)
      .map((text) => parseDuration(text) ?? 0)
      .filter((ms) => ms > 0),
  };
}

/** The time of the newest sample, not of the write, so that old data never looks new. */
export function updateTimeOf(history: History): number {
  return Math.floor(history.newestTime / 1000) * 1000;
}

/** The fields that the reporter owns, in Koordinator's format. `history` must hold a sample. */
export function statusOf(history: History, periods: Periods): JsonObject {
  return {
    updateTime: new Date(updateTimeOf(history)).toISOString().replace('.000', ''),
    nodeMetric: {
      nodeUsage: resourceMap(history.window(periods.average), mean),
      aggregatedNodeUsages: periods.windows.map((length) => {
        const readings = history.window(length);
        const duration = formatDuration(length);
        // Leave a window out until the samples cover enough of it, or its percentiles would mislead.
        return readings.spanMs < length / 2 ? { duration } : { duration, usage: usageOf(readings) };
      }),
    },
  };
}

function usageOf(readings: Readings): JsonObject {
  const ascending = (a: number, b: number): number => a - b;
  const sorted = {
    nanocores: readings.nanocores.toSorted(ascending),
    bytes: readings.bytes.toSorted(ascending),
  };
  return {
    avg: resourceMap(sorted, mean),
    p50: resourceMap(sorted, percentile(50)),
    p90: resourceMap(sorted, percentile(90)),
    p95: resourceMap(sorted, percentile(95)),
    p99: resourceMap(sorted, percentile(99)),
  };
}

type Statistic = (values: readonly number[]) => bigint;

function resourceMap(readings: Omit<Readings, 'spanMs'>, statistic: Statistic): JsonObject {
  return {
    resources: {
      cpu: formatDecimal(statistic(readings.nanocores)),
      memory: formatBinary(statistic(readings.bytes) * NANOS_PER_UNIT),
    },
  };
}

/** Rounded up, as quantities are. */
function mean(values: readonly number[]): bigint {
  const count = BigInt(values.length);
  return values.reduce((sum, value) => sum + BigInt(value), count - 1n) / count;
}

/** By nearest rank: the smallest value that at least `percent` of the sorted values do not exceed. */
function percentile(percent: number): Statistic {
  return (sorted) => BigInt(sorted[Math.ceil((sorted.length * percent) / 100) - 1] ?? 0);
}
