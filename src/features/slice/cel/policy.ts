/**
 * The slice rule for new pods, as MutatingAdmissionPolicies. `npm run generate` writes them into the
 * chart, and a differential test holds them to what the hook does. Where a policy is unsure it does
 * nothing, which leaves the pod to the webhook.
 */
import type { AdmissionRequest } from '../../../admission/request.js';
import { controllerOf, labelOf } from '../../../kube/metadata.js';
import { isMirrorPod, MIRROR_ANNOTATION } from '../../../kube/pod.js';
import { apiVersionOf } from '../../../kube/resources.js';
import { sliceSource } from '../cluster-provider.js';
import {
  NETWORKS_ANNOTATION,
  OWN_LABELS_ANNOTATION,
  POD_TYPE_LABEL,
  POLICY_LABELS,
  POLICY_MARK_LABEL,
  SERVICE_ANNOTATION,
  SERVICE_PREFIX,
  SLICE_LABEL,
  STATUS_ANNOTATION,
} from '../keys.js';
import { OWNER_KINDS } from '../owners.js';
import { reasons } from '../reasons.js';
import { hasKeys, isUnchecked } from './conditions.js';
import {
  annotation,
  asksForOtherSlice,
  HAS_KEYS,
  hasController,
  hasPlainNetworks,
  isPlain,
  label,
  named,
  NAMESPACE_SLICE,
  namesOtherSlice,
  NETWORKS,
  networkUrl,
  type NamedExpression,
} from './expressions.js';

export interface SlicePolicy {
  /** Added to the name of the chart's objects. */
  readonly suffix: string;
  readonly operation: 'CREATE' | 'UPDATE';
  /** In place of the labels by which the entry for pods selects them. */
  readonly requiredLabel?: string;
  /** The chart installs it only where this kind is served. */
  readonly paramKind?: { readonly apiVersion: string; readonly kind: string };
  readonly paramRef?: object;
  /**
   * The chart defines `variables.configured`: whether `slice.slices` has the namespace's slice, or has
   * it with this namespace as a member.
   */
  readonly configured?: 'slice' | 'membership';
  readonly matchConditions: readonly NamedExpression[];
  /** These come after `variables.slice` and `variables.configured`. */
  readonly variables: readonly NamedExpression[];
  readonly patch: string;
}

export const SLICE_VARIABLE: NamedExpression = { name: 'slice', expression: NAMESPACE_SLICE };

const NOT_MIRROR_POD = `!object.metadata.?annotations[?'${MIRROR_ANNOTATION}'].hasValue()`;

const isInjectedByTemplate = (slice: string): string =>
  `${label(SLICE_LABEL)} == ${slice} && ${hasController()} && ${HAS_KEYS}`;

/** The variables that `injectPod` comes to. The API server evaluates only those that it needs. */
function variablesFor(isMember: string): NamedExpression[] {
  const isBuiltIn = `owner.?kind.orValue('') in ${JSON.stringify(OWNER_KINDS)}`;
  return named({
    done: isInjectedByTemplate('variables.slice'),
    controlled: hasController(),
    asksForOther: asksForOtherSlice('variables.slice'),
    ours: networkUrl('variables.slice'),
    list: NETWORKS,
    urls: "variables.list.split(',').map(url, url.trim()).filter(url, url != '')",
    kept: `variables.urls.filter(url, !${namesOtherSlice('url', 'variables.slice')})`,
    networks:
      "!(variables.ours in variables.kept) ? (variables.kept + [variables.ours]).join(',') : " +
      "size(variables.kept) == size(variables.urls) ? variables.list : variables.kept.join(',')",
    ownLabels:
      `${JSON.stringify(POLICY_LABELS)}.filter(key, object.metadata.?labels[?key].hasValue())` +
      ".map(key, key + '=' + object.metadata.labels[key]).join(',')",
    conflicts:
      `variables.controlled && (${label(POD_TYPE_LABEL, "'app'")} != 'app' || ` +
      `${label(SLICE_LABEL, 'variables.slice')} != variables.slice && ` +
      `!(variables.asksForOther && ${hasController('object', isBuiltIn)}))`,
    inject: `!variables.done && ${isMember} && !variables.conflicts && ${isPlain('variables.list')}`,
  });
}

type MapName = 'labels' | 'annotations';

const pointerTo = (map: MapName, key: string): string =>
  `'/metadata/${map}/${key.replace('/', '~1')}'`;
const adding = (map: MapName, key: string, value: string): string =>
  `[JSONPatch{op: 'add', path: ${pointerTo(map, key)}, value: ${value}}]`;
const removing = (map: MapName, key: string): string =>
  `(object.metadata.?${map}[?'${key}'].hasValue() ? [JSONPatch{op: 'remove', path: ${pointerTo(map, key)}}] : [])`;
const creating = (map: MapName): string =>
  `(has(object.metadata.${map}) ? [] : [JSONPatch{op: 'add', path: '/metadata/${map}', value: {}}])`;

const MAPS = `${creating('annotations')} + ${creating('labels')}`;
/**
 * The mark and the note send a controller's pod on to Berth, which reads that controller's selector.
 * A template that was copied from a pod has a mark already, and its controller may select on that.
 */
const MARK =
  `(variables.controlled ? ${adding('labels', POLICY_MARK_LABEL, label(POLICY_MARK_LABEL, 'variables.slice'))} + ` +
  `${adding('annotations', OWN_LABELS_ANNOTATION, 'variables.ownLabels')} : ` +
  `${adding('labels', POLICY_MARK_LABEL, 'variables.slice')})`;

const INJECTION = [
  MAPS,
  adding('annotations', STATUS_ANNOTATION, "'injected'"),
  adding('annotations', SERVICE_ANNOTATION, `'${SERVICE_PREFIX}' + variables.slice`),
  adding('annotations', NETWORKS_ANNOTATION, 'variables.networks'),
  adding('labels', POD_TYPE_LABEL, "'app'"),
  adding('labels', SLICE_LABEL, 'variables.slice'),
  MARK,
].join(' + ');

/**
 * Only the policy that needs no parameters is sure to run. So it marks a pod on another slice that it
 * cannot correct, and it removes a bare pod's stale mark, which the webhook's condition would trust.
 */
const LEFT_TO_BERTH =
  `!variables.done && variables.controlled && variables.asksForOther ? ${MAPS} + ${MARK} : ` +
  `variables.controlled || ${label(POLICY_MARK_LABEL, 'variables.slice')} == variables.slice ? [] : ${removing('labels', POLICY_MARK_LABEL)}`;

const SLICE_CONFIG = 'params.?status.?sliceConfig';

/**
 * While Berth is down, nobody checks a controller's selector. If that forbids a label which the policy
 * wrote, the controller releases the pod and makes another, and would do so without end. This policy
 * gives the released pod its own labels back, so the controller adopts it again and has enough.
 */
const RELEASE_POLICY: SlicePolicy = {
  suffix: '-released',
  operation: 'UPDATE',
  requiredLabel: POLICY_MARK_LABEL,
  matchConditions: named({
    unchecked: isUnchecked.expression,
    released: `${hasController('oldObject')} && !(${hasController()})`,
    'not-orphaned-on-delete': "!request.userInfo.username.endsWith(':generic-garbage-collector')",
  }),
  variables: named({ own: `${annotation(OWN_LABELS_ANNOTATION)}.split(',')` }),
  patch: [
    ...POLICY_LABELS.map((key) => {
      const pairs = `variables.own.filter(pair, pair.startsWith('${key}='))`;
      const value = `${pairs}[0].substring(${key.length + 1})`;
      return `(size(${pairs}) > 0 ? ${adding('labels', key, value)} : ${removing('labels', key)})`;
    }),
    removing('annotations', OWN_LABELS_ANNOTATION),
  ].join(' + '),
};

/**
 * Two inject, because the API server does not know a custom resource's objects for some seconds after
 * it starts, and configured slices need not wait for that.
 */
export const SLICE_POLICIES: readonly SlicePolicy[] = [
  {
    suffix: '',
    operation: 'CREATE',
    configured: 'membership',
    matchConditions: named({ 'not-mirror-pod': NOT_MIRROR_POD }),
    variables: variablesFor('variables.configured'),
    patch: `variables.inject ? ${INJECTION} : ${LEFT_TO_BERTH}`,
  },
  {
    suffix: '-kubeslice',
    operation: 'CREATE',
    paramKind: { apiVersion: apiVersionOf(sliceSource.resource), kind: sliceSource.resource.kind },
    paramRef: { namespace: sliceSource.namespace, selector: {}, parameterNotFoundAction: 'Allow' },
    configured: 'slice',
    matchConditions: named({
      'lists-namespace':
        `request.namespace in ${SLICE_CONFIG}.?namespaceIsolationProfile.?applicationNamespaces.orValue([]) && ` +
        `${SLICE_CONFIG}.?sliceOverlayNetworkDeploymentMode.orValue('') in ['', 'single-network']`,
      'not-injected': `!(${isInjectedByTemplate('params.metadata.name')})`,
      'not-mirror-pod': NOT_MIRROR_POD,
    }),
    variables: variablesFor('params.metadata.name == variables.slice && !variables.configured'),
    patch: `variables.inject ? ${INJECTION} : []`,
  },
  RELEASE_POLICY,
];

/** Whether a policy injects a pod that its selectors match, and for which the hook gives `reasonCode`. */
export function policyInjects({ target, object }: AdmissionRequest, reasonCode: string): boolean {
  if (target !== 'Pod' || isMirrorPod(object) || !hasPlainNetworks(object)) return false;
  const owner = controllerOf(object);
  const isCustom = owner !== undefined && !OWNER_KINDS.includes(owner.kind);
  if (reasonCode === reasons['already-injected'].code) return !(owner && hasKeys(object));
  if (isCustom && labelOf(object, SLICE_LABEL) !== undefined) return false;
  // CEL cannot see a pod's owner, so the webhook undoes an injection that the selector forbids.
  return [reasons.injected, reasons['selector-conflict']].some(({ code }) => code === reasonCode);
}
