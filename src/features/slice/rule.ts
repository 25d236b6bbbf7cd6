import { POD_CREATE, type AdmissionRule } from '../../admission/rule.js';
import { SLICE_EXCLUDE_LABEL, SLICE_LABEL } from './keys.js';

export const sliceRule = {
  feature: 'slice',
  routes: ['/mutate/slice', '/mutate-webhook'],
  optIn: { label: SLICE_LABEL },
  excludeLabel: SLICE_EXCLUDE_LABEL,
  entries: [
    {
      name: 'slice-pods',
      valuesKey: 'slicePods',
      ...POD_CREATE,
      failurePolicy: 'Fail',
      timeoutSeconds: 10,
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
