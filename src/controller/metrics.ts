import type { MetricTable } from '../runtime/metrics.js';

export const controllerMetrics = {
  leader: { name: 'berth_leader', help: '1 while this replica holds the Lease.' },
  queueDepth: {
    name: 'berth_queue_depth',
    help: 'Keys that are ready and waiting in a work queue.',
    labelNames: ['queue'],
  },
  reconciles: {
    name: 'berth_reconciles_total',
    help: 'Keys that a work queue has handled, by result: success or error.',
    labelNames: ['queue', 'result'],
  },
  droppedEvents: {
    name: 'berth_decision_events_dropped_total',
    help: 'Decisions that got no Event, because their namespace had had its share for that minute.',
  },
} as const satisfies MetricTable;
