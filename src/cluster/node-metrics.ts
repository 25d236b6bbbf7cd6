import type * as api from '@kubernetes/client-node';
import { formatDuration, parseDuration } from '../kube/duration.js';
import { valueAt } from '../kube/json.js';
import { identityOf } from '../kube/metadata.js';
import { parseQuantity, type Nanos } from '../kube/quantity.js';
import { clusterResource } from '../kube/resources.js';
import { asNumber, asString, asStrings, itemsOf, type Unchecked } from '../kube/unchecked.js';
import { interner } from '../runtime/interner.js';
import { USER_AGENT } from '../runtime/package.js';
import type { Source } from './source.js';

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

/** A NodeMetric's `spec.metricCollectPolicy`: the only part of the spec that Berth owns. */
export interface CollectPolicy {
  readonly aggregateDurationSeconds: number;
  readonly reportIntervalSeconds: number;
  /** Go durations, spelled as Go writes them, so that equal lengths are equal strings. */
  readonly durations: readonly string[];
  readonly nodeMemoryCollectPolicy: string;
}

/** The policy as the CRD stores it. */
interface PolicyShape extends Omit<CollectPolicy, 'durations'> {
  nodeAggregatePolicy: { durations: string[] };
}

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

interface NodeMetricShape extends api.KubernetesObject {
  spec: { metricCollectPolicy: PolicyShape };
  status: {
    updateTime: string;
    nodeMetric: { nodeUsage: { resources: { cpu: string; memory: string } } };
  };
}

export interface NodeMetricFacts {
  readonly name: string;
  readonly uid: string;
  readonly policy: CollectPolicy;
  /** In milliseconds since the epoch. */
  readonly updateTime: number | undefined;
  /** A field manager other than Berth wrote `updateTime`. */
  readonly reportedByOther: boolean;
  readonly usage: { readonly cpu: Nanos | undefined; readonly memory: Nanos | undefined };
}

const sharedPolicy = interner<CollectPolicy>();

/** Koordinator's agent also lists every pod in the status, which is most of the object's size. */
export const nodeMetricSource: Source<NodeMetricFacts> = {
  name: 'nodemetrics',
  resource: nodeMetrics,
  trim(raw: Unchecked<NodeMetricShape>) {
    const { name, uid } = identityOf(raw);
    const usage = raw.status?.nodeMetric?.nodeUsage?.resources;
    return {
      name,
      uid,
      policy: sharedPolicy(readPolicy(raw.spec?.metricCollectPolicy)),
      updateTime: Date.parse(asString(raw.status?.updateTime) ?? '') || undefined,
      reportedByOther: itemsOf(raw.metadata?.managedFields).some(
        ({ manager, fieldsV1 }) =>
          asString(manager) !== USER_AGENT && valueAt(fieldsV1, 'f:status', 'f:updateTime'),
      ),
      usage: { cpu: parseQuantity(usage?.cpu), memory: parseQuantity(usage?.memory) },
    };
  },
};
