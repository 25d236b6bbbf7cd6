import { defineReasons } from '../../runtime/reasons.js';

export const reasons = defineReasons({
  'pool-selected': { summary: 'A node pool can take the pod.' },
  'no-pool-fits': {
    summary: "No node pool meets the pod's hard constraints.",
    remedy: 'Add or widen a pool, raise its limits, or change the pod.',
  },
  'pod-unsatisfiable': {
    summary: "The pod's hard constraints contradict each other or its volumes.",
    remedy: 'Remove one side of the contradiction; no pool or node can meet both.',
  },
  'pool-not-judged': {
    summary:
      'The answer depends on an unsettled claim, an unknown device or other pods, or takes too long to work out.',
  },
  'not-provisionable': {
    summary:
      'The pod has a node, is nominated for one or tied to one, or belongs to a DaemonSet or a Node.',
  },
});
