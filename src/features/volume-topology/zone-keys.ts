/** The labels that say which zone or region a node is in. */

import type { Requirements } from '../../kube/node-selector.js';

export const ZONE = 'topology.kubernetes.io/zone';
export const REGION = 'topology.kubernetes.io/region';

/** These drivers give their own label the cloud's name for the zone, which the standard label has too. */
export const CLOUD_ZONE_KEYS = [
  'topology.ebs.csi.aws.com/zone',
  'topology.gke.io/zone',
  'topology.disk.csi.azure.com/zone',
  'topology.cinder.csi.openstack.org/zone',
  'topology.diskplugin.csi.alibabacloud.com/zone',
];

const STANDARD_KEYS: ReadonlyMap<string, string> = new Map([
  ...CLOUD_ZONE_KEYS.map((key) => [key, ZONE] as const),
  ['failure-domain.beta.kubernetes.io/zone', ZONE],
  ['failure-domain.beta.kubernetes.io/region', REGION],
]);

/** The standard label that has the same value as this one. Any other key is returned as it is. */
export function standardKeyOf(key: string): string {
  return STANDARD_KEYS.get(key) ?? key;
}

/**
 * What the requirements say of zone and region, under the standard keys. That a label is present says
 * nothing of its twins, and neither does the empty zone that Azure's driver gives a node outside any zone.
 */
export function placeOf(requirements: Requirements): Requirements {
  return requirements
    .filter(({ operator, values }) => operator.endsWith('In') && !values.includes(''))
    .map((requirement) => ({ ...requirement, key: standardKeyOf(requirement.key) }))
    .filter(({ key }) => key === ZONE || key === REGION);
}
