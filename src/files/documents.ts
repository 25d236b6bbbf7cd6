import { isMap, isNode, isScalar, isSeq } from 'yaml';
import { childOf, type Json, type JsonObject, type Path } from '../kube/json.js';
import { InputError } from '../runtime/errors.js';
import { offsetInJson, readJsonStream } from './json-stream.js';
import { MAX_YAML_PARTS } from './limits.js';
import { splitLargeList, type ListText } from './list-text.js';
import { DocumentError, lineAt, parseSyntax } from './syntax.js';
import type { TextFile } from './text.js';
import { repeatedKey, ValueReader, type ValueOptions } from './values.js';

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
    const lineOf = yaml === undefined ? lineInJson : lineInYaml;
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
    return splitYaml(text).map(({ source, list }) =>
      document(source, readYaml(source, values, list), source),
    );
  } catch (error) {
    if (!(error instanceof DocumentError)) throw error;
    throw new InputError(`${file.name}:${nextLine + error.line}: ${error.message}`);
  }
}

/** Cuts a file into what the parser is given, so that too much is refused before any is parsed. */
function splitYaml(text: string): { source: string; list: ListText | undefined }[] {
  let parts = 0;
  return text.split(/(?<=\n)(?=---(?:[ \t\n]|$))/, MAX_YAML_PARTS + 1).map((source) => {
    const list = splitLargeList(source);
    parts += list?.items.length ?? 1;
    if (parts <= MAX_YAML_PARTS) return { source, list };
    const problem = `more documents and List items than the limit of ${MAX_YAML_PARTS}; split the file, or use JSON`;
    throw new DocumentError(text, 0, problem);
  });
}

/** The value of one YAML document, which may be a large List. Throws a DocumentError. */
export function readYaml(source: string, values: ValueReader, list = splitLargeList(source)): Json {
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
  const tail = (read(list.tail) ?? {}) as JsonObject;
  const repeated = Object.keys(tail).find((key) => Object.hasOwn(head, key));
  if (repeated === undefined) return { ...head, items, ...tail };
  const error = new DocumentError(source, source.length - list.tail.length, repeatedKey(repeated));
  error.line += lineInYaml(list.tail, [repeated]);
  throw error;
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

function lineInJson(source: string, path: Path): number {
  return lineAt(source, offsetInJson(source, path));
}

function lineInYaml(source: string, path: Path): number {
  const list = splitLargeList(source);
  if (list !== undefined) return lineInLargeList(list, path);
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

function lineInLargeList(list: ListText, [, index, ...rest]: Path): number {
  if (typeof index !== 'number') return 0;
  const before = list.head + list.items.slice(0, index).join('');
  return lineAt(before, before.length) + lineInYaml(list.items[index] ?? '', [0, ...rest]);
}
