import * as z from 'zod';
import { modeSchema } from '../../admission/hook.js';
import { labelKeySchema } from '../../kube/names.js';
import { CLOUD_ZONE_KEYS, REGION, ZONE } from './zone-keys.js';

const ZONE_AND_REGION_KEYS = [
  ZONE,
  REGION,
  ...CLOUD_ZONE_KEYS,
  'topology.csi.vmware.com/k8s-zone',
  'topology.csi.vmware.com/k8s-region',
];

/** No setting lets a pinned pod have more required terms. */
export const MAX_TERMS = 64;

const topologyKey = labelKeySchema
  .refine(
    (key) => !key.startsWith('failure-domain.beta.kubernetes.io/'),
    'must not be a beta key: the scheduler translates those for volumes but not for pods',
  )
  .meta({ not: { pattern: '^failure-domain\\.beta\\.kubernetes\\.io/' } });

export const settingsSchema = z.strictObject({
  enabled: z
    .boolean()
    .default(true)
    .describe("Write volumes' zones into their pods' node affinity."),
  mode: modeSchema,
  topologyKeys: z
    .array(topologyKey)
    .min(1, 'must name at least one label')
    .default(ZONE_AND_REGION_KEYS)
    .describe('The node labels that may be copied from a volume or class; all others are dropped.'),
  classTopology: z
    .boolean()
    .default(false)
    .describe(
      'Also pin to the `allowedTopologies` of a `WaitForFirstConsumer` class, which rules out a static volume made later elsewhere.',
    ),
  maxTerms: z
    .int()
    .min(1)
    .max(MAX_TERMS)
    .default(16)
    .describe('A pod that would end up with more required terms than this is left unchanged.'),
});

export type Settings = z.infer<typeof settingsSchema>;
