import type { Feature } from '../feature.js';
import { dnsController } from './controller.js';
import { dnsMetrics } from './metrics.js';
import { reasons } from './reasons.js';
import { dnsSchema, type DnsSettings } from './settings.js';

export const dns: Feature<DnsSettings> = {
  name: 'dns',
  configKey: 'dns',
  schema: dnsSchema,
  routes: [],
  reasons,
  metrics: dnsMetrics,
  create: (settings, { ownNamespace }) => ({
    controllers: [dnsController(settings, ownNamespace)],
  }),
};
