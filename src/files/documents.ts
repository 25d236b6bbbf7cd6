import { isMap, isNode, isScalar, isSeq } from 'yaml';
import type { Json, Path } from '../kube/json.js';
import { InputError } from '../runtime/errors.js';
import { readJsonStream } from './json-stream.js';
import { MAX_YAML_DOCUMENT_BYTES } from './limits.js';
import { DocumentError, lineAt, parseSyntax } from './syntax.js';
import type { TextFile } from './text.js';
import { ValueReader, type ValueOptions } from './values.js';

/** One YAML or JSON document. */
export interface SourceDocument {
  /** Null if it is empty, or holds only comments. */
  readonly value: Json;
  /** As written, with the `---` line before it. Undefined for JSON, which has no comments to keep. */
  readonly yaml: string | undefined;
  /** `file:line` of the value at `path`, or of the nearest parent that exists. */
  locate(path?: Path): string;
}

/** The documents of a file that are not empty. Throws an InputError that names the line. */
export function readDocuments(file: TextFile, options: ValueOptions = {}): SourceDocument[] {
  return readAllDocuments(file, options).filter(({ value }) => value !== null);
}

/** Likewise, with the empty ones. No syntax tree is kept, so memory follows the largest document. */
export function readAllDocuments(file: TextFile, options: ValueOptions = {}): SourceDocument[] {
  const text = normalise(file.text);
  const values = new ValueReader(options);
  let nextLine = 1;
  const document = (source: string, value: Json, yaml?: string): SourceDocument => {
    const firstLine = nextLine;
    nextLine += lineAt(source, source.length);
    return {
      value,
      yaml,
      locate: (path = []) => `${file.name}:${firstLine + lineOf(source, path)}`,
    };
  };
  try {
    const control = /[^\P{Cc}\t\n\u0080-\u009f]/u.exec(text);
    if (control)
      throw new DocumentError(
        text,
        control.index,
        'control characters are not allowed; is this a text file?',
      );
    const stream = options.uniqueKeys ? undefined : readJsonStream(text);
    if (stream) return stream.map((json) => document(json.text, json.value));
    return text
      .split(/(?<=\n)(?=---(?:[ \t\n]|$))/)
      .map((source) => document(source, values.read(parseSyntax(source)), source));
  } catch (error) {
    if (!(error instanceof DocumentError)) throw error;
    throw new InputError(`${file.name}:${nextLine + error.line}: ${error.message}`);
  }
}

/** Keeps the line numbers. Files joined with `cat` have byte-order marks in the middle. */
function normalise(text: string): string {
  const clean = text
    .replace(/\r\n?/g, '\n')
    .replace(/^\ufeff/gm, '')
    .replace(/^%YAML 1\.\d.*/gm, '')
    .replace(/^---#/gm, '--- #');
  return clean === '' || clean.endsWith('\n') ? clean : `${clean}\n`;
}

function lineOf(source: string, path: Path): number {
  if (source.length > MAX_YAML_DOCUMENT_BYTES) return 0;
  const { text, root } = parseSyntax(source);
  let node: unknown = root;
  let offset = root?.range[0] ?? 0;
  for (const step of path) {
    const pair = isMap(node)
      ? node.items.findLast(({ key }) => isScalar(key) && String(key.value) === step)
      : undefined;
    const item = isSeq(node) && typeof step === 'number' ? node.items[step] : undefined;
    const start = pair?.key ?? item;
    if (!isNode(start)) break;
    offset = start.range?.[0] ?? offset;
    node = pair?.value ?? item;
  }
  return lineAt(text, offset);
}
