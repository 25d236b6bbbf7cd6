import { retryAfterMs } from '../cluster/api-errors.js';
import { WriteHeldError } from '../cluster/write-limiter.js';
import { backoffDelay, type BackoffPolicy } from '../runtime/backoff.js';
import type { Environment } from '../runtime/environment.js';
import { messageOf } from '../runtime/errors.js';
import { yieldToEventLoop } from '../runtime/event-loop.js';
import { untilAborted } from '../runtime/signals.js';
import type { Health } from './health.js';
import { controllerMetrics } from './metrics.js';

export interface WorkQueueOptions {
  readonly name: string;
  /**
   * Makes the world match what the caches now say about `key`, whatever caused the call.
   * Returning means done. Throwing means try again, with a backoff of this key's own.
   */
  readonly reconcile: (key: string) => Promise<void> | void;
  readonly concurrency?: number;
  readonly backoff?: BackoffPolicy;
}

interface Delayed {
  readonly dueAt: number;
  cancel(): void;
}

/** With `health`, keys that keep failing are reported. A success is the controller's own to claim. */
type QueueContext = Environment & { readonly signal: AbortSignal; readonly health?: Health };

/** A conflict or a restart of the API server is over in fewer attempts than this. */
const FAILURES_TO_REPORT = 5;
const DEFAULT_CONCURRENCY = 8;
const DEFAULT_BACKOFF = { initialMs: 100, maxMs: 30_000 };

/** Keys in order of arrival. A key waits at most once, and is never worked on twice at a time. */
export class WorkQueue {
  readonly #options: WorkQueueOptions;
  readonly #env: QueueContext;
  readonly #ready = new Set<string>();
  readonly #active = new Set<string>();
  /** Active keys that were added again, and so need another turn. */
  readonly #dirty = new Set<string>();
  readonly #delayed = new Map<string, Delayed>();
  readonly #failures = new Map<string, number>();
  /** The keys that keep failing, each with its last error. */
  readonly #stuck = new Map<string, string>();
  readonly #sleepers: (() => void)[] = [];

  constructor(env: QueueContext, options: WorkQueueOptions) {
    this.#env = env;
    this.#options = options;
  }

  add(key: string): void {
    if (this.#env.signal.aborted) return;
    if (this.#active.has(key)) {
      this.#dirty.add(key);
    } else if (!this.#ready.has(key)) {
      this.#ready.add(key);
      this.#sleepers.pop()?.();
    }
  }

  addAll(keys: Iterable<string>): void {
    for (const key of keys) this.add(key);
  }

  /** Of several delays for one key, the earliest counts. */
  addAfter(key: string, delayMs: number): void {
    const { clock, signal } = this.#env;
    const dueAt = clock.monotonic() + delayMs;
    const pending = this.#delayed.get(key);
    if (signal.aborted || (pending && pending.dueAt <= dueAt)) return;
    pending?.cancel();
    const cancel = clock.after(delayMs, () => {
      this.#delayed.delete(key);
      this.add(key);
    });
    this.#delayed.set(key, { dueAt, cancel });
  }

  /** Works until the signal aborts, and resolves when the reconciles in progress have ended. */
  async run(): Promise<void> {
    const { metrics, signal } = this.#env;
    const { name, concurrency = DEFAULT_CONCURRENCY } = this.#options;
    const depth = metrics.gauge(controllerMetrics.queueDepth);
    metrics.beforeScrape(() => depth.set({ queue: name }, this.#ready.size), signal);
    const workers = Array.from({ length: concurrency }, () => this.#work());

    await untilAborted(signal);
    for (const delayed of this.#delayed.values()) delayed.cancel();
    for (const wake of this.#sleepers.splice(0)) wake();
    await Promise.all(workers);
    depth.remove({ queue: name });
  }

  async #work(): Promise<void> {
    const { signal } = this.#env;
    while (!signal.aborted) {
      // A Set's iterator is live: it skips what other workers took, and reaches what is added later.
      for (const key of this.#ready) {
        await this.#handle(key);
        await yieldToEventLoop();
        if (signal.aborted) return;
      }
      await new Promise<void>((resolve) => this.#sleepers.push(resolve));
    }
  }

  async #handle(key: string): Promise<void> {
    const { log, metrics, signal } = this.#env;
    const { name, reconcile, backoff = DEFAULT_BACKOFF } = this.#options;
    const reconciles = metrics.counter(controllerMetrics.reconciles);
    this.#ready.delete(key);
    this.#active.add(key);
    try {
      await reconcile(key);
      this.#failures.delete(key);
      if (this.#stuck.delete(key)) this.#reportStuck();
      reconciles.inc({ queue: name, result: 'success' });
    } catch (error) {
      if (signal.aborted) return;
      const failures = (this.#failures.get(key) ?? 0) + 1;
      this.#failures.set(key, failures);
      // A write is held only after several have been undone, and the next one then succeeds.
      if (failures >= FAILURES_TO_REPORT || error instanceof WriteHeldError) {
        this.#stuck.set(key, messageOf(error));
        this.#reportStuck();
      }
      reconciles.inc({ queue: name, result: 'error' });
      log.warn(
        { queue: name, key, failures, error: messageOf(error) },
        'reconcile failed; retrying',
      );
      this.addAfter(key, Math.max(backoffDelay(backoff, failures), retryAfterMs(error)));
    } finally {
      this.#active.delete(key);
      if (this.#dirty.delete(key)) this.add(key);
    }
  }

  #reportStuck(): void {
    const task = `queue ${this.#options.name}`;
    const [first] = this.#stuck;
    if (first === undefined) return this.#env.health?.forget(task);
    const others = this.#stuck.size > 1 ? ` and ${this.#stuck.size - 1} more` : '';
    this.#env.health?.failed(task, `${first[0]}${others}: ${first[1]}`);
  }
}
