import { formatKey, type Key } from '../kube/metadata.js';
import type { KubeObject } from '../kube/objects.js';
import { sleep } from '../runtime/clock.js';
import { BudgetError, UnavailableError } from '../runtime/errors.js';
import { childController } from '../runtime/signals.js';
import { lookupId, Lookups, type Caller, type LookupLimits } from './lookups.js';
import { clusterMetrics } from './metrics.js';
import { namespaceSource } from './namespaces.js';
import { Reflector, type ReflectorOptions, type WatchState } from './reflector.js';
import { selects, type Cluster, type Reader, type ReaderOptions, type Source } from './source.js';
import type { ChangeListener } from './store.js';

const DEFAULT_TIMEOUT_MS = 10_000;
/** A quarter of the default queue, and enough for the claim, volume and class of 64 claims. */
const MAX_LOOKUPS_PER_REQUEST = 256;
/** The budget of readers that serve no feature's hook. */
const CONTROLLERS = 'controllers';
/** An outage hits every replica at once, and they should all be endpoints when it ends. */
const OUTAGE_GRACE_MS = 120_000;
/** An API server that has just started refuses requests until it has loaded RBAC. */
const REFUSAL_GRACE_MS = 20_000;

/** A view of one cache, for as long as the signal that it was opened with. Keys are `namespace/name`. */
export interface Watched<T> {
  /** Never rejects, and stays pending while the source cannot be listed. */
  readonly synced: Promise<void>;
  state(): WatchState;
  /** Why the state is `broken`. */
  problem(): string | undefined;
  get(key: string): T | undefined;
  keys(): Iterable<string>;
  /** The same array until something in it changes. */
  list(): readonly T[];
  /** Reports later changes only. The cache may be shared and already full, so go through `keys()` too. */
  onChange(listener: ChangeListener<T>): void;
}

interface Cache<T> {
  readonly reflector: Reflector<T>;
  readonly stop: AbortController;
  users: number;
}

/** A real cluster: one watch cache per source in use, and lookups for when a cache may be behind. */
export class LiveCluster implements Cluster {
  readonly #options: ReflectorOptions & LookupLimits;
  readonly #lookupsByFeature = new Map<string, Lookups>();
  readonly #caches = new Map<Source<unknown>, Cache<unknown>>();

  constructor(options: ReflectorOptions & LookupLimits) {
    this.#options = options;
    options.metrics.beforeScrape(() => this.#report());
  }

  /** Starts the source's cache unless it is running. It stops when its last user's signal aborts. */
  watch<T>(source: Source<T>, signal: AbortSignal): Watched<T> {
    signal.throwIfAborted();
    const cache = this.#cacheOf(source) ?? this.#start(source);
    cache.users += 1;
    signal.addEventListener('abort', () => {
      if (--cache.users > 0) return;
      this.#caches.delete(source);
      cache.stop.abort();
    });
    const { reflector } = cache;
    return {
      synced: reflector.synced,
      state: () => reflector.state,
      problem: () => reflector.problem,
      get: (key) => reflector.store.get(key),
      keys: () => reflector.store.keys(),
      list: () => reflector.store.list(),
      onChange: (listener) => reflector.store.subscribe(listener, signal),
    };
  }

  /** What a running, healthy cache holds. It starts no cache, and makes no lookup. */
  async peek<T>(source: Source<T>, key: Key): Promise<T | undefined> {
    await this.#cacheOf(source)?.reflector.tried;
    return this.#cached(source, key);
  }

  readonly #cached = <T>(source: Source<T>, key: Key): T | undefined => {
    const reflector = this.#cacheOf(source)?.reflector;
    return reflector?.healthy ? reflector.store.get(formatKey(key)) : undefined;
  };

  /** The caches that readiness is still waiting for. */
  awaited(): string[] {
    return [...this.#caches]
      .filter(([source, { reflector }]) => source.gatesReadiness && !reflector.hasSynced)
      .map(([source]) => source.name);
  }

  /**
   * Why no review can be answered, once that has lasted too long to be a restart of the API server.
   * Every review needs its namespace, so that cache stands for the connection as a whole.
   */
  lostConnection(): string | undefined {
    const reflector = this.#cacheOf(namespaceSource)?.reflector;
    const outage = reflector?.hasSynced ? reflector.outage : undefined;
    if (outage === undefined) return undefined;
    const grace = outage.refused ? REFUSAL_GRACE_MS : OUTAGE_GRACE_MS;
    const isLost = this.#options.clock.monotonic() - outage.since > grace;
    return isLost ? `API server (${reflector?.problem})` : undefined;
  }

  reader({ namespace = '', timeoutMs = DEFAULT_TIMEOUT_MS }: ReaderOptions = {}): Reader {
    const arrivedAt = this.#options.clock.monotonic();
    const caller = { namespace, arrivedAt, deadline: arrivedAt + timeoutMs };
    // Shared by the request's features, so that they all see one version of an object.
    let confirmed: Map<string, Promise<KubeObject | undefined>> | undefined;
    const forFeature = (feature: string): Reader => ({
      forFeature,
      cached: this.#cached,
      list: (source) => this.#list(source, caller),
      get: async <T>(
        source: Source<T>,
        key: Key,
        confirmIf: (cached: T | undefined) => boolean = isMiss,
      ) => {
        let lookup = confirmed?.get(lookupId(source.resource, key));
        if (lookup === undefined) {
          const reflector = this.#cacheOf(source)?.reflector;
          const cached = reflector?.store.get(formatKey(key));
          if (reflector?.healthy && !confirmIf(cached)) return cached;
          confirmed ??= new Map();
          if (feature !== CONTROLLERS && confirmed.size >= MAX_LOOKUPS_PER_REQUEST)
            throw new BudgetError(`the request needs over ${MAX_LOOKUPS_PER_REQUEST} lookups`);
          lookup = this.#lookupsOf(feature).get(source.resource, key, caller);
          confirmed.set(lookupId(source.resource, key), lookup);
        }
        const raw = await lookup;
        return raw && selects(source, raw) ? source.trim(raw) : undefined;
      },
    });
    return forFeature(CONTROLLERS);
  }

  #lookupsOf(feature: string): Lookups {
    const options = this.#options;
    const lookups =
      this.#lookupsByFeature.get(feature) ?? new Lookups(options.client, options, options);
    this.#lookupsByFeature.set(feature, lookups);
    return lookups;
  }

  async #list<T>(source: Source<T>, caller: Caller): Promise<readonly T[]> {
    const { clock } = this.#options;
    const reflector = this.#cacheOf(source)?.reflector;
    if (reflector === undefined)
      throw new Error(`source ${source.name} is listed but was not declared`);
    if (reflector.state === 'starting') {
      const waiting = new AbortController();
      await Promise.race([
        reflector.synced,
        sleep(clock, caller.deadline - clock.monotonic(), waiting.signal),
      ]);
      waiting.abort();
    }
    if (reflector.healthy) return reflector.store.list();
    throw new UnavailableError(
      `cannot list ${source.name}: ${reflector.problem ?? 'the cache is still loading'}`,
    );
  }

  #cacheOf<T>(source: Source<T>): Cache<T> | undefined {
    return this.#caches.get(source) as Cache<T> | undefined;
  }

  #start<T>(source: Source<T>): Cache<T> {
    const cache = {
      reflector: new Reflector(source, this.#options),
      stop: childController(),
      users: 0,
    };
    this.#caches.set(source, cache as Cache<unknown>);
    void cache.reflector.run(cache.stop.signal);
    return cache;
  }

  #report(): void {
    const healthy = this.#options.metrics.gauge(clusterMetrics.watchHealthy);
    const objects = this.#options.metrics.gauge(clusterMetrics.cachedObjects);
    healthy.reset();
    objects.reset();
    // The caches of one source in several namespaces share its series.
    const unhealthy = new Set<string>();
    for (const [{ name }, { reflector }] of this.#caches) {
      if (!reflector.healthy) unhealthy.add(name);
      healthy.set({ source: name }, Number(!unhealthy.has(name)));
      objects.inc({ source: name }, reflector.store.size);
    }
  }
}

function isMiss(cached: unknown): boolean {
  return cached === undefined;
}
