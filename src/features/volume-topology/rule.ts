import { POD_CREATE, type AdmissionRule, type MatchCondition } from '../../admission/rule.js';
import { annotationOf } from '../../kube/metadata.js';
import { volumeReferencesOf } from '../../kube/volume-terms.js';
import { PINNED_TERMS_ANNOTATION, POLICY_LABEL, POLICIES } from './keys.js';

/** A copy of a pinned pod may have lost its claims, and must then lose its pin too. */
const hasClaim: MatchCondition = {
  name: 'has-claim',
  expression:
    'has(object.spec.volumes) && ' +
    'object.spec.volumes.exists(volume, has(volume.persistentVolumeClaim) || has(volume.ephemeral)) || ' +
    `has(object.metadata.annotations) && '${PINNED_TERMS_ANNOTATION}' in object.metadata.annotations`,
  holds: ({ object }) =>
    volumeReferencesOf(object).length > 0 ||
    annotationOf(object, PINNED_TERMS_ANNOTATION) !== undefined,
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
