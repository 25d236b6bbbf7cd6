/** A dry run counts the new pod beside the old, so a full quota refuses it even if the old would go first. */
import type * as api from '@kubernetes/client-node';
import { ForbiddenError, orForbidden } from '../cluster/api-errors.js';
import { listAll, type Inventory } from '../cluster/inventory.js';
import { identityOf } from '../kube/metadata.js';
import type { Pod } from '../kube/objects.js';
import { podRequests, readAmounts, type Amounts } from '../kube/pod-requests.js';
import { NANOS_PER_UNIT } from '../kube/quantity.js';
import { namespacedResource } from '../kube/resources.js';
import { itemsOf, type Unchecked } from '../kube/unchecked.js';

const resourceQuotas = namespacedResource('v1', 'ResourceQuota', 'resourcequotas');
const POD_COUNTS = ['pods', 'count/pods'];

export interface QuotaRefusal {
  readonly quota: string;
  /** What the new pod asks for, sidecars included, of each resource that is short. */
  readonly requested: Amounts;
}

/** The API server gives this in no field of its Status, only in the message. */
export function quotaRefusalOf(error: unknown): QuotaRefusal | undefined {
  const message = error instanceof ForbiddenError ? error.message : '';
  const [, quota, list] = /exceeded quota: (\S+), requested: (\S+), used: /.exec(message) ?? [];
  if (quota === undefined || list === undefined) return undefined;
  const pairs = list.split(',').map((pair) => pair.split('=') as [string, string]);
  return { quota, requested: readAmounts(Object.fromEntries(pairs)) };
}

/** Whether every quota has room for `count` new pods, each in the place of one like `old`. */
export async function hasRoomInPlaceOf(
  inventory: Inventory,
  { quota: refuser, requested }: QuotaRefusal,
  old: Pod,
  count: number,
): Promise<boolean> {
  const { namespace } = identityOf(old);
  const quotas = await orForbidden(listAll(inventory, { resource: resourceQuotas, namespace }));
  if (quotas instanceof ForbiddenError) return false;
  const freed = usageOf(old);
  return quotas.every((quota: Unchecked<api.V1ResourceQuota>) => {
    const used = readAmounts(quota.status?.used);
    return [...readAmounts(quota.status?.hard)].every(([resource, hard]) => {
      const before = freed.get(resource) ?? 0n;
      // Only the first quota that refuses is named. In another, the new pod is taken to be twice as large.
      const isSame = POD_COUNTS.includes(resource) || identityOf(quota).name === refuser;
      const after = requested.get(resource) ?? (isSame ? before : 2n * before);
      return after === 0n || (used.get(resource) ?? 0n) + (after - before) * BigInt(count) <= hard;
    });
  });
}

/** By the names that a quota uses. */
function usageOf(pod: Pod): Amounts {
  const [initContainers, containers] = [pod.spec?.initContainers, pod.spec?.containers].map((all) =>
    itemsOf(all).map((each) => ({ ...each, resources: { limits: each.resources?.limits } })),
  );
  const resources = { limits: pod.spec?.resources?.limits };
  const limits = podRequests({ spec: { initContainers, containers, resources } });
  return new Map([
    ...POD_COUNTS.map((name) => [name, NANOS_PER_UNIT] as const),
    ...[...podRequests(pod)].flatMap(([name, amount]) =>
      [name, `requests.${name}`].map((key) => [key, amount] as const),
    ),
    ...[...limits].map(([name, amount]) => [`limits.${name}`, amount] as const),
  ]);
}
