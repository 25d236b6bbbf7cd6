import * as z from 'zod';
import { modeSchema } from '../../admission/hook.js';
import { EXPIRATION_SECONDS } from '../../cluster/node-metrics.js';
import { defineFeature } from '../feature.js';
import { loadAwareHook } from './hook.js';
import { LoadMonitor } from './monitor.js';
import { reasons } from './reasons.js';
import { loadAwareRule } from './rule.js';

const percent = z.int('must be a whole number from 0 to 100').min(0).max(100);

const schema = z
  .strictObject({
    enabled: z.boolean().default(false).describe('Steer new pods away from hot nodes.'),
    mode: modeSchema,
    thresholds: z
      .strictObject({
        cpu: percent
          .default(65)
          .describe('A node is hot above this percentage of its allocatable CPU; 0 ignores CPU.'),
        memory: percent
          .default(95)
          .describe(
            'A node is hot above this percentage of its allocatable memory; 0 ignores memory.',
          ),
      })
      .prefault({}),
    hysteresis: percent
      .default(5)
      .describe('How many points below the threshold a hot node must fall to count as cool again.'),
    maxNodes: z
      .int()
      .min(1)
      .max(100)
      .default(10)
      .describe(
        'The most nodes that a pod is told to avoid, hottest first, of those that it can run on.',
      ),
    weight: z
      .int()
      .min(1)
      .max(100)
      .default(100)
      .describe('The strength of the preference, in percent of the strongest that Berth gives.'),
    expirationSeconds: z
      .int()
      .min(1)
      .default(EXPIRATION_SECONDS)
      .describe('The age at which the usage in a NodeMetric stops counting.'),
  })
  .superRefine(({ thresholds, hysteresis }, context) => {
    for (const [resource, threshold] of Object.entries(thresholds)) {
      if (threshold <= 0 || threshold > hysteresis) continue;
      context.addIssue({
        code: 'custom',
        path: ['thresholds', resource],
        message: `must be above loadAware.hysteresis (${hysteresis}), or a hot node never cools`,
      });
    }
  });

export const loadAware = defineFeature({
  name: loadAwareRule.feature,
  configKey: 'loadAware',
  schema,
  rule: loadAwareRule,
  reasons,
  create(config, { clock }) {
    const monitor = new LoadMonitor(config, clock);
    return { hook: loadAwareHook(monitor, config), monitors: [monitor] };
  },
});
