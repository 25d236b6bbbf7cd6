import { nodeSource } from '../../../../../src/cluster/nodes.js';
import type { Source } from '../../../../../src/cluster/source.js';
import type { ChangeListener } from '../../../../../src/cluster/store.js';
import { nodeMetricSource } from '../../../../../src/cluster/node-metrics.js';
import {
  enqueueRequestForNode,
  enqueueRequestForNodeMetric,
} from '../../../../../src/features/node-metric/spec/enqueue.js';
import type { JsonObject } from '../../../../../src/kube/json.js';

type Raw = JsonObject | undefined;

function queues<T>(
  source: Source<T>,
  handler: (queue: { add(name: string): void }) => ChangeListener<T>,
  before: Raw,
  after: Raw,
): boolean {
  const queued: string[] = [];
  const listener = handler({ add: (name) => queued.push(name) });
  listener('a', after && source.trim(after), before && source.trim(before));
  return queued.includes('a');
}

const annotated = (key: string) => ({ metadata: { annotations: { [key]: '{}' } } });

test.each<[string, boolean, Raw, Raw]>([
  ['creation', true, undefined, {}],
  ['deletion', true, {}, undefined],
  ['a label', true, {}, { metadata: { labels: { pool: 'gpu' } } }],
  ['allocatable', true, {}, { status: { allocatable: { cpu: '4' } } }],
  ['the strategy', true, {}, annotated('node.koordinator.sh/colocation-strategy')],
  ['another annotation', false, {}, annotated('node.koordinator.sh/reservation')],
  ['a heartbeat', false, {}, { status: { conditions: [{ lastHeartbeatTime: 'now' }] } }],
  ['an address', false, {}, { status: { addresses: [{ type: 'Hostname', address: 'a' }] } }],
])('for a Node, %s causes work: %p', (_change, expected, before, after) => {
  expect(queues(nodeSource, enqueueRequestForNode, before, after)).toBe(expected);
});

test.each<[string, boolean, Raw, Raw]>([
  ['creation', true, undefined, {}],
  ['deletion', true, {}, undefined],
  ['the policy', true, {}, { spec: { metricCollectPolicy: { reportIntervalSeconds: 1 } } }],
  ['a report', false, {}, { status: { updateTime: '2025-01-01T00:00:00Z' } }],
])('for a NodeMetric, %s causes work: %p', (_change, expected, before, after) => {
  expect(queues(nodeMetricSource, enqueueRequestForNodeMetric, before, after)).toBe(expected);
});
