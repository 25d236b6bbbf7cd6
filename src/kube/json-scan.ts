export interface JsonExtent {
  /** Counted by commas and opening brackets, so an empty map or list counts twice. */
  readonly values: number;
  readonly depth: number;
  /** The offset after each map or list at the top level. */
  readonly ends: readonly number[];
}

/**
 * Measures JSON text without parsing it, and stops once it has passed `maxValues`. JSON.parse cannot
 * be stopped, and `{},` costs it twenty times its size in memory.
 */
export function scanJson(text: string, maxValues: number): JsonExtent {
  const ends: number[] = [];
  let [values, level, depth] = [0, 0, 0];
  let inString = false;
  for (let at = 0; at < text.length && values <= maxValues; at++) {
    const character = text[at];
    if (character === '"') inString = !inString;
    else if (inString) at += character === '\\' ? 1 : 0;
    else if (character === ',') values++;
    else if (character === '{' || character === '[') {
      values++;
      depth = Math.max(depth, ++level);
    } else if ((character === '}' || character === ']') && --level === 0) ends.push(at + 1);
  }
  return { values, depth, ends };
}
