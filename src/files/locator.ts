import { dirname } from 'node:path';
import { jsonEqual, valueAt, type Path } from '../kube/json.js';
import { identityOf } from '../kube/metadata.js';
import type { KubeObject } from '../kube/objects.js';
import { InputError } from '../runtime/errors.js';
import { renderedIdOf, traceOrigins } from './kustomize.js';
import { loadManifests, type ManifestFile } from './manifests.js';

export interface Location {
  readonly file: string;
  /** Counted from 1. */
  readonly line: number;
}

interface Entry {
  readonly object: KubeObject;
  readonly file: ManifestFile;
  lineOf(path: Path): number;
}

/** Finds where a loaded object is written. One that was rendered is followed back to its source. */
export class Locator {
  readonly #files: readonly ManifestFile[];
  #entries: ReadonlyMap<KubeObject, Entry> | undefined;
  readonly #sources = new Map<string, ReadonlyMap<string, readonly Entry[]>>();

  constructor(files: readonly ManifestFile[]) {
    this.#files = files;
  }

  /** Of the value at `path`, or of the nearest parent that exists. */
  async locate(object: KubeObject, path: Path): Promise<Location> {
    this.#entries ??= new Map(entriesOf(this.#files).map((entry) => [entry.object, entry]));
    const entry = this.#entries.get(object);
    if (entry === undefined) throw new Error('the object was not loaded from these files');
    const { name, kustomization } = entry.file;
    if (kustomization === undefined) return { file: name, line: entry.lineOf(path) };

    const sources = this.#sources.get(kustomization) ?? (await loadSources(kustomization));
    this.#sources.set(kustomization, sources);
    const source = sourceOf(entry, sources.get(renderedIdOf(object)) ?? []);
    if (source === undefined) return { file: kustomization, line: 1 };
    // If an overlay wrote the value, the source has another one at that path, or none.
    const isAsWritten = jsonEqual(valueAt(source.object, ...path), valueAt(object, ...path));
    const line = source.lineOf(isAsWritten ? path : ['metadata', 'name']);
    return { file: source.file.name, line };
  }
}

export function formatLocation({ file, line }: Location): string {
  return `${file}:${line}`;
}

function entriesOf(files: readonly ManifestFile[]): Entry[] {
  return files.flatMap((file) =>
    file.documents.flatMap((document) =>
      document.manifests.map(({ object, path }) => ({
        object,
        file,
        lineOf: (below: Path) => document.lineOf([...path, ...below]),
      })),
    ),
  );
}

/** For each rendered object, the objects in the file that it comes from. */
async function loadSources(kustomization: string): Promise<Map<string, Entry[]>> {
  const byFile = new Map<string, Entry[]>();
  const sources = new Map<string, Entry[]>();
  for (const [id, path] of (await traceOrigins(dirname(kustomization)).catch(passOver)) ?? []) {
    const entries =
      byFile.get(path) ??
      entriesOf((await loadManifests([path], { stored: true }).catch(passOver)) ?? []);
    byFile.set(path, entries);
    sources.set(id, entries);
  }
  return sources;
}

/** The finding stands without its source, and then points at the kustomization. */
function passOver(error: unknown): undefined {
  if (error instanceof InputError) return undefined;
  throw error;
}

/**
 * An overlay may have put a prefix or a suffix on the name, or replaced a Namespace's. The right prefix and
 * suffix are those that also turn the file's other objects into rendered ones.
 */
function sourceOf({ object: rendered, file }: Entry, entries: readonly Entry[]): Entry | undefined {
  const { name, namespace } = identityOf(rendered);
  const isAlike = ({ object }: Entry): boolean => object.kind === rendered.kind;
  const nameOf = ({ object }: Entry): string => identityOf(object).name;
  const renderedNames = new Set(entriesOf([file]).filter(isAlike).map(nameOf));
  const candidates = entries.filter(isAlike);
  const fitOf = ({ object }: Entry): number => {
    const own = identityOf(object);
    const explained = affixesOf(name, own.name).map(
      ([prefix, suffix]) =>
        candidates.filter((each) => renderedNames.has(`${prefix}${nameOf(each)}${suffix}`)).length,
    );
    return Math.max(0, ...explained) + (own.namespace === namespace ? 0.5 : 0);
  };
  return candidates.sort(
    (left, right) => fitOf(right) - fitOf(left) || nameOf(right).length - nameOf(left).length,
  )[0];
}

/** What stands before and after `part`, for each place where it is in `name`. */
function affixesOf(name: string, part: string): [string, string][] {
  return Array.from({ length: name.length }, (_, start) => start)
    .filter((start) => name.startsWith(part, start))
    .map((start) => [name.slice(0, start), name.slice(start + part.length)]);
}
