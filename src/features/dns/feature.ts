import { READ, RECORD_EVENTS } from '../../cluster/permission.js';
import { defineFeature } from '../feature.js';
import { dnsController } from './controller.js';
import { dnsEndpoints } from './dnsendpoint/objects.js';
import { DNS_KINDS, dnsExplainer } from './explain.js';
import { reasons } from './reasons.js';
import { dnsSchema } from './settings.js';
import { gatewaySource } from './watchers/gateway.js';
import { ROUTE_SOURCES } from './watchers/route.js';

export const dns = defineFeature({
  name: 'dns',
  configKey: 'dns',
  schema: dnsSchema,
  reasons,
  explains: DNS_KINDS,
  permissions: [
    {
      account: 'controllers',
      verbs: READ,
      resources: [gatewaySource, ...ROUTE_SOURCES].map(({ resource }) => resource),
      when: [{ settings: ['dns.gatewayRoutes'], is: true }],
    },
    {
      account: 'controllers',
      verbs: [...READ, 'create', 'patch', 'delete'],
      resources: [dnsEndpoints],
      inOwnNamespace: true,
      when: [{ settings: ['dns.provider'], is: 'dnsendpoint' }],
    },
    RECORD_EVENTS,
  ],
  create: (settings, { ownNamespace, clock }) => ({
    explainer: dnsExplainer(settings, clock),
    controllers: [dnsController(settings, ownNamespace)],
  }),
});
