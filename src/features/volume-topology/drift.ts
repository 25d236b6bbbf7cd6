import type { Finding } from '../../admission/finding.js';
import type { Outcome } from '../../admission/outcome.js';
import type { AdmissionRequest } from '../../admission/request.js';
import { annotationOf } from '../../kube/metadata.js';
import type { Pod } from '../../kube/objects.js';
import { narrowAffinity } from './affinity.js';
import type { Facts } from './decision.js';
import { PINNED_CLAIMS_ANNOTATION } from './keys.js';
import { describePins, isPin } from './pins.js';
import { reasons } from './reasons.js';
import { MAX_TERMS } from './settings.js';

export function isPinned(pod: Pod): boolean {
  return annotationOf(pod, PINNED_CLAIMS_ANNOTATION) !== undefined;
}

/**
 * A pod that is scheduled without a pin is healthy, as a StatefulSet's first pods always are.
 * So is one whose pin is merely narrower or wider than it would be now.
 */
export function volumeDrift(
  { object }: AdmissionRequest,
  facts: Facts | undefined,
  outcome: Outcome,
): Finding | undefined {
  const pins = facts?.volumes.filter(isPin) ?? [];
  if (pins.length === 0) return undefined;
  if (!isPinned(object)) {
    if (outcome.edits === undefined) return undefined;
    const detail = `Is unscheduled, and not pinned to ${describePins(pins)}.`;
    return { reason: reasons['pin-missing'], detail, fix: 'recreate' };
  }
  const terms = pins.map((pin) => pin.terms);
  if (narrowAffinity(object, terms, MAX_TERMS) !== 'pod-conflicts') return undefined;
  const detail = `Its pin rules out ${describePins(pins)}.`;
  return { reason: reasons['pin-stale'], detail, fix: 'recreate' };
}
