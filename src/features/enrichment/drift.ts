import type { Finding } from '../../admission/finding.js';
import type { NodeFacts } from '../../cluster/nodes.js';
import type { Pod } from '../../kube/objects.js';
import { asStringMap } from '../../kube/unchecked.js';
import { enrichmentFor, leftoverKeys, type Enrichment } from './annotations.js';
import { CHANGES_ANNOTATION } from './keys.js';
import type { LabelledPod } from './pods.js';
import { reasons } from './reasons.js';
import type { Settings } from './settings.js';
import { recordChange, staleReaders } from './variables.js';

/** The API server's limit on the keys and values of one object's annotations. */
const MAX_ANNOTATION_BYTES = 256 * 1024;

/** `controllerOnly` means that the webhook does not see the pod's namespace. */
export function enrichmentDrift(
  pod: LabelledPod,
  node: NodeFacts,
  settings: Settings,
  { object, controllerOnly }: { readonly object: Pod; readonly controllerOnly: boolean },
): Finding | undefined {
  if (pod.ignored) return undefined;
  const enrichment = enrichmentFor(pod, node, settings);

  if (bytesOnceEnriched(object, pod, enrichment) > MAX_ANNOTATION_BYTES)
    return { reason: reasons['enrichment-no-room'], fix: 'manual' };

  // This comes before the annotations, because the controller cannot mend it.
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

function bytesOnceEnriched(
  object: Pod,
  pod: LabelledPod,
  { annotations, obsolete }: Enrichment,
): number {
  const record = recordChange(pod, annotations, 0);
  const all = {
    ...asStringMap(object.metadata?.annotations, (key) => !obsolete.includes(key)),
    ...annotations,
    ...(record === undefined ? {} : { [CHANGES_ANNOTATION]: record }),
  };
  return Buffer.byteLength(Object.entries(all).flat().join(''));
}
