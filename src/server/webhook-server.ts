import type { Server } from 'node:https';
import type { Duplex } from 'node:stream';
import type { TLSSocket } from 'node:tls';
import Fastify, { type FastifyInstance, type FastifyReply, type FastifyRequest } from 'fastify';
import type { KeyPair } from '../certs/authority.js';
import type { Limits } from '../config/schema.js';
import { codeOf, InputError, messageOf } from '../runtime/errors.js';
import { FairShare } from '../runtime/fair-share.js';
import { onlyAt, SECRET_SEGMENT, urlsOf, type AnsweredPaths } from './answered-paths.js';
import { BodyReader, MAX_BODY_BYTES, MIB, type Body } from './body.js';
import type { ClientPolicy } from './client-policy.js';
import { HttpError } from './http-error.js';
import { listen, type Address } from './listener.js';
import { serverMetrics } from './metrics.js';
import { addHealthRoutes } from './probe-server.js';
import { reviewHandler, type ReviewServices, type Route } from './review-handler.js';
import { endOfTurn } from './turn.js';

/** The API server drops an idle connection after 90 s. If we closed first, a POST could race the close. */
const KEEP_ALIVE_MS = 120_000;
/** The longest `timeoutSeconds` that a webhook can have. */
const DRAIN_LIMIT_MS = 30_000;
/** With the default request timeout of 10 s, an unused connection is kept as long as an idle one. */
const UNUSED_CONNECTION_TIMEOUTS = 11;
const IDLE_SWEEP_MS = 50;
/** For each feature: the ordinary reviews that may be held while their lookups run. */
const REVIEW_BYTES = 16 * MIB;
/** A feature that fails open holds fewer large bodies, so that all features together fit in memory. */
const FAIL_OPEN_LARGE_BYTES = 8 * MIB;

export interface WebhookServerOptions extends ReviewServices {
  readonly routes: readonly Route[];
  readonly limits: Limits;
  readonly clients?: ClientPolicy | undefined;
  /** Without it, any caller is answered at every route. */
  readonly paths?: AnsweredPaths | undefined;
}

interface ReviewRequest {
  Body: Body | undefined;
  Querystring: { timeout?: unknown };
}

/** One feature's share of the server's memory. `/mutate` has one of its own. */
interface ByteBudget {
  readonly bodies: BodyReader;
  readonly reviews: FairShare;
}

/** The HTTPS listener. It speaks HTTP/1.1, which is all that the API server offers to a Service. */
export class WebhookServer {
  readonly #options: WebhookServerOptions;
  readonly #app: FastifyInstance<Server>;
  readonly #sockets = new Set<TLSSocket>();
  readonly #budgets = new Map<string | undefined, ByteBudget>();
  #closing = false;

  constructor(options: WebhookServerOptions) {
    this.#options = options;
    const { limits, clients, metrics } = options;
    const requestTimeout = limits.requestSeconds * 1000;
    this.#app = Fastify({
      https: {
        requestCert: clients !== undefined,
        handshakeTimeout: requestTimeout,
        requestTimeout,
        headersTimeout: requestTimeout,
        connectionsCheckingInterval: 500,
      },
      requestTimeout,
      keepAliveTimeout: KEEP_ALIVE_MS,
      return503OnClosing: false,
      forceCloseConnections: false,
    });
    this.#app.server.maxConnections = limits.maxConnections;
    this.#app.server.on('secureConnection', (socket) => {
      this.#sockets.add(socket.once('close', () => this.#sockets.delete(socket)));
    });
    this.#spareUnusedConnections(requestTimeout * UNUSED_CONNECTION_TIMEOUTS);
    if (clients?.names.length) this.#admitOnly(clients.names);

    metrics.beforeScrape(() => metrics.gauge(serverMetrics.bytesInFlight).set(this.#bytesHeld()));
    this.#app.removeAllContentTypeParsers();
    this.#app.setErrorHandler((error, request, reply) =>
      this.#refuse(toHttpError(error), request, reply),
    );
    this.#app.setNotFoundHandler((request, reply) =>
      this.#refuse(this.#notFound(request), request, reply),
    );
    for (const route of options.routes) this.#addRoute(route);
  }

  /** For a server that has no other port. */
  serveHealth(whyUnready: () => readonly string[]): void {
    addHealthRoutes(this.#app, () => (this.#closing ? ['shutting down'] : whyUnready()));
  }

  /** Open connections carry on with the certificate that they were given. With none, handshakes fail. */
  useCertificate(pair: KeyPair | undefined): void {
    // Options left out here are reset, so every one is repeated.
    this.#app.server.setSecureContext({
      ...pair,
      ca: this.#options.clients?.ca,
      minVersion: 'TLSv1.2',
    });
  }

  listen(address: Address): Promise<number> {
    return listen(this.#app, address);
  }

  /** Keeps answering, but asks each client to reconnect, which takes it to another replica. */
  announceClosing(): void {
    this.#closing = true;
  }

  /** Stops listening, and resolves when the requests in progress have been answered. */
  async close(): Promise<void> {
    this.announceClosing();
    const { server } = this.#app;
    const sweep = setInterval(() => this.#closeIdleConnections(), IDLE_SWEEP_MS);
    const cutOff = setTimeout(() => server.closeAllConnections(), DRAIN_LIMIT_MS);
    await this.#app.close();
    clearInterval(sweep);
    clearTimeout(cutOff);
  }

  /**
   * In a burst, Go dials spare connections and pools them unused. Node would send such a connection a
   * 408 at the request timeout, which could cross with a real request.
   */
  #spareUnusedConnections(extraMs: number): void {
    const { server } = this.#app;
    const handlers = server.listeners('clientError') as ((error: Error, socket: Duplex) => void)[];
    server.removeAllListeners('clientError').on('clientError', (error, socket) => {
      const isUnused = (): boolean => (socket as TLSSocket).bytesRead === 0;
      if (codeOf(error) === 'ERR_HTTP_REQUEST_TIMEOUT' && isUnused())
        setTimeout(() => isUnused() && socket.destroy(), extraMs).unref();
      else for (const handler of handlers) handler.call(server, error, socket);
    });
  }

  #closeIdleConnections(): void {
    this.#app.server.closeIdleConnections();
    // Node does not count a connection that has never carried a request as idle.
    for (const socket of this.#sockets) if (socket.bytesRead === 0) socket.destroy();
  }

  #addRoute(route: Route): void {
    // A route for some of the features borrows the first one's budget, so it adds none to the total.
    const { bodies, reviews } = this.#budgetOf(route.feature ?? route.only?.[0]);
    const handle = reviewHandler(route, reviews, this.#options);
    const { paths } = this.#options;
    // A plugin, because Fastify keeps content-type parsers for each plugin and not for each route.
    void this.#app.register((scope, _options, registered) => {
      scope.addContentTypeParser('application/json', (request, _payload, done) =>
        bodies.read(request.raw, done),
      );
      if (paths) scope.addHook('onRequest', onlyAt(paths));
      for (const url of paths ? urlsOf(route) : [route.path])
        scope.post<ReviewRequest>(url, async ({ body, query }, reply) => {
          try {
            await endOfTurn();
            const answer = await handle(body, query.timeout);
            if (this.#closing) reply.header('connection', 'close');
            reply.header('content-type', 'application/json; charset=utf-8');
            return answer;
          } finally {
            body?.release();
          }
        });
      registered();
    });
  }

  #budgetOf(feature: string | undefined): ByteBudget {
    const failsOpen = this.#options.engine.failsOpen(feature);
    const budget = this.#budgets.get(feature) ?? {
      bodies: new BodyReader(failsOpen ? FAIL_OPEN_LARGE_BYTES : MAX_BODY_BYTES),
      reviews: new FairShare(REVIEW_BYTES),
    };
    this.#budgets.set(feature, budget);
    return budget;
  }

  #bytesHeld(): number {
    let bytes = 0;
    for (const { bodies, reviews } of this.#budgets.values())
      bytes += bodies.bytesInFlight + reviews.total;
    return bytes;
  }

  #admitOnly(names: readonly string[]): void {
    this.#app.server.prependListener('secureConnection', (socket: TLSSocket) => {
      const name = String(socket.getPeerCertificate().subject.CN);
      if (names.includes(name)) return;
      this.#options.log.warn(
        { name },
        'refused a client certificate that is not in certs.clientNames',
      );
      socket.destroy();
    });
  }

  #notFound({ url }: FastifyRequest): HttpError {
    const paths = this.#options.routes.map((route) => route.path);
    return paths.includes(url.split('?')[0] ?? '')
      ? new HttpError(405, 'Send reviews with POST.')
      : new HttpError(404, `There is no such route; use one of ${paths.join(', ')}.`);
  }

  #refuse({ statusCode, message }: HttpError, request: FastifyRequest, reply: FastifyReply): void {
    const route = request.routeOptions.url?.replace(SECRET_SEGMENT, '') ?? 'unknown';
    this.#options.metrics.counter(serverMetrics.errors).inc({ route, code: statusCode });
    this.#options.log.warn({ route, statusCode, error: message }, 'request refused');
    if (statusCode === 405) reply.header('allow', 'POST');
    // Closing with the body unread resets the connection, and the client would lose this answer.
    // Node discards the rest instead, for no longer than the request timeout.
    reply.removeHeader('connection');
    if (this.#closing) reply.header('connection', 'close');
    void reply.code(statusCode).type('text/plain; charset=utf-8').send(`${message}\n`);
  }
}

function toHttpError(error: unknown): HttpError {
  if (error instanceof HttpError) return error;
  if (error instanceof InputError) return new HttpError(400, error.message);
  if (codeOf(error) === 'FST_ERR_CTP_INVALID_MEDIA_TYPE')
    return new HttpError(415, 'The Content-Type must be application/json.');
  return new HttpError(500, `Berth could not read the request: ${messageOf(error)}.`);
}
