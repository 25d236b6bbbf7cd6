import { formatKey, type Key } from '../kube/metadata.js';
import type { KubeObject } from '../kube/objects.js';
import type { Resource } from '../kube/resources.js';
import type { Environment } from '../runtime/environment.js';
import { UnavailableError } from '../runtime/errors.js';
import type { ApiClient } from './api-client.js';
import { clusterMetrics } from './metrics.js';
import { retryAfterMs } from './transport.js';

export interface LookupLimits {
  readonly maxConcurrentLookups: number;
  readonly maxQueuedLookups: number;
}

/** When a request arrived and when it must have its answer, on the monotonic clock. */
export interface Asker {
  readonly arrivedAt: number;
  readonly deadline: number;
}

interface Waiter {
  resolve(object: KubeObject | undefined): void;
  reject(error: unknown): void;
}

interface Lookup {
  readonly id: string;
  readonly resource: Resource;
  readonly key: Key;
  readonly waiters: Set<Waiter>;
  readonly abandoned: AbortController;
  startedAt: number;
}

/** A lookup that has hung this long gives way to the next for the same object. */
const LOOKUP_TIMEOUT_MS = 5000;

export function lookupId(resource: Resource, key: Key): string {
  return `${resource.kind}.${resource.group} ${formatKey(key)}`;
}

/**
 * Reads single objects from the API server, within limits. An asker shares a lookup only if it starts
 * after the asker arrived, because an earlier one may predate the write that the asker must see.
 * So any number of askers for one object need one running lookup and one queued behind it.
 */
export class Lookups {
  readonly #client: ApiClient;
  readonly #limits: LookupLimits;
  readonly #env: Environment;
  readonly #running = new Map<string, Lookup>();
  readonly #queued = new Map<string, Lookup>();
  #pausedUntil = -Infinity;
  #cancelResume = (): void => {};

  constructor(client: ApiClient, limits: LookupLimits, env: Environment) {
    this.#client = client;
    this.#limits = limits;
    this.#env = env;
  }

  async get(resource: Resource, key: Key, asker: Asker): Promise<KubeObject | undefined> {
    const { clock } = this.#env;
    const lookup = this.#join(resource, key, asker);
    let cancelDeadline = (): void => {};
    return new Promise<KubeObject | undefined>((resolve, reject) => {
      const waiter = { resolve, reject };
      lookup.waiters.add(waiter);
      cancelDeadline = clock.after(asker.deadline - clock.monotonic(), () => {
        this.#leave(lookup, waiter);
        reject(
          new UnavailableError(
            `the API server did not answer in time for ${resource.kind} ${formatKey(key)}`,
          ),
        );
      });
      this.#startQueued();
    }).finally(() => cancelDeadline());
  }

  #join(resource: Resource, key: Key, asker: Asker): Lookup {
    const id = lookupId(resource, key);
    const running = this.#running.get(id);
    if (running && running.startedAt >= asker.arrivedAt && running.waiters.size > 0) return running;
    if (this.#pausedUntil >= asker.deadline)
      this.#refuse(resource, 'the API server asked Berth to slow down');
    const queued = this.#queued.get(id);
    if (queued) return queued;
    if (this.#queued.size >= this.#limits.maxQueuedLookups)
      this.#refuse(resource, 'too many lookups are waiting');
    const lookup = {
      id,
      resource,
      key,
      waiters: new Set<Waiter>(),
      abandoned: new AbortController(),
      startedAt: NaN,
    };
    this.#queued.set(id, lookup);
    return lookup;
  }

  #leave(lookup: Lookup, waiter: Waiter): void {
    lookup.waiters.delete(waiter);
    if (lookup.waiters.size > 0) return;
    if (this.#queued.get(lookup.id) === lookup) this.#queued.delete(lookup.id);
    lookup.abandoned.abort();
  }

  #startQueued(): void {
    const { clock } = this.#env;
    const pause = this.#pausedUntil - clock.monotonic();
    this.#cancelResume();
    if (pause > 0) {
      if (this.#queued.size > 0) this.#cancelResume = clock.after(pause, () => this.#startQueued());
      return;
    }
    for (const lookup of this.#queued.values()) {
      if (this.#running.size >= this.#limits.maxConcurrentLookups) return;
      if (!this.#running.has(lookup.id)) void this.#run(lookup);
    }
  }

  async #run(lookup: Lookup): Promise<void> {
    const { id, resource, key, waiters, abandoned } = lookup;
    const { clock } = this.#env;
    this.#queued.delete(id);
    this.#running.set(id, lookup);
    lookup.startedAt = clock.monotonic();
    try {
      const object = await this.#client.get(resource, key, {
        signal: abandoned.signal,
        timeoutMs: LOOKUP_TIMEOUT_MS,
      });
      this.#count(resource, object ? 'found' : 'absent');
      for (const waiter of waiters) waiter.resolve(object);
    } catch (error) {
      this.#count(resource, 'failed');
      if (retryAfterMs(error) > 0) this.#pausedUntil = clock.monotonic() + retryAfterMs(error);
      for (const waiter of waiters) waiter.reject(error);
    } finally {
      this.#running.delete(id);
      this.#startQueued();
    }
  }

  #refuse(resource: Resource, why: string): never {
    this.#count(resource, 'refused');
    throw new UnavailableError(`cannot look up a ${resource.kind}: ${why}`);
  }

  #count(resource: Resource, result: string): void {
    this.#env.metrics.counter(clusterMetrics.lookups).inc({ resource: resource.plural, result });
  }
}
