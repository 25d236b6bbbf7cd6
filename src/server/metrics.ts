import type { MetricTable } from '../runtime/metrics.js';

export const serverMetrics = {
  duration: {
    name: 'berth_admission_duration_seconds',
    help: 'Time from a decoded review to its answer.',
    labelNames: ['route'],
    buckets: [0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10],
  },
  decisions: {
    name: 'berth_admission_decisions_total',
    help: 'Decisions, by result (patched, audited or skipped) and reason code.',
    labelNames: ['feature', 'result', 'reason'],
  },
  errors: {
    name: 'berth_admission_errors_total',
    help: 'Requests that were answered with an HTTP error.',
    labelNames: ['route', 'code'],
  },
  bytesInFlight: {
    name: 'berth_request_bytes_in_flight',
    help: 'Request bytes that are being read or answered.',
  },
} as const satisfies MetricTable;
