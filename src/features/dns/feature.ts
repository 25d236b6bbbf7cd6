import { defineFeature } from '../feature.js';
import { dnsController } from './controller.js';
import { DNS_KINDS, dnsExplainer } from './explain.js';
import { reasons } from './reasons.js';
import { dnsSchema } from './settings.js';

export const dns = defineFeature({
  name: 'dns',
  configKey: 'dns',
  schema: dnsSchema,
  reasons,
  explains: DNS_KINDS,
  create: (settings, { ownNamespace, clock }) => ({
    explainer: dnsExplainer(settings, clock),
    controllers: [dnsController(settings, ownNamespace)],
  }),
});
