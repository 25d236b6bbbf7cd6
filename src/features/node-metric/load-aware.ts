import { z } from 'zod';
import type { Feature } from '../feature.js';

export const loadAware: Feature = {
  name: 'load-aware',
  configKey: 'loadAware',
  schema: z.strictObject({ enabled: z.boolean().default(false).describe('Reserved.') }),
  routes: [],
  reasons: {},
  metrics: {},
  create: () => ({}),
};
