import type { Outcome, Warning } from '../../admission/outcome.js';
import type { Trace } from '../../admission/trace.js';
import { ForbiddenError } from '../../cluster/api-errors.js';
import { annotationOf, controllerOf, labelOf } from '../../kube/metadata.js';
import type { Pod } from '../../kube/objects.js';
import {
  forbiddenLabel,
  injectionEdits,
  networkEdits,
  otherSliceOf,
  otherSliceRemovalEdits,
  OWN_LABELS_ANNOTATION,
  SLICE_LABEL,
  sliceLabels,
} from './keys.js';
import { isKnown, type OwnerSelector } from './owners.js';
import type { Placement } from './placement.js';
import { reasons } from './reasons.js';

/** Only labels that its controller did not give it can take a pod out of that controller's selector. */
export function needsOwnerSelector(pod: Pod, { slice, listed }: Placement): boolean {
  if (controllerOf(pod) === undefined) return false;
  if (annotationOf(pod, OWN_LABELS_ANNOTATION) !== undefined) return true;
  const changesLabel = Object.entries(sliceLabels(slice)).some(
    ([key, value]) => labelOf(pod, key) !== value,
  );
  const mayMove = otherSliceOf(pod, slice) !== undefined;
  return listed && changesLabel && conflictingLabel(pod, slice, mayMove) === undefined;
}

export function injectPod(pod: Pod, slice: string, selector: OwnerSelector, trace: Trace): Outcome {
  const edits = injectionEdits(pod, [], slice);
  const warnings: Warning[] =
    selector instanceof ForbiddenError ? [{ reason: reasons['owner-unreadable'] }] : [];
  if (!trace.check(`the pod is not on slice ${slice} yet`, edits.length > 0)) {
    return { reason: reasons['already-injected'], warnings };
  }
  const other = otherSliceOf(pod, slice);
  const conflict = checkLabels(pod, slice, selector, trace);
  if (conflict && other === undefined) return conflict;
  if (conflict) return { ...networkCorrected(pod, slice), edits: networkEdits(pod, [], slice) };
  if (other !== undefined) warnings.push(askedForOtherSlice(other, slice));
  warnings.push(...hostNetworkWarnings(pod));
  return { reason: reasons.injected, detail: `Joins slice ${slice}.`, edits, warnings };
}

/** Adds to the outcome for a pod that is not injected, so that it does not start on another slice. */
export function keepOffOtherSlices(pod: Pod, slice: string, outcome: Outcome): Outcome {
  const other = otherSliceOf(pod, slice);
  if (other === undefined) return outcome;
  const edits = otherSliceRemovalEdits(pod, slice);
  return { ...outcome, edits, warnings: [askedForOtherSlice(other, slice)] };
}

/**
 * The outcome when the slice's labels might take a pod out of its controller's selector. Such a pod
 * is orphaned and replaced, without end.
 */
function checkLabels(
  pod: Pod,
  slice: string,
  selector: OwnerSelector,
  trace: Trace,
): Outcome | undefined {
  const owner = controllerOf(pod);
  const mayMove = isKnown(selector) && otherSliceOf(pod, slice) !== undefined;
  const conflict = owner && conflictingLabel(pod, slice, mayMove);
  trace.check("no label that the pod's controller needs would change", conflict === undefined);
  if (conflict) {
    const [key, value] = conflict;
    return {
      reason: reasons['label-conflict'],
      detail: `Its ${owner.kind} set ${key}=${labelOf(pod, key)}, and the slice needs ${value}.`,
    };
  }
  if (!isKnown(selector) || selector.length === 0) return undefined;
  const forbidden = forbiddenLabel(selector, sliceLabels(slice));
  trace.check("its controller's selector would still match it", forbidden === undefined);
  return forbidden === undefined ? undefined : selectorConflict(pod, forbidden);
}

export function hostNetworkWarnings(pod: Pod): Warning[] {
  return pod.spec?.hostNetwork === true ? [{ reason: reasons['host-network'] }] : [];
}

export function selectorConflict(pod: Pod, forbidden: string): Outcome {
  const owner = controllerOf(pod);
  return {
    reason: reasons['selector-conflict'],
    detail: `Not on its slice: the selector of ${owner?.kind} ${owner?.name} forbids ${forbidden}.`,
  };
}

export function networkCorrected(pod: Pod, slice: string): Outcome {
  const owner = controllerOf(pod);
  return {
    reason: reasons['network-corrected'],
    detail: `It gets the network of slice ${slice}, and keeps the labels that ${owner?.kind} ${owner?.name} may select on.`,
  };
}

function askedForOtherSlice(other: string, slice: string): Warning {
  return {
    reason: reasons['slice-changed'],
    detail: `It asked for the network of slice ${other}, and its namespace is labelled for ${slice}.`,
  };
}

/** A label of the slice for which the pod has another value. If it may move, its slice label is none. */
function conflictingLabel(
  pod: Pod,
  slice: string,
  mayMove: boolean,
): [key: string, value: string] | undefined {
  return Object.entries(sliceLabels(slice)).find(
    ([key, value]) => (labelOf(pod, key) ?? value) !== value && !(mayMove && key === SLICE_LABEL),
  );
}
