/** The pieces of CEL that the conditions and the policies share. A `slice` argument is CEL too. */
import { annotationOf } from '../../../kube/metadata.js';
import type { Pod } from '../../../kube/objects.js';
import {
  NETWORKS_ANNOTATION,
  networkOf,
  POD_TYPE_LABEL,
  SERVICE_ANNOTATION,
  SERVICE_PREFIX,
  SLICE_LABEL,
  SLICE_NAME_PATTERN,
  STATUS_ANNOTATION,
} from '../keys.js';

export interface NamedExpression {
  readonly name: string;
  readonly expression: string;
}

export function named(expressions: Record<string, string>): NamedExpression[] {
  return Object.entries(expressions).map(([name, expression]) => ({ name, expression }));
}

export const label = (key: string, otherwise = "''"): string =>
  `object.metadata.?labels[?'${key}'].orValue(${otherwise})`;
export const annotation = (key: string): string =>
  `object.metadata.?annotations[?'${key}'].orValue('')`;

export function hasController(object = 'object', test = ''): string {
  const owners = `${object}.metadata.ownerReferences`;
  return `has(${owners}) && ${owners}.exists(owner, owner.?controller.orValue(false)${test && ` && ${test}`})`;
}

/** Only a policy's variables and validations can see the namespace. Match conditions cannot. */
export const NAMESPACE_SLICE = `namespaceObject.metadata.labels['${SLICE_LABEL}']`;

export function networkUrl(slice: string): string {
  return `'${networkOf(`' + ${slice} + '`)}'`;
}

/** CEL and JavaScript trim different sets of white space, and agree on these characters. */
const PLAIN_TEXT = /^[ -~\t\n]*$/;
/** Far more than any real list, and short enough for the API server's limit on the cost of CEL. */
const MAX_LIST_LENGTH = 4096;

/** Whether a network list is one that CEL is sure to read as Berth does. */
export function isPlain(list: string): string {
  return `size(${list}) <= ${MAX_LIST_LENGTH} && ${list}.matches(r'${PLAIN_TEXT.source}')`;
}

export function hasPlainNetworks(pod: Pod): boolean {
  const list = annotationOf(pod, NETWORKS_ANNOTATION) ?? '';
  return list.length <= MAX_LIST_LENGTH && PLAIN_TEXT.test(list);
}

/** The start of each URL in a list that is a slice's, up to the end of the slice's name. */
function sliceUrlsIn(list: string): string {
  return `${list}.findAll(r'(^|,)[^/,]*://${SERVICE_PREFIX}${SLICE_NAME_PATTERN}')`;
}

/** Whether a list, or one URL, names a slice other than this one. */
export function namesOtherSlice(list: string, slice: string): string {
  return `${sliceUrlsIn(list)}.exists(start, !start.endsWith('://${SERVICE_PREFIX}' + ${slice}))`;
}

const [SLICE, SERVICE] = [label(SLICE_LABEL), annotation(SERVICE_ANNOTATION)];
export const NETWORKS = annotation(NETWORKS_ANNOTATION);

export const ASKS_FOR_SLICE = `${SERVICE}.startsWith('${SERVICE_PREFIX}') || size(${sliceUrlsIn(NETWORKS)}) > 0`;

export function asksForOtherSlice(slice: string): string {
  return (
    `(${SERVICE}.startsWith('${SERVICE_PREFIX}') && ${SERVICE} != '${SERVICE_PREFIX}' + ${slice} || ` +
    `${NETWORKS} != ${networkUrl(slice)} && ${namesOtherSlice(NETWORKS, slice)})`
  );
}

/** Whether a pod has all five keys of the slice that its own label names, and none of another. */
export const HAS_KEYS = [
  `${label(POD_TYPE_LABEL)} == 'app'`,
  `${SLICE} != ''`,
  `${annotation(STATUS_ANNOTATION)} == 'injected'`,
  `${SERVICE} == '${SERVICE_PREFIX}' + ${SLICE}`,
  `(${NETWORKS} == ${networkUrl(SLICE)} || ${isPlain(NETWORKS)}` +
    ` && ${NETWORKS}.split(',').exists(url, url.trim() == ${networkUrl(SLICE)})` +
    ` && !${namesOtherSlice(NETWORKS, SLICE)})`,
].join(' && ');
