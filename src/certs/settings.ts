import * as z from 'zod';
import { lateConfigurationName } from '../admission/rule.js';
import { objectNameSchema } from '../kube/names.js';

const DAY_SECONDS = 86_400;
const SECRET_KEYS = ['secretName', 'serviceName', 'webhookName'] as const;

export const certsSchema = z
  .strictObject({
    source: z
      .enum(['files', 'secret'])
      .default('files')
      .describe('`files` reads `--cert-dir`. `secret` has Berth issue and rotate its own.'),
    secretName: objectNameSchema.optional().describe('The Secret that holds the certificates.'),
    serviceName: objectNameSchema
      .optional()
      .describe(
        'The Service that the certificate names. With `files`, one for another name is refused.',
      ),
    webhookName: objectNameSchema
      .optional()
      .describe(
        'The MutatingWebhookConfiguration that calls Berth. Berth answers at its paths, and with `secret` writes its `caBundle`.',
      ),
    lateWebhookName: objectNameSchema
      .optional()
      .describe('The second one. The default is `zz-` and the name of the first.'),
    leafLifetimeSeconds: z
      .int()
      .min(10)
      .default(90 * DAY_SECONDS)
      .describe('The life of the serving certificate. It is renewed after two thirds.'),
    caLifetimeSeconds: z
      .int()
      .min(30)
      .default(3650 * DAY_SECONDS)
      .describe('The life of the CA. It is rotated after two thirds.'),
    propagationSeconds: z
      .int()
      .min(1)
      .default(300)
      .describe('The wait between the steps of a CA rotation.'),
    clientCaFile: z
      .string()
      .min(1)
      .optional()
      .describe('If set, callers need a client certificate that this CA signed.'),
    clientNames: z
      .array(z.string().min(1))
      .default([])
      .describe('If set, the common names that such a certificate may have.'),
  })
  .superRefine((certs, context) => {
    const complain = (key: string, message: string): void =>
      context.addIssue({ code: 'custom', path: [key], message });
    for (const key of SECRET_KEYS) {
      if (certs.source === 'secret' && certs[key] === undefined)
        complain(key, 'is required when source is secret');
    }
    if (certs.caLifetimeSeconds < 9 * certs.propagationSeconds) {
      complain(
        'caLifetimeSeconds',
        'must be at least 9 times propagationSeconds, so that a rotation ends in time',
      );
    }
    if (certs.clientNames.length > 0 && certs.clientCaFile === undefined)
      complain('clientNames', 'needs clientCaFile');
  });

export type CertsSettings = z.infer<typeof certsSchema>;

export function configurationNamesOf(settings: CertsSettings): [first: string, late: string] {
  const { webhookName = '', lateWebhookName = lateConfigurationName(webhookName) } = settings;
  return [webhookName, lateWebhookName];
}
