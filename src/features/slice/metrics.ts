import type { MetricTable } from '../../runtime/metrics.js';

export const sliceMetrics = {
  strandedNamespaces: {
    name: 'berth_slice_namespaces_without_slice',
    help: 'Namespaces whose label names a slice that is missing or does not list them, so that their pods start off it.',
  },
} as const satisfies MetricTable;
