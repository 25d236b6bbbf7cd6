import type { Watched } from '../cluster/live.js';
import type { Source } from '../cluster/source.js';
import type { Clock } from '../runtime/clock.js';
import { messageOf } from '../runtime/errors.js';
import type { ControllerHealth } from './health-report.js';
import { HealthRecord, type Failure } from './health.js';

/** A watch breaks whenever its version expires or an API server restarts, and is back sooner than this. */
const WATCH_GRACE_MS = 5000;
/** A controller that has run this long since its crash is taken to have got past the cause. */
const RECOVERY_MS = 15_000;

interface OpenCache {
  readonly name: string;
  readonly cache: Pick<Watched<unknown>, 'problem'>;
}

/** One controller's health across its restarts: what it reports, and what the supervisor sees of it. */
export class Supervised {
  readonly #name: string;
  readonly #clock: Clock;
  #record: HealthRecord;
  #earlierSuccess: number | undefined;
  #caches: OpenCache[] = [];
  /** By source: when its cache was first seen to be broken. */
  #brokenSince = new Map<string, number>();
  #crash: Failure | undefined;
  /** Undefined between runs. */
  #startedAt: number | undefined;

  constructor(name: string, clock: Clock) {
    this.#name = name;
    this.#clock = clock;
    this.#record = new HealthRecord(clock);
  }

  /** Returns what the new run reports to. */
  started(): HealthRecord {
    this.#earlierSuccess = this.#record.lastSuccess ?? this.#earlierSuccess;
    this.#record = new HealthRecord(this.#clock);
    this.#caches = [];
    this.#startedAt = this.#clock.monotonic();
    return this.#record;
  }

  opened({ name }: Source<unknown>, cache: OpenCache['cache']): void {
    this.#caches.push({ name, cache });
  }

  crashed(error: unknown): void {
    const since = this.#recentCrash()?.since ?? this.#clock.now();
    this.#crash = { task: 'run', cause: `it crashed: ${messageOf(error)}`, since };
    this.#startedAt = undefined;
  }

  /** Call it every few seconds, since it is what notices how long a watch has been broken. */
  observe(): ControllerHealth {
    const crash = this.#recentCrash();
    return {
      name: this.#name,
      lastSuccess: this.#record.lastSuccess ?? this.#earlierSuccess,
      failures: [...(crash ? [crash] : []), ...this.#brokenWatches(), ...this.#record.failures],
    };
  }

  #recentCrash(): Failure | undefined {
    const ranMs = this.#startedAt === undefined ? 0 : this.#clock.monotonic() - this.#startedAt;
    return ranMs < RECOVERY_MS ? this.#crash : undefined;
  }

  #brokenWatches(): Failure[] {
    const now = this.#clock.now();
    const broken = new Map<string, Failure>();
    for (const { name, cache } of this.#caches) {
      const cause = cache.problem();
      const since = this.#brokenSince.get(name) ?? now;
      if (cause !== undefined) broken.set(name, { task: `watch of ${name}`, cause, since });
    }
    this.#brokenSince = new Map([...broken].map(([name, { since }]) => [name, since]));
    return [...broken.values()].filter(({ since }) => now - since >= WATCH_GRACE_MS);
  }
}
