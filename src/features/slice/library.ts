/** The slice feature as plain functions, under the names that KubeSlice gives them. */
import { creationOf } from '../../admission/creation.js';
import { Engine } from '../../admission/engine.js';
import type { Outcome } from '../../admission/outcome.js';
import { podOf } from '../../admission/request.js';
import { DEFAULT_EXCLUDED_NAMESPACES } from '../../admission/scope.js';
import { noTrace } from '../../admission/trace.js';
import { settle, type Verdict } from '../../admission/verdict.js';
import type { PatchOperation } from '../../kube/json-patch.js';
import { labelOf } from '../../kube/metadata.js';
import { isLabelValue } from '../../kube/names.js';
import { asObject } from '../../kube/unchecked.js';
import { providerSliceHook } from './hook.js';
import { SLICE_LABEL } from './keys.js';
import { injectPod } from './pod.js';
import { providerReader } from './provider-reader.js';
import type { SliceInfoProvider } from './provider.js';
import { reasons } from './reasons.js';
import { sliceRule } from './rule.js';
import { injectWorkload } from './workload.js';

export interface DecisionOptions {
  /** Defaults to the object's own. */
  readonly namespace?: string;
  /** Defaults to `kube-system`, `kubeslice-system` and `spire`. */
  readonly excludeNamespaces?: readonly string[];
}

/** `reason` is one of the documented reason codes, and `message` says the same in a sentence. */
export type SliceDecision =
  | {
      readonly required: true;
      readonly slice: string;
      readonly reason: string;
      readonly message: string;
    }
  | { readonly required: false; readonly reason: string; readonly message: string };

/** Whether creating this Pod or workload calls for an injection. It needs `apiVersion` and `kind`. */
export async function mutationRequired(
  object: object,
  provider: SliceInfoProvider,
  options: DecisionOptions = {},
): Promise<SliceDecision> {
  const { namespace, excludeNamespaces = DEFAULT_EXCLUDED_NAMESPACES } = options;
  const creation = creationOf(asObject(object) ?? {}, '');
  const request = { ...creation, namespace: namespace ?? creation.namespace };
  const engine = new Engine([providerSliceHook(provider, 'enforce')], { excludeNamespaces });
  const admission = await engine.admit(request, providerReader(provider));
  const [{ reason, message }] = admission.verdicts as [Verdict];
  const slice = labelOf(podOf({ ...request, object: admission.object }), SLICE_LABEL) ?? '';
  return reason === reasons.injected
    ? { required: true, slice, reason: reason.code, message }
    : { required: false, reason: reason.code, message };
}

/** The JSON Patch that puts a pod on a slice. Empty if it is there, or cannot safely be put there. */
export function mutatePod(pod: object, slice: string): PatchOperation[] {
  return [...verdictOn(pod, injectPod(pod, validSlice(slice), 'unknown', noTrace)).operations];
}

/** Likewise for a workload. On an update pass `stored` too, so that no rollout is started. */
export type WorkloadMutator = (
  workload: object,
  slice: string,
  stored?: object,
) => PatchOperation[];

const mutateWorkload: WorkloadMutator = (workload, slice, stored) => {
  const outcome = injectWorkload(workload, stored, validSlice(slice), noTrace);
  return [...verdictOn(workload, outcome).operations];
};

// The three kinds keep their template and selector in the same places.
export const mutateDeployment: WorkloadMutator = mutateWorkload;
export const mutateStatefulSet: WorkloadMutator = mutateWorkload;
export const mutateDaemonSet: WorkloadMutator = mutateWorkload;

function verdictOn(object: object, outcome: Outcome): Verdict {
  return settle(sliceRule.feature, 'enforce', outcome, object).verdict;
}

function validSlice(slice: string): string {
  if (typeof slice === 'string' && slice !== '' && isLabelValue(slice)) return slice;
  throw new TypeError(
    `${JSON.stringify(slice)} cannot name a slice, because it is not a label value`,
  );
}
