import type { KubeObject } from './objects.js';
import { asString, entryOf, itemsOf } from './unchecked.js';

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
  readonly uid: string;
}

/** `namespace/name`, or the bare name. Caches and work queues are keyed by this. */
export function formatKey({ namespace, name }: Key): string {
  // `join` makes one string, where a template would leave a cache holding a rope of three.
  return namespace ? [namespace, name].join('/') : name;
}

export function parseKey(text: string): Key {
  const slash = text.indexOf('/');
  return slash < 0
    ? { name: text }
    : { namespace: text.slice(0, slash), name: text.slice(slash + 1) };
}

export function identityOf(object: KubeObject): Identity {
  return {
    namespace: asString(object.metadata?.namespace),
    name: asString(object.metadata?.name) ?? '',
    uid: asString(object.metadata?.uid) ?? '',
  };
}

/** A pod that a controller creates has no name during admission, only a prefix. */
export function displayName(object: KubeObject): string {
  const name = asString(object.metadata?.name);
  if (name) return name;
  const prefix = asString(object.metadata?.generateName);
  return prefix ? `${prefix}*` : '(unnamed)';
}

/** Works on anything with a `metadata` field: an object or a pod template. */
export function labelOf(object: KubeObject | null | undefined, key: string): string | undefined {
  return entryOf(object?.metadata?.labels, key);
}

export function annotationOf(
  object: KubeObject | null | undefined,
  key: string,
): string | undefined {
  return entryOf(object?.metadata?.annotations, key);
}

/** In milliseconds since the epoch, by the API server's clock. It is 0 for a manifest. */
export function creationTimeOf(object: KubeObject): number {
  return Date.parse(asString(object.metadata?.creationTimestamp) ?? '') || 0;
}

export function isTerminating(object: KubeObject): boolean {
  return asString(object.metadata?.deletionTimestamp) !== undefined;
}

/** The owner that manages this object, if it has one. */
export function controllerOf(object: KubeObject): Owner | undefined {
  const reference = itemsOf(object.metadata?.ownerReferences).find(
    (owner) => owner.controller === true,
  );
  if (reference === undefined) return undefined;
  return {
    apiVersion: asString(reference.apiVersion) ?? '',
    kind: asString(reference.kind) ?? '',
    name: asString(reference.name) ?? '',
    uid: asString(reference.uid) ?? '',
  };
}
