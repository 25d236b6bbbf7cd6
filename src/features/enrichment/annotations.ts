import type { Warning } from '../../admission/outcome.js';
import type { NodeFacts } from '../../cluster/nodes.js';
import type { StringMap } from '../../kube/json.js';
import { entryOf } from '../../kube/unchecked.js';
import { getNodeAddress, ORDERED_ADDRESS_TYPES, parseAddressTypes } from './address.js';
import { ADDRESS_ANNOTATIONS, ADDRESS_TYPES_ANNOTATION } from './keys.js';
import type { LabelledPod } from './pods.js';
import { reasons } from './reasons.js';
import type { Settings } from './settings.js';

/** What a pod should know about its node. The hook, the controller and drift all go by this. */
export interface Enrichment {
  readonly address: string | undefined;
  readonly annotations: StringMap;
  /** The keys of `annotations` that the pod lacks. */
  readonly missing: readonly string[];
  /** The keys for which it has another value. */
  readonly stale: readonly string[];
  /** The keys that the pod has, and for which the node has no value. */
  readonly obsolete: readonly string[];
  readonly warnings: readonly Warning[];
}

export function enrichmentFor(pod: LabelledPod, node: NodeFacts, settings: Settings): Enrichment {
  const ownOrder = pod.addressTypes === undefined ? undefined : parseAddressTypes(pod.addressTypes);
  const order = ownOrder ?? settings.addressTypes;
  const address = getNodeAddress(node, order);

  const annotations: Record<string, string> = {};
  for (const key of settings.nodeLabels) {
    const value = entryOf(node.labels, key);
    if (value !== undefined) annotations[key] = value;
  }
  const warnings = addressTypeWarnings(pod);
  if (address === undefined) {
    const detail = `Node ${node.name} has no address of type ${order.join(', ')}.`;
    warnings.push({ reason: reasons['node-has-no-address'], detail });
  } else {
    // Under a domain whose label the pod lacks, the address is never added, and stays only while right.
    for (const key of ADDRESS_ANNOTATIONS) {
      if (pod.addressKeys.includes(key) || pod.annotations[key] === address)
        annotations[key] = address;
    }
  }

  const differing = Object.keys(annotations).filter(
    (key) => entryOf(pod.annotations, key) !== annotations[key],
  );
  return {
    address,
    annotations,
    missing: differing.filter((key) => !Object.hasOwn(pod.annotations, key)),
    stale: differing.filter((key) => Object.hasOwn(pod.annotations, key)),
    obsolete: Object.keys(pod.annotations).filter((key) => !Object.hasOwn(annotations, key)),
    warnings,
  };
}

/** The obsolete keys that still mislead. A Binding cannot remove a key, so it leaves an empty one. */
export function leftoverKeys(pod: LabelledPod, { obsolete }: Enrichment): string[] {
  return obsolete.filter((key) => pod.annotations[key] !== '');
}

export function addressTypeWarnings({ addressTypes }: LabelledPod): Warning[] {
  if (addressTypes === undefined || parseAddressTypes(addressTypes)) return [];
  const given = JSON.stringify(addressTypes.slice(0, 60));
  const detail = `${ADDRESS_TYPES_ANNOTATION} ${given} is ignored; list any of ${ORDERED_ADDRESS_TYPES.join(', ')}.`;
  return [{ reason: reasons['address-types-invalid'], detail }];
}
