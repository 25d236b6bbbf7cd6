import * as z from 'zod';
import {
  labelKeySchema,
  labelValueSchema,
  namespaceNameSchema,
  objectNameSchema,
} from '../../kube/names.js';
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

const scaleTarget = z.strictObject({
  apiVersion: z
    .string()
    .regex(
      /^[a-z0-9.-]+\/[a-z0-9]+$/,
      'must be a group and a version, such as cluster.x-k8s.io/v1beta2',
    )
    .describe('Such as `cluster.x-k8s.io/v1beta2`.'),
  kind: z
    .string()
    .regex(/^[A-Z][A-Za-z0-9]*$/, 'must be a kind, such as MachineDeployment')
    .describe('Such as `MachineDeployment`.'),
  namespace: namespaceNameSchema.optional().describe('Left out for a cluster-scoped kind.'),
  name: objectNameSchema.describe("The object's name."),
  plural: objectNameSchema
    .optional()
    .describe('The resource, if it is not the kind in lower case with an `s`.'),
});

export type ScaleTargetSettings = z.infer<typeof scaleTarget>;

const poolFields = z.strictObject({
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
  scaleTarget: scaleTarget
    .optional()
    .describe(
      'An object with a `scale` subresource, whose replicas Berth raises for pending pods.',
    ),
  maxNodes: z
    .int()
    .min(0)
    .optional()
    .describe('The most replicas that Berth asks for. Required with `scaleTarget`.'),
  joinTimeoutSeconds: z
    .int()
    .min(10)
    .default(900)
    .describe('The pool gives way if none of the nodes that it waits for joins in this time.'),
});

const pool = poolFields
  .refine((each) => (each.scaleTarget === undefined) === (each.maxNodes === undefined), {
    path: ['maxNodes'],
    message:
      'is required with scaleTarget, and has no effect without it; limits.nodes caps any pool',
  })
  .refine(
    ({ scaleTarget: target, labels, requirements }) =>
      target === undefined || Object.keys(labels).length + requirements.length > 0,
    {
      path: ['labels'],
      message: "is required with scaleTarget, to tell which Nodes are the pool's",
    },
  )
  .meta({
    dependencies: {
      scaleTarget: {
        required: ['maxNodes'],
        anyOf: [
          { required: ['labels'], properties: { labels: { minProperties: 1 } } },
          { required: ['requirements'], properties: { requirements: { minItems: 1 } } },
        ],
      },
      maxNodes: ['scaleTarget'],
    },
  });

const NOT_A_PATTERN = 'must be a label key, or a prefix that ends in "/", "-", "." or "*"';

export type PoolSettings = z.infer<typeof pool>;

export const selectionSchema = z.strictObject({
  enabled: z
    .boolean()
    .default(false)
    .describe('Say which node pool can take an unschedulable pod.'),
  nodeGroupLabels: z
    .array(labelKeySchema)
    .default([])
    .describe(
      'Nodes that share a value of one of these labels form a pool, which is learnt from them.',
    ),
  wellKnownLabels: z
    .array(z.string().regex(/^[A-Za-z0-9][-A-Za-z0-9_./]*\*?$/, NOT_A_PATTERN))
    .default([])
    .describe(
      'Further keys that any pool can offer without naming them. One that ends in `/`, `-`, `.` or `*` is a prefix.',
    ),
  pools: z
    .array(pool)
    .describe("Pools that are not Karpenter's objects, such as an autoscaler's node groups.")
    .default([])
    .superRefine((pools, context) => {
      const targets = pools.map(
        ({ scaleTarget: to }) => to && `${to.kind} ${to.namespace}/${to.name}`,
      );
      const refuse = (index: number, field: string, message: string): void =>
        context.addIssue({ code: 'custom', path: [index, field], message });
      pools.forEach(({ name }, index) => {
        if (pools.findIndex((other) => other.name === name) < index)
          refuse(index, 'name', `pool "${name}" is listed twice`);
        if (targets[index] && targets.indexOf(targets[index]) < index)
          refuse(index, 'scaleTarget', 'is the target of another pool too');
      });
    }),
});

export type Settings = z.infer<typeof selectionSchema>;
