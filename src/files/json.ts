import { scanJson } from '../kube/json-scan.js';
import type { Json, Path } from '../kube/json.js';
import { parseJson } from './dialect.js';
import { DocumentError, NO_COMMENTS } from './errors.js';
import { MAX_DEPTH, MAX_FILE_DOCUMENTS, MAX_FILE_VALUES, TOO_DEEP, tooMany } from './limits.js';

/** Reads JSON objects in a row, as `kubectl -o json` and `jq` print them. Undefined for other text. */
export function readJsonStream(text: string): { text: string; value: Json }[] | undefined {
  if (!/^\s*\{/.test(text)) return undefined;
  const { values, depth, ends } = scanJson(text, MAX_FILE_VALUES);
  if (values > MAX_FILE_VALUES)
    throw new DocumentError(text, 0, tooMany('values', MAX_FILE_VALUES));
  if (ends.length > MAX_FILE_DOCUMENTS)
    throw new DocumentError(text, 0, tooMany('documents', MAX_FILE_DOCUMENTS));
  if (depth > MAX_DEPTH) throw new DocumentError(text, 0, TOO_DEEP);
  if (text.slice(ends.at(-1)).trim() !== '') return undefined;
  try {
    return ends
      .map((end, index) => text.slice(ends[index - 1], end))
      .map((part) => ({ text: part, value: parseJson(part) }));
  } catch {
    // The YAML parser either accepts it, or can say on which line it goes wrong.
    return undefined;
  }
}

/** Editors allow comments in JSON. The YAML parser would take one for a part of a key or a value. */
export function refuseJsonComments(text: string): void {
  if (!/^\s*(\/[/*]|\{\s*["/])/.test(text)) return;
  // Quoted strings and YAML's own comments are passed over, and so is whatever follows a --- line.
  const tokens =
    /"[^"\\]*(?:\\.[^"\\]*)*"|'[^'\n]*'|#.*|^---|(?<![:a-z])\/[/*]|(?<=true|false|null)\/[/*]/gm;
  for (const { 0: token, index } of text.matchAll(tokens)) {
    if (token === '---') return;
    if (token.startsWith('/')) throw new DocumentError(text, index, NO_COMMENTS);
  }
}

/**
 * Finds where a value or its key starts in valid JSON, or else the nearest parent that exists. Only the
 * containers on a path are indexed, as bare offsets, because a List may have millions of items.
 */
export function indexJson(text: string): (path: Path) => number {
  const containers = new Map<number, number[]>();
  const childrenOf = (start: number): number[] => {
    const children = containers.get(start) ?? childStartsOf(text, start);
    containers.set(start, children);
    return children;
  };
  const keyAt = (start: number): Json =>
    JSON.parse(tokensFrom(text, start).next().value?.[0] ?? '') as Json;
  return (path) => {
    let value = text.indexOf('{');
    let found = value;
    for (const step of path) {
      const isItem = typeof step === 'number';
      if (text[value] !== (isItem ? '[' : '{')) break;
      const children = childrenOf(value);
      // In an object, keys and values alternate.
      const index = isItem
        ? step
        : children.findLastIndex((start, at) => at % 2 === 0 && keyAt(start) === step);
      const [entry, next] = [children[index], children[isItem ? index : index + 1]];
      if (entry === undefined || next === undefined) break;
      [found, value] = [entry, next];
    }
    return found;
  };
}

/** Of the keys and values that are directly in the array or object at `start`. */
function childStartsOf(text: string, start: number): number[] {
  const starts: number[] = [];
  let depth = 0;
  for (const { 0: token, index } of tokensFrom(text, start)) {
    if (token === '}' || token === ']') depth--;
    else if (depth === 1) starts.push(index);
    if (token === '{' || token === '[') depth++;
    if (depth === 0) break;
  }
  return starts;
}

function tokensFrom(text: string, start: number): RegExpStringIterator<RegExpExecArray> {
  const tokens = /"[^"\\]*(?:\\.[^"\\]*)*"|[\w.+-]+|[[\]{}]/g;
  tokens.lastIndex = start;
  return text.matchAll(tokens);
}
