/** The match conditions that spare a pod the call to Berth, each in CEL and in TypeScript. */
import type { MatchCondition } from '../../admission/rule.js';
import { annotationOf, controllerOf, labelOf } from '../../kube/metadata.js';
import type { Pod } from '../../kube/objects.js';
import {
  injectionEdits,
  NETWORKS_ANNOTATION,
  networkOf,
  POD_TYPE_LABEL,
  POLICY_MARK_LABEL,
  SERVICE_ANNOTATION,
  SERVICE_PREFIX,
  SLICE_LABEL,
  STATUS_ANNOTATION,
} from './keys.js';
import { OWNER_KINDS } from './owners.js';

const label = (key: string): string => `object.metadata.?labels[?'${key}'].orValue('')`;
const annotation = (key: string): string => `object.metadata.?annotations[?'${key}'].orValue('')`;

const controllerIs = (test: string): string =>
  `has(object.metadata.ownerReferences) && object.metadata.ownerReferences.exists(owner, ${test})`;
export const HAS_CONTROLLER = controllerIs('owner.?controller.orValue(false)');

/** CEL for the URL of a slice's network. `slice` is CEL too. */
export function networkExpression(slice: string): string {
  return `'${networkOf(`' + ${slice} + '`)}'`;
}

/** CEL and JavaScript trim different sets of white space, and agree on these characters. */
const PLAIN_TEXT = /^[ -~\t\n]*$/;
/** Far more than any real list, and short enough for the API server's limit on the cost of CEL. */
const MAX_LIST_LENGTH = 4096;

/** CEL: whether a network list is one that CEL is sure to read as Berth does. */
export function isPlainExpression(list: string): string {
  return `size(${list}) <= ${MAX_LIST_LENGTH} && ${list}.matches(r'${PLAIN_TEXT.source}')`;
}

export function hasPlainNetworks(pod: Pod): boolean {
  const list = annotationOf(pod, NETWORKS_ANNOTATION) ?? '';
  return list.length <= MAX_LIST_LENGTH && PLAIN_TEXT.test(list);
}

/** CEL: whether a URL is of no slice, or of this one. Berth takes any other out of a list. */
export function mayStayExpression(url: string, slice: string): string {
  const start = `${url}.find('^[a-z]+://${SERVICE_PREFIX}[^/?@]*')`;
  return `(${start} == '' || ${start}.endsWith('://${SERVICE_PREFIX}' + ${slice}))`;
}

const [SLICE, LIST] = [label(SLICE_LABEL), annotation(NETWORKS_ANNOTATION)];

const HAS_KEYS = [
  `${label(POD_TYPE_LABEL)} == 'app'`,
  `${SLICE} != ''`,
  `${annotation(STATUS_ANNOTATION)} == 'injected'`,
  `${annotation(SERVICE_ANNOTATION)} == '${SERVICE_PREFIX}' + ${SLICE}`,
  `(${LIST} == ${networkExpression(SLICE)} || ${isPlainExpression(LIST)}` +
    ` && ${LIST}.split(',').exists(url, url.trim() == ${networkExpression(SLICE)})` +
    ` && ${LIST}.split(',').all(url, ${mayStayExpression('url.trim()', SLICE)}))`,
].join(' && ');

/** Whether a pod has all five keys of the slice that its own label names, and none of another. */
function hasKeys(pod: Pod): boolean {
  const slice = labelOf(pod, SLICE_LABEL) ?? '';
  return slice !== '' && hasPlainNetworks(pod) && injectionEdits(pod, [], slice).length === 0;
}

/**
 * Berth never changes a controller's pod that has the keys of a slice, even of the wrong one, because
 * the controller may select on them. A bare pod is always sent: Berth would correct its keys, and a
 * condition cannot see which slice the namespace is on.
 */
export const notInjectedByTemplate: MatchCondition = {
  name: 'not-injected',
  expression: `!(${HAS_CONTROLLER} && ${HAS_KEYS})`,
  holds: ({ object }) => !(controllerOf(object) !== undefined && hasKeys(object)),
};

/**
 * The same, and a bare pod is also spared if the admission policy has marked it. The policy removes a
 * mark that does not name the namespace's slice, so a copy from another slice is still sent.
 */
export const notInjectedByTemplateOrPolicy: MatchCondition = {
  name: 'not-injected',
  expression: `!((${HAS_CONTROLLER} || ${label(POLICY_MARK_LABEL)} == ${label(SLICE_LABEL)}) && ${HAS_KEYS})`,
  holds: ({ object }) => {
    const isMarked = labelOf(object, POLICY_MARK_LABEL) === labelOf(object, SLICE_LABEL);
    return !((controllerOf(object) !== undefined || isMarked) && hasKeys(object));
  },
};

export const ownerMayForbidLabels: MatchCondition = {
  name: 'has-selecting-owner',
  expression: controllerIs(
    `owner.?controller.orValue(false) && owner.?kind.orValue('') in ${JSON.stringify(OWNER_KINDS)}`,
  ),
  holds: ({ object }) => OWNER_KINDS.includes(controllerOf(object)?.kind ?? ''),
};
