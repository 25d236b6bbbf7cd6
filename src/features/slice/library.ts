/** The slice feature as plain functions, under the names that KubeSlice gives them. */
import type { Outcome } from '../../admission/outcome.js';
import type { PatchOperation } from '../../admission/patch.js';
import { checkScope, DEFAULT_EXCLUDED_NAMESPACES } from '../../admission/scope.js';
import { targetOf, type AdmissionRequest } from '../../admission/request.js';
import { noTrace } from '../../admission/trace.js';
import { settle, type Verdict } from '../../admission/verdict.js';
import { stringAt } from '../../kube/json.js';
import { isLabelValue } from '../../kube/names.js';
import { splitApiVersion } from '../../kube/resources.js';
import { providerSliceHook } from './hook.js';
import { injectPod, injectWorkload } from './injection.js';
import { findPlacement } from './placement.js';
import type { SliceInfoProvider } from './provider.js';
import { reasons } from './reasons.js';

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
  const kind = stringAt(object, 'kind') ?? '';
  const request: AdmissionRequest = {
    kind,
    target: targetOf(splitApiVersion(stringAt(object, 'apiVersion') ?? '').group, kind),
    operation: 'CREATE',
    namespace: options.namespace ?? stringAt(object, 'metadata', 'namespace') ?? '',
    object: object,
  };
  const hook = providerSliceHook(provider, 'enforce');
  const excluded = new Set(options.excludeNamespaces ?? DEFAULT_EXCLUDED_NAMESPACES);
  let outcome = checkScope(request, hook, excluded, noTrace);
  let slice = '';
  if (outcome === undefined) {
    const placement = await findPlacement(provider, request.namespace);
    slice = placement.slice;
    outcome = hook.decide(request, placement, noTrace);
  }
  const { reason, message } = verdictOn(object, outcome);
  return reason === reasons.injected
    ? { required: true, slice, reason: reason.code, message }
    : { required: false, reason: reason.code, message };
}

/** The JSON Patch that puts a pod on a slice. Empty if it is there, or cannot safely be put there. */
export function mutatePod(pod: object, slice: string): PatchOperation[] {
  return [...verdictOn(pod, injectPod(pod, validSlice(slice), noTrace)).operations];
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
  return settle({ name: 'slice', mode: 'enforce' }, outcome, object).verdict;
}

function validSlice(slice: string): string {
  if (typeof slice === 'string' && slice !== '' && isLabelValue(slice)) return slice;
  throw new TypeError(
    `${JSON.stringify(slice)} cannot name a slice, because it is not a label value`,
  );
}
