import Fastify, { type FastifyInstance } from 'fastify';
import type { Metrics } from '../runtime/metrics.js';
import { listen, type Address } from './listener.js';

/** The plain HTTP listener, for the kubelet and Prometheus. */
export class ProbeServer {
  readonly #app: FastifyInstance = Fastify({ requestTimeout: 10_000, forceCloseConnections: true });

  /** `obstacles` names whatever keeps this replica from being ready. */
  constructor(metrics: Metrics, obstacles: () => readonly string[]) {
    // Liveness never depends on the API server: a restart would not bring that back.
    this.#app.get('/healthz', () => 'ok\n');
    this.#app.get('/readyz', (_request, reply) => {
      const waiting = obstacles();
      return waiting.length === 0
        ? reply.send('ok\n')
        : reply.code(503).send(`not ready: ${waiting.join(', ')}\n`);
    });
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
