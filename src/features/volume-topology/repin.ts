/** A pod can arrive with a pin: on reinvocation, as a copy of another pod, or from a backup. */

import type { Outcome } from '../../admission/outcome.js';
import { applyEdits, remove, type Edit } from '../../admission/patch.js';
import type { Trace } from '../../admission/trace.js';
import { jsonEqual } from '../../kube/json.js';
import { annotationOf } from '../../kube/metadata.js';
import type { Pod } from '../../kube/objects.js';
import { nodeNameOf } from '../../kube/pod.js';
import { checkPod, decideFromVolumes, type Facts } from './decision.js';
import { PIN_ANNOTATIONS, PINNED_TERMS_ANNOTATION } from './keys.js';
import { isIntact, recordedAdditions, removeAdditions, type Additions } from './own-terms.js';
import { describePins, isPin } from './pins.js';
import { reasons } from './reasons.js';

export function decide(pod: Pod, facts: Facts, trace: Trace): Outcome {
  const additions = recordedAdditions(pod);
  if (additions === undefined) return checkPod(pod, trace) ?? decideFromVolumes(pod, facts, trace);

  trace.note('the pod has a pin already, so it is judged without that');
  const removal = unpin(pod, additions);
  const unpinned: Pod = applyEdits(pod, removal).object;
  const hasNode = nodeNameOf(pod) !== undefined;
  // The pin of a pod that has a node is checked like any other, but is never replaced by a new one.
  const unscheduled = { ...unpinned, spec: { ...unpinned.spec, nodeName: undefined } };
  const fresh = checkPod(unscheduled, trace) ?? decideFromVolumes(unscheduled, facts, trace);
  if (fresh.reason === reasons['disabled-by-label']) return fresh;

  const pinned = applyEdits(unpinned, fresh.edits ?? []).object;
  const isCurrent = isIntact(pod, additions) && jsonEqual(pinRecordOf(pinned), pinRecordOf(pod));
  const pins = facts.volumes.filter(isPin);
  if (!trace.check('that pin is out of date', !isCurrent)) {
    const detail = `The pod already keeps to ${describePins(pins)}.`;
    return { reason: reasons['already-pinned'], detail, warnings: fresh.warnings ?? [] };
  }
  if (fresh.edits && !hasNode) return { ...fresh, edits: [...removal, ...fresh.edits] };
  const own = fresh.reason.warn ? [{ reason: fresh.reason, detail: fresh.detail }] : [];
  return {
    reason: reasons.unpinned,
    edits: removal,
    warnings: [...own, ...(fresh.warnings ?? [])],
  };
}

function unpin(pod: Pod, additions: Additions): Edit[] {
  return [
    ...removeAdditions(pod, additions),
    ...PIN_ANNOTATIONS.map((key) => remove(['metadata', 'annotations', key])),
  ];
}

/** The pin's annotations, for comparing. `own` is left out: it grows when another webhook adds to a term of Berth's. */
function pinRecordOf(pod: Pod): unknown[] {
  const others = PIN_ANNOTATIONS.filter((key) => key !== PINNED_TERMS_ANNOTATION);
  return [recordedAdditions(pod)?.added, ...others.map((key) => annotationOf(pod, key))];
}
