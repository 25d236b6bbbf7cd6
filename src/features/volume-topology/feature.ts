import type { Feature } from '../feature.js';
import { volumeTopologyHook } from './hook.js';
import { reasons } from './reasons.js';
import { settingsSchema, type Settings } from './settings.js';

export const volumeTopology: Feature<Settings> = {
  name: 'volume-topology',
  configKey: 'volumeTopology',
  schema: settingsSchema,
  routes: ['/mutate/volume-topology'],
  reasons,
  metrics: {},
  create: (settings) => ({ hook: volumeTopologyHook(settings) }),
};
