import { arrayAt, childOf, stringAt, valueAt, type JsonObject } from './json.js';

/** Names one object of a known resource. Cluster-scoped objects have no namespace. */
export interface Key {
  readonly namespace?: string | undefined;
  readonly name: string;
}

/** A key that also tells an object from a later one of the same name. */
export interface Identity extends Key {
  readonly uid: string;
}

export interface Owner {
  readonly apiVersion: string;
  readonly kind: string;
  readonly name: string;
}

/** `namespace/name`, or the bare name. Caches and work queues are keyed by this. */
export function formatKey({ namespace, name }: Key): string {
  return namespace ? `${namespace}/${name}` : name;
}

export function parseKey(text: string): Key {
  const slash = text.indexOf('/');
  return slash < 0
    ? { name: text }
    : { namespace: text.slice(0, slash), name: text.slice(slash + 1) };
}

export function identityOf(object: JsonObject): Identity {
  return {
    namespace: stringAt(object, 'metadata', 'namespace'),
    name: stringAt(object, 'metadata', 'name') ?? '',
    uid: stringAt(object, 'metadata', 'uid') ?? '',
  };
}

/** A pod that a controller creates has no name during admission, only a prefix. */
export function displayName(object: JsonObject): string {
  const name = stringAt(object, 'metadata', 'name');
  if (name) return name;
  const prefix = stringAt(object, 'metadata', 'generateName');
  return prefix ? `${prefix}*` : '(unnamed)';
}

/** Works on anything with a `metadata` field: an object or a pod template. */
export function labelOf(object: unknown, key: string): string | undefined {
  return metadataEntry(object, 'labels', key);
}

export function annotationOf(object: unknown, key: string): string | undefined {
  return metadataEntry(object, 'annotations', key);
}

function metadataEntry(object: unknown, map: string, key: string): string | undefined {
  const value = childOf(childOf(childOf(object, 'metadata'), map), key);
  return typeof value === 'string' ? value : undefined;
}

export function isTerminating(object: JsonObject): boolean {
  return stringAt(object, 'metadata', 'deletionTimestamp') !== undefined;
}

/** The owner that manages this object, if it has one. */
export function controllerOf(object: JsonObject): Owner | undefined {
  const reference = arrayAt(object, 'metadata', 'ownerReferences').find(
    (owner) => valueAt(owner, 'controller') === true,
  );
  if (reference === undefined) return undefined;
  return {
    apiVersion: stringAt(reference, 'apiVersion') ?? '',
    kind: stringAt(reference, 'kind') ?? '',
    name: stringAt(reference, 'name') ?? '',
  };
}
