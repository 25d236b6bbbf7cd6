/**
 * The slice rule for new pods, as MutatingAdmissionPolicies. `npm run generate` writes them into the
 * chart, and a differential test holds them to what the hook does. Where a policy is unsure it does
 * nothing, which leaves the pod to the webhook.
 */
import type { AdmissionRequest } from '../../admission/request.js';
import type { MatchCondition } from '../../admission/rule.js';
import { isMirrorPod, MIRROR_ANNOTATION } from '../../kube/pod.js';
import { apiVersionOf } from '../../kube/resources.js';
import { sliceSource } from './cluster-provider.js';
import {
  HAS_CONTROLLER,
  hasPlainNetworks,
  isPlainExpression,
  mayStayExpression,
  networkExpression,
  notInjectedByTemplate,
} from './conditions.js';
import {
  NETWORKS_ANNOTATION,
  POD_TYPE_LABEL,
  POLICY_MARK_LABEL,
  SERVICE_ANNOTATION,
  SERVICE_PREFIX,
  SLICE_LABEL,
  STATUS_ANNOTATION,
} from './keys.js';
import { reasons } from './reasons.js';

interface Expression {
  readonly name: string;
  readonly expression: string;
}

export interface SlicePolicy {
  /** Added to the name of the chart's objects. */
  readonly suffix: string;
  readonly paramKind?: { readonly apiVersion: string; readonly kind: string };
  readonly paramRef?: object;
  /**
   * The chart defines `variables.configured`: whether `slice.slices` has the namespace's slice, or has
   * it with this namespace as a member.
   */
  readonly configured: 'slice' | 'membership';
  readonly matchConditions: readonly Expression[];
  /** These come after `variables.slice` and `variables.configured`. */
  readonly variables: readonly Expression[];
  readonly patch: string;
}

export const SLICE_VARIABLE: Expression = {
  name: 'slice',
  expression: `namespaceObject.metadata.labels['${SLICE_LABEL}']`,
};

const notMirrorPod: MatchCondition = {
  name: 'not-mirror-pod',
  expression: `!object.metadata.?annotations[?'${MIRROR_ANNOTATION}'].hasValue()`,
  holds: ({ object }) => !isMirrorPod(object),
};

const CONDITIONS = [notInjectedByTemplate, notMirrorPod];
const matchConditions = CONDITIONS.map(({ name, expression }) => ({ name, expression }));

/** The variables that `injectionEdits` and the check for `label-conflict` come to. */
function variablesFor(isMember: string): Expression[] {
  const labelOr = (key: string, otherwise: string): string =>
    `object.metadata.?labels[?'${key}'].orValue(${otherwise})`;
  return Object.entries({
    ours: networkExpression('variables.slice'),
    list: `object.metadata.?annotations[?'${NETWORKS_ANNOTATION}'].orValue('')`,
    urls: "variables.list.split(',').map(url, url.trim()).filter(url, url != '')",
    kept: `variables.urls.filter(url, ${mayStayExpression('url', 'variables.slice')})`,
    networks:
      "!(variables.ours in variables.kept) ? (variables.kept + [variables.ours]).join(',') : " +
      "size(variables.kept) == size(variables.urls) ? variables.list : variables.kept.join(',')",
    conflicts:
      `${HAS_CONTROLLER} && (${labelOr(POD_TYPE_LABEL, "'app'")} != 'app' || ` +
      `${labelOr(SLICE_LABEL, 'variables.slice')} != variables.slice)`,
    inject: `${isMember} && !variables.conflicts && ${isPlainExpression('variables.list')}`,
  }).map(([name, expression]) => ({ name, expression }));
}

const pointerTo = (map: string, key: string): string =>
  `'/metadata/${map}/${key.replace('/', '~1')}'`;

function writes(map: 'labels' | 'annotations', values: Record<string, string>): string {
  const create = `JSONPatch{op: 'add', path: '/metadata/${map}', value: {}}`;
  const additions = Object.entries(values).map(
    ([key, value]) => `JSONPatch{op: 'add', path: ${pointerTo(map, key)}, value: ${value}}`,
  );
  return `(has(object.metadata.${map}) ? [] : [${create}]) + [${additions.join(', ')}]`;
}

const INJECTION = [
  writes('annotations', {
    [STATUS_ANNOTATION]: "'injected'",
    [SERVICE_ANNOTATION]: `'${SERVICE_PREFIX}' + variables.slice`,
    [NETWORKS_ANNOTATION]: 'variables.networks',
  }),
  writes('labels', {
    [POD_TYPE_LABEL]: "'app'",
    [SLICE_LABEL]: 'variables.slice',
    [POLICY_MARK_LABEL]: 'variables.slice',
  }),
].join(' + ');

/** The webhook's condition trusts the mark, so the policy that needs no parameters removes a stale one. */
const UNMARKING =
  `object.metadata.?labels[?'${POLICY_MARK_LABEL}'].orValue(variables.slice) == variables.slice ? [] : ` +
  `[JSONPatch{op: 'remove', path: ${pointerTo('labels', POLICY_MARK_LABEL)}}]`;

const SLICE_CONFIG = 'params.?status.?sliceConfig';

/**
 * There are two, because the API server does not know a custom resource's objects for some seconds
 * after it starts, and configured slices need not wait for that.
 */
export const SLICE_POLICIES: readonly SlicePolicy[] = [
  {
    suffix: '',
    configured: 'membership',
    matchConditions,
    variables: variablesFor('variables.configured'),
    patch: `variables.inject ? ${INJECTION} : ${UNMARKING}`,
  },
  {
    suffix: '-kubeslice',
    paramKind: { apiVersion: apiVersionOf(sliceSource.resource), kind: sliceSource.resource.kind },
    paramRef: { namespace: sliceSource.namespace, selector: {}, parameterNotFoundAction: 'Allow' },
    configured: 'slice',
    matchConditions: [
      {
        name: 'lists-namespace',
        expression:
          `request.namespace in ${SLICE_CONFIG}.?namespaceIsolationProfile.?applicationNamespaces.orValue([]) && ` +
          `${SLICE_CONFIG}.?sliceOverlayNetworkDeploymentMode.orValue('') in ['', 'single-network']`,
      },
      ...matchConditions,
    ],
    variables: variablesFor('params.metadata.name == variables.slice && !variables.configured'),
    patch: `variables.inject ? ${INJECTION} : []`,
  },
];

/** Whether a policy injects a pod that its selectors match, and for which the hook gives `reasonCode`. */
export function policyInjects(request: AdmissionRequest, reasonCode: string): boolean {
  // CEL cannot see a pod's owner, so the webhook undoes an injection that the selector forbids.
  const onSlice = [reasons.injected, reasons['already-injected'], reasons['selector-conflict']];
  return (
    request.target === 'Pod' &&
    onSlice.some(({ code }) => code === reasonCode) &&
    CONDITIONS.every((condition) => condition.holds(request)) &&
    hasPlainNetworks(request.object)
  );
}
