import { defineFeature } from '../feature.js';
import { enrichmentController } from './controller.js';
import { enrichmentHook } from './hook.js';
import { labelledPodSources } from './pods.js';
import { reasons } from './reasons.js';
import { enrichmentRule } from './rule.js';
import { settingsSchema } from './settings.js';

export const enrichment = defineFeature({
  name: enrichmentRule.feature,
  configKey: 'enrichment',
  schema: settingsSchema,
  rule: enrichmentRule,
  reasons,
  create(settings, { excludeNamespaces }) {
    const podSources = labelledPodSources(settings.nodeLabels);
    return {
      hook: enrichmentHook(settings, podSources),
      controllers: settings.controller
        ? [enrichmentController(settings, podSources, excludeNamespaces)]
        : [],
    };
  },
});
