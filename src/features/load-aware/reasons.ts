import { defineReasons } from '../../runtime/reasons.js';

export const reasons = defineReasons({
  'avoids-hot-nodes': { summary: 'The pod was given a preference against the hottest nodes.' },
  'already-avoids-hot-nodes': {
    summary: 'The pod already has the preference against the hottest nodes.',
  },
  'no-hot-nodes': { summary: 'No node with fresh usage is above a threshold.' },
  'load-is-even': {
    summary: 'Of the nodes that the pod can run on, no hot one stands out from the rest.',
  },
  'has-own-preferences': {
    summary:
      'The pod has several preferred node-affinity terms, and more terms would shift the balance between them.',
  },
  'no-fresh-metrics': {
    summary:
      'No node has a NodeMetric with fresh usage, so the pod is placed without regard to load.',
    remedy: 'Check that kubectl top nodes works, and that kubectl get nodemetrics shows usage.',
    warn: true,
  },
  'runs-on-every-node': { summary: 'The pod belongs to a DaemonSet, which has chosen its node.' },
  'applied-with-preferences': {
    summary:
      'The pod is applied from a manifest that has preferred node affinity. After a new term, the next apply would fail.',
  },
  'already-has-node': { summary: 'The pod has a nodeName, so the scheduler never sees it.' },
});
