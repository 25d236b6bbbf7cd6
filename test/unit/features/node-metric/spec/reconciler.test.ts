import { nodeSource } from '../../../../../src/cluster/nodes.js';
import { Snapshot } from '../../../../../src/cluster/snapshot.js';
import { ApiError } from '../../../../../src/cluster/api-errors.js';
import type { ApiRequest, Transport } from '../../../../../src/cluster/transport.js';
import { Writer } from '../../../../../src/cluster/writer.js';
import { EventRecorder } from '../../../../../src/controller/events.js';
import { DEFAULT_POLICY } from '../../../../../src/features/node-metric/collect-policy.js';
import { nodeMetricSource } from '../../../../../src/cluster/node-metrics.js';
import { HealthRecord } from '../../../../../src/controller/health.js';
import { ConfigCache } from '../../../../../src/features/node-metric/spec/config-cache.js';
import { NodeMetricReconciler } from '../../../../../src/features/node-metric/spec/reconciler.js';
import { systemClock } from '../../../../../src/runtime/clock.js';
import { silentLog } from '../../../../../src/runtime/log.js';
import { Metrics } from '../../../../../src/runtime/metrics.js';

const node = { apiVersion: 'v1', kind: 'Node', metadata: { name: 'a' } };

interface Race {
  readonly cached: readonly ('node' | 'metric')[];
  readonly nodeExists?: boolean;
  readonly status?: number;
}

/** A real API server cannot be held at these moments, so a transport that answers `status` stands in. */
async function methodsSent({ cached, nodeExists = false, status }: Race): Promise<string[]> {
  const sent: string[] = [];
  const json = ({ method }: ApiRequest) => {
    sent.push(method);
    return status ? Promise.reject(new ApiError(status, `status ${status}`)) : Promise.resolve({});
  };
  const { signal } = new AbortController();
  const env = { clock: systemClock, log: silentLog, metrics: new Metrics(), signal };
  const writer = new Writer({ json } as Transport, { signal, assertValid() {} });
  const reader = () => new Snapshot(nodeExists ? [node] : []);
  const context = {
    ...env,
    writer,
    reader,
    health: new HealthRecord(env.clock),
    events: new EventRecorder(env, writer),
  };
  const config = new ConfigCache(context, DEFAULT_POLICY);
  config.load(undefined);
  await new NodeMetricReconciler(context, {
    config,
    nodes: { get: () => (cached.includes('node') ? nodeSource.trim(node) : undefined) },
    nodeMetrics: {
      get: () => (cached.includes('metric') ? nodeMetricSource.trim(node) : undefined),
      state: () => 'current',
    },
  }).reconcile('a');
  return sent;
}

test('succeeds when the NodeMetric of a deleted node turns out to be gone already', async () => {
  expect(await methodsSent({ cached: ['metric'], status: 404 })).toEqual(['DELETE']);
});

test('spares the NodeMetric of a node that the cache has yet to hear of', async () => {
  expect(await methodsSent({ cached: ['metric'], nodeExists: true })).toEqual([]);
});

test('does not count a cache that lags behind its own create as a failure', async () => {
  expect(await methodsSent({ cached: ['node'], status: 409 })).toEqual(['POST']);
});

test('passes other errors on, to be retried', async () => {
  await expect(methodsSent({ cached: ['node', 'metric'], status: 500 })).rejects.toThrow('500');
});
