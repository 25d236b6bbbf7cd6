import { formatKey, identityOf } from '../kube/metadata.js';
import type { KubeObject } from '../kube/objects.js';
import { apiVersionOf, isBuiltIn } from '../kube/resources.js';
import { asString } from '../kube/unchecked.js';
import { backoffDelay } from '../runtime/backoff.js';
import { sleep } from '../runtime/clock.js';
import type { Environment } from '../runtime/environment.js';
import { messageOf } from '../runtime/errors.js';
import { yieldToEventLoop } from '../runtime/event-loop.js';
import { untilAborted } from '../runtime/signals.js';
import type { ApiClient } from './api-client.js';
import { clusterMetrics } from './metrics.js';
import type { Source } from './source.js';
import { Store } from './store.js';
import { ApiError, hasStatus, retryAfterMs, TimeoutError } from './api-errors.js';

/** `absent`: the cluster does not serve the resource. `broken`: the store may be out of date. */
export type WatchState = 'starting' | 'current' | 'absent' | 'broken';

const RETRY = { initialMs: 200, maxMs: 5000 };
/** A watch that ends sooner than this is being cut off, and reopening it at once would spin. */
const MIN_WATCH_MS = 1000;
/** The most watches in a row that may bring nothing before a list checks that nothing happened. */
const MAX_SILENT_WATCHES = 8;

export interface ReflectorOptions extends Environment {
  readonly client: ApiClient;
  /** The longest that one watch stays open, and so the time it takes to notice a silent stall. */
  readonly watchTimeoutSeconds: number;
}

/** Requests that have been failing without a break. */
export interface Outage {
  /** On the monotonic clock. */
  readonly since: number;
  /** The API server is there, and answers 401 or 403. */
  readonly refused: boolean;
}

/**
 * Keeps a store equal to a source: it lists in pages, watches from there, and recovers from anything.
 *
 *     starting ───list───▶ current ─────────error────────▶ broken
 *        │                  ▲   ▲                           │  │
 *        │ 404 for a CRD    │   └──list, or a watch opens───┘  │
 *        ▼                  │list                              │
 *      absent ──────────────┘                                  │
 *        ▲───────────────────────404 for a CRD─────────────────┘
 *
 * A watch can be open and yet lose events: it began at a version that an etcd restore took away, or a
 * proxy holds them back. So the server's version is read before each watch. And once a watch has
 * stalled or lost events, the state stays `broken` until another has run to its end.
 */
export class Reflector<T> {
  readonly store = new Store<T>();
  /** Resolves after the first complete list, or on learning that the resource is absent. */
  readonly synced: Promise<void>;
  /** Resolves once the first list has succeeded, failed or been stopped. */
  readonly tried: Promise<void>;
  readonly #source: Source<T>;
  readonly #options: ReflectorOptions;
  #markSynced = (): void => {};
  #markTried = (): void => {};
  #hasSynced = false;
  #state: WatchState = 'starting';
  #problem: string | undefined;
  #outage: Outage | undefined;
  /** Undefined when the next step is a list. */
  #resourceVersion: string | undefined;
  /** Set when the last watch stalled or lost events. It says which. */
  #lastWatchFailure: string | undefined;
  /** Watches in a row that brought no event, and how many of them call for a list. */
  #silentWatches = 0;
  #silentWatchesAllowed = 1;

  constructor(source: Source<T>, options: ReflectorOptions) {
    this.#source = source;
    const log = options.log.child({ source: source.name, namespace: source.namespace });
    this.#options = { ...options, log };
    this.synced = new Promise((resolve) => (this.#markSynced = resolve));
    this.tried = new Promise((resolve) => (this.#markTried = resolve));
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

  get outage(): Outage | undefined {
    return this.#outage;
  }

  async run(signal: AbortSignal): Promise<void> {
    const { clock } = this.#options;
    let failures = 0;
    void untilAborted(signal).then(this.#markTried);
    while (!signal.aborted) {
      let wait = 0;
      let openedAt = Infinity;
      try {
        const serverVersion = await this.#listIfNeeded(signal);
        const hadEvents = await this.#watch(signal, () => (openedAt = clock.monotonic()));
        if (!hadEvents) this.#silentWatches++;
        await this.#checkForLostEvents(serverVersion, signal);
      } catch (error) {
        if (signal.aborted) return;
        await this.#recover(error, openedAt < Infinity);
        wait = retryAfterMs(error);
      }
      failures = clock.monotonic() - openedAt < MIN_WATCH_MS ? failures + 1 : 0;
      if (failures > 0) wait = Math.max(wait, backoffDelay(RETRY, failures));
      if (wait > 0) await sleep(clock, wait, signal);
    }
  }

  /** Makes sure that there is a version to watch from, and resolves with the server's current one. */
  async #listIfNeeded(signal: AbortSignal): Promise<string> {
    const ours = this.#resourceVersion;
    if (ours !== undefined) {
      const theirs = await this.#options.client.currentVersion(this.#source, signal);
      if (!isOlder(theirs, ours)) return theirs;
      this.#resourceVersion = undefined;
      const problem = `resourceVersion went back from ${ours} to ${theirs}, as after an etcd restore`;
      this.#enter('broken', problem);
    }
    await this.#list(signal);
    this.#enterCurrent();
    return this.#resourceVersion ?? '';
  }

  /** Resolves with whether the store changed. */
  async #list(signal: AbortSignal): Promise<boolean> {
    const before = this.store.list();
    const vanished = new Set(this.store.keys());
    let resourceVersion = '';
    this.#resourceVersion = undefined;
    for await (const page of this.#options.client.pages(this.#source, { signal })) {
      await yieldToEventLoop();
      for (const item of page.items) vanished.delete(this.#put(item));
      resourceVersion = page.resourceVersion;
    }
    await this.#remove(vanished);
    this.#options.metrics.counter(clusterMetrics.lists).inc({ source: this.#source.name });
    this.#resourceVersion = resourceVersion;
    this.#silentWatches = 0;
    return this.store.list() !== before;
  }

  /** Resolves, once the server ends the watch, with whether it brought any event. */
  async #watch(signal: AbortSignal, onOpen: () => void): Promise<boolean> {
    const { client, watchTimeoutSeconds } = this.#options;
    let hadEvents = false;
    await client.watch(this.#source, {
      resourceVersion: this.#resourceVersion ?? '',
      signal,
      timeoutSeconds: Math.ceil(watchTimeoutSeconds * (0.75 + Math.random() / 4)),
      onOpen: () => {
        onOpen();
        this.#outage = undefined;
        this.#enterCurrent();
      },
      onEvent: (type, object) => {
        if (type === 'DELETED') this.store.set(formatKey(identityOf(object)), undefined);
        else if (type !== 'BOOKMARK') this.#put(object);
        this.#resourceVersion = asString(object.metadata?.resourceVersion);
        this.#silentWatches = 0;
        hadEvents = true;
      },
    });
    return hadEvents;
  }

  /**
   * If a watch brought nothing, not even a bookmark, only a list can tell a quiet resource from lost
   * events. Lists are costly, so this is for the caches that readiness depends on, and it backs off.
   */
  async #checkForLostEvents(serverVersion: string, signal: AbortSignal): Promise<void> {
    const isBehind = isOlder(this.#resourceVersion ?? '', serverVersion);
    const isDue = this.#silentWatches >= this.#silentWatchesAllowed;
    // If the last watch lost events, an empty one may have too, so list even if our version is current.
    const mayHaveLost = isBehind || this.#lastWatchFailure !== undefined;
    const mustCheck = this.#source.gatesReadiness && isDue && mayHaveLost;
    const missedChanges = mustCheck && (await this.#list(signal));
    this.#lastWatchFailure = missedChanges
      ? 'the watch has stopped advancing, and missed changes'
      : undefined;
    if (missedChanges) this.#silentWatchesAllowed = 1;
    else if (mustCheck)
      this.#silentWatchesAllowed = Math.min(this.#silentWatchesAllowed * 2, MAX_SILENT_WATCHES);
    this.#enterCurrent();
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

  async #recover(error: unknown, wasWatching: boolean): Promise<void> {
    // Only a list proves absence: a restarting API server can answer a watch with 404 too early.
    const listing = this.#resourceVersion === undefined;
    if (listing && hasStatus(error, 404) && !isBuiltIn(this.#source.resource)) {
      await this.#remove(this.store.keys());
      this.#enter('absent');
      return;
    }
    const refused = hasStatus(error, 401, 403);
    if (this.#outage?.refused !== refused)
      this.#outage = { since: this.#options.clock.monotonic(), refused };
    if (wasWatching && error instanceof TimeoutError) this.#lastWatchFailure = messageOf(error);
    // A refusal, or a watch that was cut, can resume where it was. An API server that was out of
    // reach may have been restored meanwhile, and its versions may have passed ours again.
    const wasCut = wasWatching && !(error instanceof ApiError || error instanceof TimeoutError);
    if (!refused && !hasStatus(error, 429) && !wasCut) this.#resourceVersion = undefined;
    this.#enter('broken', messageOf(error));
  }

  #enterCurrent(): void {
    this.#enter(
      this.#lastWatchFailure === undefined ? 'current' : 'broken',
      this.#lastWatchFailure,
    );
  }

  #enter(state: WatchState, problem?: string): void {
    if (state === this.#state && problem === this.#problem) return;
    const { log } = this.#options;
    const kind = `${this.#source.resource.kind} (${apiVersionOf(this.#source.resource)})`;
    if (state === 'broken') log.warn({ error: problem }, 'watch interrupted; retrying');
    if (state === 'current') log.info({ objects: this.store.size }, 'watching');
    if (state === 'absent') log.info({}, `this cluster has no ${kind}; watching for its CRD`);
    this.#state = state;
    this.#problem = problem;
    this.#markTried();
    if (!this.healthy) return;
    this.#hasSynced = true;
    this.#markSynced();
  }
}

/** Versions are whole numbers on every API server that uses etcd. Others are never called older. */
function isOlder(left: string, right: string): boolean {
  return /^\d+$/.test(left) && /^\d+$/.test(right) && BigInt(left) < BigInt(right);
}
