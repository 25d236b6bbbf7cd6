import type { JsonObject, StringMap } from '../kube/json.js';
import { identityOf } from '../kube/metadata.js';
import type { Node } from '../kube/objects.js';
import { nodes } from '../kube/resources.js';
import { asMap, asString, asStringMap, itemsOf } from '../kube/unchecked.js';
import type { Source } from './source.js';

export interface NodeAddress {
  readonly type: string;
  readonly address: string;
}

/** What any feature needs of a Node. Timestamps are left out, so a heartbeat is not a change. */
export interface NodeFacts {
  readonly name: string;
  readonly uid: string;
  readonly labels: StringMap;
  /** Only Koordinator's. The rest can be large, and nothing reads them. */
  readonly annotations: StringMap;
  readonly addresses: readonly NodeAddress[];
  /** Quantities, as written. */
  readonly allocatable: JsonObject;
  /** Its Ready condition is False or Unknown. */
  readonly notReady?: boolean;
}

/** Nodes are the largest objects that Berth watches, so all features share this one cache. */
export const nodeSource: Source<NodeFacts> = {
  name: 'nodes',
  resource: nodes,
  trim(raw: Node) {
    const { metadata, status } = raw;
    const { name, uid } = identityOf(raw);
    return {
      name,
      uid,
      labels: asStringMap(metadata?.labels),
      annotations: asStringMap(metadata?.annotations, (key) => key.includes('.koordinator.sh/')),
      addresses: itemsOf(status?.addresses).map(({ type, address }) => ({
        type: asString(type) ?? '',
        address: asString(address) ?? '',
      })),
      allocatable: asMap(status?.allocatable),
      notReady: itemsOf(status?.conditions).some(
        (condition) => condition.type === 'Ready' && condition.status !== 'True',
      ),
    };
  },
};
