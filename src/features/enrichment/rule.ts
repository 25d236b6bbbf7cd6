import { POD_CREATE, type AdmissionRule, type MatchCondition } from '../../admission/rule.js';
import type { BerthKey } from '../../kube/berth-keys.js';
import { hasLabel } from '../../kube/label-selector.js';
import { nodeNameOf } from '../../kube/pod.js';
import { ADDRESS_ANNOTATIONS, DEFAULT_NODE_LABELS, DOMAINS } from './keys.js';
import { addressKeysOf } from './pods.js';
import { fieldPathOf, readersOf } from './variables.js';

/** The chart's conditions are fixed text, so they cannot follow `enrichment.nodeLabels`. */
const AWAITED_KEYS = [...ADDRESS_ANNOTATIONS, ...DEFAULT_NODE_LABELS];

const celHasLabel = (key: string): string =>
  `'${key}' in object.metadata.labels && object.metadata.labels['${key}'] == 'true'`;

const celReads = (field: string): string =>
  `has(object.spec.${field}) && object.spec.${field}.exists(container, ` +
  'has(container.env) && container.env.exists(variable, ' +
  'has(variable.valueFrom) && has(variable.valueFrom.fieldRef) && ' +
  'has(variable.valueFrom.fieldRef.fieldPath) && ' +
  `variable.valueFrom.fieldRef.fieldPath in ${JSON.stringify(AWAITED_KEYS.map(fieldPathOf))}))`;

/** It tests the enable labels too, which a selector could do only with an entry for each. */
export const readsIntoVariable: MatchCondition = {
  name: 'reads-into-variable',
  expression:
    'has(object.metadata.labels) && ' +
    `(${DOMAINS.map(({ enableLabel }) => celHasLabel(enableLabel)).join(' || ')}) && ` +
    `(${celReads('containers')} || ${celReads('initContainers')})`,
  holds: ({ object }) =>
    addressKeysOf(object).length > 0 && readersOf(object, AWAITED_KEYS).length > 0,
};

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

const [ZNCDATA, KUBEDOOP] = DOMAINS;

export const enrichmentRule = {
  feature: 'enrichment',
  routes: ['/mutate/enrichment'],
  optIn: { label: 'berth.dev/enrichment' satisfies BerthKey, values: ['enabled'] },
  probe: {
    labels: { [ZNCDATA.enableLabel]: 'true' },
    spec: { nodeName: 'berth-check-no-such-node' },
  },
  entries: [
    // A variable is read once, so the controller would come too late. The pod is held here even if
    // it has no node yet, because its Binding cannot be told from those of other pods.
    {
      name: 'enrichment-variables',
      valuesKey: 'enrichmentVariables',
      ...POD_CREATE,
      failurePolicy: 'Fail',
      exception: true,
      timeoutSeconds: 10,
      conditions: [readsIntoVariable],
    },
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
