import { scanForDrift, unfinishedPods, workloads, type Drifted } from '../drift/scan.js';
import type { Inspection } from '../installation/inspection.js';
import { namespaces } from '../kube/resources.js';
import { InputError } from '../runtime/errors.js';
import { showProgress } from './terminal.js';

/** Scans what `-n` or `-A` names, shows progress, and counts the objects in `tally`. */
export async function* scan(
  inspection: Inspection,
  flags: { readonly namespace?: string; readonly allNamespaces?: boolean },
  tally = { checked: 0 },
): AsyncGenerator<Drifted> {
  const namespace = flags.allNamespaces ? undefined : inspection.namespace;
  try {
    for (const query of [...workloads(namespace), unfinishedPods(namespace)]) {
      yield* scanForDrift(inspection, query, (objects) => {
        tally.checked += objects;
        showProgress(`Reading ${query.resource.plural}: ${tally.checked} objects checked`);
      });
    }
  } finally {
    showProgress('');
  }
  // A mistyped namespace must not pass for a healthy one.
  const name = flags.namespace;
  if (name && tally.checked === 0 && !(await inspection.inventory.find(namespaces, { name })))
    throw new InputError(`there is no namespace "${name}"`);
}
