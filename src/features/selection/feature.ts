import type { z } from 'zod';
import type { Feature } from '../feature.js';
import { selectionController } from './controller.js';
import { selectionHook } from './hook.js';
import { selectionMetrics } from './metrics.js';
import { reasons } from './reasons.js';
import { selectionSchema } from './settings.js';

export const selection: Feature<z.infer<typeof selectionSchema>> = {
  name: 'selection',
  configKey: 'selection',
  schema: selectionSchema,
  routes: [],
  reasons,
  metrics: selectionMetrics,
  create: ({ pools }, { excludeNamespaces }) => ({
    hook: selectionHook(pools),
    controllers: [selectionController(pools, excludeNamespaces)],
  }),
};
