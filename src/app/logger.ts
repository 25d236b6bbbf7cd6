import type { Writable } from 'node:stream';
import { pino } from 'pino';
import type { Log } from '../runtime/log.js';
import type { Metrics } from '../runtime/metrics.js';
import { processMetrics } from './metrics.js';

/** If the reader of standard output stalls, lines beyond this are dropped instead of filling memory. */
const MAX_BUFFERED_BYTES = 8 * 1024 * 1024;
const BATCH_BYTES = 12 * 1024;
/** The most that a SIGKILL can lose. */
const FLUSH_MS = 100;
/** How long an exit waits for a reader that may never come. */
const DRAIN_MS = 1000;

/**
 * Writes lines in batches, and drops and counts those that cannot be written. pino's own destination
 * throws when the disk is full, and blocks the exit when nobody reads the pipe.
 */
export class LogSink {
  readonly #stream: Writable;
  readonly #drop: (lines: number) => void;
  #batch = '';
  #lines = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(stream: Writable, metrics: Metrics) {
    const dropped = metrics.counter(processMetrics.droppedLogLines);
    this.#drop = (lines) => dropped.inc(lines);
    // Each failed write is counted in its callback.
    this.#stream = stream.on('error', () => {});
  }

  write(line: string): void {
    this.#batch += line;
    this.#lines += 1;
    if (this.#batch.length >= BATCH_BYTES) this.flush();
    else this.#timer ??= setTimeout(() => this.flush(), FLUSH_MS).unref();
  }

  flush(written?: () => void): void {
    const [batch, lines] = [this.#batch, this.#lines];
    clearTimeout(this.#timer);
    [this.#batch, this.#lines, this.#timer] = ['', 0, undefined];
    if (this.#stream.writableLength > MAX_BUFFERED_BYTES) return this.#drop(lines);
    this.#stream.write(batch, (error) => {
      if (error) this.#drop(lines);
      written?.();
    });
  }

  /** Resolves when everything has been written, or when it has waited long enough. */
  drain(): Promise<void> {
    return new Promise((resolve) => {
      setTimeout(resolve, DRAIN_MS).unref();
      this.flush(resolve);
    });
  }
}

/** One JSON object on each line. */
export function createLog(level: string, sink: LogSink): Log {
  return pino({ level, base: null, formatters: { level: (label) => ({ level: label }) } }, sink);
}
