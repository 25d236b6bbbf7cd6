/**
 * A capacity that namespaces draw on. One may hold at most three times what is still free, so a
 * namespace alone gets three quarters, and several busy ones always leave some for a quiet one.
 */
export class FairShare {
  readonly #capacity: number;
  readonly #held = new Map<string, number>();
  #total = 0;

  constructor(capacity: number) {
    this.#capacity = capacity;
  }

  get total(): number {
    return this.#total;
  }

  /** False, with nothing taken, if the namespace has had its share. */
  take(namespace: string, amount: number): boolean {
    const held = this.#held.get(namespace) ?? 0;
    const free = this.#capacity - this.#total - amount;
    if (free < 0 || (held > 0 && held + amount > 3 * free)) return false;
    this.#held.set(namespace, held + amount);
    this.#total += amount;
    return true;
  }

  release(namespace: string, amount: number): void {
    const held = (this.#held.get(namespace) ?? 0) - amount;
    if (held > 0) this.#held.set(namespace, held);
    else this.#held.delete(namespace);
    this.#total -= amount;
  }
}
