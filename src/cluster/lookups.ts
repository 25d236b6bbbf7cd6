import { formatKey, type Key } from '../kube/metadata.js';
import type { KubeObject } from '../kube/objects.js';
import type { Resource } from '../kube/resources.js';
import type { Environment } from '../runtime/environment.js';
import { BudgetError, messageOf, UnavailableError } from '../runtime/errors.js';
import { FairShare } from '../runtime/fair-share.js';
import type { ApiClient } from './api-client.js';
import { clusterMetrics } from './metrics.js';
import { hasStatus, retryAfterMs } from './api-errors.js';

export interface LookupLimits {
  readonly maxConcurrentLookups: number;
  readonly maxQueuedLookups: number;
}

/** The request that needs a lookup. Times are on the monotonic clock. */
export interface Caller {
  /** The namespace of the request, which need not be that of the object looked up. */
  readonly namespace: string;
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

/** The lookups of one namespace's requests, by `lookupId`. */
interface NamespaceQueue {
  readonly namespace: string;
  readonly running: Map<string, Lookup>;
  readonly queued: Map<string, Lookup>;
  /** From the Retry-After header of a 429. */
  pausedUntil: number;
}

/** A lookup that hangs is ended after this long, so that the next for the same object can start. */
const LOOKUP_TIMEOUT_MS = 5000;

export function lookupId(resource: Resource, key: Key): string {
  return `${resource.kind}.${resource.group} ${formatKey(key)}`;
}

/**
 * One feature's reads of single objects from the API server. Namespaces take turns, and each backs
 * off by itself after a 429.
 *
 * A caller shares a lookup only if it starts after the caller arrived, because an earlier one may
 * predate a write that the caller must see. So any number of callers for one object need one
 * running lookup and one queued behind it.
 */
export class Lookups {
  readonly #client: ApiClient;
  readonly #env: Environment;
  readonly #maxRunning: number;
  readonly #queuePlaces: FairShare;
  /** In the order of their next turn. */
  readonly #queues = new Map<string, NamespaceQueue>();
  #running = 0;
  #cancelResume = (): void => {};

  constructor(client: ApiClient, limits: LookupLimits, env: Environment) {
    this.#client = client;
    this.#env = env;
    this.#maxRunning = limits.maxConcurrentLookups;
    this.#queuePlaces = new FairShare(limits.maxQueuedLookups);
  }

  async get(resource: Resource, key: Key, caller: Caller): Promise<KubeObject | undefined> {
    const { clock } = this.#env;
    const queue = this.#queues.get(caller.namespace) ?? newQueue(caller.namespace);
    const lookup = this.#join(queue, resource, key, caller);
    this.#queues.set(queue.namespace, queue);
    let cancelDeadline = (): void => {};
    return new Promise<KubeObject | undefined>((resolve, reject) => {
      const waiter = { resolve, reject };
      lookup.waiters.add(waiter);
      cancelDeadline = clock.after(caller.deadline - clock.monotonic(), () => {
        this.#leave(queue, lookup, waiter);
        const name = `${resource.kind} ${formatKey(key)}`;
        reject(new UnavailableError(`the API server did not answer in time for ${name}`));
      });
      this.#startQueued();
    }).finally(() => cancelDeadline());
  }

  #join(queue: NamespaceQueue, resource: Resource, key: Key, caller: Caller): Lookup {
    const id = lookupId(resource, key);
    const running = queue.running.get(id);
    if (running && running.startedAt >= caller.arrivedAt && running.waiters.size > 0)
      return running;
    if (queue.pausedUntil >= caller.deadline)
      this.#refuse(resource, 'the API server asked Berth to slow down');
    const queued = queue.queued.get(id);
    if (queued) return queued;
    if (!this.#queuePlaces.take(queue.namespace, 1))
      this.#refuse(resource, 'too many lookups are waiting');
    const waiters = new Set<Waiter>();
    const lookup = { id, resource, key, waiters, abandoned: new AbortController(), startedAt: NaN };
    queue.queued.set(id, lookup);
    return lookup;
  }

  #leave(queue: NamespaceQueue, lookup: Lookup, waiter: Waiter): void {
    lookup.waiters.delete(waiter);
    if (lookup.waiters.size > 0) return;
    if (queue.queued.get(lookup.id) === lookup) this.#dequeue(queue, lookup);
    lookup.abandoned.abort();
  }

  #dequeue(queue: NamespaceQueue, lookup: Lookup): void {
    queue.queued.delete(lookup.id);
    this.#queuePlaces.release(queue.namespace, 1);
  }

  /** Round robin. A queue that starts a lookup moves to the end of the map, where this loop meets it again. */
  #startQueued(): void {
    const { clock } = this.#env;
    const now = clock.monotonic();
    let resumeAt = Infinity;
    for (const queue of this.#queues.values()) {
      if (this.#running >= this.#maxRunning) break;
      if (queue.pausedUntil > now) {
        if (queue.queued.size > 0) resumeAt = Math.min(resumeAt, queue.pausedUntil);
        continue;
      }
      const next = this.#nextOf(queue);
      if (next || queue.running.size === 0) this.#queues.delete(queue.namespace);
      if (next === undefined) continue;
      this.#queues.set(queue.namespace, queue);
      void this.#run(queue, next);
    }
    this.#cancelResume();
    if (resumeAt < Infinity)
      this.#cancelResume = clock.after(resumeAt - now, () => this.#startQueued());
  }

  /** A namespace may fill only half of the slots, so that lookups which hang leave room for others. */
  #nextOf({ running, queued }: NamespaceQueue): Lookup | undefined {
    if (running.size >= this.#maxRunning / 2) return undefined;
    for (const lookup of queued.values()) if (!running.has(lookup.id)) return lookup;
    return undefined;
  }

  async #run(queue: NamespaceQueue, lookup: Lookup): Promise<void> {
    const { id, resource, key, waiters, abandoned } = lookup;
    const { clock } = this.#env;
    this.#dequeue(queue, lookup);
    queue.running.set(id, lookup);
    this.#running += 1;
    lookup.startedAt = clock.monotonic();
    try {
      const options = { signal: abandoned.signal, timeoutMs: LOOKUP_TIMEOUT_MS };
      const object = await this.#client.get(resource, key, options);
      this.#record(queue, lookup, object ? 'found' : 'absent');
      for (const waiter of waiters) waiter.resolve(object);
    } catch (error) {
      this.#record(queue, lookup, 'failed');
      if (retryAfterMs(error) > 0) queue.pausedUntil = clock.monotonic() + retryAfterMs(error);
      const cause = hasStatus(error, 429) ? new BudgetError(messageOf(error)) : error;
      for (const waiter of waiters) waiter.reject(cause);
    } finally {
      queue.running.delete(id);
      this.#running -= 1;
      this.#startQueued();
    }
  }

  #refuse(resource: Resource, why: string): never {
    this.#count(resource, 'refused');
    throw new BudgetError(`cannot look up a ${resource.kind}: ${why}`);
  }

  #record({ namespace }: NamespaceQueue, lookup: Lookup, result: string): void {
    const { clock, log } = this.#env;
    this.#count(lookup.resource, result);
    const ms = Math.round(clock.monotonic() - lookup.startedAt);
    log.debug({ namespace, lookup: lookup.id, result, ms }, 'looked up');
  }

  #count(resource: Resource, result: string): void {
    // The kind behind a subresource comes from a user's object, and so must not become a label.
    const name = resource.subresource ?? resource.plural;
    this.#env.metrics.counter(clusterMetrics.lookups).inc({ resource: name, result });
  }
}

function newQueue(namespace: string): NamespaceQueue {
  return { namespace, running: new Map(), queued: new Map(), pausedUntil: -Infinity };
}
