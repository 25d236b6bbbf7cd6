import type { Json, Path } from '../kube/json.js';
import { MAX_DEPTH, TOO_DEEP } from './limits.js';
import { DocumentError } from './syntax.js';

export interface JsonDocument {
  /** With the white space before it. */
  readonly text: string;
  readonly value: Json;
}

/** Strings are matched too, so that digits inside them are passed over. */
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[\w.+-]+|[[\]{},]/g;
/** No JSON that a person or kubectl wrote starts a string with this noncharacter. */
const INTEGER_MARK = '\ufdd0integer:';

/**
 * Reads one or more JSON objects in a row, as `kubectl -o json` and `jq` print them, some fifty times
 * as fast as the YAML parser would. Undefined if the text is anything else.
 */
export function readJsonStream(text: string): JsonDocument[] | undefined {
  const documents: JsonDocument[] = [];
  const opening = /\s*\{/y;
  let start = 0;
  for (; opening.test(text); opening.lastIndex = start) {
    const end = endOfObject(text, start);
    const value = end === undefined ? undefined : parse(text.slice(start, end));
    if (end === undefined || value === undefined) return undefined;
    documents.push({ text: text.slice(start, end), value });
    start = end;
  }
  return text.slice(start).trim() === '' ? documents : undefined;
}

/** Where the value at `path` or its key starts in valid JSON, or else the nearest parent that exists. */
export function offsetInJson(text: string, path: Path): number {
  const here: (string | number)[] = [];
  let found = { depth: 0, offset: text.indexOf('{') };
  let startsEntry = false;
  for (const { 0: token, index } of text.matchAll(TOKEN)) {
    const last = here.length - 1;
    if (token === '}' || token === ']') here.pop();
    else if (startsEntry) {
      const step = here[last];
      here[last] = typeof step === 'number' ? step + 1 : (JSON.parse(token) as string);
      if (here.length >= found.depth && here.every((each, depth) => each === path[depth]))
        found = { depth: here.length, offset: index };
    }
    if (token === '{' || token === '[') here.push(token === '[' ? -1 : '');
    startsEntry = token === '{' || token === '[' || token === ',';
  }
  return found.offset;
}

function endOfObject(text: string, start: number): number | undefined {
  let depth = 0;
  let inString = false;
  for (let at = start; at < text.length; at++) {
    const character = text[at];
    if (character === '"') inString = !inString;
    else if (inString) at += character === '\\' ? 1 : 0;
    else if (character === '{' || character === '[') depth++;
    else if ((character === '}' || character === ']') && --depth === 0) return at + 1;
    if (depth > MAX_DEPTH) throw new DocumentError(text, at, TOO_DEEP);
  }
  return undefined;
}

function parse(text: string): Json | undefined {
  try {
    if (!/[\s:,[]-?\d{16}/.test(text)) return JSON.parse(text) as Json;
    const marked = text.replace(STRING_OR_NUMBER, (token) =>
      /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token))
        ? `"${INTEGER_MARK}${token}"`
        : token,
    );
    return JSON.parse(marked, (_key, value: unknown) =>
      typeof value === 'string' && value.startsWith(INTEGER_MARK)
        ? BigInt(value.slice(INTEGER_MARK.length))
        : value,
    ) as Json;
  } catch {
    // The YAML parser either accepts it, or can say on which line it goes wrong.
    return undefined;
  }
}
