import type { StringMap } from '../kube/json.js';
import { labelOf } from '../kube/metadata.js';
import type { KubeObject } from '../kube/objects.js';
import { isMirrorPod } from '../kube/pod.js';
import { entryOf } from '../kube/unchecked.js';
import type { Outcome } from './outcome.js';
import { engineReasons as reasons } from './reasons.js';
import { isWorkload, podOf, type AdmissionRequest } from './request.js';
import {
  EXCLUDE_LABEL,
  handlesKind,
  matchesResource,
  MODE_LABEL,
  type OptIn,
  type Scope,
} from './rule.js';
import type { Trace } from './trace.js';

export const DEFAULT_EXCLUDED_NAMESPACES: readonly string[] = [
  'kube-system',
  'kubeslice-system',
  'spire',
];

/** The outcome when a request is outside a feature's rule. It needs no lookup. */
export function checkScope(
  request: AdmissionRequest,
  scope: Scope,
  excludedNamespaces: ReadonlySet<string>,
  trace: Trace,
): Outcome | undefined {
  const { target, namespace } = request;
  if (!trace.check('the feature handles this kind', handlesKind(scope, request))) {
    return { reason: reasons['unsupported-kind'] };
  }
  if (!scope.entries.some((entry) => matchesResource(entry, request))) {
    return { reason: reasons['unsupported-operation'] };
  }
  if (
    target === 'Pod' &&
    !trace.check('the pod is not a mirror pod', !isMirrorPod(request.object))
  ) {
    return { reason: reasons['mirror-pod'] };
  }
  if (namespace === '') return { reason: reasons['no-namespace'] };
  if (
    !trace.check(
      `namespace ${namespace} is not in excludeNamespaces`,
      !excludedNamespaces.has(namespace),
    )
  ) {
    return {
      reason: reasons['namespace-excluded'],
      detail: `Namespace ${namespace} is in excludeNamespaces.`,
    };
  }
  return undefined;
}

/** The outcome when the pod, its template or its workload has an exclude label. */
export function checkExcludeLabels(
  request: AdmissionRequest,
  scope: Scope,
  trace: Trace,
): Outcome | undefined {
  const onPod = excludingLabel(podOf(request), scope);
  if (!trace.check('the pod has no exclude label', onPod === undefined)) {
    return { reason: reasons['excluded-by-label'], detail: `The pod has the label ${onPod}=true.` };
  }
  if (!isWorkload(request)) return undefined;
  const onWorkload = excludingLabel(request.object, scope);
  if (trace.check('the workload has no exclude label', onWorkload === undefined)) return undefined;
  return {
    reason: reasons['excluded-workload-only'],
    detail: `Its pods are excluded only if the pod template has ${onWorkload}=true too.`,
  };
}

function excludingLabel(object: KubeObject | undefined, scope: Scope): string | undefined {
  return [EXCLUDE_LABEL, scope.excludeLabel].find((key) => key && labelOf(object, key) === 'true');
}

export function isOptedIn(
  { label, values }: OptIn,
  namespaceLabels: StringMap | undefined,
): boolean {
  const value = entryOf(namespaceLabels, label);
  return value !== undefined && (values?.includes(value) ?? true);
}

export function isAudited(namespaceLabels: StringMap | undefined): boolean {
  return entryOf(namespaceLabels, MODE_LABEL) === 'audit';
}

/** The outcome when a namespace has not opted in. `labels` is undefined if it does not exist. */
export function checkOptIn(
  optIn: OptIn,
  namespace: string,
  labels: StringMap | undefined,
  trace: Trace,
): Outcome | undefined {
  if (!trace.check(`namespace ${namespace} exists`, labels !== undefined)) {
    return {
      reason: reasons['namespace-not-found'],
      detail: `Namespace ${namespace} was not found.`,
    };
  }
  const wanted = `${optIn.label}=${optIn.values?.[0] ?? '<name>'}`;
  if (trace.check(`namespace ${namespace} has the label ${optIn.label}`, isOptedIn(optIn, labels)))
    return undefined;
  const remedy = `kubectl label --overwrite namespace ${namespace} ${wanted}`;
  const value = entryOf(labels, optIn.label);
  return value === undefined
    ? {
        reason: reasons['namespace-not-opted-in'],
        detail: `Namespace ${namespace} has no label ${optIn.label}.`,
        remedy,
      }
    : {
        reason: reasons['opt-in-value-unknown'],
        detail: `Namespace ${namespace} has ${optIn.label}=${value}, not ${optIn.values?.join(' or ')}.`,
        remedy,
      };
}
