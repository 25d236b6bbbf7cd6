/** Time, passed in so that tests can move it. All values are milliseconds. */
export interface Clock {
  /** Wall time since the epoch, for timestamps that others read. */
  now(): number;
  /** Never jumps, so it is the one to measure intervals with. */
  monotonic(): number;
  /** Runs `action` once, and returns a function that cancels it. */
  after(delay: number, action: () => void): () => void;
}

/** Node runs a longer timeout at once. */
const MAX_TIMER_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => Date.now(),
  monotonic: () => performance.now(),
  after(delay, action) {
    const timer = setTimeout(action, Math.min(Math.max(delay, 0), MAX_TIMER_MS));
    return () => clearTimeout(timer);
  },
};

/** Runs `action` after each pause of `interval`, until `signal` aborts. */
export async function repeat(
  clock: Clock,
  interval: number,
  signal: AbortSignal,
  action: () => Promise<void> | void,
): Promise<void> {
  for (await sleep(clock, interval, signal); !signal.aborted; await sleep(clock, interval, signal))
    await action();
}

/** Resolves after `delay`, or as soon as `signal` aborts. It never rejects. */
export function sleep(clock: Clock, delay: number, signal?: AbortSignal): Promise<void> {
  if (signal?.aborted) return Promise.resolve();
  return new Promise((resolve) => {
    const wake = (): void => {
      cancel();
      signal?.removeEventListener('abort', wake);
      resolve();
    };
    const cancel = clock.after(delay, wake);
    signal?.addEventListener('abort', wake);
  });
}
