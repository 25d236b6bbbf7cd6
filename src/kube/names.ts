import { z } from 'zod';

const DNS_LABEL = /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/;
const DNS_SUBDOMAIN = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;
const QUALIFIED_NAME = /^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$/;

export function isNamespaceName(text: string): boolean {
  return DNS_LABEL.test(text);
}

export function isObjectName(text: string): boolean {
  return text.length <= 253 && DNS_SUBDOMAIN.test(text);
}

export function isLabelKey(text: string): boolean {
  const slash = text.indexOf('/');
  return (
    QUALIFIED_NAME.test(text.slice(slash + 1)) && (slash < 0 || isObjectName(text.slice(0, slash)))
  );
}

export function isLabelValue(text: string): boolean {
  return text === '' || QUALIFIED_NAME.test(text);
}

export const namespaceNameSchema = z
  .string()
  .refine(isNamespaceName, 'must be a namespace name: up to 63 lower-case letters, digits and "-"');

export const objectNameSchema = z
  .string()
  .refine(isObjectName, 'must be an object name: lower-case letters, digits, "-" and "."');

export const labelKeySchema = z
  .string()
  .refine(isLabelKey, 'must be a label key, such as topology.kubernetes.io/zone');

export const labelValueSchema = z
  .string()
  .refine(isLabelValue, 'must be a label value: up to 63 letters, digits, "-", "_" and "."');
