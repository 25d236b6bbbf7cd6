import * as z from 'zod';

const DNS_LABEL = /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/;
const PART = '[a-z0-9]([-a-z0-9]*[a-z0-9])?';
const SUBDOMAIN = `${PART}(\\.${PART})*`;
const QUALIFIED_NAME = '[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?';
const LABEL_VALUE = new RegExp(`^(${QUALIFIED_NAME})?$`);

// Patterns, and not functions, so that they reach the chart's values schema. Helm's have no lookahead.
export const namespaceNameSchema = z
  .string()
  .regex(DNS_LABEL, 'must be a namespace name: up to 63 lower-case letters, digits and "-"');

const NOT_AN_OBJECT_NAME = 'must be an object name: lower-case letters, digits, "-" and "."';
export const objectNameSchema = z
  .string()
  .max(253, NOT_AN_OBJECT_NAME)
  .regex(new RegExp(`^${SUBDOMAIN}$`), NOT_AN_OBJECT_NAME);

const NOT_A_LABEL_KEY = 'must be a label key, such as topology.kubernetes.io/zone';
export const labelKeySchema = z
  .string()
  .regex(new RegExp(`^(${SUBDOMAIN}/)?${QUALIFIED_NAME}$`), NOT_A_LABEL_KEY)
  .refine((key) => key.indexOf('/') <= 253, NOT_A_LABEL_KEY);

export const labelValueSchema = z
  .string()
  .regex(LABEL_VALUE, 'must be a label value: up to 63 letters, digits, "-", "_" and "."');

export function isNamespaceName(text: string): boolean {
  return DNS_LABEL.test(text);
}

export function isLabelKey(text: string): boolean {
  return labelKeySchema.safeParse(text).success;
}

export function isLabelValue(text: string): boolean {
  return LABEL_VALUE.test(text);
}
