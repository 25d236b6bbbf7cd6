import { jsonEqual } from '../kube/json.js';

/** `before` is undefined for a new object and `after` for a deleted one. It must be quick and not throw. */
export type ChangeListener<T> = (key: string, after: T | undefined, before: T | undefined) => void;

/** Trimmed objects by `namespace/name`. Storing an equal value changes nothing and tells nobody. */
export class Store<T> {
  readonly #items = new Map<string, T>();
  readonly #listeners = new Set<ChangeListener<T>>();
  #list: readonly T[] | undefined;

  get size(): number {
    return this.#items.size;
  }

  get(key: string): T | undefined {
    return this.#items.get(key);
  }

  keys(): IterableIterator<string> {
    return this.#items.keys();
  }

  /** The same array until something changes. */
  list(): readonly T[] {
    return (this.#list ??= [...this.#items.values()]);
  }

  /** Undefined removes the key. */
  set(key: string, value: T | undefined): void {
    const before = this.#items.get(key);
    if (jsonEqual(before, value)) return;
    if (value === undefined) this.#items.delete(key);
    else this.#items.set(key, value);
    this.#list = undefined;
    for (const listener of this.#listeners) listener(key, value, before);
  }

  /** Reports later changes, not what is already stored, until `signal` aborts. */
  subscribe(listener: ChangeListener<T>, signal: AbortSignal): void {
    if (signal.aborted) return;
    this.#listeners.add(listener);
    signal.addEventListener('abort', () => this.#listeners.delete(listener), { once: true });
  }
}
