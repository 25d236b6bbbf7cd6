import { stringAt, type JsonObject } from '../kube/json.js';
import { formatKey, identityOf, type Key } from '../kube/metadata.js';
import { splitApiVersion } from '../kube/resources.js';
import { selects, type Cluster, type Reader, type Source } from './source.js';

interface View<T> {
  readonly byKey: ReadonlyMap<string, T>;
  readonly all: readonly T[];
}

/** A cluster that never changes. Of two objects with one key, the later wins. */
export class Snapshot implements Cluster, Reader {
  readonly #byKind = new Map<string, JsonObject[]>();
  readonly #views = new Map<Source<unknown>, View<unknown>>();
  readonly #defaultNamespace: string;

  constructor(objects: Iterable<JsonObject>, defaultNamespace = 'default') {
    this.#defaultNamespace = defaultNamespace;
    for (const object of objects) {
      const { group } = splitApiVersion(stringAt(object, 'apiVersion') ?? '');
      const kind = `${stringAt(object, 'kind')}.${group}`;
      const peers = this.#byKind.get(kind) ?? [];
      peers.push(object);
      this.#byKind.set(kind, peers);
    }
  }

  reader(): Reader {
    return this;
  }

  get<T>(source: Source<T>, key: Key): Promise<T | undefined> {
    return Promise.resolve(this.#view(source).byKey.get(formatKey(key)));
  }

  list<T>(source: Source<T>): Promise<readonly T[]> {
    return Promise.resolve(this.#view(source).all);
  }

  #view<T>(source: Source<T>): View<T> {
    const known = this.#views.get(source) as View<T> | undefined;
    if (known !== undefined) return known;
    const { kind, group, namespaced } = source.resource;
    const byKey = new Map<string, T>();
    for (const object of this.#byKind.get(`${kind}.${group}`) ?? []) {
      // As on a real cluster: a missing namespace is filled in, and a needless one is dropped.
      const namespace = namespaced
        ? identityOf(object).namespace || this.#defaultNamespace
        : undefined;
      const stored = { ...object, metadata: { ...(object.metadata as JsonObject), namespace } };
      const key = formatKey(identityOf(stored));
      if (selects(source, stored)) byKey.set(key, source.trim(stored));
      else byKey.delete(key);
    }
    const view = { byKey, all: [...byKey.values()] };
    this.#views.set(source, view);
    return view;
  }
}
