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
  'no-room-elsewhere': {
    summary: "The nodes that are known to be cooler have too little room for the hot nodes' pods.",
  },
  'too-many-to-avoid': {
    summary:
      'More nodes should be avoided than loadAware.maxNodes allows, and naming only some would send their pods to the rest.',
    remedy: 'Raise loadAware.maxNodes.',
  },
  'has-own-preferences': {
    summary: 'The pod has preferred node affinity of its own, which more terms would weaken.',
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
