import * as z from 'zod';
import { DEFAULT_EXCLUDED_NAMESPACES } from '../admission/scope.js';
import { certsSchema } from '../certs/settings.js';
import { leaderElectionSchema } from '../controller/settings.js';
import { FEATURES, type FeatureSettings } from '../features/registry.js';
import { namespaceNameSchema } from '../kube/names.js';

export const limitsSchema = z.strictObject({
  requestSeconds: z
    .int()
    .min(1)
    .max(30)
    .default(10)
    .describe('The time that a client has for its handshake, and for sending a request.'),
  maxConnections: z.int().min(1).default(2048).describe('Open connections to the HTTPS port.'),
  maxConcurrentLookups: z
    .int()
    .min(1)
    .default(32)
    .describe("Each feature's lookups running at the API server."),
  maxQueuedLookups: z
    .int()
    .min(1)
    .default(1024)
    .describe("Each feature's lookups waiting for their turn."),
});

const coreSchema = z.strictObject({
  excludeNamespaces: z
    .array(namespaceNameSchema)
    .default([...DEFAULT_EXCLUDED_NAMESPACES])
    .describe('Pods and workloads here are never changed. The chart adds its own namespace.'),
  shutdownDelaySeconds: z
    .number()
    .min(0)
    .max(300)
    .optional()
    .describe('How long to keep answering after SIGTERM. The default is 5, or 0 with `--state`.'),
  logLevel: z
    .enum(['debug', 'info', 'warn', 'error'])
    .default('info')
    .describe(
      'At `info`, every review gives one line. `debug` adds each decision in words, and each lookup.',
    ),
  watchTimeoutSeconds: z
    .int()
    .min(2)
    .max(3600)
    .default(60)
    .describe('How often a watch is reopened, and so how soon a silent stall is noticed.'),
  openRoutes: z
    .boolean()
    .default(false)
    .describe(
      'Answer any caller at the documented routes, for a registration that you make by hand. Without `certs.webhookName`, or with `certs.clientCaFile`, they are open anyway.',
    ),
  limits: limitsSchema.prefault({}),
  failClosed: z
    .array(z.enum(FEATURES.flatMap(({ name, rule }) => (rule ? [name] : []))))
    .default([])
    .describe(
      'Features that answer with an HTTP error, and never skip, past a limit. Slice always does. The chart adds those whose entries you set to `Fail`.',
    ),
  events: z
    .strictObject({
      enabled: z
        .boolean()
        .default(true)
        .describe('Leave an Event for each skip that warns, and for each audit result.'),
    })
    .prefault({}),
  leaderElection: leaderElectionSchema.prefault({}),
  certs: certsSchema.prefault({}),
  drift: z
    .strictObject({
      enabled: z
        .boolean()
        .default(false)
        .describe('Have the leader export the number of pods that `berth drift` would list.'),
      intervalSeconds: z
        .int()
        .min(1)
        .max(86_400)
        .default(300)
        .describe('The pause between scans, each of which lists every unfinished pod.'),
    })
    .prefault({}),
});

export type Config = z.infer<typeof coreSchema> & FeatureSettings;

export type Limits = z.infer<typeof limitsSchema>;

export const configSchema: z.ZodType<Config> = coreSchema.extend(
  Object.fromEntries(
    FEATURES.map((feature) => [feature.configKey, feature.schema.prefault({} as never)]),
  ),
) as z.ZodType as z.ZodType<Config>;
