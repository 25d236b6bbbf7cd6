import { defineReasons } from '../../runtime/reasons.js';

/** What can be wrong with a repository, and never with a single write. */
export const gateReasons = defineReasons({
  'workloads-unseen': {
    summary: 'The object stands for workloads that are not in the input, so they were not judged.',
    remedy: 'Give Berth the workloads themselves, and leave this object out of the input.',
  },
  'slice-config-refused': {
    summary: "KubeSlice's hub would refuse the SliceConfig.",
    remedy: 'Correct the SliceConfig.',
  },
  'namespace-misspelt': {
    summary:
      'A SliceConfig lists a namespace that nothing else names, and a similar one is on no slice.',
    remedy: 'Correct the name. If it is right, add its Namespace to the input or the state.',
  },
  'listed-for-other-cluster': {
    summary: 'The namespace has workloads, and a SliceConfig lists it for other clusters only.',
    remedy:
      'List this cluster too, or give Berth only its workloads. Put kubeslice.io/exclude=true on the template of one that should stay off the slice.',
  },
});
