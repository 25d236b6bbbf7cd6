import { formatKey, identityOf, type Key } from '../kube/metadata.js';
import type { KubeObject } from '../kube/objects.js';
import { splitApiVersion, type Resource } from '../kube/resources.js';
import { asObject, asString } from '../kube/unchecked.js';
import type { Inventory } from './inventory.js';
import { selects, type Cluster, type Query, type Reader, type Source } from './source.js';

interface View<T> {
  readonly byKey: ReadonlyMap<string, T>;
  readonly all: readonly T[];
}

/** A cluster that never changes. Of two objects with one key, the later wins. */
export class Snapshot implements Cluster, Reader, Inventory {
  readonly #byKind = new Map<string, KubeObject[]>();
  readonly #stored = new Map<string, ReadonlyMap<string, KubeObject>>();
  readonly #views = new WeakMap<Source<unknown>, View<unknown>>();
  readonly #defaultNamespace: string;

  constructor(objects: Iterable<KubeObject>, defaultNamespace = 'default') {
    this.#defaultNamespace = defaultNamespace;
    for (const object of objects) {
      const { group } = splitApiVersion(asString(object.apiVersion) ?? '');
      const kind = `${asString(object.kind)}.${group}`;
      const peers = this.#byKind.get(kind) ?? [];
      peers.push(object);
      this.#byKind.set(kind, peers);
    }
  }

  reader(): Reader {
    return this;
  }

  get<T>(source: Source<T>, key: Key): Promise<T | undefined> {
    return Promise.resolve(this.cached(source, key));
  }

  cached<T>(source: Source<T>, key: Key): T | undefined {
    return this.#view(source).byKey.get(formatKey(key));
  }

  list<T>(source: Source<T>): Promise<readonly T[]> {
    return Promise.resolve(this.#view(source).all);
  }

  find(resource: Resource, key: Key): Promise<KubeObject | undefined> {
    return Promise.resolve(this.#objectsOf(resource).get(formatKey(key)));
  }

  pages(query: Query): KubeObject[][] {
    return [[...this.#objectsOf(query.resource).values()].filter((raw) => selects(query, raw))];
  }

  #view<T>(source: Source<T>): View<T> {
    const known = this.#views.get(source) as View<T> | undefined;
    if (known !== undefined) return known;
    const byKey = new Map<string, T>();
    for (const [key, raw] of this.#objectsOf(source.resource))
      if (selects(source, raw)) byKey.set(key, source.trim(raw));
    const view = { byKey, all: [...byKey.values()] };
    this.#views.set(source, view);
    return view;
  }

  /** Only a Resource says whether a kind has namespaces, so objects are keyed on first use. */
  #objectsOf({ kind, group, namespaced }: Resource): ReadonlyMap<string, KubeObject> {
    const id = `${kind}.${group}`;
    const known = this.#stored.get(id);
    if (known !== undefined) return known;
    const byKey = new Map<string, KubeObject>();
    for (const object of this.#byKind.get(id) ?? []) {
      // As on a real cluster: a missing namespace is filled in, and a needless one is dropped.
      const namespace = namespaced
        ? identityOf(object).namespace || this.#defaultNamespace
        : undefined;
      const stored = { ...object, metadata: { ...asObject(object.metadata), namespace } };
      byKey.set(formatKey(identityOf(stored)), stored);
    }
    this.#stored.set(id, byKey);
    return byKey;
  }
}
