import { nodeMetricSource } from '../../../../src/cluster/node-metrics.js';
import { nodeSource } from '../../../../src/cluster/nodes.js';
import { Store } from '../../../../src/cluster/store.js';
import { HealthRecord } from '../../../../src/controller/health.js';
import { LoadMonitor } from '../../../../src/features/load-aware/monitor.js';
import { FakeClock } from '../../../support/fake-clock.js';
import { merged } from '../../../support/objects.js';
import { loadedNode } from '../../../support/node-load.js';
import { until } from '../../../support/wait.js';

const OPTIONS = { thresholds: { cpu: 65, memory: 95 }, hysteresis: 5, expirationSeconds: 180 };
const NOW = new FakeClock().now();
const metricAt = (at, name = 'a') => loadedNode(name, { at })[1];

test.each([
  ['absent', undefined, /CRD is not installed/],
  ['current', undefined, /there are no NodeMetrics/],
  [
    'current',
    { ...metricAt(NOW), status: undefined },
    /no NodeMetric has usage; is metrics-server/,
  ],
  ['current', metricAt(NOW - 180_000), /stale, at over 180 s old; is metrics-server/],
  ['current', metricAt(NOW + 3_600_000), /dated in the future/],
  ['current', merged(metricAt(NOW), { metadata: { name: 'gone' } }), /named after a Node/],
])('with no usage, fails with the cause until there is some: %#', async (state, metric, cause) => {
  const clock = new FakeClock();
  const health = new HealthRecord(clock);
  const stop = new AbortController();
  const [nodes, metrics] = [new Store(), new Store()];
  nodes.set('a', nodeSource.trim(loadedNode('a', { at: NOW })[0]));
  if (metric) metrics.set(metric.metadata.name, nodeMetricSource.trim(metric));
  const watched = (store) =>
    Object.assign(store, {
      state: () => state,
      onChange: (listener) => store.subscribe(listener, stop.signal),
    });
  const running = new LoadMonitor(OPTIONS, clock).run({
    health,
    signal: stop.signal,
    log: { warn() {}, info() {} },
    metrics: { beforeScrape() {} },
    watch: async () => [nodes, metrics].map(watched),
  });

  await until('it has failed', () => health.failures.length > 0);
  expect(health.failures).toMatchObject([
    { task: 'node usage', cause: expect.stringMatching(cause) },
  ]);
  metrics.set('a', nodeMetricSource.trim(metricAt(NOW)));
  await clock.advance(1000);
  expect(health.failures).toEqual([]);
  stop.abort();
  await running;
});
