import type { Clock } from '../runtime/clock.js';
import { messageOf } from '../runtime/errors.js';

/**
 * How a controller or monitor says whether it is doing its work. `berth check` prints it.
 *
 * A task is a short name for one thing that it depends on, such as `zone example.com` or `pool general`.
 * Tasks come from the configuration, and never one from each pod or node. A call is cheap, so report
 * every attempt. Retry a failed task even with no work waiting, or it stays failed once it is mended.
 */
export interface Health {
  succeeded(task: string): void;
  /** `cause` is an error or a sentence. Whoever may read the Lease sees it, so it must hold no secret. */
  failed(task: string, cause: unknown): void;
  /** The task no longer exists. */
  forget(task: string): void;
}

export interface Failure {
  readonly task: string;
  readonly cause: string;
  /** When the task began to fail without a break. */
  readonly since: number;
}

/** What one controller has reported. Times are on the wall clock. */
export class HealthRecord implements Health {
  readonly #clock: Clock;
  readonly #failures = new Map<string, Failure>();
  #lastSuccess: number | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get lastSuccess(): number | undefined {
    return this.#lastSuccess;
  }

  /** Oldest first. */
  get failures(): Failure[] {
    return [...this.#failures.values()];
  }

  succeeded(task: string): void {
    this.#lastSuccess = this.#clock.now();
    this.#failures.delete(task);
  }

  failed(task: string, cause: unknown): void {
    const since = this.#failures.get(task)?.since ?? this.#clock.now();
    this.#failures.set(task, { task, cause: messageOf(cause), since });
  }

  forget(task: string): void {
    this.#failures.delete(task);
  }
}
