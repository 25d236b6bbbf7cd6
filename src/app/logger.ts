import { destination, pino } from 'pino';
import type { Log } from '../runtime/log.js';

/** If the reader of standard output stalls, lines beyond this are dropped instead of filling memory. */
const MAX_BUFFERED_BYTES = 8 * 1024 * 1024;
const BATCH_BYTES = 12 * 1024;
/** The most that a SIGKILL can lose. Any other exit flushes. */
const FLUSH_MS = 100;

/** JSON lines on standard output. Writes are asynchronous and batched, so they never delay a review. */
export function createLog(level: string): Log {
  return pino(
    { level, base: null, formatters: { level: (label) => ({ level: label }) } },
    destination({
      sync: false,
      minLength: BATCH_BYTES,
      periodicFlush: FLUSH_MS,
      maxLength: MAX_BUFFERED_BYTES,
    }),
  );
}
