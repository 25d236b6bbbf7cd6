import type * as api from '@kubernetes/client-node';
import jsonPatch from 'fast-json-patch';
import type { PatchOperation } from '../kube/json-patch.js';
import {
  childOf,
  isArray,
  isObject,
  jsonEqual,
  valueAt,
  type Json,
  type JsonObject,
  type Path,
} from '../kube/json.js';
import type { FieldPath } from '../kube/unchecked.js';

type EditableMetadata = Pick<api.V1ObjectMeta, 'labels' | 'annotations'>;

/** All that any feature may write to, in a pod, a Binding or a workload. */
export type EditPath = FieldPath<{
  metadata: EditableMetadata;
  spec: {
    affinity: Pick<api.V1Affinity, 'nodeAffinity'>;
    template: { metadata: EditableMetadata };
  };
}>;

/** What a hook wants. Stating what already holds is fine, and costs no operation. */
export type Edit =
  | { readonly action: 'set' | 'append'; readonly path: Path; readonly value: Json }
  | { readonly action: 'remove'; readonly path: Path };

export interface Patched {
  readonly object: JsonObject;
  readonly operations: readonly PatchOperation[];
}

/** A value on the way to an edit has the wrong type, so the edit would destroy it. */
export class MalformedObjectError extends Error {}

/** Never pass a `value` that holds part of the user's object: JSON.parse has rounded its large integers. */
export function set(path: EditPath, value: Json): Edit {
  return { action: 'set', path, value };
}

/** Adds to the end of the list at `path`. The caller makes sure that the item is not there yet. */
export function append(path: EditPath, value: Json): Edit {
  return { action: 'append', path, value };
}

export function remove(path: EditPath): Edit {
  return { action: 'remove', path };
}

/**
 * Turns edits into a JSON Patch and the object that it produces, leaving `object` as it was.
 * A missing or null parent is created once, in one operation with everything that goes inside it.
 */
export function applyEdits(object: JsonObject, edits: readonly Edit[]): Patched {
  const draft = new Draft(object);
  for (const edit of edits) draft.apply(edit);
  return draft;
}

type Container = Record<string | number, Json | undefined>;

class Draft implements Patched {
  object: JsonObject;
  readonly operations: PatchOperation[] = [];
  /** Shallow copies of the user's containers, made on the way to an edit. There are only ever a few. */
  readonly #copies: unknown[] = [];
  /** Containers inside an operation's value. Filling one in needs no further operation. */
  readonly #created: unknown[] = [];

  constructor(object: JsonObject) {
    this.object = object;
  }

  apply(edit: Edit): void {
    const current = valueAt(this.object, ...edit.path);
    if (edit.action === 'append') {
      this.#write([...edit.path, isArray(current) ? current.length : 0], edit.value);
    } else if (edit.action === 'set') {
      if (current === undefined || !jsonEqual(current, edit.value))
        this.#write(edit.path, edit.value);
    } else if (current !== undefined) {
      this.#write(edit.path, undefined);
    }
  }

  #write(path: Path, value: Json | undefined): void {
    if (this.#copies.length === 0) this.#copies.push((this.object = { ...this.object }));
    let parent = this.object;
    for (let depth = 0; depth < path.length; depth++) {
      const step = path[depth];
      if (typeof step === 'number' && step > (parent as unknown as Json[]).length) {
        throw new MalformedObjectError(`${path.slice(0, depth).join('.')} has no item ${step}`);
      }
      if (depth < path.length - 1) parent = this.#writableChild(parent, path, depth);
    }
    this.#put(parent, path, path.length - 1, value);
  }

  #writableChild(parent: Container, path: Path, depth: number): Container {
    const step = path[depth] as string | number;
    const wantsList = typeof path[depth + 1] === 'number';
    const child = childOf(parent, step);
    if (child === undefined || child === null) {
      const created = wantsList ? [] : {};
      this.#put(parent, path, depth, created);
      this.#created.push(created);
      return created;
    }
    if (wantsList ? !isArray(child) : !isObject(child)) {
      throw new MalformedObjectError(
        `${path.slice(0, depth + 1).join('.')} is not a ${wantsList ? 'list' : 'map'}`,
      );
    }
    if (this.#copies.includes(child) || this.#created.includes(child)) return child as Container;
    const copy = isArray(child) ? [...child] : { ...(child as JsonObject) };
    (this.#created.includes(parent) ? this.#created : this.#copies).push(copy);
    assign(parent, step, copy);
    return copy as Container;
  }

  /** `parent` holds step `depth` of `path`. */
  #put(parent: Container, path: Path, depth: number, value: Json | undefined): void {
    const step = path[depth] as string | number;
    if (!this.#created.includes(parent))
      this.operations.push(operationFor(parent, path.slice(0, depth + 1), value));
    if (value !== undefined) assign(parent, step, value);
    else if (Array.isArray(parent)) parent.splice(step as number, 1);
    else delete parent[step];
  }
}

function operationFor(parent: Container, steps: Path, value: Json | undefined): PatchOperation {
  const path = steps.reduce<string>((pointer, step) => `${pointer}/${escape(step)}`, '');
  if (value === undefined) return { op: 'remove', path };
  if (!Array.isArray(parent)) return { op: 'add', path, value };
  // On a list, `add` inserts instead of overwriting.
  return steps.at(-1) === parent.length
    ? { op: 'add', path: path.replace(/\d+$/, '-'), value }
    : { op: 'replace', path, value };
}

function assign(parent: Container, step: string | number, value: Json): void {
  if (step !== '__proto__') parent[step] = value;
  else
    Object.defineProperty(parent, step, {
      value,
      enumerable: true,
      writable: true,
      configurable: true,
    });
}

/** Saves about a quarter of the time of a slice patch. The keys come from code and configuration, so they are few. */
const escaped = new Map<string, string>();

function escape(step: string | number): string {
  if (typeof step === 'number') return String(step);
  let text = escaped.get(step);
  if (text === undefined) escaped.set(step, (text = jsonPatch.escapePathComponent(step)));
  return text;
}
