import Fastify, { type FastifyInstance, type RawServerBase } from 'fastify';
import type { Metrics } from '../runtime/metrics.js';

/** Names whatever keeps this replica from being ready. */
type WhyUnready = () => readonly string[];

/** The plain HTTP listener, for the kubelet and Prometheus. */
export function probeServer(metrics: Metrics, whyUnready: WhyUnready): FastifyInstance {
  const app = Fastify({ requestTimeout: 10_000, forceCloseConnections: true });
  addHealthRoutes(app, whyUnready);
  return app.get('/metrics', async (_request, reply) =>
    reply.type(metrics.contentType).send(await metrics.render()),
  );
}

export function addHealthRoutes<S extends RawServerBase>(
  app: FastifyInstance<S>,
  whyUnready: WhyUnready,
): void {
  // Liveness never depends on the API server: a restart would not bring that back.
  app.get('/healthz', () => 'ok\n');
  app.get('/readyz', (_request, reply) => {
    const waiting = whyUnready();
    if (waiting.length > 0) reply.code(503);
    return waiting.length === 0 ? 'ok\n' : `not ready: ${waiting.join(', ')}\n`;
  });
}
