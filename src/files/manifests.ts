import { readdirSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { isArray, isObject, type Json, type JsonObject, type Path } from '../kube/json.js';
import type { KubeObject } from '../kube/objects.js';
import { asString } from '../kube/unchecked.js';
import { InputError } from '../runtime/errors.js';
import { readAllDocuments, type SourceDocument } from './documents.js';
import { findKustomization, KUSTOMIZATION_FILES, renderKustomization } from './kustomize.js';
import { problemsIn } from './object-checks.js';
import { readText, STANDARD_INPUT, unreadable, type TextFile } from './text.js';

export interface ManifestFile {
  readonly name: string;
  readonly documents: readonly ManifestDocument[];
  /** If it is the output of `-k`: the kustomization's own file. */
  readonly kustomization?: string;
}

export interface ManifestDocument extends SourceDocument {
  /** None in an empty document, and any number in a list. */
  readonly manifests: readonly Manifest[];
}

export interface Manifest {
  readonly object: KubeObject;
  /** Where it is in its document. */
  readonly path: Path;
}

/** The objects of `--state`. They may come from a cluster, where `{{IMAGE}}` is just a string. */
export async function loadState(paths: readonly string[]): Promise<KubeObject[]> {
  return objectsOf(await loadManifests(paths, { stored: true }));
}

export function objectsOf(files: readonly ManifestFile[]): KubeObject[] {
  return files.flatMap(({ documents }) =>
    documents.flatMap(({ manifests }) => manifests.map(({ object }) => object)),
  );
}

/** The given files and folders, in order, with lists unwrapped. */
export async function loadManifests(
  paths: readonly string[],
  { stored = false } = {},
): Promise<ManifestFile[]> {
  const files: ManifestFile[] = [];
  for (const path of paths.flatMap(listFiles)) {
    const file = await readText(path);
    refuseUnrendered(file);
    try {
      files.push(parseManifests(file, stored));
    } catch (error) {
      // A patch is no object, and is read before the kustomization if its name comes first.
      const isBeside = !stored && path !== STANDARD_INPUT && findKustomization(dirname(path));
      if (!(error instanceof InputError) || !isBeside) throw error;
      throw new InputError(
        `${error.message}\nIts folder is a kustomization; ${renderAdvice(path)}`,
      );
    }
  }
  return files;
}

/** What a folder's kustomization renders. */
export async function loadKustomization(folder: string): Promise<ManifestFile> {
  const kustomization = findKustomization(folder);
  if (kustomization === undefined)
    throw new InputError(`${folder}: -k takes a folder that holds a kustomization.yaml`);
  return { ...parseManifests(await renderKustomization(folder), false), kustomization };
}

function parseManifests(file: TextFile, stored: boolean): ManifestFile {
  const documents = readAllDocuments(file).map((document) => ({
    ...document,
    manifests: document.value === null ? [] : manifestsIn(document, document.value, [], stored),
  }));
  return { name: file.name, documents };
}

/** These files need no `kind`, and the lack of one would be a poor way to name the cause. */
function refuseUnrendered({ name, text }: TextFile): void {
  const isChart = basename(name) === 'Chart.yaml';
  if (!(isChart || KUSTOMIZATION_FILES.includes(basename(name))) || /^kind:/m.test(text)) return;
  throw new InputError(
    isChart
      ? `${name}: this is a Helm chart; render it first, as in: helm template ${dirname(name)} | berth mutate -f -`
      : `${name}: this is a kustomization; ${renderAdvice(name)}`,
  );
}

function renderAdvice(path: string): string {
  const folder = dirname(path);
  return `render it with -k ${folder}, or as in: kubectl kustomize ${folder} | berth mutate -f -`;
}

function listFiles(path: string): string[] {
  if (path === STANDARD_INPUT) return [path];
  let files: string[];
  try {
    files = statSync(path).isDirectory() ? listFilesBelow(path, new Set()) : [path];
  } catch (error) {
    throw unreadable((error as NodeJS.ErrnoException).path ?? path, error);
  }
  if (files.length === 0)
    throw new InputError(`${path}: the folder has no .yaml, .yml or .json file`);
  return files;
}

/** Hidden entries are passed over: they are editors' locks, `.git`, or a ConfigMap mount's copies. */
function listFilesBelow(folder: string, visited: Set<string>): string[] {
  const real = realpathSync(folder);
  if (visited.has(real)) return [];
  visited.add(real);
  return readdirSync(folder)
    .filter((name) => !name.startsWith('.'))
    .sort()
    .flatMap((name) => {
      const child = join(folder, name);
      if (statSync(child, { throwIfNoEntry: false })?.isDirectory())
        return listFilesBelow(child, visited);
      return /\.(ya?ml|json)$/i.test(name) || KUSTOMIZATION_FILES.includes(name) ? [child] : [];
    });
}

function manifestsIn(
  document: SourceDocument,
  value: Json,
  path: Path,
  stored: boolean,
): Manifest[] {
  const fail = (problem: string, where: Path = []): never => {
    throw new InputError(`${document.locate([...path, ...where])}: ${problem}`);
  };
  if (!isObject(value)) return fail('expected a Kubernetes object, with apiVersion and kind');
  const kind = asString(value.kind) || fail('the object has no kind');
  if (kind === 'List' || (kind.endsWith('List') && Object.hasOwn(value, 'items'))) {
    const items = value.items ?? [];
    if (!isArray(items)) return fail('items must be a list', ['items']);
    return items.flatMap((item, index) =>
      manifestsIn(document, typed(item, value, kind), [...path, 'items', index], stored),
    );
  }
  if (!asString(value.apiVersion)) fail(`the ${kind} has no apiVersion`);
  for (const problem of problemsIn(value, stored)) fail(problem.message, problem.path);
  return [{ object: value, path }];
}

/** In the API server's own lists, such as a PodList, only the list says what its items are. */
function typed(item: Json, list: JsonObject, listKind: string): Json {
  if (!isObject(item) || listKind === 'List' || item.kind !== undefined) return item;
  return { apiVersion: list.apiVersion, kind: listKind.slice(0, -'List'.length), ...item };
}
