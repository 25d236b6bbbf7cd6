import type { MetricTable } from '../runtime/metrics.js';

export const clusterMetrics = {
  watchHealthy: {
    name: 'berth_watch_healthy',
    help: '1 while a cache is following the API server, or knows that its CRD is absent.',
    labelNames: ['source'],
  },
  cachedObjects: {
    name: 'berth_cached_objects',
    help: 'Objects held by a cache.',
    labelNames: ['source'],
  },
  lists: {
    name: 'berth_watch_lists_total',
    help: 'Complete lists that a cache has made.',
    labelNames: ['source'],
  },
  lookups: {
    name: 'berth_lookups_total',
    help: 'Reads that went to the API server, by result: found, absent, failed or refused.',
    labelNames: ['resource', 'result'],
  },
} as const satisfies MetricTable;
