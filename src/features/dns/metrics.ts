import type { MetricTable } from '../../runtime/metrics.js';

export const dnsMetrics = {
  names: {
    name: 'berth_dns_names',
    help: "Names that carry this Berth's marker. With `dnsendpoint`, the one zone is `.`.",
    labelNames: ['zone'],
  },
  zoneHealthy: {
    name: 'berth_dns_zone_healthy',
    help: '1 if the latest pass over the zone could read and write it.',
    labelNames: ['zone'],
  },
  changes: {
    name: 'berth_dns_changes_total',
    help: 'Names that were changed, by action: create, update or delete.',
    labelNames: ['zone', 'action'],
  },
  requests: {
    name: 'berth_dns_requests_total',
    help: 'Requests to the DNS server, by operation: transfer, update or probe.',
    labelNames: ['zone', 'operation'],
  },
  problems: {
    name: 'berth_dns_problems',
    help: 'Problems that names and objects have now, by reason.',
    labelNames: ['reason'],
  },
} as const satisfies MetricTable;
