import { defineFeature } from '../feature.js';
import { volumeExplainer } from './explain.js';
import { volumeTopologyHook } from './hook.js';
import { reasons } from './reasons.js';
import { volumeTopologyRule } from './rule.js';
import { settingsSchema } from './settings.js';

export const volumeTopology = defineFeature({
  name: volumeTopologyRule.feature,
  configKey: 'volumeTopology',
  schema: settingsSchema,
  rule: volumeTopologyRule,
  reasons,
  create: (settings, { excludeNamespaces }) => ({
    hook: volumeTopologyHook(settings),
    explainer: volumeExplainer(excludeNamespaces),
  }),
});
