import { POD_CREATE, type AdmissionRule } from '../../admission/rule.js';

export const loadAwareRule = {
  feature: 'load-aware',
  routes: ['/mutate/load-aware'],
  optIn: { label: 'berth.dev/load-aware', values: ['enabled'] },
  late: true,
  entries: [
    {
      name: 'load-aware',
      valuesKey: 'loadAware',
      ...POD_CREATE,
      failurePolicy: 'Ignore',
      timeoutSeconds: 2,
    },
  ],
} as const satisfies AdmissionRule;
