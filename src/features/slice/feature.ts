import * as z from 'zod';
import { modeSchema } from '../../admission/hook.js';
import { labelRequirementSchema } from '../../kube/label-requirement.js';
import { labelKeySchema, labelValueSchema, namespaceNameSchema } from '../../kube/names.js';
import { defineFeature } from '../feature.js';
import { configuredSlicesOf } from './cluster-provider.js';
import { clusterSliceHook } from './hook.js';
import { lintSlices } from './lint.js';
import { READ_USUAL_INJECTOR } from './mesh/warning.js';
import { sliceMonitor } from './monitor.js';
import { reasons } from './reasons.js';
import { sliceRule } from './rule.js';

const namespaceSelector = z.strictObject({
  matchLabels: z
    .record(labelKeySchema, labelValueSchema)
    .optional()
    .describe(
      "Labels with which a namespace may join, without being listed. With the selector `{}`, the slice's own label is enough.",
    ),
  matchExpressions: z
    .array(labelRequirementSchema(z.strictObject))
    .optional()
    .describe('Tests that it must pass too.'),
});

const configuredSlice = z.strictObject({
  name: labelValueSchema.min(1).describe('The value of the `kubeslice.io/slice` label.'),
  namespaces: z.array(namespaceNameSchema).default([]).describe('The namespaces that may join it.'),
  namespaceSelector: namespaceSelector.optional().describe('Further namespaces that may join it.'),
});

const schema = z.strictObject({
  enabled: z.boolean().default(true).describe('Put pods and workloads on their slice.'),
  mode: modeSchema,
  templates: z
    .boolean()
    .default(true)
    .describe("Inject workloads' templates too. With `false`, only pods are injected."),
  slices: z
    .array(configuredSlice)
    .describe('Slices for clusters without KubeSlice. They win over its objects.')
    .default([])
    .superRefine((slices, context) => {
      slices.forEach(({ name }, index) => {
        if (slices.findIndex((other) => other.name === name) === index) return;
        context.addIssue({
          code: 'custom',
          path: [index, 'name'],
          message: `slice "${name}" is listed twice`,
        });
      });
    }),
});

export const slice = defineFeature({
  name: sliceRule.feature,
  configKey: 'slice',
  schema,
  rule: sliceRule,
  reasons,
  permissions: [READ_USUAL_INJECTOR],
  lint: ({ slices }, excluded) => lintSlices(slices, excluded),
  create({ mode, templates, slices }, { excludeNamespaces }) {
    const configured = configuredSlicesOf(slices);
    return {
      hook: clusterSliceHook(configured, { mode, templates }),
      monitors: [sliceMonitor(configured, excludeNamespaces)],
    };
  },
});
