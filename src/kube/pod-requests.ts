import type * as api from '@kubernetes/client-node';
import type { Json } from './json.js';
import type { Pod } from './objects.js';
import { formatBinary, formatDecimal, parseQuantity, type Nanos } from './quantity.js';
import { asMap, asString, itemsOf, type Unchecked } from './unchecked.js';

/** Quantities by resource name. */
export type Amounts = ReadonlyMap<string, Nanos>;

/** Reads a map such as `status.allocatable`, without the entries that are not quantities. */
export function readAmounts(quantities: Json | undefined): Map<string, Nanos> {
  const amounts = new Map<string, Nanos>();
  for (const [resource, quantity] of Object.entries(asMap(quantities))) {
    const amount = parseQuantity(quantity);
    if (amount !== undefined) amounts.set(resource, amount);
  }
  return amounts;
}

export function formatAmount(resource: string, amount: Nanos): string {
  const isBytes = /^(memory|ephemeral-storage|hugepages-.*)$/.test(resource);
  return isBytes ? formatBinary(amount) : formatDecimal(amount);
}

/** What the scheduler reserves for a pod: the most that it needs at any point of its life. */
export function podRequests(pod: Pod): Amounts {
  const { initContainers, containers, resources, overhead } = pod.spec ?? {};
  const running = new Map<string, Nanos>();
  const peak = new Map<string, Nanos>();
  for (const container of itemsOf(initContainers)) {
    const isSidecar = asString(container.restartPolicy) === 'Always';
    for (const [resource, amount] of containerRequests(container)) {
      const withSidecars = amount + (running.get(resource) ?? 0n);
      if (isSidecar) running.set(resource, withSidecars);
      raise(peak, resource, withSidecars);
    }
  }
  for (const container of itemsOf(containers)) add(running, containerRequests(container));
  for (const [resource, amount] of running) raise(peak, resource, amount);

  // Pod-level requests replace the containers' sum, and pod-level limits stand in where both lack.
  const total = new Map([
    ...readAmounts(resources?.limits),
    ...peak,
    ...readAmounts(resources?.requests),
  ]);
  add(total, readAmounts(overhead));
  return total;
}

/** The API server fills a missing request from its limit, but a manifest has not been there yet. */
function containerRequests(container: Unchecked<api.V1Container>): Amounts {
  return new Map([
    ...readAmounts(container.resources?.limits),
    ...readAmounts(container.resources?.requests),
  ]);
}

function add(total: Map<string, Nanos>, amounts: Amounts): void {
  for (const [resource, amount] of amounts)
    total.set(resource, amount + (total.get(resource) ?? 0n));
}

function raise(peak: Map<string, Nanos>, resource: string, amount: Nanos): void {
  if (amount >= (peak.get(resource) ?? 0n)) peak.set(resource, amount);
}
