import type { BerthKey } from '../../kube/berth-keys.js';

/** A comma-separated order of address types for one pod. */
export const ADDRESS_TYPES_ANNOTATION = 'berth.dev/address-types' satisfies BerthKey;

/** JSON: what the pod's containers had read when the controller changed a value. See `variables.ts`. */
export const CHANGES_ANNOTATION = 'berth.dev/enrichment-changes' satisfies BerthKey;

export const DEFAULT_NODE_LABELS = [
  'topology.kubernetes.io/zone',
  'topology.kubernetes.io/region',
] as const;

export interface Domain {
  readonly name: string;
  readonly enableLabel: string;
  readonly addressAnnotation: string;
}

const domain = (name: string): Domain => ({
  name,
  enableLabel: `enrichment.${name}.dev/enable`,
  addressAnnotation: `enrichment.${name}.dev/node-address`,
});

/** Upstream renamed its domain. A pod gets its address under each one whose label it has. */
export const DOMAINS = [domain('zncdata'), domain('kubedoop')] as const;

/** Annotation keys may have upper case, and one that does is not Berth's. */
export function isUnderDomain(key: string): boolean {
  return DOMAINS.some(({ name }) => key.toLowerCase().startsWith(`enrichment.${name}.dev/`));
}

export const ADDRESS_ANNOTATIONS = DOMAINS.map(({ addressAnnotation }) => addressAnnotation);
