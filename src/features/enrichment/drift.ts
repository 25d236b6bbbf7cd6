import type { Finding } from '../../admission/finding.js';
import type { NodeFacts } from '../../cluster/nodes.js';
import { enrichmentFor, leftoverKeys } from './annotations.js';
import type { LabelledPod } from './pods.js';
import { reasons } from './reasons.js';
import type { Settings } from './settings.js';
import { staleReaders } from './variables.js';

/** `controllerOnly` means that the webhook does not see the pod's namespace. */
export function enrichmentDrift(
  pod: LabelledPod,
  node: NodeFacts,
  settings: Settings,
  controllerOnly: boolean,
): Finding | undefined {
  if (pod.ignored) return undefined;
  const enrichment = enrichmentFor(pod, node, settings);

  // This comes first, because the controller cannot mend it.
  const readers = staleReaders(pod, enrichment.annotations);
  if (readers.length > 0) {
    const sentences = readers.map(
      ({ container, keys }) =>
        `Container ${container} started before ${keys.join(', ')} matched node ${node.name}.`,
    );
    return {
      reason: reasons['enrichment-variable-stale'],
      detail: sentences.join(' '),
      // Without the webhook, a new pod would get its values late again.
      fix: controllerOnly ? 'manual' : 'recreate',
    };
  }

  const fix = settings.controller ? 'wait' : 'recreate';
  if (enrichment.missing.length > 0) {
    const detail = `Lacks ${enrichment.missing.join(', ')}.`;
    return { reason: reasons['enrichment-missing'], detail, fix };
  }
  const wrong = [...enrichment.stale, ...leftoverKeys(pod, enrichment)];
  if (wrong.length === 0) return undefined;
  const detail = `Differs from node ${node.name} in ${wrong.join(', ')}.`;
  return { reason: reasons['enrichment-stale'], detail, fix };
}
