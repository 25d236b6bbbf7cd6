import { setImmediate, setTimeout } from 'node:timers/promises';

/** Work that calls `yieldToEventLoop` takes more turns of the event loop the slower the machine is. */
async function settle() {
  let turns = 0;
  // Two of these at once would wait for each other's Immediate for ever, so now and then one steps aside.
  do await (++turns % 100 === 0 ? setTimeout(1) : setImmediate());
  while (process.getActiveResourcesInfo().includes('Immediate'));
}

/** A Clock that moves only when told to. */
export class FakeClock {
  #elapsed = 0;
  #timers = new Set();

  constructor(start = Date.UTC(2030, 0, 1)) {
    this.start = start;
  }

  now = () => this.start + this.#elapsed;
  monotonic = () => this.#elapsed;

  after = (delay, action) => {
    const timer = { dueAt: this.#elapsed + Math.max(delay, 0), action };
    this.#timers.add(timer);
    return () => this.#timers.delete(timer);
  };

  get pendingTimers() {
    return this.#timers.size;
  }

  /** Runs the timers that fall due, in order, letting the work that each starts come to rest. */
  async advance(milliseconds) {
    const end = this.#elapsed + milliseconds;
    for (;;) {
      await settle();
      const [next] = [...this.#timers]
        .filter(({ dueAt }) => dueAt <= end)
        .sort((a, b) => a.dueAt - b.dueAt);
      if (!next) break;
      this.#timers.delete(next);
      this.#elapsed = Math.max(this.#elapsed, next.dueAt);
      next.action();
    }
    this.#elapsed = end;
  }

  /** Time passes and no timer runs, as in a frozen process. */
  jump(milliseconds) {
    this.#elapsed += milliseconds;
  }
}
