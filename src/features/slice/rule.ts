import { EXCLUDE_LABEL, POD_CREATE, type AdmissionRule } from '../../admission/rule.js';
import { hasLabel } from '../../kube/label-selector.js';
import {
  asksForSlice,
  isUnchecked,
  notInjectedByTemplate,
  notInjectedByTemplateOrPolicy,
} from './cel/conditions.js';
import {
  NETWORKS_ANNOTATION,
  POLICY_MARK_LABEL,
  SLICE_EXCLUDE_LABEL,
  SLICE_LABEL,
} from './keys.js';

/** The entry that every other pod depends on. The policies take their selectors from it. */
export const PODS_ENTRY = {
  name: 'slice-pods',
  valuesKey: 'slicePods',
  ...POD_CREATE,
  failurePolicy: 'Fail',
  timeoutSeconds: 10,
} as const;

/** These correct a pod that asks for another slice. They can fail open, because the guard then refuses it. */
const CORRECTION = {
  valuesKey: 'sliceCorrections',
  narrowedBy: PODS_ENTRY.valuesKey,
  ...POD_CREATE,
  failurePolicy: 'Ignore',
  timeoutSeconds: 3,
} as const;

const EXCLUDED = { ...CORRECTION, forExcludedPods: true, conditions: [asksForSlice] } as const;

export const sliceRule = {
  feature: 'slice',
  routes: ['/mutate/slice', '/mutate-webhook'],
  optIn: { label: SLICE_LABEL },
  excludeLabel: SLICE_EXCLUDE_LABEL,
  // A no-break space makes the policy skip the probe pod, so that the webhook is tested. The webhook trims it away.
  probe: { annotations: { [NETWORKS_ANNOTATION]: '\u00a0' } },
  entries: [
    // The policy sees the namespace, and so needs no help to tell which of these pods are wrong.
    {
      ...CORRECTION,
      name: 'slice-labelled-pods',
      withPolicy: false,
      forEachValue: true,
      objectSelector: [{ key: SLICE_LABEL, operator: 'Exists' }],
    },
    { ...PODS_ENTRY, withPolicy: false, conditions: [notInjectedByTemplate] },
    { ...PODS_ENTRY, withPolicy: true, conditions: [notInjectedByTemplateOrPolicy] },
    // Undoes what the policy wrote, if the pod's controller selects against it.
    {
      name: 'slice-policy-pods',
      valuesKey: 'slicePolicyPods',
      ...POD_CREATE,
      failurePolicy: 'Ignore',
      timeoutSeconds: 3,
      withPolicy: true,
      objectSelector: [{ key: POLICY_MARK_LABEL, operator: 'Exists' }],
      conditions: [isUnchecked],
    },
    // One for each label, because a selector cannot say "or".
    {
      ...EXCLUDED,
      name: 'slice-excluded-pods',
      objectSelector: [hasLabel(SLICE_EXCLUDE_LABEL, 'true')],
    },
    {
      ...EXCLUDED,
      name: 'slice-berth-excluded-pods',
      objectSelector: [hasLabel(EXCLUDE_LABEL, 'true')],
    },
    // This one can fail open, because the pods of a template that was missed are still injected.
    {
      name: 'slice-workloads',
      valuesKey: 'sliceWorkloads',
      kinds: ['Deployment', 'StatefulSet', 'DaemonSet'],
      operations: ['CREATE', 'UPDATE'],
      failurePolicy: 'Ignore',
      timeoutSeconds: 5,
    },
  ],
} as const satisfies AdmissionRule;
