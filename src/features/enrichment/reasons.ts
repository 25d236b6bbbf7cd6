import { defineReasons } from '../../runtime/reasons.js';

export const reasons = defineReasons({
  enriched: { summary: "The pod was given its node's address and labels." },
  'already-enriched': { summary: "The pod already has its node's address and labels." },
  'pod-not-labelled': {
    summary: 'The pod has no enable label.',
    remedy: 'Label the pod, or its template, enrichment.zncdata.dev/enable=true.',
  },
  'enriched-on-binding': {
    summary: 'The pod has no node yet, and is enriched when it is bound to one.',
  },
  'left-to-controller': {
    summary: 'The namespace has not opted in, so the pod is enriched only after it is scheduled.',
    remedy: 'Label the namespace berth.dev/enrichment=enabled.',
  },
  'pod-replaced': { summary: 'The Binding is for an earlier pod of the same name.' },
  'node-not-found': {
    summary: "The pod's node does not exist.",
    remedy: "Correct the node's name, or add the node to the input or the state.",
    warn: true,
  },
  'node-has-no-address': {
    summary: 'The node has no address of a wanted type, so only its labels are copied.',
    remedy: 'Add a type that the node has to berth.dev/address-types or enrichment.addressTypes.',
    warn: true,
  },
  'address-types-invalid': {
    summary:
      'The berth.dev/address-types annotation is not a list of address types, so the configured order applies.',
    remedy: 'Write it like InternalIP,Hostname.',
  },
  'annotation-not-given': {
    summary: 'A container reads an enrichment annotation that its pod will not have in time.',
    remedy: 'Check the key, label the pod and its namespace, and give its nodes the value.',
    warn: true,
    onlyInCommands: true,
  },
  'enrichment-missing': {
    summary: "The pod is scheduled, and lacks its node's address or labels.",
  },
  'enrichment-no-room': {
    summary: "With its node's values, the pod's annotations would exceed the limit of 256 KiB.",
    remedy: "Shorten the pod's other annotations.",
  },
  'enrichment-stale': { summary: "The pod's annotations differ from what its node has now." },
  'enrichment-variable-stale': {
    summary:
      'A container read a missing or wrong value into a variable, and has not restarted since.',
    remedy:
      'Restart the container or recreate the pod, in a namespace labelled berth.dev/enrichment=enabled.',
  },
});
