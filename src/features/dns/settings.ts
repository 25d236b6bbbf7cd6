import * as z from 'zod';
import { labelRequirementSchema } from '../../kube/label-requirement.js';
import { readLabelSelector } from '../../kube/label-selector.js';
import { labelKeySchema, labelValueSchema } from '../../kube/names.js';
import { MAX_ZONE_LENGTH } from './marker.js';
import { hostNameFlaw, normaliseName, ROOT_ZONE } from './names.js';
import type { WatcherRules } from './watchers/watcher.js';

const isDomain = (text: string): boolean => hostNameFlaw(normaliseName(text)) === undefined;

const namespaceSelector = z.strictObject({
  matchLabels: z
    .record(labelKeySchema, labelValueSchema)
    .optional()
    .describe(
      'Labels that a namespace needs in order to publish. With no selector, `berth.dev/dns: enabled`.',
    ),
  matchExpressions: z
    .array(labelRequirementSchema(z.strictObject))
    .optional()
    .describe('Tests that it must pass. The selector `{}` matches all.'),
});

const rfc2136 = z.strictObject({
  host: z
    .string()
    .regex(/^([\w.-]*|[\da-fA-F.]*:[\da-fA-F.]*:[\da-fA-F:.]*)$/, 'must be a bare name or address')
    .default('')
    .describe("The name or address of the zones' primary server."),
  port: z.int().min(1).max(65_535).default(53).describe('Its TCP port.'),
  tsigKeyName: z
    .string()
    .refine((text) => text === '' || isDomain(text), 'must be a DNS name, such as berth-key')
    .default('')
    .describe('The name that the server knows the key by.'),
  tsigSecretFile: z
    .string()
    .default('')
    .describe("A file that holds the key's secret in base64. It is read for every request."),
  tsigAlgorithm: z
    .enum(['hmac-sha1', 'hmac-sha224', 'hmac-sha256', 'hmac-sha384', 'hmac-sha512'])
    .default('hmac-sha256')
    .describe("The key's algorithm."),
  timeoutSeconds: z
    .int()
    .min(1)
    .max(300)
    .default(10)
    .describe('How long to wait for each message from the server.'),
});

const settings = z.strictObject({
  enabled: z.boolean().default(false).describe('Publish DNS records for opted-in namespaces.'),
  provider: z
    .enum(['', 'rfc2136', 'dnsendpoint'], 'must be rfc2136 or dnsendpoint')
    .default('')
    .describe('Where records go. Required when enabled.'),
  ownerId: labelValueSchema
    .default('')
    .describe("Tells this cluster's records from others in the same zone. Required when enabled."),
  zones: z
    .array(
      z
        .string()
        .max(MAX_ZONE_LENGTH, `must be at most ${MAX_ZONE_LENGTH} bytes, to leave room for markers`)
        .refine(isDomain, 'must be a DNS name, such as example.com'),
    )
    .default([])
    .describe('The zones to publish in. With `dnsendpoint`, an empty list allows every name.'),
  namespaceSelector: namespaceSelector
    .default({ matchLabels: { 'berth.dev/dns': 'enabled' } })
    .describe('The namespaces that may publish. `{}` matches all.'),
  gatewayRoutes: z
    .boolean()
    .default(false)
    .describe('Publish HTTPRoutes, GRPCRoutes and TLSRoutes.'),
  ingressClasses: z
    .array(z.string().min(1, 'must be the name of an IngressClass'))
    .default([])
    .describe('Publish only the Ingresses of these classes. An empty list means all.'),
  policy: z
    .enum(['sync', 'upsert-only'])
    .default('sync')
    .describe('With `upsert-only`, names are created and updated but never removed.'),
  dryRun: z.boolean().default(false).describe('Report changes in logs and Events, and make none.'),
  intervalSeconds: z
    .int()
    .min(1)
    .max(86_400)
    .default(60)
    .describe('How often each zone is read again, to repair outside edits.'),
  loadBalancerGraceSeconds: z
    .int()
    .min(0)
    .max(86_400)
    .default(120)
    .describe("How long a record outlives its load balancer's status going empty."),
  maxValuesPerSet: z
    .int()
    .min(1)
    .max(1000)
    .default(100)
    .describe('The most addresses of one family at one name. BIND refuses more than 100.'),
  maxNamesPerObject: z
    .int()
    .min(1)
    .max(10_000)
    .default(1000)
    .describe('The most names that are read from one object.'),
  rfc2136: rfc2136.prefault({}),
});

export type DnsSettings = z.infer<typeof settings>;

export type Rfc2136Settings = z.infer<typeof rfc2136>;

/** The settings in the form that the watchers take. */
export function watcherRulesOf(dns: DnsSettings): WatcherRules {
  return {
    zones: new Set(dns.zones.length > 0 ? dns.zones.map(normaliseName) : [ROOT_ZONE]),
    selector: readLabelSelector(dns.namespaceSelector),
    ingressClasses: dns.ingressClasses,
    maxNamesPerObject: dns.maxNamesPerObject,
    feedsCloud: dns.provider === 'dnsendpoint',
    graceMs: dns.loadBalancerGraceSeconds * 1000,
  };
}

export const dnsSchema = settings.superRefine((dns, context) => {
  const demand = (given: unknown, path: string[], when: string): void => {
    if (!given) context.addIssue({ code: 'custom', path, message: `is required ${when}` });
  };
  if (!dns.enabled) return;
  demand(dns.provider, ['provider'], 'when dns is enabled: rfc2136 or dnsendpoint');
  demand(dns.ownerId, ['ownerId'], 'when dns is enabled');
  if (dns.provider !== 'rfc2136') return;
  demand(dns.zones.length, ['zones'], 'with provider rfc2136');
  for (const key of ['host', 'tsigKeyName', 'tsigSecretFile'] as const) {
    demand(dns.rfc2136[key], ['rfc2136', key], 'with provider rfc2136');
  }
});
