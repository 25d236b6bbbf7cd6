import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import type * as api from '@kubernetes/client-node';
import type { Json } from '../kube/json.js';
import type { KubeObject } from '../kube/objects.js';
import { asString, type Unchecked } from '../kube/unchecked.js';
import { codeOf, messageOf, UnavailableError } from '../runtime/errors.js';
import { yieldToEventLoop } from '../runtime/event-loop.js';
import { childController } from '../runtime/signals.js';
import type { Credentials } from './credentials.js';

/** The API server answered with an error status. */
export class ApiError extends UnavailableError {
  override readonly name: string = 'ApiError';
  readonly status: number;
  /** What `Retry-After` asked for, or 0. */
  readonly retryAfterMs: number;

  constructor(status: number, message: string, retryAfterMs = 0) {
    super(message);
    this.status = status;
    this.retryAfterMs = retryAfterMs;
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): boolean {
  return error instanceof ApiError && statuses.includes(error.status);
}

export function retryAfterMs(error: unknown): number {
  return error instanceof ApiError ? error.retryAfterMs : 0;
}

export interface ApiRequest {
  readonly method: 'GET' | 'POST' | 'PATCH' | 'DELETE';
  readonly path: string;
  readonly accept?: string | undefined;
  readonly body?: { readonly type: string; readonly value: Json };
  /** For the whole exchange, reading the response included. */
  readonly timeoutMs?: number | undefined;
  readonly signal?: AbortSignal | undefined;
}

const LARGE_RESPONSE = 100_000;
const DEFAULT_TIMEOUT_MS = 30_000;
const MAX_RETRY_AFTER_MS = 60_000;

/** HTTP to the API server, over kept-alive connections. It knows nothing of resources. */
export class Transport {
  readonly #credentials: Credentials;
  readonly #protocol: typeof http | typeof https;
  readonly #agent: http.Agent;

  constructor(credentials: Credentials) {
    this.#credentials = credentials;
    this.#protocol = credentials.server.protocol === 'http:' ? http : https;
    // Idle connections are closed before the API server's 90 s, so that it never races our request.
    this.#agent = new this.#protocol.Agent({
      keepAlive: true,
      maxFreeSockets: 32,
      timeout: 60_000,
    });
  }

  json(request: ApiRequest): Promise<KubeObject> {
    return this.stream(request, async (response) => {
      const text = await readAll(response);
      // Several caches may be listing at once, and their pages must not all be parsed in one turn.
      if (text.length > LARGE_RESPONSE) await yieldToEventLoop();
      return JSON.parse(text) as KubeObject;
    });
  }

  /** Hands a successful response to `consume`. Every failure becomes an UnavailableError. */
  async stream<T>(
    request: ApiRequest,
    consume: (response: IncomingMessage) => Promise<T>,
  ): Promise<T> {
    const timeoutMs = request.timeoutMs ?? DEFAULT_TIMEOUT_MS;
    const exchange = childController(request.signal);
    let timedOut = false;
    const timer = setTimeout(() => {
      timedOut = true;
      exchange.abort();
      this.dropIdleConnections();
    }, timeoutMs);
    try {
      const response = await this.#sendAuthenticated(request, exchange.signal);
      if ((response.statusCode ?? 0) >= 300) throw await toApiError(response, request);
      return await consume(response);
    } catch (error) {
      if (error instanceof ApiError) throw error;
      const cause = timedOut ? `no answer within ${Math.round(timeoutMs)} ms` : messageOf(error);
      throw new UnavailableError(
        `${describe(request)} at ${this.#credentials.server.host}: ${cause}`,
      );
    } finally {
      clearTimeout(timer);
      // With no reason given, Node would build an exception and its stack for every request.
      exchange.abort('finished');
    }
  }

  /** When one connection has silently died, the idle ones have probably died with it. */
  dropIdleConnections(): void {
    for (const socket of Object.values(this.#agent.freeSockets).flat()) socket?.destroy();
  }

  close(): void {
    this.#agent.destroy();
  }

  async #sendAuthenticated(request: ApiRequest, signal: AbortSignal): Promise<IncomingMessage> {
    const response = await this.#send(request, signal);
    if (response.statusCode !== 401) return response;
    await readAll(response);
    await this.#credentials.refresh();
    return this.#send(request, signal);
  }

  async #send(request: ApiRequest, signal: AbortSignal): Promise<IncomingMessage> {
    const options = await this.#credentials.requestOptions();
    signal.throwIfAborted();
    const body = request.body && JSON.stringify(request.body.value);
    const outgoing = this.#protocol.request(
      this.#credentials.server.href.replace(/\/$/, '') + request.path,
      {
        agent: this.#agent,
        ...options,
        method: request.method,
        headers: {
          ...(options.headers as http.OutgoingHttpHeaders),
          accept: request.accept ?? 'application/json',
          // The API server derives the field manager's name from this.
          'user-agent': 'berth',
          ...(body && {
            'content-type': request.body.type,
            'content-length': Buffer.byteLength(body),
          }),
        },
      },
    );
    // A finished request has given its socket back to the pool, and destroying it then does nothing.
    signal.addEventListener('abort', () => outgoing.destroy(), { once: true });
    try {
      return await new Promise((resolve, reject) => {
        outgoing.on('response', resolve).on('error', reject);
        outgoing.end(body);
      });
    } catch (error) {
      const wasStale = outgoing.reusedSocket && codeOf(error) === 'ECONNRESET' && !signal.aborted;
      if (wasStale && request.method === 'GET') return this.#send(request, signal);
      throw error;
    }
  }
}

async function readAll(response: IncomingMessage): Promise<string> {
  const chunks: Buffer[] = [];
  for await (const chunk of response) chunks.push(chunk as Buffer);
  return Buffer.concat(chunks).toString();
}

async function toApiError(response: IncomingMessage, request: ApiRequest): Promise<ApiError> {
  const status = response.statusCode ?? 0;
  const body = await readAll(response);
  let detail = response.statusMessage;
  if (response.headers['content-type']?.includes('json')) {
    detail = asString((JSON.parse(body) as Unchecked<api.V1Status> | null)?.message) ?? detail;
  }
  const wait = Math.min(Number(response.headers['retry-after']) * 1000 || 0, MAX_RETRY_AFTER_MS);
  return new ApiError(status, `${describe(request)}: ${status} ${detail}`, wait);
}

function describe({ method, path }: ApiRequest): string {
  return `${method} ${path.split('?')[0]}`;
}
