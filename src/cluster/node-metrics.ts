import type { Source } from './source.js';
import { stringAt, valueAt } from '../kube/json.js';
import { parseQuantity, type Nanos } from '../kube/quantity.js';
import { clusterResource } from '../kube/resources.js';
import { readPolicy, type CollectPolicy } from '../kube/collect-policy.js';

export const nodeMetrics = clusterResource(
  'slo.koordinator.sh/v1alpha1',
  'NodeMetric',
  'nodemetrics',
);

/** The age at which Koordinator's scheduler stops believing a status. */
export const EXPIRATION_SECONDS = 180;

/** Timestamps come from the nodes' clocks. One further ahead than this would outlive its truth. */
const CLOCK_SKEW_MS = 60_000;

export function isFresh(time: number, now: number, expirationSeconds: number): boolean {
  return time <= now + CLOCK_SKEW_MS && now < time + expirationSeconds * 1000;
}

export interface NodeMetricFacts {
  readonly name: string;
  readonly uid: string;
  readonly policy: CollectPolicy;
  /** In milliseconds since the epoch. */
  readonly updateTime: number | undefined;
  readonly usage: { readonly cpu: Nanos | undefined; readonly memory: Nanos | undefined };
}

/** Koordinator's agent also lists every pod in the status, which is most of the object's size. */
export const nodeMetricSource: Source<NodeMetricFacts> = {
  name: 'nodemetrics',
  resource: nodeMetrics,
  trim(raw) {
    const usage = valueAt(raw, 'status', 'nodeMetric', 'nodeUsage', 'resources');
    return {
      name: stringAt(raw, 'metadata', 'name') ?? '',
      uid: stringAt(raw, 'metadata', 'uid') ?? '',
      policy: readPolicy(valueAt(raw, 'spec', 'metricCollectPolicy')),
      updateTime: Date.parse(stringAt(raw, 'status', 'updateTime') ?? '') || undefined,
      usage: {
        cpu: parseQuantity(valueAt(usage, 'cpu')),
        memory: parseQuantity(valueAt(usage, 'memory')),
      },
    };
  },
};
