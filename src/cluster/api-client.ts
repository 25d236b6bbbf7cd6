import type { IncomingMessage } from 'node:http';
import type * as api from '@kubernetes/client-node';
import type { Key } from '../kube/metadata.js';
import type { KubeObject } from '../kube/objects.js';
import type { Resource } from '../kube/resources.js';
import { asNumber, asObject, asString, itemsOf, type Unchecked } from '../kube/unchecked.js';
import { yieldToEventLoop } from '../runtime/event-loop.js';
import { isAddressable, objectPath, queryPath } from './api-paths.js';
import type { Query } from './source.js';
import { ApiError, hasStatus, type Transport } from './transport.js';

/** A page is parsed in one go. 100 Nodes or Pods are over 1 MB, which holds the event loop for some 10 ms. */
const PAGE_SIZE = 100;
/** How long past its own timeout the server may keep a watch open before we call it stalled. */
const STALL_MARGIN_MS = 3000;

export interface CallOptions {
  readonly signal?: AbortSignal | undefined;
  readonly timeoutMs?: number | undefined;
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

  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** Undefined when the object, or its whole API, is absent. */
  async get(
    resource: Resource,
    key: Key,
    options: CallOptions = {},
  ): Promise<KubeObject | undefined> {
    if (!isAddressable(resource, key)) return undefined;
    try {
      return await this.#transport.json({
        method: 'GET',
        path: objectPath(resource, key),
        ...options,
      });
    } catch (error) {
      if (hasStatus(error, 404)) return undefined;
      throw error;
    }
  }

  /** Throws an ApiError with status 404 when the cluster does not serve the resource. */
  async *pages(query: Query, options: CallOptions = {}): AsyncGenerator<Page> {
    let next = '';
    do {
      const page: Unchecked<api.KubernetesListObject<api.KubernetesObject>> =
        await this.#transport.json({
          method: 'GET',
          path: queryPath(query, { limit: String(PAGE_SIZE), ...(next && { continue: next }) }),
          accept: acceptFor(query, 'PartialObjectMetadataList'),
          ...options,
        });
      next = asString(page.metadata?.continue) ?? '';
      yield {
        items: itemsOf(page.items),
        resourceVersion: asString(page.metadata?.resourceVersion) ?? '',
      };
    } while (next);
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
