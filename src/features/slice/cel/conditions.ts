/** The match conditions that spare a pod a call to Berth, each in CEL and in TypeScript. */
import type { MatchCondition } from '../../../admission/rule.js';
import { annotationOf, controllerOf, labelOf } from '../../../kube/metadata.js';
import type { Pod } from '../../../kube/objects.js';
import {
  injectionEdits,
  OWN_LABELS_ANNOTATION,
  POLICY_MARK_LABEL,
  requestedSlices,
  SLICE_LABEL,
} from '../keys.js';
import { ASKS_FOR_SLICE, HAS_KEYS, hasController, hasPlainNetworks, label } from './expressions.js';

export function hasKeys(pod: Pod): boolean {
  const slice = labelOf(pod, SLICE_LABEL) ?? '';
  return slice !== '' && hasPlainNetworks(pod) && injectionEdits(pod, [], slice).length === 0;
}

/**
 * A controller's pod that has the keys of a slice must start while Berth is down. Whether that is the
 * right slice is the business of entries that fail open, and of the guard behind them.
 */
export const notInjectedByTemplate: MatchCondition = {
  name: 'not-injected',
  expression: `!(${hasController()} && ${HAS_KEYS})`,
  holds: ({ object }) => !(controllerOf(object) !== undefined && hasKeys(object)),
};

/**
 * The same, and a bare pod is also spared if the admission policy has marked it. The policy removes a
 * mark that does not name the namespace's slice, so a copy from another slice is still sent.
 */
export const notInjectedByTemplateOrPolicy: MatchCondition = {
  name: 'not-injected',
  expression: `!((${hasController()} || ${label(POLICY_MARK_LABEL)} == ${label(SLICE_LABEL)}) && ${HAS_KEYS})`,
  holds: ({ object }) => {
    const isMarked = labelOf(object, POLICY_MARK_LABEL) === labelOf(object, SLICE_LABEL);
    return !((controllerOf(object) !== undefined || isMarked) && hasKeys(object));
  },
};

/** The policy has written labels that nobody has checked against the controller's selector. */
export const isUnchecked: MatchCondition = {
  name: 'unchecked',
  expression: `object.metadata.?annotations[?'${OWN_LABELS_ANNOTATION}'].hasValue()`,
  holds: ({ object }) => annotationOf(object, OWN_LABELS_ANNOTATION) !== undefined,
};

export const asksForSlice: MatchCondition = {
  name: 'asks-for-slice',
  expression: ASKS_FOR_SLICE,
  holds: ({ object }) => requestedSlices(object).length > 0,
};
