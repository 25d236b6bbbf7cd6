import type { Watched } from '../../cluster/live.js';
import { nodeSource } from '../../cluster/nodes.js';
import type { ControllerContext } from '../../controller/controller.js';
import { jsonEqual } from '../../kube/json.js';
import { ConfiguredPools, hasLimits } from './configured-pools.js';
import { nodePoolSource, provisionerSource } from './karpenter.js';
import { rankPools, type Pool, type PoolFacts } from './pool.js';
import type { PoolSettings } from './settings.js';

/** `usage`: a pool has reached a limit or left it, and is otherwise as it was. */
export type PoolChange = 'declaration' | 'usage';

/** The pools of all kinds, kept in order as they change. It reports those that are invalid. */
export class PoolWatch {
  readonly #context: ControllerContext;
  readonly #configured: ConfiguredPools;
  readonly #objects: readonly Watched<PoolFacts>[];
  #ranked: readonly Pool[] | undefined;
  #reported: ReadonlySet<string> = new Set();
  #listener: (change: PoolChange) => void = () => {};

  static async open(
    context: ControllerContext,
    settings: readonly PoolSettings[],
  ): Promise<PoolWatch> {
    const configured = new ConfiguredPools(settings);
    const objects = await context.watch(nodePoolSource, provisionerSource);
    const watch = new PoolWatch(context, configured, objects);
    for (const cache of objects) {
      cache.onChange((_name, after, before) =>
        watch.#changed(jsonEqual(after?.spec, before?.spec) ? 'usage' : 'declaration'),
      );
    }
    if (settings.some(hasLimits)) {
      const [nodes] = await context.watch(nodeSource);
      // Usage is a sum, so changes may be applied while the first list is still being added.
      nodes.onChange((_name, after, before) => {
        if (configured.replaceNode(before, after)) watch.#changed('usage');
      });
      await configured.addNodes(nodes.list());
    }
    return watch;
  }

  private constructor(
    context: ControllerContext,
    configured: ConfiguredPools,
    objects: readonly Watched<PoolFacts>[],
  ) {
    this.#context = context;
    this.#configured = configured;
    this.#objects = objects;
  }

  onChange(listener: (change: PoolChange) => void): void {
    this.#listener = listener;
  }

  ranked(): readonly Pool[] {
    return (this.#ranked ??= rankPools([
      ...this.#configured.facts(),
      ...this.#objects.flatMap((cache) => cache.list()),
    ]));
  }

  /** Logs each problem once, and puts it in an Event if the pool is an object. */
  reportInvalid(): void {
    const { log, events } = this.#context;
    const flaws = new Set<string>();
    for (const { state, title, closed, spec } of this.ranked()) {
      if (state !== 'invalid') continue;
      const message = `${title} ${closed}. It is left out of node-pool selection.`;
      flaws.add(message);
      if (!this.#reported.has(message)) log.warn({ pool: spec.name, kind: spec.kind }, message);
      if (spec.kind === 'pool') continue;
      const { resource } = spec.kind === 'NodePool' ? nodePoolSource : provisionerSource;
      events.record(resource, spec, { type: 'Warning', reason: 'InvalidPool', message });
    }
    this.#reported = flaws;
  }

  #changed(change: PoolChange): void {
    this.#ranked = undefined;
    this.#listener(change);
  }
}
