import { defineReasons } from '../../runtime/reasons.js';

export const reasons = defineReasons({
  injected: { summary: 'The pod or template was put on its slice.' },
  'already-injected': { summary: "The pod or template already has its slice's keys." },
  withdrawn: { summary: 'The template is excluded by label, so the slice keys were removed.' },
  'slice-not-found': {
    summary: "The namespace's slice does not exist, or has no status.sliceConfig yet.",
    remedy: "Correct the namespace's label, create the Slice, or add it to slice.slices.",
    warn: true,
  },
  'overlay-not-single-network': {
    summary: "The slice's overlay is not single-network, so its pods need no keys.",
  },
  'namespace-not-listed': {
    summary: 'The slice does not list the namespace.',
    remedy: "Add the namespace to the slice's application namespaces.",
    warn: true,
  },
  'template-unchanged': {
    summary: 'The write leaves the template as it was, and injecting it would start a rollout.',
    remedy: 'Run kubectl rollout restart on the workload.',
    warn: true,
  },
  'selector-conflict': {
    summary:
      "The workload's selector forbids one of the slice's labels, so its pods stay off the slice.",
    remedy:
      'Recreate the workload without that selector term, or put kubeslice.io/exclude=true on its template.',
    warn: true,
  },
  'owned-by-operator': {
    summary:
      'An operator owns the workload, so its template is left alone and its pods are injected.',
  },
  'templates-off': {
    summary: 'slice.templates is false, so the template is left alone and its pods are injected.',
  },
  'owner-unreadable': {
    summary:
      "Berth may not read the pod's controller, so it could not check that controller's selector.",
    remedy: 'Let Berth get ReplicaSets, StatefulSets, DaemonSets and Jobs, as the chart does.',
  },
  'label-conflict': {
    summary: 'The pod has another value for a slice label, and its controller may select on it.',
    remedy:
      "Correct the label in the controller's template; for a workload, run kubectl rollout restart.",
    warn: true,
  },
  'network-corrected': {
    summary:
      "The pod asked for another slice's network, and got its own. It keeps the labels that its controller may select on.",
    remedy:
      "Correct the slice's keys in the controller's template. If its selector has them, recreate the workload.",
    warn: true,
  },
  'host-network': {
    summary: "The pod uses hostNetwork, so the slice's interface would be the node's.",
  },
  'slice-missing': {
    summary: 'It was admitted while Berth was down, or before its namespace joined the slice.',
  },
  'slice-incomplete': {
    summary: "The namespace's Slice lists no namespaces at all, so its status may be half filled.",
    remedy: "Wait for KubeSlice's operator. To leave the slice, take the label off the namespace.",
  },
  'slice-changed': { summary: 'It carries a slice other than the one that its namespace is on.' },
  'slice-left-behind': {
    summary: 'It carries a slice, and the given configuration would no longer look after it.',
    remedy:
      'It would keep its keys, and stay on the slice. Take its namespace off the slice and run berth repair before you change the configuration.',
  },
  'slice-left': { summary: 'It carries a slice that it no longer belongs on.' },
  'sidecar-left': {
    summary: "It has lost its slice's keys, and its sidecar stays connected until it is replaced.",
  },
  'namespace-not-labelled': {
    summary: 'A slice lists the namespace by name, and the namespace has no slice label.',
    remedy: "Label the namespace. To leave, take it off the slice's list too.",
  },
  'mesh-skips-namespace': {
    summary: "The mesh's injector does not select the namespace, so its pods get no sidecar.",
    remedy: "Give the namespace the injector's label, usually kubeslice.io/inject=true.",
  },
  'new-pod-refused': {
    summary: "In a tenant's command: the API server refused a dry-run pod.",
    remedy:
      'Mend what the refusal names. If that is a webhook, ask an administrator to run berth check.',
  },
  'no-answer': {
    summary: "In a tenant's command: a dry-run pod got neither keys nor a warning from Berth.",
    remedy: 'Ask an administrator to run berth check.',
  },
  'mesh-skips-pod': {
    summary: "The mesh's injector does not select the pod, so it gets no sidecar.",
    remedy: "Change the template's labels, or the injector's objectSelector.",
  },
  'mesh-injector-missing': {
    summary:
      "It has no sidecar, and the mesh's injector is not registered, although KubeSlice reports on the slice's pods.",
    remedy: "Restore the injector's MutatingWebhookConfiguration, by upgrading KubeSlice's chart.",
  },
  'no-sidecar': {
    summary:
      "It has its slice's keys and no sidecar, so the mesh's injector did not see it being created.",
  },
  'sidecar-never-exits': {
    summary: "The mesh's sidecar never exits, so the Job never completes.",
    remedy:
      'Put kubeslice.io/exclude=true on its template. If it needs the slice, set shareProcessNamespace and have it stop cmd-nsc when its work is done.',
    warn: true,
    onlyInCommands: true,
  },
  'sidecar-not-allowed': {
    summary:
      "The namespace enforces the Pod Security level restricted, which refuses the mesh's containers because they run as root.",
    remedy: 'Enforce baseline there, or put kubeslice.io/exclude=true on the template.',
    warn: true,
    onlyInCommands: true,
  },
  'no-address': {
    summary: 'It started long ago with its sidecar, and has no address on its slice.',
    remedy:
      "Read the logs of its mesh containers, and check the slice's router and the mesh's manager in kubeslice-system.",
  },
});
