import type { MetricTable } from '../../runtime/metrics.js';

export const nodeMetricMetrics = {
  writes: {
    name: 'berth_node_metric_writes_total',
    help: 'Writes to NodeMetrics, by operation: create, update, delete or status.',
    labelNames: ['operation'],
  },
  configInvalid: {
    name: 'berth_node_metric_config_invalid',
    help: "1 on the leader while Koordinator's ConfigMap is invalid.",
  },
  apiFailing: {
    name: 'berth_node_metric_api_failing',
    help: 'On the leader, 1 while the metrics API is missing or failing.',
  },
  unsampledNodes: {
    name: 'berth_node_metric_unsampled_nodes',
    help: 'On the leader, the nodes for which the metrics API has given no recent, valid sample.',
  },
} as const satisfies MetricTable;
