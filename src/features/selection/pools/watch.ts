import type { Watched } from '../../../cluster/live.js';
import type { Source } from '../../../cluster/source.js';
import type { ControllerContext } from '../../../controller/controller.js';
import { WorkQueue } from '../../../controller/work-queue.js';
import { jsonEqual } from '../../../kube/json.js';
import type { Settings } from '../settings.js';
import { configuredPoolSources, readConfiguredPools } from './configured.js';
import { nodePoolSource, provisionerSource } from './karpenter.js';
import { rankPools, type ScalingBlock, type Pool, type PoolFacts } from './pool.js';

export function poolSources(settings: Settings): Source<unknown>[] {
  return [nodePoolSource, provisionerSource, ...configuredPoolSources(settings)];
}

/** `usage`: a pool has more or less room, and is otherwise as it was. */
export type PoolChange = 'declaration' | 'usage';

/** Adding up the Nodes is a pass over all of them, so a stream of changes gets one pass a second. */
const REFRESH_DELAY_MS = 1000;

/** The pools of all kinds, kept in order as they change. It reports those that are invalid. */
export class PoolWatch {
  readonly #context: ControllerContext;
  readonly #settings: Settings;
  readonly #objects: readonly Watched<PoolFacts>[];
  readonly #refreshes: WorkQueue;
  readonly #blocks = new Map<string, ScalingBlock | undefined>();
  #configured: readonly PoolFacts[] = [];
  #ranked: readonly Pool[] | undefined;
  #reported: ReadonlySet<string> = new Set();
  #listener: (change: PoolChange) => void = () => {};

  static async open(context: ControllerContext, settings: Settings): Promise<PoolWatch> {
    const objects = await context.watch(nodePoolSource, provisionerSource);
    const watch = new PoolWatch(context, settings, objects);
    for (const cache of objects) {
      cache.onChange((_name, after, before) =>
        watch.#changed(jsonEqual(after?.spec, before?.spec) ? 'usage' : 'declaration'),
      );
    }
    for (const cache of await context.watch(...configuredPoolSources(settings)))
      cache.onChange(() => watch.#refreshes.addAfter('all', REFRESH_DELAY_MS));
    await watch.#refresh();
    return watch;
  }

  private constructor(
    context: ControllerContext,
    settings: Settings,
    objects: readonly Watched<PoolFacts>[],
  ) {
    this.#context = context;
    this.#settings = settings;
    this.#objects = objects;
    this.#refreshes = new WorkQueue(context, {
      name: 'selection-nodes',
      concurrency: 1,
      reconcile: () => this.#refresh(),
    });
  }

  run(): Promise<void> {
    return this.#refreshes.run();
  }

  onChange(listener: (change: PoolChange) => void): void {
    this.#listener = listener;
  }

  /** Makes an entry of `selection.pools` give way to the next, or with undefined lets it take pods again. */
  setBlock(name: string, block: ScalingBlock | undefined): void {
    if (jsonEqual(this.#blocks.get(name), block)) return;
    this.#blocks.set(name, block);
    this.#changed('usage');
  }

  ranked(): readonly Pool[] {
    return (this.#ranked ??= rankPools(
      [
        ...this.#configured.map((facts) =>
          facts.spec.kind === 'pool'
            ? { ...facts, block: this.#blocks.get(facts.spec.name) }
            : facts,
        ),
        ...this.#objects.flatMap((cache) => cache.list()),
      ],
      this.#settings.wellKnownLabels,
    ));
  }

  /** Logs each problem once, and puts it in an Event if the pool is an object. */
  reportInvalid(): void {
    const { log, events, health } = this.#context;
    const flaws = new Set<string>();
    for (const { state, title, closed, spec } of this.ranked()) {
      if (state !== 'invalid') continue;
      const message = `${title} ${closed}. It is left out of node-pool selection.`;
      flaws.add(message);
      if (!this.#reported.has(message)) log.warn({ pool: spec.name, kind: spec.kind }, message);
      if (spec.kind !== 'NodePool' && spec.kind !== 'Provisioner') continue;
      const { resource } = spec.kind === 'NodePool' ? nodePoolSource : provisionerSource;
      events.record(resource, spec, { type: 'Warning', reason: 'InvalidPool', message });
    }
    this.#reported = flaws;
    const [first] = flaws;
    if (first === undefined) health.succeeded('pools');
    else health.failed('pools', first);
  }

  async #refresh(): Promise<void> {
    const before = this.#configured;
    const after = await readConfiguredPools(this.#settings, this.#context.reader());
    if (jsonEqual(after, before)) return;
    this.#configured = after;
    const [specs, oldSpecs] = [after, before].map((pools) => pools.map(({ spec }) => spec));
    this.#changed(jsonEqual(specs, oldSpecs) ? 'usage' : 'declaration');
  }

  #changed(change: PoolChange): void {
    this.#ranked = undefined;
    this.#listener(change);
  }
}
