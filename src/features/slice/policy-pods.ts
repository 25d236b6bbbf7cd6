/** The admission policy cannot see a pod's controller, so Berth checks the labels that it wrote. */
import type { Outcome } from '../../admission/outcome.js';
import { remove, set, type Edit } from '../../admission/patch.js';
import type { Trace } from '../../admission/trace.js';
import { allowsLabel } from '../../kube/label-selector.js';
import { annotationOf, labelOf } from '../../kube/metadata.js';
import type { Pod } from '../../kube/objects.js';
import {
  forbiddenLabel,
  OWN_LABELS_ANNOTATION,
  POLICY_LABELS,
  POLICY_MARK_LABEL,
  removalEdits,
  SLICE_LABEL,
  sliceLabels,
} from './keys.js';
import { isKnown, type OwnerSelector } from './owners.js';
import { networkCorrected, selectorConflict } from './pod.js';

const CHECKED = remove(['metadata', 'annotations', OWN_LABELS_ANNOTATION]);

/** `decide` gives the outcome for a pod whose labels need not be taken back. */
export function checkPolicyLabels(
  pod: Pod,
  slice: string,
  { selector, trace }: { selector: OwnerSelector; trace: Trace },
  decide: () => Outcome,
): Outcome {
  const note = annotationOf(pod, OWN_LABELS_ANNOTATION);
  if (note === undefined || !isKnown(selector)) return decide();
  const own = new Map(note.split(',').map((pair) => pair.split('=', 2) as [string, string]));
  const restore = (key: string): Edit[] => {
    const [path, value] = [['metadata', 'labels', key] as const, own.get(key)];
    // The note may be a copy from another pod, so it counts only where the selector agrees.
    if (value === labelOf(pod, key) || !allowsLabel(selector, key, value)) return [];
    return [value === undefined ? remove(path) : set(path, value)];
  };

  const written = Object.entries(sliceLabels(slice)).filter(
    ([key, value]) => labelOf(pod, key) === value,
  );
  const forbidden = forbiddenLabel(selector, Object.fromEntries(written));
  if (forbidden === undefined) {
    const keepsMark = allowsLabel(selector, POLICY_MARK_LABEL, labelOf(pod, POLICY_MARK_LABEL));
    return withEdits(decide(), [CHECKED, ...(keepsMark ? [] : restore(POLICY_MARK_LABEL))]);
  }
  trace.check("its controller's selector matches what the admission policy wrote", false);
  const edits = [CHECKED, ...POLICY_LABELS.flatMap(restore)];
  if ((own.get(SLICE_LABEL) ?? slice) !== slice) return { ...networkCorrected(pod, slice), edits };
  return withEdits(
    { ...selectorConflict(pod, forbidden), edits },
    removalEdits(pod, [], () => true),
  );
}

/** Takes off whatever the policy writes for its own purposes. */
export function unmarkingEdits(pod: Pod): Edit[] {
  if (labelOf(pod, POLICY_MARK_LABEL) === undefined) return [];
  const isNoted = annotationOf(pod, OWN_LABELS_ANNOTATION) !== undefined;
  return [remove(['metadata', 'labels', POLICY_MARK_LABEL]), ...(isNoted ? [CHECKED] : [])];
}

function withEdits(outcome: Outcome, edits: readonly Edit[]): Outcome {
  return { ...outcome, edits: [...(outcome.edits ?? []), ...edits] };
}
