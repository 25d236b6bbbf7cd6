import type { Finding } from '../../admission/finding.js';
import type { Outcome } from '../../admission/outcome.js';
import { applyEdits } from '../../admission/patch.js';
import type { AdmissionRequest } from '../../admission/request.js';
import { labelSetsOf, unsatisfiableKey, type LabelSets } from '../../kube/label-sets.js';
import { annotationOf } from '../../kube/metadata.js';
import { requiredTermsOf } from '../../kube/node-selector.js';
import type { Pod } from '../../kube/objects.js';
import { nodeNameOf } from '../../kube/pod.js';
import { ANYTHING, isSubset } from '../../kube/value-set.js';
import { narrowAffinity } from './affinity.js';
import type { Facts } from './decision.js';
import { PINNED_CLAIMS_ANNOTATION, PINNED_TERMS_ANNOTATION } from './keys.js';
import { recordedAdditions, removeAdditions, type Additions } from './own-terms.js';
import { describePins, isPin, claimRecordOf, type Pin } from './pins.js';
import { reasons } from './reasons.js';
import { MAX_TERMS } from './settings.js';

export function isPinned(pod: Pod): boolean {
  return (
    annotationOf(pod, PINNED_CLAIMS_ANNOTATION) !== undefined ||
    annotationOf(pod, PINNED_TERMS_ANNOTATION) !== undefined
  );
}

/**
 * A pod that is scheduled without a pin is healthy, as a StatefulSet's first pods always are.
 * So is a scheduled one whose pin is merely narrower or wider than it would be now.
 */
export function volumeDrift(
  { object: pod }: AdmissionRequest,
  facts: Facts | undefined,
  outcome: Outcome,
): Finding | undefined {
  if (facts === undefined) return undefined;
  const pins = facts.volumes.filter(isPin);
  if (!isPinned(pod)) {
    if (outcome.edits === undefined) return undefined;
    const detail = `Is unscheduled, and not pinned to ${describePins(pins)}.`;
    return { reason: reasons['pin-missing'], detail, fix: 'recreate', missing: true };
  }
  const terms = pins.map((pin) => pin.terms);
  if (pins.length > 0 && narrowAffinity(pod, terms, MAX_TERMS) === 'pod-conflicts') {
    const detail = `Its pin rules out ${describePins(pins)}.`;
    return { reason: reasons['pin-stale'], detail, fix: 'recreate' };
  }
  // A claim that is missing or in transition blocks the pod anyway, and its zones are not known yet.
  const isSettled = facts.volumes.every(
    (each) => isPin(each) || each.warning !== 'claim-unsettled',
  );
  if (nodeNameOf(pod) !== undefined || !isSettled || !isNarrower(pod, pins, facts))
    return undefined;
  const allowed = pins.length > 0 ? ` ${describePins(pins)}` : ' any zone, as far as is known';
  const detail = `Is unscheduled, and its pin is narrower than its volumes, which allow${allowed}.`;
  return { reason: reasons['pin-narrow'], detail, fix: 'recreate' };
}

/** Whether a new pin, or none, would allow a node that the pod's present terms do not. */
function isNarrower(pod: Pod, pins: readonly Pin[], { topologyKeys }: Facts): boolean {
  const additions = recordedAdditions(pod) ?? guessAdditions(pod, pins, topologyKeys);
  const unpinned: Pod = applyEdits(pod, removeAdditions(pod, additions)).object;
  const terms = pins.map((pin) => pin.terms);
  const narrowing = narrowAffinity(unpinned, terms, MAX_TERMS);
  const fresh =
    typeof narrowing === 'string' ? unpinned : applyEdits(unpinned, narrowing.edits).object;
  const present = alternativesOf(pod);
  return alternativesOf(fresh).some(
    (wanted) =>
      unsatisfiableKey(wanted) === undefined && !present.some((term) => covers(term, wanted)),
  );
}

/**
 * Version 0.1.0 recorded a pin's claims and not its terms. If the claims have changed since, any
 * requirement on a topology key may be the old pin.
 */
function guessAdditions(pod: Pod, pins: readonly Pin[], keys: readonly string[]): Additions {
  const isCurrent =
    annotationOf(pod, PINNED_CLAIMS_ANNOTATION) === JSON.stringify(pins.map(claimRecordOf));
  const terms = isCurrent ? [] : requiredTermsOf(pod).slice(0, MAX_TERMS);
  const added = terms.map(({ expressions }) =>
    expressions.filter(({ key }) => keys.includes(key)).slice(-keys.length),
  );
  return { own: terms.length, added };
}

function alternativesOf(pod: Pod): LabelSets[] {
  const terms = requiredTermsOf(pod).slice(0, MAX_TERMS);
  return terms.length > 0 ? terms.map(({ expressions }) => labelSetsOf(expressions)) : [new Map()];
}

function covers(outer: LabelSets, inner: LabelSets): boolean {
  return [...outer].every(([key, set]) => isSubset(inner.get(key) ?? ANYTHING, set));
}
