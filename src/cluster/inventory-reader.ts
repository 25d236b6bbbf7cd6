import { formatKey, identityOf, type Key } from '../kube/metadata.js';
import type { Inventory } from './inventory.js';
import { selects, type Peek, type Reader, type Source } from './source.js';
import { ForbiddenError } from './api-errors.js';

/** After this many single reads of one source, listing it is likely to be cheaper than going on. */
const LIST_AFTER_READS = 100;

interface Listing<T> {
  readonly byKey: ReadonlyMap<string, T>;
  readonly all: readonly T[];
}

interface SourceCache<T> {
  readonly reads: Map<string, Promise<T | undefined>>;
  listing?: Promise<Listing<T>>;
  /** The user may read single objects, but not list them. */
  unlistable?: boolean;
}

export interface InventoryReaderOptions {
  /** The process's caches, so that it keeps no second copy of what they hold. */
  readonly peek?: Peek;
  /** List each source at its first read, since most of the cluster will be read. */
  readonly listFirst?: boolean | undefined;
}

/** A Reader for one command or one scan. It watches nothing, and asks for nothing twice. */
export class InventoryReader implements Reader {
  readonly #inventory: Inventory;
  readonly #peek: Peek | undefined;
  readonly #listAfterReads: number;
  readonly #caches = new Map<Source<unknown>, SourceCache<unknown>>();

  constructor(inventory: Inventory, { peek, listFirst }: InventoryReaderOptions = {}) {
    this.#inventory = inventory;
    this.#peek = peek;
    this.#listAfterReads = listFirst ? 0 : LIST_AFTER_READS;
  }

  async get<T>(source: Source<T>, key: Key): Promise<T | undefined> {
    const cached = this.#peek && (await this.#peek(source, key));
    if (cached !== undefined) return cached;
    const cache = this.#cacheOf(source);
    const id = formatKey(key);
    let read = cache.reads.get(id);
    if (read) return read;
    if (!cache.unlistable && (cache.listing || cache.reads.size >= this.#listAfterReads)) {
      try {
        // A miss is still confirmed, because the object may be newer than the listing.
        const listed = (await this.#listing(source)).byKey.get(id);
        if (listed !== undefined) return listed;
      } catch (error) {
        if (!(error instanceof ForbiddenError)) throw error;
        cache.unlistable = true;
      }
    }
    read = this.#inventory
      .find(source.resource, key)
      .then((raw) => (raw && selects(source, raw) ? source.trim(raw) : undefined));
    cache.reads.set(id, read);
    return read;
  }

  async list<T>(source: Source<T>): Promise<readonly T[]> {
    return (await this.#listing(source)).all;
  }

  #listing<T>(source: Source<T>): Promise<Listing<T>> {
    return (this.#cacheOf(source).listing ??= this.#load(source));
  }

  async #load<T>(source: Source<T>): Promise<Listing<T>> {
    const byKey = new Map<string, T>();
    for await (const page of this.#inventory.pages(source))
      for (const raw of page) byKey.set(formatKey(identityOf(raw)), source.trim(raw));
    return { byKey, all: [...byKey.values()] };
  }

  #cacheOf<T>(source: Source<T>): SourceCache<T> {
    const cache = this.#caches.get(source) ?? {
      reads: new Map(),
      unlistable: source.resource.subresource !== undefined,
    };
    this.#caches.set(source, cache);
    return cache as SourceCache<T>;
  }
}
