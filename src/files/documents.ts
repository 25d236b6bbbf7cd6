import type { Json, Path } from '../kube/json.js';
import { InputError } from '../runtime/errors.js';
import { DocumentError, lineAt } from './errors.js';
import { indexJson, readJsonStream, refuseJsonComments } from './json.js';
import { MAX_FILE_DOCUMENTS, tooMany } from './limits.js';
import type { TextFile } from './text.js';
import { nameOf, YamlReader, type YamlNode, type YamlOptions } from './yaml.js';

/** One YAML or JSON document. */
export interface SourceDocument {
  /** Null if it is empty, or holds only comments. */
  readonly value: Json;
  /** As written, with the `---` line before it. Undefined for JSON, which has no comments to keep. */
  readonly yaml: string | undefined;
  /** The line in the file of the value at `path`, or of the nearest parent that exists. */
  lineOf(path: Path): number;
  /** The same, as `file:line`. */
  locate(path?: Path): string;
}

/** The documents of a file that are not empty. Throws an InputError that names the line. */
export function readDocuments(file: TextFile, options: YamlOptions = {}): SourceDocument[] {
  return readAllDocuments(file, options).filter(({ value }) => value !== null);
}

/** Likewise, with the empty ones. */
export function readAllDocuments(file: TextFile, options: YamlOptions = {}): SourceDocument[] {
  const text = normalise(file.text);
  let nextLine = 1;
  const document = (source: string, value: Json, yaml?: string): SourceDocument => {
    const firstLine = nextLine;
    nextLine += lineAt(source);
    const offsetOf = yaml === undefined ? indexJson(source) : lazyYamlIndex(source);
    const lineOf = (path: Path): number => firstLine + lineAt(source, offsetOf(path));
    return { value, yaml, lineOf, locate: (path = []) => `${file.name}:${lineOf(path)}` };
  };
  try {
    const control = /[^\P{Cc}\t\n\u0080-\u009f]/u.exec(text);
    if (control) {
      const hint = 'is this a binary file, or UTF-16 without a byte-order mark? Save it as UTF-8';
      throw new DocumentError(text, control.index, `control characters are not allowed; ${hint}`);
    }
    const stream = options.uniqueKeys ? undefined : readJsonStream(text);
    if (stream) return stream.map((json) => document(json.text, json.value));
    refuseJsonComments(text);
    // kubectl too cuts a file at these lines, before it parses anything.
    const sources = text.split(/(?<=\n)(?=---(?:[ \t\n]|$))/, MAX_FILE_DOCUMENTS + 1);
    if (sources.length > MAX_FILE_DOCUMENTS)
      throw new DocumentError(text, 0, tooMany('documents', MAX_FILE_DOCUMENTS));
    const reader = new YamlReader(options);
    return sources.map((source) => document(source, reader.read(source).value, source));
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

type OffsetFinder = (path: Path) => number;

/** An index costs a pass over the document, and a long List may have a finding in every item. */
function lazyYamlIndex(source: string): OffsetFinder {
  let known: { depth: number; find: OffsetFinder } | undefined;
  return (path) => {
    if (known === undefined || known.depth < path.length)
      known = { depth: path.length, find: indexYaml(source, path.length) };
    return known.find(path);
  };
}

function indexYaml(source: string, depth: number): OffsetFinder {
  const root = new YamlReader({ depth }).read(source);
  return (path) => {
    let node = root;
    for (const step of path) {
      const child: YamlNode | undefined =
        typeof step === 'number'
          ? node.children[step]
          : node.children.findLast(({ key }) => nameOf(key) === step);
      if (child === undefined) break;
      node = child;
    }
    return (node.key ?? node).start;
  };
}
