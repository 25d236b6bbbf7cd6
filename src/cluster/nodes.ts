import type { JsonObject, StringMap } from '../kube/json.js';
import { creationTimeOf, identityOf, isTerminating } from '../kube/metadata.js';
import type { Node } from '../kube/objects.js';
import { nodes } from '../kube/resources.js';
import { readTaints, type Taint } from '../kube/tolerations.js';
import { asMap, asString, asStringMap, itemsOf } from '../kube/unchecked.js';
import { interner } from '../runtime/interner.js';
import type { Source } from './source.js';

export interface NodeAddress {
  readonly type: string;
  readonly address: string;
}

/** What any feature needs of a Node. Conditions' times are left out, so a heartbeat is not a change. */
export interface NodeFacts {
  readonly name: string;
  readonly uid: string;
  readonly terminating?: boolean;
  readonly labels: StringMap;
  /** Only Koordinator's, and those with `dns` in their prefix. The rest can be large, and nothing reads them. */
  readonly annotations: StringMap;
  readonly addresses: readonly NodeAddress[];
  /** Quantities, as written. */
  readonly allocatable: JsonObject;
  /** Its Ready condition is False or Unknown. */
  readonly notReady?: boolean;
  /** That condition, if so. It is Unknown once the kubelet has stopped reporting. */
  readonly outage?: { readonly status: string; readonly since: number } | undefined;
  /** A cordon counts as the taint that it turns into. */
  readonly taints?: readonly Taint[];
  /** In milliseconds since the epoch. */
  readonly createdAt?: number;
}

const CORDON: Taint = { key: 'node.kubernetes.io/unschedulable', value: '', effect: 'NoSchedule' };

const sharedAllocatable = interner<JsonObject>();
const sharedTaints = interner<readonly Taint[]>();

/** Nodes are the largest objects that Berth watches, so all features share this one cache. */
export const nodeSource: Source<NodeFacts> = {
  name: 'nodes',
  resource: nodes,
  trim(raw: Node) {
    const { metadata, spec, status } = raw;
    const { name, uid } = identityOf(raw);
    const unready = itemsOf(status?.conditions).find(
      (condition) => condition.type === 'Ready' && condition.status !== 'True',
    );
    const cordon = spec?.unschedulable === true ? [CORDON] : [];
    return {
      name,
      uid,
      terminating: isTerminating(raw),
      labels: asStringMap(metadata?.labels),
      annotations: asStringMap(metadata?.annotations, (key) =>
        /\.koordinator\.sh\/|^[^/]*dns/i.test(key),
      ),
      addresses: itemsOf(status?.addresses).map(({ type, address }) => ({
        type: asString(type) ?? '',
        address: asString(address) ?? '',
      })),
      allocatable: sharedAllocatable(asMap(status?.allocatable)),
      taints: sharedTaints([...readTaints(spec?.taints), ...cordon]),
      createdAt: creationTimeOf(raw),
      notReady: unready !== undefined,
      outage: unready && {
        status: asString(unready.status) ?? '',
        since: Date.parse(asString(unready.lastTransitionTime) ?? '') || 0,
      },
    };
  },
};
