import { setMaxListeners } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import type * as api from '@kubernetes/client-node';
import type { Json } from '../kube/json.js';
import type { KubeObject } from '../kube/objects.js';
import { asString, type Unchecked } from '../kube/unchecked.js';
import { codeOf, messageOf, UnavailableError } from '../runtime/errors.js';
import { yieldToEventLoop } from '../runtime/event-loop.js';
import { USER_AGENT } from '../runtime/package.js';
import { childController } from '../runtime/signals.js';
import { ApiError, ForbiddenError, TimeoutError, TooLargeError } from './api-errors.js';
import type { Credentials } from '../kubeconfig/credentials.js';

export interface ApiRequest {
  readonly method: 'GET' | 'POST' | 'PATCH' | 'DELETE';
  readonly path: string;
  readonly accept?: string | undefined;
  readonly body?: { readonly type: string; readonly value: Json };
  /** For the whole exchange, reading the response included. */
  readonly timeoutMs?: number | undefined;
  readonly signal?: AbortSignal | undefined;
  /** Ask for a compressed response. Only `json` unpacks it, and `maxBytes` is of the unpacked size. */
  readonly gzip?: boolean | undefined;
  readonly maxBytes?: number | undefined;
}

const LARGE_RESPONSE = 100_000;
const DEFAULT_TIMEOUT_MS = 30_000;
const MAX_RETRY_AFTER_MS = 60_000;

/** HTTP to the API server, over kept-alive connections. It knows nothing of resources. */
export class Transport {
  readonly #credentials: Credentials;
  readonly #protocol: typeof http | typeof https;
  readonly #agent: http.Agent;
  readonly #timeoutMs: number | undefined;
  /** The server's wall clock less our monotonic one, from the last Date header. */
  #clockOffset: number | undefined;
  #deadline: AbortSignal | undefined;

  /** `timeoutMs` replaces that of every request. */
  constructor(credentials: Credentials, timeoutMs?: number) {
    this.#timeoutMs = timeoutMs;
    this.#credentials = credentials;
    this.#protocol = credentials.server.protocol === 'http:' ? http : https;
    // Idle connections are closed before the API server's 90 s, so that it never races our request.
    this.#agent = new this.#protocol.Agent({
      keepAlive: true,
      maxFreeSockets: 32,
      timeout: 60_000,
    });
  }

  /** Ends every request that has no signal of its own when this one aborts. */
  endBy(deadline: AbortSignal): void {
    setMaxListeners(0, deadline);
    this.#deadline = deadline;
  }

  /** The API server's time, to the second, once it has answered. It holds if our own clock jumps. */
  serverTime(): number | undefined {
    return this.#clockOffset === undefined ? undefined : this.#clockOffset + performance.now();
  }

  /** `onSize` is told the length of the response. */
  json(request: ApiRequest, onSize?: (bytes: number) => void): Promise<KubeObject> {
    return this.stream(request, async (response) => {
      const bytes = await readAll(response, request.maxBytes);
      onSize?.(bytes.length);
      // Several caches may be listing at once, and their pages must not all be parsed in one turn.
      if (bytes.length > LARGE_RESPONSE) await yieldToEventLoop();
      return JSON.parse(bytes.toString()) as KubeObject;
    });
  }

  /** Hands a successful response to `consume`. Every failure becomes an UnavailableError. */
  async stream<T>(
    request: ApiRequest,
    consume: (response: IncomingMessage) => Promise<T>,
  ): Promise<T> {
    const timeoutMs = this.#timeoutMs ?? request.timeoutMs ?? DEFAULT_TIMEOUT_MS;
    const signal = request.signal ?? this.#deadline;
    const exchange = childController(signal);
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
      if (error instanceof ApiError || error instanceof TooLargeError) throw error;
      const what = `${describe(request)} at ${this.#credentials.server.host}`;
      if (timedOut) throw new TimeoutError(`${what}: no answer within ${Math.round(timeoutMs)} ms`);
      // An abort shows as "socket hang up", so the caller's reason for it says more.
      const cause: unknown = signal?.aborted ? signal.reason : error;
      throw new UnavailableError(`${what}: ${messageOf(cause)}`, { cause: error });
    } finally {
      clearTimeout(timer);
      exchange.abort();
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
    try {
      const response = await this.#send(request, signal);
      if (response.statusCode !== 401) return response;
      await readAll(response);
    } catch (error) {
      // The cluster's CA may have been rotated. Nothing was sent, so any request can be repeated.
      if (!/CERT|SIGNATURE/.test(codeOf(error) ?? '')) throw error;
    }
    await this.#credentials.refresh();
    return this.#send(request, signal);
  }

  async #send(request: ApiRequest, signal: AbortSignal): Promise<IncomingMessage> {
    const options = await this.#credentials.requestOptions();
    signal.throwIfAborted();
    // Node would encode the headers as it does a string body, and their bytes are UTF-8 already.
    const body = request.body && Buffer.from(JSON.stringify(request.body.value));
    const outgoing = this.#protocol.request(
      this.#credentials.server.href.replace(/\/$/, '') + request.path,
      {
        agent: this.#agent,
        ...options,
        method: request.method,
        headers: {
          ...(options.headers as http.OutgoingHttpHeaders),
          accept: request.accept ?? 'application/json',
          ...(request.gzip && { 'accept-encoding': 'gzip' }),
          // The API server derives the field manager's name from this.
          'user-agent': USER_AGENT,
          ...(body && {
            'content-type': request.body.type,
            'content-length': body.length,
          }),
        },
      },
    );
    // A finished request has given its socket back to the pool, and destroying it then does nothing.
    signal.addEventListener('abort', () => outgoing.destroy(), { once: true });
    try {
      const response = await new Promise<IncomingMessage>((resolve, reject) => {
        outgoing.on('response', resolve).on('error', reject);
        outgoing.end(body);
      });
      const date = Date.parse(response.headers.date ?? '');
      if (!Number.isNaN(date)) this.#clockOffset = date - performance.now();
      return response;
    } catch (error) {
      const wasStale = outgoing.reusedSocket && codeOf(error) === 'ECONNRESET' && !signal.aborted;
      if (wasStale && request.method === 'GET') return this.#send(request, signal);
      throw error;
    }
  }
}

async function readAll(response: IncomingMessage, maxBytes = Infinity): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  // An error of either stream ends the loop, so the callback has nothing to do.
  const body =
    response.headers['content-encoding'] === 'gzip'
      ? pipeline(response, createGunzip(), () => {})
      : response;
  for await (const chunk of body as AsyncIterable<Buffer>) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > maxBytes) throw new TooLargeError(`the response is over ${maxBytes} bytes`);
  }
  return Buffer.concat(chunks);
}

async function toApiError(response: IncomingMessage, request: ApiRequest): Promise<ApiError> {
  const status = response.statusCode ?? 0;
  const body = (await readAll(response)).toString();
  const isJson = response.headers['content-type']?.includes('json');
  const answer = isJson ? (JSON.parse(body) as Unchecked<api.V1Status> | null) : null;
  let detail = asString(answer?.message) ?? response.statusMessage;
  if (status === 401) detail += '; the credentials are wrong or have expired, so log in again';
  const wait = Math.min(Number(response.headers['retry-after']) * 1000 || 0, MAX_RETRY_AFTER_MS);
  const message = `${describe(request)}: ${status} ${detail}`;
  if (status !== 403) return new ApiError(status, message, wait);
  // A webhook's denial has no details, and a policy's has causes.
  const { kind, causes } = answer?.details ?? {};
  return new ForbiddenError(message, detail, kind !== undefined && causes === undefined);
}

function describe({ method, path }: ApiRequest): string {
  return `${method} ${path.split('?')[0]}`;
}
