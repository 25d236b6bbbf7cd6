import { z } from 'zod';
import type { Feature } from '../feature.js';

export const dns: Feature = {
  name: 'dns',
  configKey: 'dns',
  schema: z.strictObject({ enabled: z.boolean().default(false).describe('Reserved.') }),
  routes: [],
  reasons: {},
  metrics: {},
  create: () => ({}),
};
