/** A map that holds at most `capacity` entries. To make room, it drops the one that was set longest ago. */
export class BoundedMap<K, V> {
  readonly #capacity: number;
  /** A Map iterates in order of insertion, so the oldest entry comes first. */
  readonly #entries = new Map<K, V>();

  constructor(capacity: number) {
    this.#capacity = capacity;
  }

  get(key: K): V | undefined {
    return this.#entries.get(key);
  }

  delete(key: K): void {
    this.#entries.delete(key);
  }

  /** Drops entries, oldest first, up to the first that has not expired. */
  dropExpired(hasExpired: (value: V) => boolean): void {
    for (const [key, value] of this.#entries) {
      if (!hasExpired(value)) return;
      this.#entries.delete(key);
    }
  }

  set(key: K, value: V): void {
    this.#entries.delete(key);
    this.#entries.set(key, value);
    if (this.#entries.size > this.#capacity)
      this.#entries.delete(this.#entries.keys().next().value as K);
  }
}
