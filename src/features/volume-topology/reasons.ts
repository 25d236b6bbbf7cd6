import { defineReasons } from '../../runtime/reasons.js';

export const reasons = defineReasons({
  pinned: { summary: "The volumes' topology was added to the pod's required node affinity." },
  'pinned-over-spread': {
    summary: 'The pod was pinned to its bound claims, although that may exceed its maxSkew.',
  },
  'already-pinned': { summary: 'The pod already rules out every node that a pin would.' },
  unpinned: { summary: 'The pod came with a pin that no longer holds, which was removed.' },
  'applied-with-affinity': {
    summary:
      'The pod is applied from a manifest that has required node affinity. After a pin, the next apply would fail.',
  },
  'topology-invalid': {
    summary:
      "A volume's or class's topology has a value that no label can have, so it adds nothing.",
    remedy: 'List each zone as a value of its own.',
    warn: true,
  },
  'no-claims': { summary: 'The pod has no claim and no generic ephemeral volume.' },
  'no-topology': { summary: "None of the pod's volumes has a zone or region to copy." },
  'disabled-by-label': {
    summary: 'The pod has the label berth.dev/volume-topology=disabled.',
    remedy: 'Remove the label.',
  },
  'policy-unknown': {
    summary: "The pod's berth.dev/volume-topology label has an unknown value.",
    remedy: 'Use disabled, enabled or override-spread.',
    warn: true,
  },
  'daemonset-pod': { summary: "A DaemonSet's pod is already tied to one node." },
  'node-already-chosen': {
    summary: 'The pod has a nodeName, so a pin could only make the kubelet refuse it.',
  },
  'claim-unsettled': {
    summary: 'A claim, its volume or its class is missing or in transition, so it adds nothing.',
    remedy: 'Create or repair the claim, then recreate the pod if it needs the pin.',
    warn: true,
  },
  'topology-conflict': {
    summary: "No node can satisfy all of the pod's volumes and its own node constraints.",
    remedy: "Use claims in one zone, and let the pod's selector and affinity include it.",
    warn: true,
  },
  'volume-unreachable': {
    summary: "No node is where one of the pod's volumes is.",
    remedy: 'Add a node there, or restore the volume from a snapshot where there are nodes.',
    warn: true,
    onlyInCommands: true,
  },
  'volume-nodes-unavailable': {
    summary: "Each node that can reach the pod's volumes is cordoned, not ready or tainted.",
    remedy: 'Uncordon or mend one of those nodes, tolerate its taint, or add a node beside them.',
    warn: true,
    onlyInCommands: true,
  },
  'too-many-terms': {
    summary: 'The pin would need more terms than volumeTopology.maxTerms.',
    remedy: "Raise volumeTopology.maxTerms, or simplify the pod's affinity.",
    warn: true,
  },
  'hard-spread': {
    summary: 'The pod has a hard spread constraint, so it is left alone.',
    remedy: 'Label the pod or its namespace berth.dev/volume-topology=override-spread.',
    warn: true,
  },
  'spread-unsafe': {
    summary: "Pinning could make the pod's spread constraint harder to meet.",
    remedy: 'Leave minDomains unset, and spread only over the pinned zone or the hostname.',
    warn: true,
  },
  'spread-awaits-binding': {
    summary: 'Spread is overridden only for bound claims; until then it chooses the zone.',
  },
  'pin-missing': { summary: 'The pod is unscheduled, and would be pinned if it were created now.' },
  'pin-narrow': {
    summary: 'The pod is unscheduled, and its pin rules out nodes that its volumes allow.',
  },
  'pin-stale': { summary: "The pod's pin rules out every node that its volumes now allow." },
});
