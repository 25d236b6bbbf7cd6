/**
 * Reading JSON that nobody has validated. Any value may be null or of the wrong type, and keys such
 * as `constructor` are legal, so accessors see own properties alone, and none of them throws.
 */

/** A bigint is an integer beyond 2^53 that was read from a file. */
export type Json = null | boolean | number | bigint | string | readonly Json[] | JsonObject;

export interface JsonObject {
  readonly [key: string]: Json | undefined;
}

export type StringMap = Readonly<Record<string, string>>;

export type Path = readonly (string | number)[];

export function isArray(value: unknown): value is readonly Json[] {
  return Array.isArray(value);
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function childOf(value: unknown, step: string | number): Json | undefined {
  if (typeof step === 'number') return isArray(value) ? value[step] : undefined;
  return isObject(value) && Object.hasOwn(value, step) ? value[step] : undefined;
}

/** For paths that are computed. A field that is known by name is read through `unchecked.ts`. */
export function valueAt(root: unknown, ...path: Path): Json | undefined {
  let value = root as Json | undefined;
  for (const step of path) value = childOf(value, step);
  return value;
}

/** Empty for any other text. It does not throw, because the parser's message would quote the text. */
export function parseObject(text = '{}'): JsonObject {
  try {
    const value: unknown = JSON.parse(text);
    return isObject(value) ? value : {};
  } catch {
    return {};
  }
}

/** Structural equality of JSON values. Iterative, because nesting depth is the sender's choice. */
export function jsonEqual(first: unknown, second: unknown): boolean {
  const pending: [unknown, unknown][] = [[first, second]];
  for (let pair = pending.pop(); pair !== undefined; pair = pending.pop()) {
    const [left, right] = pair;
    if (left === right) continue;
    if (isArray(left) && isArray(right) && left.length === right.length) {
      left.forEach((item, index) => pending.push([item, right[index]]));
    } else if (isObject(left) && isObject(right)) {
      const keys = Object.keys(left);
      if (keys.length !== Object.keys(right).length) return false;
      if (!keys.every((key) => Object.hasOwn(right, key))) return false;
      for (const key of keys) pending.push([left[key], right[key]]);
    } else {
      return false;
    }
  }
  return true;
}
