/** A comma-separated order of address types for one pod. */
export const ADDRESS_TYPES_ANNOTATION = 'berth.dev/address-types';

export interface Dialect {
  readonly name: string;
  readonly enableLabel: string;
  readonly addressAnnotation: string;
}

const dialect = (name: string): Dialect => ({
  name,
  enableLabel: `enrichment.${name}.dev/enable`,
  addressAnnotation: `enrichment.${name}.dev/node-address`,
});

/** Upstream renamed its domain. A pod gets its address under each one whose label it has. */
export const DIALECTS = [dialect('zncdata'), dialect('kubedoop')] as const;
