import type { Feature } from '../feature.js';
import { enrichmentController } from './controller.js';
import { enrichmentHook } from './hook.js';
import { enrichmentMetrics } from './metrics.js';
import { labelledPodSources } from './pods.js';
import { reasons } from './reasons.js';
import { settingsSchema, type Settings } from './settings.js';

export const enrichment: Feature<Settings> = {
  name: 'enrichment',
  configKey: 'enrichment',
  schema: settingsSchema,
  routes: ['/mutate/enrichment'],
  reasons,
  metrics: enrichmentMetrics,
  create(settings, { excludeNamespaces }) {
    const podSources = labelledPodSources(settings.nodeLabels);
    return {
      hook: enrichmentHook(settings, podSources),
      controllers: [enrichmentController(settings, podSources, excludeNamespaces)],
    };
  },
};
