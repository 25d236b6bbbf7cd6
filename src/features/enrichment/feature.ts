import { RECORD_EVENTS } from '../../cluster/permission.js';
import { pods } from '../../kube/resources.js';
import { defineFeature } from '../feature.js';
import { enrichmentController } from './controller.js';
import { enrichmentHook } from './hook.js';
import { ADDRESS_ANNOTATIONS, CHANGES_ANNOTATION } from './keys.js';
import { labelledPodSources } from './pods.js';
import { reasons } from './reasons.js';
import { enrichmentRule } from './rule.js';
import { settingsSchema } from './settings.js';

const controllerWrites = [
  { settings: ['enrichment.controller'], is: true },
  { settings: ['enrichment.mode'], is: 'enforce' },
];

export const enrichment = defineFeature({
  name: enrichmentRule.feature,
  configKey: 'enrichment',
  schema: settingsSchema,
  rule: enrichmentRule,
  reasons,
  permissions: [
    {
      account: 'controllers',
      verbs: ['patch'],
      resources: [pods],
      annotations: [
        ...ADDRESS_ANNOTATIONS,
        CHANGES_ANNOTATION,
        { setting: 'enrichment.nodeLabels' },
      ],
      when: controllerWrites,
    },
    { ...RECORD_EVENTS, when: controllerWrites },
  ],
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
