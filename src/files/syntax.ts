import { Composer, CST, Lexer, Parser, type ParsedNode } from 'yaml';
import { KUBECTL_YAML } from './dialect.js';
import { MAX_DEPTH, MAX_YAML_DOCUMENT_BYTES, TOO_DEEP } from './limits.js';
import { exceededLimit } from './size.js';

/** A mistake in one document. Whoever knows the file turns it into an InputError. */
export class DocumentError extends Error {
  /** Counted from 0, within the document. */
  line: number;

  constructor(text: string, offset: number, message: string) {
    super(message);
    this.line = lineAt(text, offset);
  }
}

export interface Syntax {
  /** What the nodes' ranges refer to. It has the input's lines, some perhaps further indented. */
  readonly text: string;
  readonly root: ParsedNode | null;
}

export const UNRENDERED =
  'this is an unrendered template; render it first, as in: helm template CHART | berth mutate -f -';

/** Each repair parses the document again. */
const MAX_REPAIRS = 100;

export function lineAt(text: string, offset: number): number {
  let line = 0;
  for (let at = text.indexOf('\n'); at >= 0 && at < offset; at = text.indexOf('\n', at + 1)) line++;
  return line;
}

export function columnAt(text: string, offset: number): number {
  return offset === 0 ? 0 : offset - text.lastIndexOf('\n', offset - 1) - 1;
}

/**
 * Parses one YAML document. kubectl lets a quoted string or a bracketed list continue at any
 * indentation, which the standard forbids, so such lines are indented and the parse is repeated.
 */
export function parseSyntax(source: string): Syntax {
  const limit = exceededLimit(source);
  if (limit !== undefined) {
    const problem = /^\s*\{/.test(source)
      ? 'not valid JSON; was the file cut short?'
      : `this YAML document is larger than the limit of ${limit}; split it, or use JSON`;
    throw new DocumentError(source, 0, problem);
  }
  let text = source;
  let firstError: DocumentError | undefined;
  for (let repairs = 0; ; repairs++) {
    const { root, error } = compose(text);
    if (error === undefined) return { text, root };
    firstError ??= error;
    const affordable = repairs < MAX_REPAIRS && repairs * text.length < MAX_YAML_DOCUMENT_BYTES;
    const repaired = affordable ? indentContinuation(text) : text;
    if (repaired === text) throw firstError;
    text = repaired;
  }
}

function compose(text: string): { root: ParsedNode | null; error?: DocumentError } {
  const [document, extra] = new Composer(KUBECTL_YAML).compose(tokens(text), true, text.length);
  const root = document?.contents ?? null;
  const [error] = document?.errors ?? [];
  if (error) return { root, error: explained(text, error.pos[0], error.message) };
  if (extra?.contents && extra.contents.range[0] < extra.contents.range[1])
    return { root, error: explained(text, extra.range[0], 'a new document must start with ---') };
  return { root };
}

/** Drives the parser by hand, to stop at the nesting limit instead of at the end of the text. */
function* tokens(text: string): Generator<CST.Token> {
  const parser = new Parser();
  for (const lexeme of new Lexer().lex(text)) {
    for (const token of parser.next(lexeme)) {
      yield token;
      // Only the first error is reported, and every later token would be another.
      if (token.type === 'error') return;
    }
    // The stack also holds the document and the current scalar.
    if (parser.stack.length > MAX_DEPTH + 2) throw new DocumentError(text, parser.offset, TOO_DEEP);
  }
  yield* parser.end();
}

/** The parser describes a symptom. These are the usual causes, by what the line looks like. */
const CAUSES: readonly [RegExp, string][] = [
  [/^[^#]*\{\{/, UNRENDERED],
  [/^```/, 'this is a Markdown fence; remove it'],
  [/^\s*\/[/*]/, 'JSON has no comments, and those of YAML start with #'],
  [/^\s*\u00a0|:\u00a0/, 'the line has a no-break space; use a plain one'],
];

function explained(text: string, offset: number, message: string): DocumentError {
  const start = Math.min(offset, text.trimEnd().length);
  const line = lineAt(text, start);
  const [previous = '', current = ''] = `\n${text.slice(0, start + 500)}`.split('\n').slice(line);
  if (/^\s*\{\{/.test(previous))
    return new DocumentError(text, start - columnAt(text, start) - 1, UNRENDERED);
  const cause = CAUSES.find(([pattern]) => pattern.test(current))?.[1];
  const suspects = /^\s*\{/.test(text)
    ? 'the commas and quotes'
    : 'the indentation, the colon and the space after it';
  const hint = message.includes('Implicit') ? `; check ${suspects}` : '';
  return new DocumentError(text, start, cause ?? message.slice(0, 200) + hint);
}

/** Indents the rest of the first quoted string or flow collection that the lexer gave up on. */
function indentContinuation(text: string): string {
  const start = abandonedAt(text);
  const end = start === undefined ? undefined : closingOf(text, start);
  if (start === undefined || end === undefined) return text;
  const indent = ' '.repeat(Math.min(columnAt(text, start) + 1, MAX_DEPTH));
  const indented = text.slice(start, end).replaceAll('\n', `\n${indent}`);
  if (indented.length > MAX_YAML_DOCUMENT_BYTES) return text;
  return text.slice(0, start) + indented + text.slice(end);
}

function abandonedAt(text: string): number | undefined {
  const open: number[] = [];
  let offset = 0;
  let isScalar = false;
  for (const lexeme of new Lexer().lex(text)) {
    if (lexeme === CST.FLOW_END) return open[0];
    if (lexeme === CST.DOCUMENT || lexeme === CST.SCALAR) {
      isScalar = lexeme === CST.SCALAR;
      continue;
    }
    if (!isScalar) {
      if (lexeme === '[' || lexeme === '{') open.push(offset);
      else if (lexeme === ']' || lexeme === '}') open.pop();
      else if (/^["']/.test(lexeme) && closingOf(lexeme, 0) === undefined) return open[0] ?? offset;
    }
    isScalar = false;
    offset += lexeme.length;
  }
  return undefined;
}

/** The offset just past the quote or bracket that closes the one at `start`. */
function closingOf(text: string, start: number): number | undefined {
  const token = /"[^"\\]*(?:\\[^][^"\\]*)*"|(?<!\w)'[^']*(?:''[^']*)*'(?!')|\s#.*|[[\]{}]/g;
  token.lastIndex = start;
  let depth = 0;
  for (let match = token.exec(text); match; match = token.exec(text)) {
    if (depth === 0 && match.index !== start) return undefined;
    if (match[0] === '[' || match[0] === '{') depth++;
    else if (match[0] === ']' || match[0] === '}') depth--;
    if (depth === 0) return token.lastIndex;
  }
  return undefined;
}
