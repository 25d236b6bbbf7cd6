/** A comma-separated order of address types for one pod. */
export const ADDRESS_TYPES_ANNOTATION = 'berth.dev/address-types';

/** Upstream renamed its domain. A pod gets its address under each one whose label it has. */
export const DIALECTS = ['zncdata', 'kubedoop'].map((name) => ({
  name,
  enableLabel: `enrichment.${name}.dev/enable`,
  addressAnnotation: `enrichment.${name}.dev/node-address`,
}));
