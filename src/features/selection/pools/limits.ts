import type { JsonObject } from '../../../kube/json.js';
import { formatAmount, readAmounts, type Amounts } from '../../../kube/pod-requests.js';
import type { Nanos } from '../../../kube/quantity.js';

/** Amounts as plain data, which a cache can compare. */
export type AmountList = readonly (readonly [string, Nanos])[];

const ON_EVERY_NODE: ReadonlySet<string> = new Set([
  'cpu',
  'memory',
  'ephemeral-storage',
  'pods',
  'nodes',
]);

/** A resource that a node may lack, such as a GPU or huge pages. */
export function isDevice(resource: string): boolean {
  return !ON_EVERY_NODE.has(resource);
}

/** What is left of each limit. It is negative where the limit has been passed. */
export function remainingOf(limits: JsonObject, usage: Amounts): AmountList {
  return [...readAmounts(limits)].map(([resource, limit]) => [
    resource,
    limit - (usage.get(resource) ?? 0n),
  ]);
}

/**
 * A limit that leaves no room for another node. A device's limit may be used up while the pool goes on
 * adding nodes without that device. Once any limit has been passed, Karpenter adds none at all.
 */
export function reachedLimit(remaining: AmountList, nodeSize: Amounts): string | undefined {
  return remaining.find(
    ([resource, left]) =>
      left < 0n || (left === 0n && (!isDevice(resource) || (nodeSize.get(resource) ?? 0n) > 0n)),
  )?.[0];
}

/** Such as "cpu 100". */
export function describeLimit(limits: JsonObject, resource: string): string {
  return `${resource} ${formatAmount(resource, readAmounts(limits).get(resource) ?? 0n)}`;
}
