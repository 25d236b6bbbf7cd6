import { z } from 'zod';
import type { Feature } from '../feature.js';

export const nodeMetric: Feature = {
  name: 'node-metric',
  configKey: 'nodeMetric',
  schema: z.strictObject({ enabled: z.boolean().default(false).describe('Reserved.') }),
  routes: [],
  reasons: {},
  metrics: {},
  create: () => ({}),
};
