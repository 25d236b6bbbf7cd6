import { POD_CREATE, type AdmissionRule, type MatchCondition } from '../../admission/rule.js';
import { hasLabel } from '../../kube/label-selector.js';
import { nodeNameOf } from '../../kube/pod.js';
import { DIALECTS } from './keys.js';

const hasNode: MatchCondition = {
  name: 'has-node',
  expression: "has(object.spec.nodeName) && object.spec.nodeName != ''",
  holds: ({ object }) => nodeNameOf(object) !== undefined,
};

const PODS = {
  valuesKey: 'enrichmentPods',
  ...POD_CREATE,
  failurePolicy: 'Ignore',
  timeoutSeconds: 5,
  conditions: [hasNode],
} as const;

const [ZNCDATA, KUBEDOOP] = DIALECTS;

export const enrichmentRule = {
  feature: 'enrichment',
  routes: ['/mutate/enrichment'],
  optIn: { label: 'berth.dev/enrichment', values: ['enabled'] },
  probe: {
    labels: { [ZNCDATA.enableLabel]: 'true' },
    spec: { nodeName: 'berth-check-no-such-node' },
  },
  entries: [
    // A selector cannot ask for either of two labels, so each has an entry.
    { ...PODS, name: 'enrichment-pods', objectSelector: [hasLabel(ZNCDATA.enableLabel, 'true')] },
    {
      ...PODS,
      name: 'enrichment-kubedoop-pods',
      objectSelector: [
        hasLabel(KUBEDOOP.enableLabel, 'true'),
        { key: ZNCDATA.enableLabel, operator: 'NotIn', values: ['true'] },
      ],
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
