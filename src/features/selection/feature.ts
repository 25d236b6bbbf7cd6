import { defineFeature } from '../feature.js';
import { selectionController } from './controller/controller.js';
import { selectionHook, selectionScope } from './hook.js';
import { reasons } from './reasons.js';
import { selectionSchema } from './settings.js';

export const selection = defineFeature({
  name: selectionScope.feature,
  configKey: 'selection',
  schema: selectionSchema,
  reasons,
  create: (settings, { excludeNamespaces }) => ({
    hook: selectionHook(settings),
    controllers: [selectionController(settings, excludeNamespaces)],
  }),
});
