import { POD_CREATE, type AdmissionRule, type MatchCondition } from '../../admission/rule.js';
import { volumeReferencesOf } from '../../kube/volume-terms.js';
import { POLICY_LABEL, POLICIES } from './keys.js';

const hasClaim: MatchCondition = {
  name: 'has-claim',
  expression:
    'has(object.spec.volumes) && ' +
    'object.spec.volumes.exists(volume, has(volume.persistentVolumeClaim) || has(volume.ephemeral))',
  holds: ({ object }) => volumeReferencesOf(object).length > 0,
};

export const volumeTopologyRule = {
  feature: 'volume-topology',
  routes: ['/mutate/volume-topology'],
  optIn: { label: POLICY_LABEL, values: POLICIES },
  late: true,
  probe: {
    spec: {
      volumes: [
        { name: 'data', persistentVolumeClaim: { claimName: 'berth-check-no-such-claim' } },
      ],
    },
  },
  entries: [
    {
      name: 'volume-topology',
      valuesKey: 'volumeTopology',
      ...POD_CREATE,
      failurePolicy: 'Ignore',
      timeoutSeconds: 5,
      objectSelector: [{ key: POLICY_LABEL, operator: 'NotIn', values: ['disabled'] }],
      conditions: [hasClaim],
    },
  ],
} as const satisfies AdmissionRule;
