import {
  arrayAt,
  objectAt,
  stringAt,
  stringMapAt,
  type JsonObject,
  type StringMap,
} from '../kube/json.js';
import { nodes } from '../kube/resources.js';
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
  trim: (raw) => ({
    name: stringAt(raw, 'metadata', 'name') ?? '',
    uid: stringAt(raw, 'metadata', 'uid') ?? '',
    labels: stringMapAt(raw, ['metadata', 'labels']),
    annotations: stringMapAt(raw, ['metadata', 'annotations'], (key) =>
      key.includes('.koordinator.sh/'),
    ),
    addresses: arrayAt(raw, 'status', 'addresses').map((entry) => ({
      type: stringAt(entry, 'type') ?? '',
      address: stringAt(entry, 'address') ?? '',
    })),
    allocatable: objectAt(raw, 'status', 'allocatable') ?? {},
    notReady: arrayAt(raw, 'status', 'conditions').some(
      (condition) =>
        stringAt(condition, 'type') === 'Ready' && stringAt(condition, 'status') !== 'True',
    ),
  }),
};
