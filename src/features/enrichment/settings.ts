import * as z from 'zod';
import { modeSchema } from '../../admission/hook.js';
import { labelKeySchema } from '../../kube/names.js';
import { ORDERED_ADDRESS_TYPES } from './address.js';
import { DEFAULT_NODE_LABELS } from './keys.js';

export const settingsSchema = z
  .strictObject({
    enabled: z
      .boolean()
      .default(true)
      .describe("Give labelled pods their node's address and zone."),
    mode: modeSchema,
    controller: z
      .boolean()
      .default(true)
      .describe(
        'Run the controller that enriches the pods which the webhook missed. It needs the right to patch pods.',
      ),
    allNamespaces: z
      .boolean()
      .default(false)
      .describe('Let the controller enrich labelled pods in namespaces that have not opted in.'),
    addressTypes: z
      .array(z.enum(ORDERED_ADDRESS_TYPES))
      .min(1, 'must name at least one address type')
      .default([...ORDERED_ADDRESS_TYPES])
      .describe('The address types to try, in order.'),
    nodeLabels: z
      .array(labelKeySchema)
      .default([...DEFAULT_NODE_LABELS])
      .describe('The node labels to copy to pod annotations of the same keys.'),
  })
  .refine(({ controller, allNamespaces }) => controller || !allNamespaces, {
    path: ['allNamespaces'],
    message: 'needs enrichment.controller, which is what enriches those pods',
  })
  .meta({
    not: {
      properties: { controller: { const: false }, allNamespaces: { const: true } },
      required: ['controller', 'allNamespaces'],
    },
  });

export type Settings = z.infer<typeof settingsSchema>;
