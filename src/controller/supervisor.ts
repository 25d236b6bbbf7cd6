import { ApiClient } from '../cluster/api-client.js';
import type { LiveCluster } from '../cluster/live.js';
import type { Source } from '../cluster/source.js';
import type { Transport } from '../cluster/transport.js';
import { WriteLimiter } from '../cluster/write-limiter.js';
import { Writer, type WriteGuard } from '../cluster/writer.js';
import type { Key } from '../kube/metadata.js';
import { backoffDelay } from '../runtime/backoff.js';
import { sleep } from '../runtime/clock.js';
import type { Environment } from '../runtime/environment.js';
import { silentLog } from '../runtime/log.js';
import { Metrics } from '../runtime/metrics.js';
import { childController, untilAborted } from '../runtime/signals.js';
import type { Controller, Monitor, MonitorContext, WatchedAll } from './controller.js';
import { EventRecorder } from './events.js';
import type { ControllerHealth } from './health-report.js';
import { Supervised } from './supervised.js';

const RESTART = { initialMs: 1000, maxMs: 60_000 };

/** Gives controllers and monitors their context, and keeps one's crash away from the rest. */
export class Supervisor {
  readonly #cluster: LiveCluster;
  readonly #transport: Transport;
  readonly #env: Environment;
  readonly #running = new Map<Monitor | Controller, Supervised>();

  constructor(cluster: LiveCluster, transport: Transport, env: Environment) {
    this.#cluster = cluster;
    this.#transport = transport;
    this.#env = env;
  }

  async runMonitors(monitors: readonly Monitor[], signal: AbortSignal): Promise<void> {
    await Promise.all(
      monitors.map((monitor) =>
        this.#keepRunning(monitor, signal, (context) => monitor.run(context)),
      ),
    );
  }

  /** Runs monitors for their health alone. The replicas that serve admission have their metrics and their log. */
  async runMonitorsQuietly(monitors: readonly Monitor[], signal: AbortSignal): Promise<void> {
    const quiet = { log: silentLog, metrics: new Metrics() };
    await Promise.all(
      monitors.map((monitor) =>
        this.#keepRunning(monitor, signal, (context) => monitor.run({ ...context, ...quiet })),
      ),
    );
  }

  /** Of those among `tasks` that it is running. */
  observeHealth(tasks: readonly (Monitor | Controller)[]): ControllerHealth[] {
    return tasks.flatMap((task) => this.#running.get(task)?.observe() ?? []);
  }

  /** `eventQueue` names their queue of Events in the metrics. */
  async runControllers(
    controllers: readonly Controller[],
    guard: WriteGuard,
    eventQueue = 'events',
  ): Promise<void> {
    const writer = new Writer(this.#transport, guard, new WriteLimiter(this.#env));
    const events = new EventRecorder({ ...this.#env, signal: guard.signal }, writer, eventQueue);
    const capabilities = {
      writer,
      events,
      client: new ApiClient(this.#transport),
      reader: () => this.#cluster.reader(),
      peek: <T>(source: Source<T>, key: Key) => this.#cluster.peek(source, key),
      watchUntil: <T>(source: Source<T>, signal: AbortSignal) =>
        this.#cluster.watch(source, signal),
      assertValid: () => guard.assertValid(),
    };
    const running = controllers.map((controller) =>
      this.#keepRunning(controller, guard.signal, (context) =>
        controller.run({ ...context, ...capabilities }),
      ),
    );
    await Promise.all([events.run(), ...running]);
  }

  async #keepRunning(
    task: Monitor | Controller,
    outer: AbortSignal,
    run: (context: MonitorContext) => Promise<void>,
  ): Promise<void> {
    const log = this.#env.log.child({ controller: task.name });
    const supervised = new Supervised(task.name, this.#env.clock);
    this.#running.set(task, supervised);
    for (let failures = 1; !outer.aborted; failures++) {
      const attempt = childController(outer);
      const { signal } = attempt;
      const startedAt = this.#env.clock.monotonic();
      try {
        await run({
          ...this.#env,
          log,
          signal,
          health: supervised.started(),
          watch: (...sources) => this.#watch(task, sources, signal),
        });
      } catch (error) {
        if (!outer.aborted) log.error({ err: error }, 'controller failed; restarting it');
        supervised.crashed(error);
      }
      attempt.abort();
      // A run that lasted was a recovery, so this failure is the first of a new series.
      if (this.#env.clock.monotonic() - startedAt > RESTART.maxMs) failures = 1;
      await sleep(this.#env.clock, backoffDelay(RESTART, failures), outer);
    }
    this.#running.delete(task);
  }

  async #watch<S extends readonly Source<unknown>[]>(
    task: Monitor | Controller,
    sources: S,
    signal: AbortSignal,
  ): Promise<WatchedAll<S>> {
    const caches = sources.map((source) => {
      if (!task.sources.includes(source))
        throw new Error(`${task.name} did not declare ${source.name}`);
      const cache = this.#cluster.watch(source, signal);
      this.#running.get(task)?.opened(source, cache);
      return cache;
    });
    await Promise.race([Promise.all(caches.map((cache) => cache.synced)), untilAborted(signal)]);
    // Wait for the first list, or a controller would take objects that are not loaded yet for deleted.
    signal.throwIfAborted();
    return caches as WatchedAll<S>;
  }
}
