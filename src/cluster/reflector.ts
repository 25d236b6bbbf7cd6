import { formatKey, identityOf } from '../kube/metadata.js';
import type { KubeObject } from '../kube/objects.js';
import { apiVersionOf, isBuiltIn } from '../kube/resources.js';
import { asString } from '../kube/unchecked.js';
import { backoffDelay } from '../runtime/backoff.js';
import { sleep } from '../runtime/clock.js';
import type { Environment } from '../runtime/environment.js';
import { messageOf } from '../runtime/errors.js';
import { yieldToEventLoop } from '../runtime/event-loop.js';
import type { ApiClient } from './api-client.js';
import { clusterMetrics } from './metrics.js';
import type { Source } from './source.js';
import { Store } from './store.js';
import { ApiError, hasStatus, retryAfterMs } from './transport.js';

/** `absent`: the cluster does not serve the resource. `broken`: the store may be out of date. */
export type WatchState = 'starting' | 'current' | 'absent' | 'broken';

const RETRY = { initialMs: 200, maxMs: 5000 };
/** A watch that ends sooner than this is being cut off, and reopening it at once would spin. */
const MIN_WATCH_MS = 1000;

export interface ReflectorOptions extends Environment {
  readonly client: ApiClient;
  /** The longest that one watch stays open, and so the time it takes to notice a silent stall. */
  readonly watchTimeoutSeconds: number;
}

/** Keeps a store equal to a source: list in pages, watch from there, and recover from anything. */
export class Reflector<T> {
  readonly store = new Store<T>();
  /** Resolves after the first complete list, or on learning that the resource is absent. */
  readonly synced: Promise<void>;
  readonly #source: Source<T>;
  readonly #options: ReflectorOptions;
  #markSynced = (): void => {};
  #hasSynced = false;
  #state: WatchState = 'starting';
  #problem: string | undefined;
  #resourceVersion: string | undefined;

  constructor(source: Source<T>, options: ReflectorOptions) {
    this.#source = source;
    this.#options = { ...options, log: options.log.child({ source: source.name }) };
    this.synced = new Promise((resolve) => (this.#markSynced = resolve));
  }

  get state(): WatchState {
    return this.#state;
  }

  get hasSynced(): boolean {
    return this.#hasSynced;
  }

  get healthy(): boolean {
    return this.#state === 'current' || this.#state === 'absent';
  }

  /** Why the state is `broken`. */
  get problem(): string | undefined {
    return this.#problem;
  }

  async run(signal: AbortSignal): Promise<void> {
    const { clock } = this.#options;
    let failures = 0;
    while (!signal.aborted) {
      let wait = 0;
      let openedAt = Infinity;
      try {
        const resourceVersion = this.#resourceVersion ?? (await this.#list(signal));
        openedAt = clock.monotonic();
        await this.#watch(resourceVersion, signal);
      } catch (error) {
        if (signal.aborted) return;
        await this.#recover(error);
        wait = retryAfterMs(error);
      }
      failures = clock.monotonic() - openedAt < MIN_WATCH_MS ? failures + 1 : 0;
      if (failures > 0) wait = Math.max(wait, backoffDelay(RETRY, failures));
      if (wait > 0) await sleep(clock, wait, signal);
    }
  }

  async #list(signal: AbortSignal): Promise<string> {
    const vanished = new Set(this.store.keys());
    let resourceVersion = '';
    for await (const page of this.#options.client.pages(this.#source, { signal })) {
      await yieldToEventLoop();
      for (const item of page.items) vanished.delete(this.#put(item));
      resourceVersion = page.resourceVersion;
    }
    await this.#remove(vanished);
    this.#options.metrics.counter(clusterMetrics.lists).inc({ source: this.#source.name });
    this.#resourceVersion = resourceVersion;
    this.#enter('current');
    return resourceVersion;
  }

  #watch(resourceVersion: string, signal: AbortSignal): Promise<void> {
    const { client, watchTimeoutSeconds } = this.#options;
    return client.watch(this.#source, {
      resourceVersion,
      signal,
      timeoutSeconds: Math.ceil(watchTimeoutSeconds * (0.75 + Math.random() / 4)),
      onOpen: () => this.#enter('current'),
      onEvent: (type, object) => {
        if (type === 'DELETED') this.store.set(formatKey(identityOf(object)), undefined);
        else if (type !== 'BOOKMARK') this.#put(object);
        this.#resourceVersion = asString(object.metadata?.resourceVersion);
      },
    });
  }

  #put(raw: KubeObject): string {
    const key = formatKey(identityOf(raw));
    this.store.set(key, this.#source.trim(raw));
    return key;
  }

  async #remove(keys: Iterable<string>): Promise<void> {
    for (const key of keys) {
      this.store.set(key, undefined);
      await yieldToEventLoop();
    }
  }

  async #recover(error: unknown): Promise<void> {
    // Only a list proves absence: a restarting API server can answer a watch with 404 too early.
    const listing = this.#resourceVersion === undefined;
    if (listing && hasStatus(error, 404) && !isBuiltIn(this.#source.resource)) {
      await this.#remove(this.store.keys());
      this.#enter('absent');
      return;
    }
    // A lost connection or a refusal can resume where it was. Any other answer, 410 Gone above all,
    // means that the server cannot continue from our version.
    if (error instanceof ApiError && !hasStatus(error, 401, 403, 429))
      this.#resourceVersion = undefined;
    this.#enter('broken', messageOf(error));
  }

  #enter(state: WatchState, problem?: string): void {
    if (state === this.#state && problem === this.#problem) return;
    const { log } = this.#options;
    const { resource } = this.#source;
    if (state === 'broken') log.warn({ error: problem }, 'watch interrupted; retrying');
    if (state === 'current') log.info({ objects: this.store.size }, 'watching');
    if (state === 'absent') {
      log.info(
        {},
        `this cluster has no ${resource.kind} (${apiVersionOf(resource)}); watching for its CRD`,
      );
    }
    this.#state = state;
    this.#problem = problem;
    if (!this.healthy) return;
    this.#hasSynced = true;
    this.#markSynced();
  }
}
