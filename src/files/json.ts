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

/** Finds where a value or its key starts in valid JSON, or else the nearest parent that exists. It looks `depth` levels down. */
export function indexJson(text: string, depth: number): (path: Path) => number {
  const here: (string | number)[] = [];
  const offsets = new Map([['[]', text.indexOf('{')]]);
  let startsEntry = false;
  for (const { 0: token, index } of text.matchAll(/"[^"\\]*(?:\\.[^"\\]*)*"|[\w.+-]+|[[\]{},]/g)) {
    const last = here.length - 1;
    if (token === '}' || token === ']') here.pop();
    else if (startsEntry) {
      const step = here[last];
      here[last] = typeof step === 'number' ? step + 1 : (JSON.parse(token) as string);
      if (here.length <= depth) offsets.set(JSON.stringify(here), index);
    }
    if (token === '{' || token === '[') here.push(token === '[' ? -1 : '');
    startsEntry = token === '{' || token === '[' || token === ',';
  }
  const offsetOf = (path: Path): number =>
    offsets.get(JSON.stringify(path)) ?? offsetOf(path.slice(0, -1));
  return offsetOf;
}
