/** What Berth and KubeSlice's operator have left in a namespace, which the stock `view` role can read. */
import type * as api from '@kubernetes/client-node';
import { ForbiddenError, orForbidden } from '../../cluster/api-errors.js';
import { listAll, type Inventory } from '../../cluster/inventory.js';
import type { Query } from '../../cluster/source.js';
import { sliceFacts } from '../../features/slice/cluster-provider.js';
import { carriedSlice, SLICE_LABEL } from '../../features/slice/keys.js';
import type { SliceStatus } from '../../features/slice/mesh/slice-status.js';
import { ADDRESS_LABEL } from '../../features/slice/mesh/state.js';
import { reasons } from '../../features/slice/reasons.js';
import { hasLabel } from '../../kube/label-selector.js';
import { creationTimeOf, formatKey, identityOf, labelOf } from '../../kube/metadata.js';
import type { KubeObject } from '../../kube/objects.js';
import { events, pods } from '../../kube/resources.js';
import { asString, type Unchecked } from '../../kube/unchecked.js';
import { eventReasonOf } from '../../runtime/reasons.js';
import type { Answer, Placement } from './answer.js';

const PLACEMENTS = new Map<string | undefined, Placement>([
  [eventReasonOf(reasons['slice-not-found']), 'not-found'],
  [eventReasonOf(reasons['namespace-not-listed']), 'not-listed'],
]);

/** What Berth last recorded of the namespace, unless a pod has got the keys since. */
export async function readEvents(
  inventory: Inventory,
  namespace: string,
  slice: string,
): Promise<Answer> {
  const fields = [{ field: 'source', value: 'berth' }];
  const all: Unchecked<api.CoreV1Event>[] = await listIfAllowed(inventory, {
    resource: events,
    namespace,
    fields,
  });
  const [latest] = all
    .flatMap(({ reason, lastTimestamp }) => {
      const placement = PLACEMENTS.get(asString(reason));
      return placement ? [{ placement, time: asString(lastTimestamp) ?? '' }] : [];
    })
    .sort((left, right) => Date.parse(right.time) - Date.parse(left.time));
  const isOutdated =
    latest === undefined ||
    (await listIfAllowed(inventory, podsOn(slice, namespace))).some(
      (pod) => carriedSlice(pod) === slice && creationTimeOf(pod) > Date.parse(latest.time),
    );
  return isOutdated
    ? { slice, source: 'its label' }
    : { slice, source: `Berth's Event of ${latest.time}`, placement: latest.placement };
}

/** The operator copies each address from the Slice to a label of its pod. */
export async function readAddresses(
  inventory: Inventory,
  namespace: string,
  slice: string,
): Promise<SliceStatus> {
  const reported = (await listIfAllowed(inventory, podsOn(slice, namespace))).flatMap((pod) => {
    const address = labelOf(pod, ADDRESS_LABEL);
    return address === undefined
      ? []
      : [[formatKey(identityOf(pod)), { podIp: '', address, isShared: false }] as const];
  });
  return {
    name: slice,
    facts: sliceFacts(undefined, []),
    pods: reported.length > 0 ? Object.fromEntries(reported) : undefined,
    changedAt: 0,
  };
}

function podsOn(slice: string, namespace: string): Query {
  return { resource: pods, namespace, labels: [hasLabel(SLICE_LABEL, slice)], metadataOnly: true };
}

async function listIfAllowed(inventory: Inventory, query: Query): Promise<KubeObject[]> {
  const listed = await orForbidden(listAll(inventory, query));
  return listed instanceof ForbiddenError ? [] : listed;
}
