import {
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  parseAllDocuments,
  type Document,
} from 'yaml';
import type { Json, Path } from '../kube/json.js';
import { InputError, messageOf } from '../runtime/errors.js';
import { KUBECTL_YAML } from './dialect.js';
import type { TextFile } from './text.js';

const MAX_ALIAS_COUNT = 10_000;

/** One YAML or JSON document that is not empty. */
export interface SourceDocument {
  readonly value: Json;
  /** `file:line` of the value at `path`, or of the nearest parent that exists. */
  locate(path?: Path): string;
}

/** Parses every document of a file, or throws an InputError that names the line. */
export function readDocuments({ name, text }: TextFile): SourceDocument[] {
  const lineCounter = new LineCounter();
  const at = (offset: number): string => `${name}:${lineCounter.linePos(offset).line}`;
  return parseAllDocuments(text, { ...KUBECTL_YAML, lineCounter }).flatMap((document) => {
    const [error] = document.errors;
    if (error) throw new InputError(`${at(error.pos[0])}: ${error.message}`);
    const locate = (path: Path = []): string => at(offsetOf(document, path));
    try {
      const value = document.toJS({ maxAliasCount: MAX_ALIAS_COUNT }) as Json;
      return value === null ? [] : [{ value, locate }];
    } catch (failure) {
      throw new InputError(`${locate()}: ${messageOf(failure)}`);
    }
  });
}

function offsetOf(document: Document.Parsed, path: Path): number {
  let node: unknown = document.contents;
  let offset = document.contents?.range[0] ?? 0;
  for (const step of path) {
    const pair = isMap(node)
      ? node.items.find(({ key }) => isScalar(key) && String(key.value) === step)
      : undefined;
    const item = isSeq(node) && typeof step === 'number' ? node.items[step] : undefined;
    const start = pair?.key ?? item;
    if (!isNode(start)) break;
    offset = start.range?.[0] ?? offset;
    node = pair?.value ?? item;
  }
  return offset;
}
