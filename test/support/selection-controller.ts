import { setImmediate } from 'node:timers/promises';
import { namespaceSource } from '../../src/cluster/namespaces.js';
import { Store } from '../../src/cluster/store.js';
import { selects, type Source } from '../../src/cluster/source.js';
import type { ControllerContext } from '../../src/controller/controller.js';
import { EventRecorder } from '../../src/controller/events.js';
import { HealthRecord } from '../../src/controller/health.js';
import { selection } from '../../src/features/selection/feature.js';
import type { JsonObject } from '../../src/kube/json.js';
import { annotationOf, formatKey, identityOf, type Key } from '../../src/kube/metadata.js';
import type { Clock } from '../../src/runtime/clock.js';
import { silentLog } from '../../src/runtime/log.js';
import { Metrics } from '../../src/runtime/metrics.js';
import { childController } from '../../src/runtime/signals.js';
import { merged } from './objects.js';

/**
 * The selection controller with its real caches, queues and Event recorder, over objects in memory. It
 * stands in for the API server where a test moves the clock, or a benchmark counts Berth's CPU alone.
 */
export class SelectionRig {
  readonly metrics = new Metrics();
  readonly health: HealthRecord;
  /** The Events and pod patches that were written, in order. */
  readonly events: JsonObject[] = [];
  readonly patches: string[] = [];
  /** Runs before each pod patch, to delay or refuse it. */
  beforePatch: (name: string) => Promise<void> | void = () => {};
  /** Of each scale target, by name. One that is not listed has none. */
  readonly replicas = new Map<string, number>();
  /** More of a scale target, such as its annotations. Null means that it does not exist. */
  readonly targets = new Map<string, JsonObject | null>();
  /** Runs before each write of a scale, to judge or refuse it. */
  beforeScale: (name: string, replicas: number, dryRun: boolean) => unknown = () => {};
  readonly unreachable = new Set<string>();
  readonly #pods = new Map<string, JsonObject>();
  readonly #stores = new Map<Source<unknown>, Store<unknown>>();
  readonly #stop = childController();
  readonly #running: Promise<unknown>;

  constructor(clock: Clock, pools: readonly JsonObject[] = []) {
    const [controller] = selection.create(selection.schema.parse({ pools }), {
      clock,
      ownNamespace: 'berth',
      excludeNamespaces: new Set(['kube-system']),
    }).controllers!;
    this.health = new HealthRecord(clock);
    for (const source of [...controller!.sources, namespaceSource])
      this.#stores.set(source, new Store());
    const env = { clock, log: silentLog, metrics: this.metrics, signal: this.#stop.signal };
    // Like a request, each write takes at least a turn of the event loop.
    const writer = {
      create: async (_resource: unknown, event: JsonObject) => {
        await setImmediate();
        this.events.push(event);
      },
      scale: async (_resource: unknown, { name }: Key, { spec }: JsonObject, { dryRun }) => {
        await setImmediate();
        this.beforeScale(name, spec.replicas, dryRun);
        if (!dryRun) this.replicas.set(name, spec.replicas);
      },
      mergePatch: async (_resource: unknown, key: Key, patch: JsonObject) => {
        await setImmediate();
        await this.beforePatch(key.name);
        this.patches.push(key.name);
        const pod = this.#pods.get(formatKey(key));
        if (pod) this.put(merged(pod, patch));
      },
    };
    const events = new EventRecorder(env, writer as never);
    const store = (source: Source<unknown>) => this.#stores.get(source)!;
    const view = (source: Source<unknown>) => {
      const cache = store(source);
      return {
        synced: Promise.resolve(),
        state: () => 'current',
        get: (key: string) => cache.get(key),
        keys: () => cache.keys(),
        list: () => cache.list(),
        onChange: (listener: () => void) => cache.subscribe(listener, env.signal),
      };
    };
    const context = {
      ...env,
      health: this.health,
      writer,
      events,
      client: {
        get: async (_resource: unknown, { name }: Key) => {
          if (this.unreachable.has(name)) throw new Error('timed out');
          const target = {
            metadata: { name, uid: name },
            spec: { replicas: this.replicas.get(name) },
          };
          return merged(target, this.targets.get(name)) ?? undefined;
        },
      },
      watch: async (...sources: Source<unknown>[]) => sources.map(view),
      watchUntil: (source: Source<unknown>, signal: AbortSignal) => {
        const cache = new Store();
        for (const [key, pod] of this.#pods)
          if (selects(source, pod)) cache.set(key, source.trim(pod));
        this.#stores.set(source, cache);
        signal.addEventListener('abort', () => this.#stores.delete(source));
        return view(source);
      },
      reader: () => ({
        get: async (source: Source<unknown>, key: Key) => store(source).get(formatKey(key)),
        list: async (source: Source<unknown>) => store(source).list(),
      }),
    };
    this.#running = Promise.all([
      events.run(),
      controller!.run(context as unknown as ControllerContext),
    ]);
  }

  put(...objects: JsonObject[]): void {
    for (const object of objects) this.#set(object, true);
  }

  remove(object: JsonObject): void {
    this.#set(object, false);
  }

  caches(): string[] {
    return [...this.#stores.keys()].map(({ name }) => name);
  }

  poolOf(name: string, namespace = 'shop'): string | undefined {
    return annotationOf(this.#pods.get(`${namespace}/${name}`), 'berth.dev/node-pool');
  }

  /** The value of one series, written as in the exposition format. */
  async metric(series: string): Promise<number | undefined> {
    const lines = (await this.metrics.render()).split('\n');
    const line = lines.find((text) => text.startsWith(`${series} `));
    return line === undefined ? undefined : Number(line.split(' ').at(-1));
  }

  async stop(): Promise<void> {
    this.#stop.abort();
    await this.#running;
  }

  #set(object: JsonObject, exists: boolean): void {
    const key = formatKey(identityOf(object));
    if (object.kind === 'Pod' && exists) this.#pods.set(key, object);
    else if (object.kind === 'Pod') this.#pods.delete(key);
    for (const [source, store] of this.#stores) {
      if (source.resource.kind !== object.kind) continue;
      store.set(key, exists && selects(source, object) ? source.trim(object) : undefined);
    }
  }
}
