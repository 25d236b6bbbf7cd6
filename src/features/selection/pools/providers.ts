/** The labels that a provisioner can give a node on demand, although its pool does not mention them. */

import type { StringMap } from '../../../kube/json.js';

/** Each is a key, or a prefix if it ends in a character that no key ends in. */
export type LabelPatterns = readonly string[];

/** Karpenter's own WellKnownLabels. */
const EVERY_PROVIDER: LabelPatterns = [
  'topology.kubernetes.io/zone',
  'topology.kubernetes.io/region',
  'node.kubernetes.io/instance-type',
  'node.kubernetes.io/windows-build',
  'kubernetes.io/arch',
  'kubernetes.io/os',
  'karpenter.sh/capacity-type',
];

const AWS_ZONE_ID = 'topology.k8s.aws/zone-id';

interface Provider {
  readonly wellKnown: LabelPatterns;
  /** On every node. */
  readonly labels?: StringMap;
}

/** By the group of a NodePool's `nodeClassRef`: what each adds to the labels under that group's name. */
const PROVIDERS: ReadonlyMap<string, Provider> = new Map<string, Provider>([
  ['karpenter.k8s.aws', { wellKnown: [AWS_ZONE_ID, 'nvidia.com/gpu.present'] }],
  [
    'eks.amazonaws.com',
    {
      wellKnown: [
        AWS_ZONE_ID,
        'eks.amazonaws.com/instance-',
        'eks.amazonaws.com/capacity-reservation-',
      ],
      labels: { 'eks.amazonaws.com/compute-type': 'auto' },
    },
  ],
  [
    'karpenter.azure.com',
    {
      wellKnown: [
        'sku-',
        'cluster',
        'mode',
        'scalesetpriority',
        'priority',
        'os-sku',
        'fips_enabled',
      ].map((name) => `kubernetes.azure.com/${name}`),
    },
  ],
  ['karpenter.k8s.gcp', { wellKnown: ['cloud.google.com/gke-accelerator'] }],
]);

/** For a pool that does not say whose it is. */
export const ANY_PROVIDER: LabelPatterns = [
  ...EVERY_PROVIDER,
  AWS_ZONE_ID,
  'karpenter.k8s.aws/instance-',
  'karpenter.azure.com/sku-',
];

export function providerOf(group: string): Required<Provider> {
  const { wellKnown, labels = {} } = PROVIDERS.get(group) ?? { wellKnown: ANY_PROVIDER };
  // Managed node groups have labels under eks.amazonaws.com too, which no Auto Mode node gets.
  const own = group === '' || group === 'eks.amazonaws.com' ? [] : [`${group}/`];
  return { wellKnown: [...EVERY_PROVIDER, ...wellKnown, ...own], labels };
}

export function matchesAny(patterns: LabelPatterns, key: string): boolean {
  return patterns.some((pattern) => {
    if (pattern.endsWith('*')) return key.startsWith(pattern.slice(0, -1));
    return key.startsWith(pattern) && (key === pattern || /[-/._]$/.test(pattern));
  });
}
