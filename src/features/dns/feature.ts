import { defineFeature } from '../feature.js';
import { dnsController } from './controller.js';
import { reasons } from './reasons.js';
import { dnsSchema } from './settings.js';

export const dns = defineFeature({
  name: 'dns',
  configKey: 'dns',
  schema: dnsSchema,
  reasons,
  create: (settings, { ownNamespace }) => ({
    controllers: [dnsController(settings, ownNamespace)],
  }),
});
