import type { Outcome, Warning } from '../../admission/outcome.js';
import { remove } from '../../admission/patch.js';
import type { Trace } from '../../admission/trace.js';
import { allowsLabel } from '../../kube/label-selector.js';
import { controllerOf, labelOf } from '../../kube/metadata.js';
import type { Pod } from '../../kube/objects.js';
import {
  forbiddenLabel,
  injectionEdits,
  POLICY_MARK_LABEL,
  removalEdits,
  sliceLabels,
} from './keys.js';
import type { OwnerSelector } from './owners.js';
import type { Placement } from './placement.js';
import { reasons } from './reasons.js';

/** Only labels that its controller did not give it can take a pod out of that controller's selector. */
export function needsOwnerSelector(pod: Pod, { slice, listed }: Placement): boolean {
  if (controllerOf(pod) === undefined) return false;
  if (labelOf(pod, POLICY_MARK_LABEL) !== undefined) return true;
  const lacksLabel = Object.keys(sliceLabels(slice)).some((key) => labelOf(pod, key) === undefined);
  return listed && lacksLabel && conflictingLabel(pod, slice) === undefined;
}

/** A pod that no longer matches its controller's selector is orphaned and replaced, without end. */
export function injectPod(pod: Pod, slice: string, selector: OwnerSelector, trace: Trace): Outcome {
  const edits = injectionEdits(pod, [], slice);
  const warnings: Warning[] =
    selector === 'forbidden' ? [{ reason: reasons['owner-unreadable'] }] : [];
  if (!trace.check(`the pod is not on slice ${slice} yet`, edits.length > 0)) {
    return { reason: reasons['already-injected'], warnings };
  }
  const owner = controllerOf(pod);
  const conflict = owner && conflictingLabel(pod, slice);
  trace.check("no label that the pod's controller set would change", conflict === undefined);
  if (conflict) {
    const [key, value] = conflict;
    return {
      reason: reasons['label-conflict'],
      detail: `Its ${owner.kind} set ${key}=${labelOf(pod, key)}, and the slice needs ${value}.`,
    };
  }
  if (selector !== 'forbidden' && selector.length > 0) {
    const forbidden = forbiddenLabel(selector, sliceLabels(slice));
    trace.check("its controller's selector would still match it", forbidden === undefined);
    if (forbidden) return selectorConflict(pod, forbidden);
  }
  warnings.push(...hostNetworkWarnings(pod));
  return { reason: reasons.injected, detail: `Joins slice ${slice}.`, edits, warnings };
}

/** The admission policy cannot see a pod's owner. This takes off what it should not have written. */
export function undoPolicy(pod: Pod, selector: OwnerSelector, trace: Trace): Outcome | undefined {
  const slice = labelOf(pod, POLICY_MARK_LABEL);
  if (slice === undefined || selector === 'forbidden') return undefined;
  const unmark = remove(['metadata', 'labels', POLICY_MARK_LABEL]);
  const forbidden = forbiddenLabel(selector, sliceLabels(slice));
  if (forbidden === undefined) {
    if (allowsLabel(selector, POLICY_MARK_LABEL, slice)) return undefined;
    return { reason: reasons['already-injected'], edits: [unmark] };
  }
  trace.check("its controller's selector matches what the admission policy wrote", false);
  const edits = removalEdits(pod, [], (key) => !allowsLabel(selector, key, undefined));
  return { ...selectorConflict(pod, forbidden), edits: [...edits, unmark] };
}

export function hostNetworkWarnings(pod: Pod): Warning[] {
  return pod.spec?.hostNetwork === true ? [{ reason: reasons['host-network'] }] : [];
}

function selectorConflict(pod: Pod, forbidden: string): Outcome {
  const owner = controllerOf(pod);
  return {
    reason: reasons['selector-conflict'],
    detail: `Not on its slice: the selector of ${owner?.kind} ${owner?.name} forbids ${forbidden}.`,
  };
}

/** A label of the slice for which the pod has another value. */
function conflictingLabel(pod: Pod, slice: string): [key: string, value: string] | undefined {
  return Object.entries(sliceLabels(slice)).find(
    ([key, value]) => (labelOf(pod, key) ?? value) !== value,
  );
}
