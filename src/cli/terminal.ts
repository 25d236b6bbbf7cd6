import { codeOf } from '../runtime/errors.js';

const STYLES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, cyan: 36 };

export type Paint = (style: keyof typeof STYLES, text: string) => string;

/** Colours only on a terminal, and never under NO_COLOR. */
export function painter(): Paint {
  const { NO_COLOR, TERM } = process.env;
  if (!process.stdout.isTTY || NO_COLOR || TERM === 'dumb') return (_style, text) => text;
  return (style, text) => `\x1b[${STYLES[style]}m${text}\x1b[0m`;
}

/** Writes a command's whole result at once, so that a failure leaves no partial output. */
export function print(result: string): Promise<void> {
  return new Promise((resolve, reject) => {
    // A reader such as `head` may leave early, which is no failure.
    const done = (error?: Error | null): void =>
      error && codeOf(error) !== 'EPIPE' ? reject(error) : resolve();
    process.stdout.once('error', done).write(result, done);
  });
}

export function notify(message: string): void {
  process.stderr.write(`berth: ${message}\n`);
}

/** Replaces the status line, if there is someone to see it. The empty string clears it. */
export function showProgress(status: string): void {
  if (process.stderr.isTTY && process.env.TERM !== 'dumb')
    process.stderr.write(`\r\x1b[K${status}`);
}

export function lines(items: readonly string[]): string {
  return items.map((line) => `${line}\n`).join('');
}
