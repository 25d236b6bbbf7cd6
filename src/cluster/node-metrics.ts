import type * as api from '@kubernetes/client-node';
import { readPolicy, type CollectPolicy, type PolicyShape } from '../kube/collect-policy.js';
import { identityOf } from '../kube/metadata.js';
import { parseQuantity, type Nanos } from '../kube/quantity.js';
import { clusterResource } from '../kube/resources.js';
import { asString, type Unchecked } from '../kube/unchecked.js';
import { interner } from '../runtime/interner.js';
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
      usage: { cpu: parseQuantity(usage?.cpu), memory: parseQuantity(usage?.memory) },
    };
  },
};
