/**
 * The API server credits each field to whoever last changed it, and server-side apply, which Helm 4 uses,
 * refuses to change a field that is another's. What a webhook adds is credited to nobody. So after each
 * write, `repair` puts the record back as it was.
 */
import type * as api from '@kubernetes/client-node';
import { REPAIR_MANAGER } from '../drift/scan.js';
import type { Json } from '../kube/json.js';
import type { KubeObject } from '../kube/objects.js';
import { itemsOf, type Unchecked } from '../kube/unchecked.js';

type Entry = Unchecked<api.V1ManagedFieldsEntry>;

export function hasRepairManager(workload: KubeObject | undefined): boolean {
  return itemsOf(workload?.metadata?.managedFields).some(isOurs);
}

/** `before` is the workload as it was before the write. After an interruption, it is not known. */
export function restoredFieldsOf(current: KubeObject, before = current): Json[] {
  const [now = [], earlier = []] = [current, before].map(({ metadata }) =>
    itemsOf(metadata?.managedFields).filter((entry) => !isOurs(entry)),
  );
  // Losing a field to another manager leaves an entry's time alone, so a new time means a new write.
  const isUnchanged = (entry: Entry): boolean =>
    earlier.some((old) => isSameManager(old, entry) && old.time === entry.time);
  const written = now.filter((entry) => !isUnchanged(entry));
  const kept = earlier.filter((old) => !written.some((entry) => isSameManager(old, entry)));
  const entries = [...kept, ...written] as Json[];
  // The API server's way to say "none".
  return entries.length > 0 ? entries : [{}];
}

function isOurs({ manager }: Entry): boolean {
  return manager === REPAIR_MANAGER;
}

function isSameManager(left: Entry, right: Entry): boolean {
  return (['manager', 'operation', 'subresource'] as const).every(
    (key) => left[key] === right[key],
  );
}
