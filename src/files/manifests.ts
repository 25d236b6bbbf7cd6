import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import {
  isArray,
  isObject,
  stringAt,
  type Json,
  type JsonObject,
  type Path,
} from '../kube/json.js';
import { InputError } from '../runtime/errors.js';
import { readDocuments, type SourceDocument } from './documents.js';
import { readText, unreadable } from './text.js';

/** Every Kubernetes object in the given files and folders, in order, with lists unwrapped. */
export function loadObjects(paths: readonly string[]): JsonObject[] {
  return paths
    .flatMap(filesAt)
    .flatMap((path) => readDocuments(readText(path)))
    .flatMap((document) => objectsIn(document, document.value, []));
}

function filesAt(path: string): string[] {
  try {
    if (!statSync(path).isDirectory()) return [path];
    return readdirSync(path)
      .filter((name) => !name.startsWith('.'))
      .sort()
      .map((name) => join(path, name))
      .flatMap((child) =>
        statSync(child).isDirectory() || /\.(ya?ml|json)$/i.test(child) ? filesAt(child) : [],
      );
  } catch (error) {
    throw error instanceof InputError ? error : unreadable(path, error);
  }
}

function objectsIn(document: SourceDocument, value: Json, path: Path): JsonObject[] {
  const fail = (problem: string): never => {
    throw new InputError(`${document.locate(path)}: ${problem}`);
  };
  if (!isObject(value)) return fail('expected a Kubernetes object, with apiVersion and kind');
  const kind = stringAt(value, 'kind') || fail('the object has no kind');
  if (kind.endsWith('List') && isArray(value.items)) {
    return value.items.flatMap((item, index) =>
      objectsIn(document, item, [...path, 'items', index]),
    );
  }
  if (!stringAt(value, 'apiVersion')) fail(`the ${kind} has no apiVersion`);
  return [value];
}
