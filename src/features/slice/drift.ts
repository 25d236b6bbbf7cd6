import type { Finding } from '../../admission/finding.js';
import type { Outcome } from '../../admission/outcome.js';
import { engineReasons } from '../../admission/reasons.js';
import { isWorkload, podOf, type AdmissionRequest } from '../../admission/request.js';
import { controllerOf } from '../../kube/metadata.js';
import type { Reason } from '../../runtime/reasons.js';
import { withdrawalEdits } from './injection.js';
import { carriedSlice, injectionEdits, removalEdits } from './keys.js';
import type { Placement } from './placement.js';
import { reasons } from './reasons.js';

/** The outcomes which say that an object belongs on no slice. */
const OFF_SLICE: ReadonlySet<Reason> = new Set([
  engineReasons['excluded-by-label'],
  engineReasons['namespace-not-opted-in'],
  reasons.withdrawn,
  reasons['slice-not-found'],
  reasons['overlay-not-single-network'],
  reasons['namespace-not-listed'],
]);

export function sliceDrift(
  request: AdmissionRequest,
  placement: Placement | undefined,
  outcome: Outcome,
): Finding | undefined {
  const pod = podOf(request);
  const carried = carriedSlice(pod);
  const workload = isWorkload(request);
  if (carried !== undefined && OFF_SLICE.has(outcome.reason)) {
    return {
      reason: reasons['slice-left'],
      detail: `Carries slice ${carried}, which it has left.`,
      fix: withdrawal(request),
    };
  }
  // A selector conflict is left out: no command clears it, and `explain` says why.
  if (!placement?.listed || outcome.reason === reasons['selector-conflict']) return undefined;
  const { slice } = placement;
  const fix = workload ? 'reinject' : 'recreate';
  if (carried !== undefined && carried !== slice) {
    return {
      reason: reasons['slice-changed'],
      detail: `Carries slice ${carried} instead of ${slice}.`,
      fix,
    };
  }
  // Likewise when the label comes from the pod's controller: the next pod would have it too.
  if (outcome.reason === reasons['label-conflict']) return undefined;
  if (injectionEdits(pod, [], slice).length === 0) return undefined;
  return { reason: reasons['slice-missing'], detail: `Is not on slice ${slice}.`, fix };
}

/** A bare pod is recreated from itself, so it would bring the keys along. */
function withdrawal(request: AdmissionRequest): Finding['fix'] {
  if (isWorkload(request)) return withdrawalEdits(request.object);
  return controllerOf(request.object) ? 'recreate' : removalEdits(request.object, [], () => false);
}
