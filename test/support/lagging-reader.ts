import { Snapshot } from '../../src/cluster/snapshot.js';
import type { Reader, Source } from '../../src/cluster/source.js';
import type { JsonObject } from '../../src/kube/json.js';
import type { Key } from '../../src/kube/metadata.js';

/** A reader whose caches are behind the cluster, for as long as a test needs. */
export class LaggingReader implements Reader {
  /** `Kind/name` of each object that was confirmed. */
  readonly lookups = new Set<string>();
  readonly #cached: Snapshot;
  readonly #actual: Snapshot;

  constructor(cached: JsonObject[], actual: JsonObject[]) {
    this.#cached = new Snapshot(cached);
    this.#actual = new Snapshot(actual);
  }

  async get<T>(
    source: Source<T>,
    key: Key,
    confirmIf = (cached: T | undefined): boolean => cached === undefined,
  ): Promise<T | undefined> {
    const cached = await this.#cached.get(source, key);
    if (!confirmIf(cached)) return cached;
    this.lookups.add(`${source.resource.kind}/${key.name}`);
    return this.#actual.get(source, key);
  }

  list<T>(source: Source<T>): Promise<readonly T[]> {
    return this.#cached.list(source);
  }
}
