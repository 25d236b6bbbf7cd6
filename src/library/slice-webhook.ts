import { Engine } from '../admission/engine.js';
import { DEFAULT_EXCLUDED_NAMESPACES } from '../admission/scope.js';
import { readPair } from '../certs/authority.js';
import { limitsSchema } from '../config/schema.js';
import { providerSliceHook } from '../features/slice/hook.js';
import { providerReader } from '../features/slice/provider-reader.js';
import type { SliceInfoProvider } from '../features/slice/provider.js';
import { sliceRule } from '../features/slice/rule.js';
import { systemClock } from '../runtime/clock.js';
import { silentLog, type Log } from '../runtime/log.js';
import { Metrics } from '../runtime/metrics.js';
import { WebhookServer } from '../server/webhook-server.js';

export interface TlsPair {
  readonly cert: string | Uint8Array;
  readonly key: string | Uint8Array;
}

export interface SliceWebhookOptions {
  readonly provider: SliceInfoProvider;
  /** PEM. */
  readonly tls: TlsPair;
  /** Defaults to 127.0.0.1. */
  readonly host?: string;
  /** Defaults to 8443. 0 picks a free port. */
  readonly port?: number;
  readonly mode?: 'enforce' | 'audit';
  readonly excludeNamespaces?: readonly string[];
  /** A pino logger. Nothing is logged without one. */
  readonly log?: Log;
}

export interface SliceWebhook {
  readonly port: number;
  /** Serves new connections with another certificate. Throws, and keeps the old, if the pair is broken. */
  useCertificate(tls: TlsPair): void;
  /** In Prometheus's text format. */
  metrics(): Promise<string>;
  /** Resolves when the requests in progress have been answered. */
  close(): Promise<void>;
}

/** Serves the slice feature on `/mutate/slice`, `/mutate-webhook` and `/mutate`, with `/healthz` and `/readyz`. */
export async function serveSliceWebhook(options: SliceWebhookOptions): Promise<SliceWebhook> {
  const { provider, host = '127.0.0.1', port = 8443, mode = 'enforce', log = silentLog } = options;
  const metrics = new Metrics();
  const server = new WebhookServer({
    log,
    metrics,
    clock: systemClock,
    engine: new Engine([providerSliceHook(provider, mode)], {
      excludeNamespaces: options.excludeNamespaces ?? DEFAULT_EXCLUDED_NAMESPACES,
    }),
    cluster: { reader: () => providerReader(provider) },
    routes: ['/mutate', ...sliceRule.routes].map((path) => ({ path })),
    limits: limitsSchema.parse({}),
  });
  const useCertificate = ({ cert, key }: TlsPair): void => {
    const pair = { cert: Buffer.from(cert).toString(), key: Buffer.from(key).toString() };
    readPair(pair);
    server.useCertificate(pair);
  };
  useCertificate(options.tls);
  server.serveHealth(() => (provider.isReady?.() === false ? ['provider'] : []));
  return {
    port: await server.listen({ host, port }),
    useCertificate,
    metrics: () => metrics.render(),
    close: () => server.close(),
  };
}
