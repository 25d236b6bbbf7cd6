import { z } from 'zod';
import { labelKeySchema, labelValueSchema, objectNameSchema } from '../../kube/names.js';
import { parseQuantity } from '../../kube/quantity.js';
import { TAINT_EFFECTS } from '../../kube/tolerations.js';

const NOT_A_QUANTITY = 'must be a quantity of 0 or more, such as 4, 500m or 16Gi';

const quantities = z.record(
  labelKeySchema,
  z
    .union([z.string(), z.number()], { error: NOT_A_QUANTITY })
    .refine((value) => (parseQuantity(value) ?? -1n) >= 0n, NOT_A_QUANTITY),
);

const requirement = z.strictObject({
  key: labelKeySchema.describe('A node label.'),
  operator: z
    .enum(['In', 'NotIn', 'Exists', 'DoesNotExist', 'Gt', 'Lt', 'Gte', 'Lte'])
    .describe('How the label relates to the values.'),
  values: z
    .array(labelValueSchema)
    .default([])
    .describe('One or more for `In` and `NotIn`, and one integer in quotes for a comparison.'),
});

const taint = z.strictObject({
  key: labelKeySchema.describe("The taint's key."),
  value: labelValueSchema.default('').describe("The taint's value."),
  effect: z.enum(TAINT_EFFECTS).describe("The taint's effect."),
});

const pool = z.strictObject({
  name: objectNameSchema.describe('The name in annotations, Events and metrics.'),
  weight: z.int().min(0).max(100).default(0).describe('Heavier pools are tried first.'),
  labels: z
    .record(labelKeySchema, labelValueSchema)
    .default({})
    .describe('The labels that every node of the pool has.'),
  requirements: z
    .array(requirement)
    .default([])
    .describe("The labels in which the pool's nodes can differ, such as their zones."),
  taints: z.array(taint).default([]).describe('The taints that every node of the pool has.'),
  limits: quantities
    .default({})
    .describe(
      'The pool is full once the Nodes that match it have this much allocatable, or number `nodes`.',
    ),
  nodeSize: quantities
    .default({})
    .describe('What the largest node of the pool has left for one pod, by resource.'),
});

export type PoolSettings = z.infer<typeof pool>;

export const selectionSchema = z.strictObject({
  enabled: z
    .boolean()
    .default(false)
    .describe('Say which node pool can take an unschedulable pod.'),
  pools: z
    .array(pool)
    .describe("Pools that are not Karpenter's objects, such as an autoscaler's node groups.")
    .default([])
    .superRefine((pools, context) => {
      pools.forEach(({ name }, index) => {
        if (pools.findIndex((other) => other.name === name) === index) return;
        context.addIssue({
          code: 'custom',
          path: [index, 'name'],
          message: `pool "${name}" is listed twice`,
        });
      });
    }),
});
