/** The node labels that mean something of their own to a pool. */

import { HOSTNAME } from '../../kube/label-keys.js';
import { labelSetsOf, type LabelSets } from '../../kube/label-sets.js';
import type { NodeRequirement, Requirements } from '../../kube/node-selector.js';
import { ABSENT, ANYTHING, type ValueSet } from '../../kube/value-set.js';
import { matchesAny, type LabelPatterns } from './pools/providers.js';

export { HOSTNAME };
/** Stands for `metadata.name` in `matchFields`. No label can have this key. */
export const NODE_NAME = 'node name';

const ZONE = 'topology.kubernetes.io/zone';
const REGION = 'topology.kubernetes.io/region';
const INSTANCE_TYPE = 'node.kubernetes.io/instance-type';
const AZURE_DISK_ZONE = 'topology.disk.csi.azure.com/zone';

/** Keys that a node has with the same value as a stable key. */
const ALIASES: ReadonlyMap<string, string> = new Map([
  ['failure-domain.beta.kubernetes.io/zone', ZONE],
  ['failure-domain.beta.kubernetes.io/region', REGION],
  ['beta.kubernetes.io/arch', 'kubernetes.io/arch'],
  ['beta.kubernetes.io/os', 'kubernetes.io/os'],
  ['beta.kubernetes.io/instance-type', INSTANCE_TYPE],
  ['topology.ebs.csi.aws.com/zone', ZONE],
  ['topology.gke.io/zone', ZONE],
  [AZURE_DISK_ZONE, ZONE],
]);

/** Not a legal label value, so it equals no name that a pod could ask for. */
const UNUSED_NAME: ValueSet = { absent: false, only: new Set(['(a new name)']) };

/** The same requirement on the stable key. */
export function normalize(requirement: NodeRequirement): NodeRequirement {
  const key = ALIASES.get(requirement.key);
  if (key === undefined) return requirement;
  // Outside availability zones, Azure's disk driver says "" where its nodes say "0".
  const values =
    requirement.key === AZURE_DISK_ZONE
      ? requirement.values.map((value) => value || '0')
      : requirement.values;
  return { ...requirement, key, values };
}

/** What a new node can have for a key that its pool does not mention. */
export function unmentioned(key: string, wellKnown: LabelPatterns): ValueSet {
  if (key === HOSTNAME || key === NODE_NAME) return UNUSED_NAME;
  return matchesAny(wellKnown, key) ? ANYTHING : ABSENT;
}

export function stableKey(key: string): string {
  return ALIASES.get(key) ?? key;
}

/** With each label under its stable key, so that an old spelling and the new one constrain each other. */
export function stableLabelSets(requirements: Requirements): LabelSets {
  return labelSetsOf(requirements.map(normalize));
}
