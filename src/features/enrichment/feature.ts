import { z } from 'zod';
import type { Feature } from '../feature.js';

export const enrichment: Feature = {
  name: 'enrichment',
  configKey: 'enrichment',
  schema: z.strictObject({ enabled: z.boolean().default(false).describe('Reserved.') }),
  routes: [],
  reasons: {},
  metrics: {},
  create: () => ({}),
};
