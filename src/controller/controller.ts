import type { ApiClient } from '../cluster/api-client.js';
import type { Watched } from '../cluster/live.js';
import type { Peek, Reader, Source } from '../cluster/source.js';
import type { WriteGuard, Writer } from '../cluster/writer.js';
import type { Environment } from '../runtime/environment.js';
import type { EventRecorder } from './events.js';
import type { Health } from './health.js';

export interface MonitorContext extends Environment {
  /** Aborts when the work must stop. Caches opened with `watch` close with it. */
  readonly signal: AbortSignal;
  readonly health: Health;
  /** Opens the declared sources' caches, and resolves with them once all have synced. */
  watch<const S extends readonly Source<unknown>[]>(...sources: S): Promise<WatchedAll<S>>;
}

export type WatchedAll<S> = { [I in keyof S]: S[I] extends Source<infer T> ? Watched<T> : never };

/** Read-only background work that runs on every replica that serves admission. */
export type Monitor = Runnable<MonitorContext>;

interface Runnable<Context> {
  readonly name: string;
  /** Everything that it watches. */
  readonly sources: readonly Source<unknown>[];
  /** Resolves once `signal` has aborted. If it rejects, it is started again after a pause. */
  run(context: Context): Promise<void>;
}

export interface ControllerContext extends MonitorContext, WriteGuard {
  /** Caches with read-through. Take a new one for each piece of work. */
  reader(): Reader;
  readonly peek: Peek;
  /** A cache that is needed only now and then. It must need no right that the declared sources do not. */
  watchUntil<T>(source: Source<T>, signal: AbortSignal): Watched<T>;
  /** For what cannot be watched. */
  readonly client: ApiClient;
  readonly writer: Writer;
  readonly events: EventRecorder;
}

/**
 * Work that only the Lease holder does. `run` is called once for each term as leader, so state
 * belongs inside it, and gauges are reset before it returns.
 */
export type Controller = Runnable<ControllerContext>;
