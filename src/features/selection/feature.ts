import { z } from 'zod';
import type { Feature } from '../feature.js';

export const selection: Feature = {
  name: 'selection',
  configKey: 'selection',
  schema: z.strictObject({ enabled: z.boolean().default(false).describe('Reserved.') }),
  routes: [],
  reasons: {},
  metrics: {},
  create: () => ({}),
};
