import { codeOf, messageOf, UnavailableError } from '../runtime/errors.js';

const STYLES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, cyan: 36 };

export type Paint = (style: keyof typeof STYLES, text: string) => string;

/** Colours only on a terminal, and never under NO_COLOR. */
export function painter(): Paint {
  const { NO_COLOR, TERM } = process.env;
  if (!process.stdout.isTTY || NO_COLOR || TERM === 'dumb') return (_style, text) => text;
  return (style, text) => `\x1b[${STYLES[style]}m${text}\x1b[0m`;
}

/**
 * A copy in which every string is only text. Names and annotations come from the cluster's users, and
 * with a line break, an escape sequence or a change of direction they could forge a line of ours.
 */
export function asText<T>(value: T): T {
  if (typeof value === 'string')
    return value.replace(
      /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu,
      (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
    ) as T;
  if (Array.isArray(value)) return value.map(asText) as T;
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [asText(key), asText(item)]),
  ) as T;
}

/** Writes a command's whole result at once, so that a failure leaves no partial output. */
export function print(result: string): Promise<void> {
  return new Promise((resolve, reject) => {
    // A reader such as `head` may leave early, which is no failure.
    const done = (error?: Error | null): void =>
      error && codeOf(error) !== 'EPIPE'
        ? reject(new UnavailableError(`cannot write the output: ${messageOf(error)}`))
        : resolve();
    process.stdout.once('error', done).write(result, done);
  });
}

export function notify(message: string): void {
  process.stderr.write(`berth: ${message.split('\n').map(asText).join('\n')}\n`);
}

/** Replaces the status line, if there is someone to see it. The empty string clears it. */
export function showProgress(status: string): void {
  if (process.stderr.isTTY && process.env.TERM !== 'dumb')
    process.stderr.write(`\r\x1b[K${status}`);
}

export function lines(items: readonly string[]): string {
  return items.map((line) => `${line}\n`).join('');
}
