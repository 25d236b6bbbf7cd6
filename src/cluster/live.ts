import { formatKey, type Key } from '../kube/metadata.js';
import type { KubeObject } from '../kube/objects.js';
import { sleep } from '../runtime/clock.js';
import { UnavailableError } from '../runtime/errors.js';
import { childController } from '../runtime/signals.js';
import { lookupId, Lookups, type Asker, type LookupLimits } from './lookups.js';
import { clusterMetrics } from './metrics.js';
import { Reflector, type ReflectorOptions, type WatchState } from './reflector.js';
import { selects, type Cluster, type Reader, type Source } from './source.js';
import type { ChangeListener } from './store.js';

const DEFAULT_BUDGET_MS = 10_000;

/** A view of one cache, for as long as the signal that it was opened with. Keys are `namespace/name`. */
export interface Watched<T> {
  /** Never rejects, and stays pending while the source cannot be listed. */
  readonly synced: Promise<void>;
  state(): WatchState;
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

/** A real cluster: one watch cache per source in use, and lookups for what the caches cannot vouch for. */
export class LiveCluster implements Cluster {
  readonly #options: ReflectorOptions;
  readonly #lookups: Lookups;
  readonly #caches = new Map<Source<unknown>, Cache<unknown>>();

  constructor(options: ReflectorOptions & LookupLimits) {
    this.#options = options;
    this.#lookups = new Lookups(options.client, options, options);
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
      get: (key) => reflector.store.get(key),
      keys: () => reflector.store.keys(),
      list: () => reflector.store.list(),
      onChange: (listener) => reflector.store.subscribe(listener, signal),
    };
  }

  /** The caches that readiness is still waiting for. */
  awaited(): string[] {
    return [...this.#caches]
      .filter(([source, { reflector }]) => source.gatesReadiness && !reflector.hasSynced)
      .map(([source]) => source.name);
  }

  reader(budgetMs = DEFAULT_BUDGET_MS): Reader {
    const arrivedAt = this.#options.clock.monotonic();
    const asker = { arrivedAt, deadline: arrivedAt + budgetMs };
    let confirmed: Map<string, Promise<KubeObject | undefined>> | undefined;
    return {
      list: (source) => this.#list(source, asker),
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
          lookup = this.#lookups.get(source.resource, key, asker);
          (confirmed ??= new Map()).set(lookupId(source.resource, key), lookup);
        }
        const raw = await lookup;
        return raw && selects(source, raw) ? source.trim(raw) : undefined;
      },
    };
  }

  async #list<T>(source: Source<T>, asker: Asker): Promise<readonly T[]> {
    const { clock } = this.#options;
    const reflector = this.#cacheOf(source)?.reflector;
    if (reflector === undefined)
      throw new Error(`source ${source.name} is listed but was not declared`);
    if (reflector.state === 'starting') {
      const waiting = new AbortController();
      await Promise.race([
        reflector.synced,
        sleep(clock, asker.deadline - clock.monotonic(), waiting.signal),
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
    for (const [{ name }, { reflector }] of this.#caches) {
      healthy.set({ source: name }, Number(reflector.healthy));
      objects.set({ source: name }, reflector.store.size);
    }
  }
}

function isMiss(cached: unknown): boolean {
  return cached === undefined;
}
