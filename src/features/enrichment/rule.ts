import { POD_CREATE, type AdmissionRule, type MatchCondition } from '../../admission/rule.js';
import { nodeNameOf } from '../../kube/pod.js';
import { DIALECTS } from './keys.js';
import { addressKeysOf } from './pods.js';

const hasNode: MatchCondition = {
  name: 'has-node',
  expression: "has(object.spec.nodeName) && object.spec.nodeName != ''",
  holds: ({ object }) => nodeNameOf(object) !== undefined,
};

const hasEnableLabel: MatchCondition = {
  name: 'has-enable-label',
  expression:
    'has(object.metadata.labels) && ' +
    `[${DIALECTS.map(({ enableLabel }) => `'${enableLabel}'`).join(', ')}].exists(key, ` +
    "key in object.metadata.labels && object.metadata.labels[key] == 'true')",
  holds: ({ object }) => addressKeysOf(object).length > 0,
};

export const enrichmentRule = {
  feature: 'enrichment',
  routes: ['/mutate/enrichment'],
  optIn: { label: 'berth.dev/enrichment', values: ['enabled'] },
  entries: [
    {
      name: 'enrichment-pods',
      valuesKey: 'enrichmentPods',
      ...POD_CREATE,
      failurePolicy: 'Ignore',
      timeoutSeconds: 5,
      conditions: [hasNode, hasEnableLabel],
    },
    // A Binding has none of its pod's labels, so every pod of the namespace comes this way.
    {
      name: 'enrichment-bindings',
      valuesKey: 'enrichmentBindings',
      kinds: ['Binding'],
      operations: ['CREATE'],
      failurePolicy: 'Ignore',
      timeoutSeconds: 3,
    },
  ],
} as const satisfies AdmissionRule;
