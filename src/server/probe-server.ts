import Fastify, { type FastifyInstance, type RawServerBase } from 'fastify';
import type { Metrics } from '../runtime/metrics.js';
import { listen, type Address } from './listener.js';

/** The plain HTTP listener, for the kubelet and Prometheus. */
export class ProbeServer {
  readonly #app: FastifyInstance = Fastify({ requestTimeout: 10_000, forceCloseConnections: true });

  /** `whyUnready` names whatever keeps this replica from being ready. */
  constructor(metrics: Metrics, whyUnready: () => readonly string[]) {
    addHealthRoutes(this.#app, whyUnready);
    this.#app.get('/metrics', async (_request, reply) =>
      reply.type(metrics.contentType).send(await metrics.render()),
    );
  }

  listen(address: Address): Promise<number> {
    return listen(this.#app, address);
  }

  close(): Promise<void> {
    return this.#app.close();
  }
}

export function addHealthRoutes<S extends RawServerBase>(
  app: FastifyInstance<S>,
  whyUnready: () => readonly string[],
): void {
  // Liveness never depends on the API server: a restart would not bring that back.
  app.get('/healthz', () => 'ok\n');
  app.get('/readyz', (_request, reply) => {
    const waiting = whyUnready();
    if (waiting.length > 0) reply.code(503);
    return waiting.length === 0 ? 'ok\n' : `not ready: ${waiting.join(', ')}\n`;
  });
}
