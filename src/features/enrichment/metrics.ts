import type { MetricTable } from '../../runtime/metrics.js';

export const enrichmentMetrics = {
  late: {
    name: 'berth_enrichment_late_total',
    help: 'Pods that got an annotation only after being scheduled, so a variable may have been read empty.',
  },
  refreshed: {
    name: 'berth_enrichment_refreshed_total',
    help: "Pods whose annotations were rewritten or removed because their node's address or labels changed.",
  },
} satisfies MetricTable;
