import { POD_CREATE, type AdmissionRule } from '../../admission/rule.js';
import type { BerthKey } from '../../kube/berth-keys.js';
import { LOAD_AWARE_MARKER } from '../load-aware-term.js';

export const loadAwareRule = {
  feature: 'load-aware',
  routes: ['/mutate/load-aware'],
  optIn: { label: 'berth.dev/load-aware' satisfies BerthKey, values: ['enabled'] },
  late: true,
  // A stale term of ours is always replaced or removed.
  probe: {
    varies: true,
    spec: {
      affinity: {
        nodeAffinity: {
          preferredDuringSchedulingIgnoredDuringExecution: [
            { weight: 1, preference: { matchExpressions: [LOAD_AWARE_MARKER] } },
          ],
        },
      },
    },
  },
  entries: [
    {
      name: 'load-aware',
      valuesKey: 'loadAware',
      ...POD_CREATE,
      failurePolicy: 'Ignore',
      timeoutSeconds: 2,
    },
  ],
} as const satisfies AdmissionRule;
