import { BoundedMap } from '../runtime/bounded-map.js';
import type { Environment } from '../runtime/environment.js';
import { clusterMetrics } from './metrics.js';
import { ApiError } from './api-errors.js';

/** No reconcile needs more writes to one object in a row. */
const BURST = 6;
const INTERVAL_MS = 10_000;
/** A fight is over the objects that were written last, so older ones can be forgotten. */
const MAX_OBJECTS = 20_000;

/**
 * Slows down a controller that keeps rewriting one object, which means that something else keeps
 * changing it back. Each object has a token bucket, kept as the time at which it is full again.
 */
export class WriteLimiter {
  readonly #env: Environment;
  /** By path. */
  readonly #fullAt = new BoundedMap<string, number>(MAX_OBJECTS);

  constructor(env: Environment) {
    this.#env = env;
  }

  /** Throws a 429 of our own, which work queues log as a warning and retry after its delay. */
  check(resource: string, path: string): void {
    const wait =
      (this.#fullAt.get(path) ?? 0) - (BURST - 1) * INTERVAL_MS - this.#env.clock.monotonic();
    if (wait <= 0) return;
    this.#env.metrics.counter(clusterMetrics.heldWrites).inc({ resource });
    throw new WriteHeldError(
      429,
      `backing off from ${path}, which keeps being changed back; is another Berth or controller writing it?`,
      wait,
    );
  }

  /** Only a write that succeeded counts. One that failed has the back-off of its work queue. */
  record(path: string): void {
    const now = this.#env.clock.monotonic();
    this.#fullAt.dropExpired((fullAt) => fullAt <= now);
    this.#fullAt.set(path, Math.max(this.#fullAt.get(path) ?? now, now) + INTERVAL_MS);
  }
}

export class WriteHeldError extends ApiError {}
