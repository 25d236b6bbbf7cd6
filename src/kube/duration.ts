const UNIT_MS: Readonly<Record<string, number>> = {
  ns: 1e-6,
  us: 1e-3,
  µs: 1e-3,
  μs: 1e-3,
  ms: 1,
  s: 1000,
  m: 60_000,
  h: 3_600_000,
};
/** The two micro signs are escaped, or V8 would hold the whole bundle's source at two bytes a character. */
const PART = /(\d+(?:\.\d*)?|\.\d+)(ns|us|\u00b5s|\u03bcs|ms|s|m|h)/gy;
const MAX_TEXT_LENGTH = 64;
/** Go counts nanoseconds in an int64, which is about 292 years. */
const MAX_MS = 2 ** 63 / 1e6;

/** Reads a Go duration such as `1h30m` into milliseconds. */
export function parseDuration(text: string): number | undefined {
  const unsigned = text.replace(/^[+-]/, '');
  if (unsigned === '0') return 0;
  if (unsigned === '' || unsigned.length > MAX_TEXT_LENGTH) return undefined;
  let total = 0;
  let consumed = 0;
  for (const [part, amount, unit = ''] of unsigned.matchAll(PART)) {
    // Fifteen digits drop the float's noise, which would make 1.1h 3960000.0000000005.
    total += Number((Number(amount) * (UNIT_MS[unit] ?? NaN)).toPrecision(15));
    consumed += part.length;
  }
  if (consumed !== unsigned.length || total >= MAX_MS) return undefined;
  return text.startsWith('-') && total > 0 ? -total : total;
}

/** Writes whole milliseconds as Go does: `250ms`, `5m0s`, `1h0m0s`. */
export function formatDuration(milliseconds: number): string {
  const whole = Math.round(milliseconds);
  if (whole < 0) return `-${formatDuration(-whole)}`;
  if (whole > 0 && whole < 1000) return `${whole}ms`;
  const hours = Math.floor(whole / 3_600_000);
  const minutes = Math.floor(whole / 60_000) % 60;
  const seconds = `${(whole % 60_000) / 1000}s`;
  if (hours > 0) return `${hours}h${minutes}m${seconds}`;
  return minutes > 0 ? `${minutes}m${seconds}` : seconds;
}

/** In one unit, as in kubectl's AGE column: `90s`, `5m`, `3h` or `12d`. */
export function formatAge(milliseconds: number): string {
  const seconds = Math.max(Math.floor(milliseconds / 1000), 0);
  if (seconds < 120) return `${seconds}s`;
  if (seconds < 2 * 3600) return `${Math.floor(seconds / 60)}m`;
  return seconds < 2 * 86_400
    ? `${Math.floor(seconds / 3600)}h`
    : `${Math.floor(seconds / 86_400)}d`;
}
