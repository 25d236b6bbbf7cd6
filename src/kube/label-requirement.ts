import * as z from 'zod';
import { labelKeySchema, labelValueSchema } from './names.js';

const fields = {
  key: labelKeySchema.describe('The label.'),
  operator: z
    .enum(['In', 'NotIn', 'Exists', 'DoesNotExist'], 'must be In, NotIn, Exists or DoesNotExist')
    .describe('How to test it.'),
  values: z.array(labelValueSchema).default([]).describe('The values for `In` and `NotIn`.'),
};

type Requirement = z.output<z.ZodObject<typeof fields>>;

/** Validates an item of `matchExpressions`. `objectOf` decides what becomes of other keys. */
export function labelRequirementSchema(
  objectOf: (shape: typeof fields) => z.ZodType<Requirement>,
): z.ZodType<Requirement> {
  return objectOf(fields).refine(
    ({ operator, values }) => operator.endsWith('In') === values.length > 0,
    { path: ['values'], message: 'must be given for In and NotIn, and only for them' },
  );
}
