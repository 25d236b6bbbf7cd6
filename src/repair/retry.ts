import { ApiError, hasStatus } from '../cluster/api-errors.js';
import { sleep, type Clock } from '../runtime/clock.js';
import { UnavailableError } from '../runtime/errors.js';

/** Nothing has been changed yet, so there is no reason to wait long for an API server that is gone. */
const PLANNING_PATIENCE_MS = 30_000;

/** A lost connection, a conflict or an API server that is busy or away. It passes by itself. */
export function isPassing(error: UnavailableError): boolean {
  return !(error instanceof ApiError) || hasStatus(error, 408, 409, 429, 502, 503, 504);
}

/** For the reads that come before the first owner's loop. */
export async function retrying<T>(
  clock: Clock,
  timeoutMs: number,
  report: (progress: string) => void,
  read: () => Promise<T>,
): Promise<T> {
  const deadline = clock.monotonic() + Math.min(timeoutMs, PLANNING_PATIENCE_MS);
  for (;;) {
    try {
      return await read();
    } catch (error) {
      if (!(error instanceof UnavailableError && isPassing(error))) throw error;
      if (clock.monotonic() > deadline) throw error;
      report(`waiting for the API server (${error.message})`);
      await sleep(clock, 1000);
    }
  }
}
