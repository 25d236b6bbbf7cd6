import type { Finding } from '../../admission/finding.js';
import type { Outcome } from '../../admission/outcome.js';
import { engineReasons } from '../../admission/reasons.js';
import { isWorkload, podOf, type AdmissionRequest } from '../../admission/request.js';
import { controllerOf } from '../../kube/metadata.js';
import type { Reason } from '../../runtime/reasons.js';
import { carriedSlice, injectionEdits, leftoverSlice, removalEdits } from './keys.js';
import type { Placement } from './placement.js';
import { reasons } from './reasons.js';
import { withdrawalEdits } from './workload.js';

/** The outcomes which say that an object belongs on no slice. */
const OFF_SLICE: ReadonlySet<Reason> = new Set([
  engineReasons['excluded-by-label'],
  engineReasons['namespace-not-opted-in'],
  reasons.withdrawn,
  reasons['overlay-not-single-network'],
]);

/** The outcomes after which a new pod, or a new write, would be just the same. */
const LEFT_ALONE: ReadonlySet<Reason> = new Set([
  reasons['label-conflict'],
  reasons['owned-by-operator'],
  reasons['templates-off'],
]);

export function sliceDrift(
  request: AdmissionRequest,
  placement: Placement | undefined,
  outcome: Outcome,
): Finding | undefined {
  const { reason, detail } = outcome;
  const carried = carriedSlice(podOf(request)) ?? leftoverSlice(podOf(request));
  if (carried !== undefined && OFF_SLICE.has(reason)) {
    return {
      reason: reasons['slice-left'],
      detail: `Carries slice ${carried}, which it has left.`,
      fix: withdrawal(request),
      removes: true,
    };
  }
  if (reason === reasons['selector-conflict']) return { reason, detail, fix: 'blocked' };
  // The label and the slice disagree, and either may be the wrong one, so nothing is taken off.
  if (reason === reasons['slice-not-found'] || reason === reasons['namespace-not-listed'])
    return { reason, detail, fix: 'manual' };
  return placement?.listed ? memberDrift(request, placement.slice, outcome) : undefined;
}

/** For an object whose namespace is on `slice`. */
function memberDrift(
  request: AdmissionRequest,
  slice: string,
  outcome: Outcome,
): Finding | undefined {
  const pod = podOf(request);
  const carried = carriedSlice(pod);
  const fix = isWorkload(request) ? 'reinject' : 'recreate';
  if (carried !== undefined && carried !== slice) {
    return {
      reason: reasons['slice-changed'],
      detail: `Carries slice ${carried} instead of ${slice}.`,
      fix,
    };
  }
  if (LEFT_ALONE.has(outcome.reason)) return undefined;
  if (injectionEdits(pod, [], slice).length === 0) return undefined;
  return {
    reason: reasons['slice-missing'],
    detail: `Is not on slice ${slice}.`,
    fix,
    missing: true,
  };
}

/** A bare pod is recreated from itself, so it would bring the keys along. */
function withdrawal(request: AdmissionRequest): Finding['fix'] {
  if (isWorkload(request)) return withdrawalEdits(request.object);
  return controllerOf(request.object) ? 'recreate' : removalEdits(request.object, [], () => false);
}
