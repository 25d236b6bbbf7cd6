import { z } from 'zod';
import type { Feature } from '../feature.js';

export const volumeTopology: Feature = {
  name: 'volume-topology',
  configKey: 'volumeTopology',
  schema: z.strictObject({ enabled: z.boolean().default(false).describe('Reserved.') }),
  routes: [],
  reasons: {},
  metrics: {},
  create: () => ({}),
};
