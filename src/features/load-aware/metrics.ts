import type { MetricTable } from '../../runtime/metrics.js';

export const loadAwareMetrics = {
  freshNodes: {
    name: 'berth_load_aware_fresh_nodes',
    help: 'Nodes whose NodeMetric has usage that has not expired. At 0, no pod is steered.',
  },
  hotNodes: {
    name: 'berth_load_aware_hot_nodes',
    help: 'Nodes that count as hot, including those beyond `loadAware.maxNodes`.',
  },
} as const satisfies MetricTable;
