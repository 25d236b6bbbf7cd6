import { destination, pino } from 'pino';
import type { Log } from '../runtime/log.js';

/** If the reader of standard output stalls, lines beyond this are dropped instead of filling memory. */
const MOST_BUFFERED_BYTES = 8 * 1024 * 1024;

/** JSON lines on standard output. Writes are asynchronous, so a slow reader never delays a review. */
export function createLog(level: string): Log {
  return pino(
    { level, base: null, formatters: { level: (label) => ({ level: label }) } },
    destination({ sync: false, maxLength: MOST_BUFFERED_BYTES }),
  );
}
