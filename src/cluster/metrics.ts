import type { MetricTable } from '../runtime/metrics.js';

export const clusterMetrics = {
  watchHealthy: {
    name: 'berth_watch_healthy',
    help: '1 while a cache is following the API server, or knows that its CRD is absent. 0 also while its watch is in doubt.',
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
  heldWrites: {
    name: 'berth_held_writes_total',
    help: 'Writes that were put off because Berth had just rewritten the same object several times.',
    labelNames: ['resource'],
  },
  lookups: {
    name: 'berth_lookups_total',
    help: 'Reads that went to the API server, by result: found, absent, failed or refused.',
    labelNames: ['resource', 'result'],
  },
} as const satisfies MetricTable;
