import { isMap, isNode, isScalar, isSeq } from 'yaml';
import { childOf, type Json, type JsonObject, type Path } from '../kube/json.js';
import { InputError } from '../runtime/errors.js';
import { readJsonStream } from './json-stream.js';
import { MAX_YAML_DOCUMENT_BYTES } from './limits.js';
import { splitLargeList } from './list-text.js';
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
      .map((source) => document(source, readYaml(source, values), source));
  } catch (error) {
    if (!(error instanceof DocumentError)) throw error;
    throw new InputError(`${file.name}:${nextLine + error.line}: ${error.message}`);
  }
}

function readYaml(source: string, values: ValueReader): Json {
  const list = splitLargeList(source);
  if (list === undefined) return values.read(parseSyntax(source));
  let line = 0;
  const read = (part: string): Json => {
    try {
      const value = values.read(parseSyntax(part));
      line += lineAt(part, part.length);
      return value;
    } catch (error) {
      if (error instanceof DocumentError) error.line += line;
      throw error;
    }
  };
  const head = read(list.head) as JsonObject;
  const items = list.items.map((item) => childOf(read(item), 0) ?? null);
  return { ...head, items, ...(read(list.tail) as JsonObject) };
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
  if (source.length > MAX_YAML_DOCUMENT_BYTES) return lineInLargeList(source, path);
  const { text, root } = parseSyntax(source);
  let place: Place = { start: root?.range[0] ?? 0, node: root };
  for (const step of path) place = placeOf(place.node, step) ?? { ...place, node: undefined };
  return lineAt(text, place.start);
}

/** A value, and the offset at which it or its key starts. */
interface Place {
  readonly start: number;
  readonly node: unknown;
}

function placeOf(parent: unknown, step: string | number): Place | undefined {
  const pair = isMap(parent)
    ? parent.items.findLast(({ key }) => isScalar(key) && String(key.value) === step)
    : undefined;
  const item = isSeq(parent) && typeof step === 'number' ? parent.items[step] : undefined;
  const first = pair?.key ?? item;
  return isNode(first) && first.range
    ? { start: first.range[0], node: pair?.value ?? item }
    : undefined;
}

function lineInLargeList(source: string, [, index, ...rest]: Path): number {
  const list = splitLargeList(source);
  if (list === undefined || typeof index !== 'number') return 0;
  const before = list.head + list.items.slice(0, index).join('');
  return lineAt(before, before.length) + lineOf(list.items[index] ?? '', [0, ...rest]);
}
