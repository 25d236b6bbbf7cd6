import type { NodeFacts } from '../../cluster/nodes.js';

/** Upstream's OrderedAddressTypes: every type that Kubernetes has, in the default order. */
export const ORDERED_ADDRESS_TYPES = [
  'Hostname',
  'ExternalDNS',
  'InternalDNS',
  'ExternalIP',
  'InternalIP',
] as const;

export type AddressType = (typeof ORDERED_ADDRESS_TYPES)[number];

/** Within a type the first entry wins, which on a dual-stack node is its primary family. */
export function getNodeAddress(
  { addresses }: Pick<NodeFacts, 'addresses'>,
  order: readonly AddressType[],
): string | undefined {
  for (const wanted of order) {
    const entry = addresses.find(({ type, address }) => type === wanted && address !== '');
    if (entry) return entry.address;
  }
  return undefined;
}

/** Undefined unless every item is an address type. */
export function parseAddressTypes(text: string): AddressType[] | undefined {
  const items = [...new Set(text.split(',').map((item) => item.trim()))];
  return items.every(isAddressType) ? items : undefined;
}

function isAddressType(text: string): text is AddressType {
  return ORDERED_ADDRESS_TYPES.some((type) => type === text);
}
