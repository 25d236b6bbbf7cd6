import type { MetricTable } from '../runtime/metrics.js';

export const certMetrics = {
  expiry: {
    name: 'berth_certificate_expiry_timestamp_seconds',
    help: 'When a certificate expires: the serving one, and the CA if Berth manages it.',
    labelNames: ['certificate'],
  },
  loads: {
    name: 'berth_certificate_loads_total',
    help: 'Changes of the serving certificate, by result: loaded or rejected.',
    labelNames: ['result'],
  },
} as const satisfies MetricTable;
