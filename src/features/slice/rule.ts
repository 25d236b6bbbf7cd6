import { POD_CREATE, type AdmissionRule } from '../../admission/rule.js';
import {
  notInjectedByTemplate,
  notInjectedByTemplateOrPolicy,
  ownerMayForbidLabels,
} from './conditions.js';
import {
  NETWORKS_ANNOTATION,
  POLICY_MARK_LABEL,
  SLICE_EXCLUDE_LABEL,
  SLICE_LABEL,
} from './keys.js';

const PODS = {
  name: 'slice-pods',
  valuesKey: 'slicePods',
  ...POD_CREATE,
  failurePolicy: 'Fail',
  timeoutSeconds: 10,
} as const;

export const sliceRule = {
  feature: 'slice',
  routes: ['/mutate/slice', '/mutate-webhook'],
  optIn: { label: SLICE_LABEL },
  excludeLabel: SLICE_EXCLUDE_LABEL,
  // To Berth this list is empty, and the admission policy leaves it to the webhook.
  probe: { annotations: { [NETWORKS_ANNOTATION]: '\u00a0' } },
  entries: [
    // One entry alone fails closed, so that the emergency exit on it lets every pod start.
    { ...PODS, withPolicy: false, conditions: [notInjectedByTemplate] },
    { ...PODS, withPolicy: true, conditions: [notInjectedByTemplateOrPolicy] },
    // Undoes what the policy wrote, if the pod's controller selects against it.
    {
      name: 'slice-policy-pods',
      valuesKey: 'slicePolicyPods',
      ...POD_CREATE,
      failurePolicy: 'Ignore',
      timeoutSeconds: 3,
      withPolicy: true,
      objectSelector: [{ key: POLICY_MARK_LABEL, operator: 'Exists' }],
      conditions: [ownerMayForbidLabels],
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
