import { scanNamespace, type ScannedOwner } from '../drift/scan.js';
import type { Inspection, InspectionFlags } from '../installation/inspection.js';
import { namespaces } from '../kube/resources.js';
import { InputError } from '../runtime/errors.js';
import { showProgress } from './terminal.js';

/** Scans what `-n` or `-A` names, and shows progress. `checked` counts the pods and workloads. */
export async function scan(
  inspection: Inspection,
  { namespace: name, allNamespaces }: InspectionFlags,
): Promise<{ owners: ScannedOwner[]; checked: number }> {
  let checked = 0;
  const owners = await scanNamespace(
    inspection,
    allNamespaces ? undefined : inspection.namespace,
    (objects) => showProgress(`Reading pods and workloads: ${(checked += objects)} checked`),
  ).finally(() => showProgress(''));
  // A mistyped namespace must not pass for a healthy one.
  if (name && checked === 0 && !(await inspection.inventory.find(namespaces, { name })))
    throw new InputError(`there is no namespace "${name}"`);
  return { owners, checked };
}
