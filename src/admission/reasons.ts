import { defineReasons } from '../runtime/reasons.js';

/** The outcomes that the engine decides, for any feature. */
export const engineReasons = defineReasons({
  'feature-disabled': {
    summary: 'The feature is turned off in the configuration.',
    remedy: 'Enable it, or remove its entry from the webhook configuration.',
    warn: true,
  },
  'unsupported-kind': { summary: 'The feature does not change objects of this kind.' },
  'unsupported-operation': {
    summary: 'Pods are changed only on CREATE, and workloads on CREATE and UPDATE.',
  },
  'mirror-pod': { summary: 'The pod mirrors a static pod, which only its kubelet can change.' },
  'no-namespace': { summary: 'The request names no namespace.' },
  'namespace-excluded': {
    summary: 'The namespace is in excludeNamespaces.',
    remedy: 'Use another namespace, or take this one out of excludeNamespaces.',
  },
  'excluded-by-label': {
    summary: 'The pod or its template has an exclude label.',
    remedy: 'Remove the label.',
  },
  'excluded-workload-only': {
    summary: 'The workload has an exclude label, but its pods do not.',
    remedy: 'Put the label on the pod template to exclude the pods too.',
    warn: true,
  },
  'namespace-not-found': {
    summary: 'The namespace does not exist.',
    remedy: 'Create the namespace, or add it to the input or the state.',
    warn: true,
  },
  'namespace-not-opted-in': {
    summary: "The namespace lacks the feature's label.",
    remedy: 'Label the namespace.',
  },
  'opt-in-value-unknown': {
    summary: "The namespace has the feature's label, with a value that does not turn it on.",
    remedy: "Correct the label's value.",
  },
  'over-budget': {
    summary:
      "The request or its namespace went past one of the feature's limits, so it was skipped.",
    remedy: 'Create fewer or smaller pods at once, and recreate the pod if it needs the feature.',
    warn: true,
  },
  'feature-failed': {
    summary: 'On /mutate, the feature could not decide, so the write went on without its edits.',
    remedy: "Berth's log has the cause. Recreate the pod if it needs the feature.",
    warn: true,
  },
  unknown: {
    summary: 'In a command: you may not read something that the feature goes by.',
    remedy:
      "For the slice, the right to create pods is enough. Otherwise ask an administrator to bind the chart's reader role to you, beside view.",
    warn: true,
    onlyInCommands: true,
  },
  'malformed-object': {
    summary: 'A field that Berth would write into has the wrong type.',
    remedy: 'Correct the field.',
    warn: true,
  },
});
