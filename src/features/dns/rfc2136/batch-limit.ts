const BUSY_MS = 120_000;

/**
 * How many names go into one UPDATE of a zone. At first only the message's size limits that, but
 * PowerDNS spends time on each name in proportion to the zone, and can take longer than the timeout.
 */
export class BatchLimit {
  readonly #timeoutMs: number;
  #busyUntil = -Infinity;
  names = Infinity;

  constructor(timeoutMs: number) {
    this.#timeoutMs = timeoutMs;
  }

  /** `now` is monotonic. */
  timedOut(names: number, now: number): void {
    this.names = Math.ceil(names / 8);
    this.#busyUntil = now + BUSY_MS;
  }

  /** The server may still be working on the update that timed out, and answers nothing meanwhile. */
  mayBeBusy(now: number): boolean {
    return now < this.#busyUntil;
  }

  /** It grows again only where twice the names would still be well within the timeout. */
  answered(names: number, elapsedMs: number): void {
    if (names >= this.names && elapsedMs < this.#timeoutMs / 4) this.names *= 2;
  }
}
