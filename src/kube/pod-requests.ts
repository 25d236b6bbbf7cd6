import { arrayAt, objectAt, stringAt, valueAt } from './json.js';
import { formatBinary, formatDecimal, parseQuantity, type Nanos } from './quantity.js';

/** Quantities by resource name. */
export type Amounts = ReadonlyMap<string, Nanos>;

/** Reads a map such as `status.allocatable`, without the entries that are not quantities. */
export function readAmounts(quantities: unknown): Map<string, Nanos> {
  const amounts = new Map<string, Nanos>();
  for (const [resource, quantity] of Object.entries(objectAt(quantities) ?? {})) {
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
export function podRequests(pod: unknown): Amounts {
  const running = new Map<string, Nanos>();
  const peak = new Map<string, Nanos>();
  for (const container of arrayAt(pod, 'spec', 'initContainers')) {
    const isSidecar = stringAt(container, 'restartPolicy') === 'Always';
    for (const [resource, amount] of containerRequests(container)) {
      const withSidecars = amount + (running.get(resource) ?? 0n);
      if (isSidecar) running.set(resource, withSidecars);
      raise(peak, resource, withSidecars);
    }
  }
  for (const container of arrayAt(pod, 'spec', 'containers'))
    add(running, containerRequests(container));
  for (const [resource, amount] of running) raise(peak, resource, amount);

  // Pod-level requests replace the containers' sum, and pod-level limits stand in where both lack.
  const total = new Map([
    ...readAmounts(valueAt(pod, 'spec', 'resources', 'limits')),
    ...peak,
    ...readAmounts(valueAt(pod, 'spec', 'resources', 'requests')),
  ]);
  add(total, readAmounts(valueAt(pod, 'spec', 'overhead')));
  return total;
}

/** The API server fills a missing request from its limit, but a manifest has not been there yet. */
function containerRequests(container: unknown): Amounts {
  return new Map([
    ...readAmounts(valueAt(container, 'resources', 'limits')),
    ...readAmounts(valueAt(container, 'resources', 'requests')),
  ]);
}

function add(total: Map<string, Nanos>, amounts: Amounts): void {
  for (const [resource, amount] of amounts)
    total.set(resource, amount + (total.get(resource) ?? 0n));
}

function raise(peak: Map<string, Nanos>, resource: string, amount: Nanos): void {
  if (amount >= (peak.get(resource) ?? 0n)) peak.set(resource, amount);
}
