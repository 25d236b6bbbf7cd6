import { jsonEqual } from '../../../kube/json.js';
import type { Clock } from '../../../runtime/clock.js';

/** How long a pod stays relaxed after its relaxation last changed. */
const EXPIRATION_TTL_MS = 5 * 60_000;
export const CLEANUP_INTERVAL_MS = 60_000;

/** The positions of the preferences that were dropped, in the order of dropping. */
export type Relaxation = readonly number[];

/**
 * Remembers what each pod has had to give up, so that a pool which hovers around its limits does
 * not pull the pod back and forth.
 */
export class Preferences {
  readonly #clock: Clock;
  readonly #relaxed = new Map<string, { relaxation: Relaxation; expiresAt: number }>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Reading never extends the time. */
  relaxationOf(pod: string): Relaxation {
    return this.#current(pod) ?? [];
  }

  /** Only a change starts the time again. */
  relax(pod: string, relaxation: Relaxation): void {
    if (jsonEqual(relaxation, this.relaxationOf(pod))) return;
    this.#relaxed.set(pod, { relaxation, expiresAt: this.#clock.monotonic() + EXPIRATION_TTL_MS });
  }

  reset(pod: string): void {
    this.#relaxed.delete(pod);
  }

  resetAll(): void {
    this.#relaxed.clear();
  }

  /** Forgets what has expired, and returns the pods that now have all their preferences again. */
  cleanup(): string[] {
    const expired = [...this.#relaxed.keys()].filter((pod) => this.#current(pod) === undefined);
    for (const pod of expired) this.reset(pod);
    return expired;
  }

  #current(pod: string): Relaxation | undefined {
    const entry = this.#relaxed.get(pod);
    return entry && entry.expiresAt > this.#clock.monotonic() ? entry.relaxation : undefined;
  }
}
