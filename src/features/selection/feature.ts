import { defineFeature } from '../feature.js';
import { selectionController } from './controller/controller.js';
import { selectionExplainer, selectionScope } from './explain.js';
import { reasons } from './reasons.js';
import { selectionSchema } from './settings.js';

export const selection = defineFeature({
  name: selectionScope.feature,
  configKey: 'selection',
  schema: selectionSchema,
  reasons,
  create: (settings, { excludeNamespaces }) => ({
    explainer: selectionExplainer(settings, excludeNamespaces),
    controllers: [selectionController(settings, excludeNamespaces)],
  }),
});
