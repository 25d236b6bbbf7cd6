import { formatKey, identityOf, type Key } from '../kube/metadata.js';
import type { Inventory } from './inventory.js';
import { selects, type Peek, type Reader, type Source } from './source.js';
import { hasStatus } from './api-errors.js';

/** After this many single reads of one source, listing it is likely to be cheaper than going on. */
const LIST_AFTER_READS = 100;

interface Listing<T> {
  readonly byKey: ReadonlyMap<string, T>;
  readonly all: readonly T[];
}

interface Memory<T> {
  readonly reads: Map<string, Promise<T | undefined>>;
  listing?: Promise<Listing<T>>;
  /** The user may read single objects, but not list them. */
  unlistable?: boolean;
}

/** A Reader for one command or one scan. It watches nothing, and asks for nothing twice. */
export class InventoryReader implements Reader {
  readonly #inventory: Inventory;
  readonly #peek: Peek | undefined;
  readonly #memories = new Map<Source<unknown>, Memory<unknown>>();

  /** With `peek`, it keeps no second copy of what the process has cached. */
  constructor(inventory: Inventory, peek?: Peek) {
    this.#inventory = inventory;
    this.#peek = peek;
  }

  async get<T>(source: Source<T>, key: Key): Promise<T | undefined> {
    const cached = this.#peek && (await this.#peek(source, key));
    if (cached !== undefined) return cached;
    const memory = this.#memoryOf(source);
    const id = formatKey(key);
    let read = memory.reads.get(id);
    if (read) return read;
    if (!memory.unlistable && (memory.listing || memory.reads.size >= LIST_AFTER_READS)) {
      try {
        // A miss is still confirmed, because the object may be newer than the listing.
        const listed = (await this.#listing(source)).byKey.get(id);
        if (listed !== undefined) return listed;
      } catch (error) {
        if (!hasStatus(error, 403)) throw error;
        memory.unlistable = true;
      }
    }
    read = this.#inventory
      .find(source.resource, key)
      .then((raw) => (raw && selects(source, raw) ? source.trim(raw) : undefined));
    memory.reads.set(id, read);
    return read;
  }

  async list<T>(source: Source<T>): Promise<readonly T[]> {
    return (await this.#listing(source)).all;
  }

  #listing<T>(source: Source<T>): Promise<Listing<T>> {
    return (this.#memoryOf(source).listing ??= this.#load(source));
  }

  async #load<T>(source: Source<T>): Promise<Listing<T>> {
    const byKey = new Map<string, T>();
    for await (const page of this.#inventory.pages(source))
      for (const raw of page) byKey.set(formatKey(identityOf(raw)), source.trim(raw));
    return { byKey, all: [...byKey.values()] };
  }

  #memoryOf<T>(source: Source<T>): Memory<T> {
    const memory = this.#memories.get(source) ?? { reads: new Map() };
    this.#memories.set(source, memory);
    return memory as Memory<T>;
  }
}
