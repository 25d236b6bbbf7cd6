import { stringAt, type StringMap } from '../kube/json.js';
import { labelOf } from '../kube/metadata.js';
import type { KubeObject } from '../kube/objects.js';
import { isMirrorPod } from '../kube/pod.js';
import type { Hook, OptIn } from './hook.js';
import type { Outcome } from './outcome.js';
import { engineReasons as reasons } from './reasons.js';
import { isWorkload, podOf, type AdmissionRequest } from './request.js';
import type { Trace } from './trace.js';

/** Set to `true` on a pod or template, it opts out of every feature. */
export const EXCLUDE_LABEL = 'berth.dev/exclude';

export const DEFAULT_EXCLUDED_NAMESPACES: readonly string[] = [
  'kube-system',
  'kubeslice-system',
  'spire',
];

type HookScope = Pick<Hook, 'targets' | 'excludeLabel' | 'withdraw'>;

/** The outcome when a request is none of a hook's business. It needs no lookup. */
export function checkScope(
  request: AdmissionRequest,
  hook: HookScope,
  excludedNamespaces: ReadonlySet<string>,
  trace: Trace,
): Outcome | undefined {
  const { target, operation, namespace } = request;
  if (
    !trace.check(
      'the feature handles this kind',
      target !== undefined && hook.targets.includes(target),
    )
  ) {
    return { reason: reasons['unsupported-kind'] };
  }
  if (operation !== 'CREATE' && !(operation === 'UPDATE' && isWorkload(request))) {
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
  return checkExcludeLabels(request, hook, trace);
}

function checkExcludeLabels(
  request: AdmissionRequest,
  hook: HookScope,
  trace: Trace,
): Outcome | undefined {
  const onPod = excludingLabel(podOf(request), hook.excludeLabel);
  if (!trace.check('the pod has no exclude label', onPod === undefined)) {
    const withdrawal = isWorkload(request) ? hook.withdraw?.(request) : undefined;
    return (
      withdrawal ?? {
        reason: reasons['excluded-by-label'],
        detail: `The pod has the label ${onPod}=true.`,
      }
    );
  }
  if (!isWorkload(request)) return undefined;
  const onWorkload = excludingLabel(request.object, hook.excludeLabel);
  if (trace.check('the workload has no exclude label', onWorkload === undefined)) return undefined;
  return {
    reason: reasons['excluded-workload-only'],
    detail: `Its pods are excluded only if the pod template has ${onWorkload}=true too.`,
  };
}

function excludingLabel(
  object: KubeObject | undefined,
  featureLabel: string | undefined,
): string | undefined {
  if (labelOf(object, EXCLUDE_LABEL) === 'true') return EXCLUDE_LABEL;
  return featureLabel !== undefined && labelOf(object, featureLabel) === 'true'
    ? featureLabel
    : undefined;
}

export function isOptedIn(
  { label, values }: OptIn,
  namespaceLabels: StringMap | undefined,
): boolean {
  const value = stringAt(namespaceLabels, label);
  return value !== undefined && (values?.includes(value) ?? true);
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
  const value = stringAt(labels, optIn.label);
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
