import type { IncomingMessage } from 'node:http';
import type * as api from '@kubernetes/client-node';
import type { Key } from '../kube/metadata.js';
import type { KubeObject } from '../kube/objects.js';
import { apiVersionOf, type Resource } from '../kube/resources.js';
import { asNumber, asObject, asString, itemsOf, type Unchecked } from '../kube/unchecked.js';
import { sleep, systemClock } from '../runtime/clock.js';
import { codeOf } from '../runtime/errors.js';
import { yieldToEventLoop } from '../runtime/event-loop.js';
import { isAddressable, objectPath, queryPath } from './api-paths.js';
import type { Query } from './source.js';
import { ApiError, hasStatus, ignoreStatus, retryAfterMs, TooLargeError } from './api-errors.js';
import type { ApiRequest, Transport } from './transport.js';

/** A page's length follows the last one's size, so that it comes to about `bytes`. */
interface Paging {
  readonly bytes: number;
  readonly firstLength: number;
  readonly maxLength: number;
  readonly gzip: boolean;
}

export const PAGING = {
  /** Beside admission: a page is parsed in one go, and a MiB holds the event loop for some 10 ms. */
  server: { bytes: 2 ** 20, firstLength: 20, maxLength: 100, gzip: false },
  /** A command keeps nobody waiting, and is often far from the API server. These lengths are kubectl's. */
  command: { bytes: 2 ** 24, firstLength: 500, maxLength: 500, gzip: true },
} satisfies Record<string, Paging>;
/** A page of more than this many times `bytes` is dropped unread, and asked for again in fewer objects. */
const PAGE_TOLERANCE = 3;
/** client-go's limit. */
const MAX_RETRIES = 10;
/** How long past its own timeout the server may keep a watch open before we call it stalled. */
const STALL_MARGIN_MS = 3000;

/** The cache is not being followed meanwhile, so this is short. */
const VERSION_TIMEOUT_MS = 5000;

type List = Unchecked<api.KubernetesListObject<api.KubernetesObject>>;

export interface CallOptions {
  readonly signal?: AbortSignal | undefined;
  readonly timeoutMs?: number | undefined;
  /** Wait and try again when the server asks for that. Pages always do. */
  readonly retry?: boolean;
}

export interface Page {
  /** Items of built-in kinds have no `kind` or `apiVersion`. */
  readonly items: readonly KubeObject[];
  readonly resourceVersion: string;
}

export interface WatchOptions {
  readonly resourceVersion: string;
  readonly timeoutSeconds: number;
  readonly signal: AbortSignal;
  onOpen(): void;
  /** `type` is ADDED, MODIFIED, DELETED or BOOKMARK. */
  onEvent(type: string, object: KubeObject): void;
}

/** Uncached reads of raw objects. It cannot write. */
export class ApiClient {
  readonly #transport: Transport;
  readonly #paging: Paging;

  constructor(transport: Transport, paging: Paging = PAGING.server) {
    this.#transport = transport;
    this.#paging = paging;
  }

  /** Undefined when the object, or its whole API, is absent. */
  async get(resource: Resource, key: Key, options?: CallOptions): Promise<KubeObject | undefined> {
    if (!isAddressable(resource, key)) return undefined;
    const request = { method: 'GET', path: objectPath(resource, key), ...options } as const;
    const read = options?.retry ? this.#retrying(request) : this.#transport.json(request);
    return read.catch(ignoreStatus(404));
  }

  /** Throws an ApiError with status 404 when the cluster does not serve the resource. */
  async *pages(query: Query, options: CallOptions = {}): AsyncGenerator<Page> {
    let next = '';
    const { bytes: pageBytes, firstLength, maxLength, gzip } = this.#paging;
    let limit = firstLength;
    for (;;) {
      const request = {
        method: 'GET',
        path: queryPath(query, { limit: String(limit), ...(next && { continue: next }) }),
        accept: acceptFor(query, 'PartialObjectMetadataList'),
        // One object cannot be asked for in parts. Nor can the list of a server that ignores `limit`.
        maxBytes: limit > 1 ? PAGE_TOLERANCE * pageBytes : undefined,
        gzip,
        ...options,
      } as const;
      let bytes = 0;
      let page: List;
      try {
        page = await this.#retrying(request, (size) => (bytes = size));
      } catch (error) {
        if (!(error instanceof TooLargeError)) throw error;
        limit = Math.ceil(limit / 5);
        continue;
      }
      const items = itemsOf(page.items);
      yield { items, resourceVersion: asString(page.metadata?.resourceVersion) ?? '' };
      next = asString(page.metadata?.continue) ?? '';
      if (next === '') return;
      const fitting = Math.floor((pageBytes * (items.length || limit)) / bytes);
      limit = Math.max(Math.min(fitting, limit * 5, maxLength), 1);
    }
  }

  /** Whether the cluster has the resource's API at all. Every user may ask that. */
  async serves(resource: Resource): Promise<boolean> {
    const request = { method: 'GET', path: `/apis/${apiVersionOf(resource)}` } as const;
    return this.#transport.json(request).then(
      () => true,
      (error: unknown) => !hasStatus(error, 404),
    );
  }

  /** The resourceVersion that a list would have now. It names one object, so etcd reads one key. */
  async currentVersion(query: Query, signal: AbortSignal): Promise<string> {
    const { namespace = 'default', fields = [] } = query;
    // RBAC by `resourceNames` allows only the query's own name. Any other need not exist.
    const isByName = fields.some(({ field }) => field === 'metadata.name');
    const byName = isByName ? fields : [...fields, { field: 'metadata.name', value: 'berth' }];
    const page: List = await this.#transport.json({
      method: 'GET',
      path: queryPath({ ...query, namespace, fields: byName }, { limit: '1' }),
      accept: acceptFor(query, 'PartialObjectMetadataList'),
      timeoutMs: VERSION_TIMEOUT_MS,
      signal,
    });
    return asString(page.metadata?.resourceVersion) ?? '';
  }

  /** As client-go: after a 429 or a 5xx that has Retry-After, and after a connection that was reset. */
  async #retrying(request: ApiRequest, onSize?: (bytes: number) => void): Promise<KubeObject> {
    for (let retries = 0; ; retries++) {
      try {
        return await this.#transport.json(request, onSize);
      } catch (error) {
        const wasReset = error instanceof Error && codeOf(error.cause) === 'ECONNRESET';
        const wait = retryAfterMs(error) || (wasReset || hasStatus(error, 429) ? 1000 : 0);
        if (wait === 0 || retries === MAX_RETRIES || request.signal?.aborted) throw error;
        await sleep(systemClock, wait, request.signal);
      }
    }
  }

  /** Resolves when the server ends the watch. Rejects on an ERROR event, a break or a stall. */
  watch(query: Query, options: WatchOptions): Promise<void> {
    const path = queryPath(query, {
      watch: 'true',
      allowWatchBookmarks: 'true',
      resourceVersion: options.resourceVersion,
      timeoutSeconds: String(options.timeoutSeconds),
    });
    const accept = acceptFor(query, 'PartialObjectMetadata');
    const timeoutMs = options.timeoutSeconds * 1000 + STALL_MARGIN_MS;
    return this.#transport.stream(
      { method: 'GET', path, accept, timeoutMs, signal: options.signal },
      (response) => deliverEvents(response, options),
    );
  }
}

function acceptFor(query: Query, form: string): string | undefined {
  return query.metadataOnly
    ? `application/json;as=${form};g=meta.k8s.io;v=v1,application/json`
    : undefined;
}

async function deliverEvents(response: IncomingMessage, options: WatchOptions): Promise<void> {
  options.onOpen();
  let unfinished = '';
  for await (const chunk of response.setEncoding('utf8')) {
    const lines = (chunk as string).split('\n');
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? '';
    for (const line of lines) {
      const event = JSON.parse(line) as Unchecked<{ type: string; object: api.V1Status }> | null;
      const type = asString(event?.type) ?? '';
      const object = asObject(event?.object) ?? {};
      if (type === 'ERROR') {
        throw new ApiError(
          asNumber(object.code) ?? 500,
          `watch ended: ${asString(object.message)}`,
        );
      }
      options.onEvent(type, object);
    }
    await yieldToEventLoop();
  }
}
