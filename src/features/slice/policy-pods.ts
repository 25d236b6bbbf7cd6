/** The admission policy cannot see a pod's controller, so Berth checks the labels that it wrote. */
import type { Outcome } from '../../admission/outcome.js';
import { remove, set, type Edit } from '../../admission/patch.js';
import type { Trace } from '../../admission/trace.js';
import { allowsLabel, type LabelSelector } from '../../kube/label-selector.js';
import { annotationOf, controllerOf, labelOf } from '../../kube/metadata.js';
import type { Pod } from '../../kube/objects.js';
import {
  forbiddenLabel,
  OWN_LABELS_ANNOTATION,
  POLICY_MARK_LABEL,
  removalEdits,
  SLICE_LABEL,
  sliceLabels,
} from './keys.js';
import { isKnown, type OwnerSelector } from './owners.js';
import { networkCorrected, selectorConflict } from './pod.js';

/** `decide` gives the outcome for a pod whose labels need not be taken back. */
export function checkPolicyLabels(
  pod: Pod,
  selector: OwnerSelector,
  trace: Trace,
  decide: () => Outcome,
): Outcome {
  const slice = labelOf(pod, POLICY_MARK_LABEL);
  if (slice === undefined || controllerOf(pod) === undefined) return decide();
  const labels = sliceLabels(slice);
  // The policy also marks a pod that it could not correct, only so that Berth is called.
  if (Object.entries(labels).some(([key, value]) => labelOf(pod, key) !== value))
    return withEdits(decide(), unmarkingEdits(pod));
  if (!isKnown(selector)) return decide();

  const forbidden = forbiddenLabel(selector, labels);
  if (forbidden === undefined) {
    const keepsMark = allowsLabel(selector, POLICY_MARK_LABEL, slice);
    return withEdits(decide(), keepsMark ? checkedEdits(pod) : unmarkingEdits(pod));
  }
  trace.check("its controller's selector matches what the admission policy wrote", false);
  const own = ownLabelsOf(pod);
  const edits = [...restoringEdits(own, slice, selector), ...unmarkingEdits(pod)];
  if ((own.get(SLICE_LABEL) ?? slice) !== slice) return { ...networkCorrected(pod, slice), edits };
  return withEdits(
    { ...selectorConflict(pod, forbidden), edits },
    removalEdits(pod, [], () => true),
  );
}

/** Takes off whatever the policy writes for its own purposes. */
export function unmarkingEdits(pod: Pod): Edit[] {
  if (labelOf(pod, POLICY_MARK_LABEL) === undefined) return [];
  return [remove(['metadata', 'labels', POLICY_MARK_LABEL]), ...checkedEdits(pod)];
}

function checkedEdits(pod: Pod): Edit[] {
  if (annotationOf(pod, OWN_LABELS_ANNOTATION) === undefined) return [];
  return [remove(['metadata', 'annotations', OWN_LABELS_ANNOTATION])];
}

function ownLabelsOf(pod: Pod): Map<string, string> {
  const pairs = (annotationOf(pod, OWN_LABELS_ANNOTATION) ?? '').split(',');
  return new Map(pairs.map((pair) => pair.split('=', 2) as [string, string]));
}

function restoringEdits(own: Map<string, string>, slice: string, selector: LabelSelector): Edit[] {
  return Object.keys(sliceLabels(slice)).flatMap((key) => {
    const [path, value] = [['metadata', 'labels', key] as const, own.get(key)];
    if (value !== undefined) return set(path, value);
    return allowsLabel(selector, key, undefined) ? remove(path) : [];
  });
}

function withEdits(outcome: Outcome, edits: readonly Edit[]): Outcome {
  return { ...outcome, edits: [...(outcome.edits ?? []), ...edits] };
}
