/**
 * Typed access to objects that nobody has validated. The types know the names of the fields, so a
 * misspelt one does not compile. They promise nothing about the values, which may be null or of the
 * wrong type, so a value is read through one of the functions here. None of them throws.
 *
 *     asString(pod.spec?.nodeName)
 *     itemsOf(pod.spec?.volumes).map((volume) => asString(volume.name))
 */
import { childOf, isArray, isObject, type Json, type JsonObject, type StringMap } from './json.js';

/** `T` is a type of `@kubernetes/client-node`, or an interface that describes a custom resource. */
export type Unchecked<T> = {
  readonly [Name in keyof T as WireName<Name>]?: Field<NonNullable<T[Name]>>;
};

declare const ITEM: unique symbol;

/** Where a list of objects should be. It may be anything, so only `itemsOf` opens it. */
export type UncheckedList<T> = { readonly [ITEM]?: T } | readonly Unchecked<T>[] | null;

type Scalar = string | number | boolean | Date;

type Field<T> = [T] extends [Scalar | readonly Scalar[]]
  ? Json
  : [T] extends [readonly (infer Item)[]]
    ? UncheckedList<Item>
    : string extends keyof T
      ? Json
      : Unchecked<T> | null;

/** The client puts `_` before a field that is named like a JavaScript keyword. */
type WireName<Name> = Name extends `_${infer Keyword}` ? Keyword : Name;

/** Every path into `T`, such as `['spec', 'volumes', 0]`. */
export type FieldPath<T> =
  | readonly []
  | (T extends Scalar
      ? never
      : T extends readonly (infer Item)[]
        ? readonly [number, ...FieldPath<Item>]
        : {
            [Name in keyof T]-?: readonly [WireName<Name>, ...FieldPath<NonNullable<T[Name]>>];
          }[keyof T]);

export function asString(value: Json | undefined): string | undefined {
  return typeof value === 'string' ? value : undefined;
}

export function asNumber(value: Json | undefined): number | undefined {
  return typeof value === 'number' ? value : undefined;
}

/** For asking whether a structure is there. Its fields can be read with `?.` either way. */
export function asObject<T>(value: T | null | undefined): T | undefined {
  return isObject(value) ? value : undefined;
}

/** A map whose values may be of any type, such as quantities. Empty when it is not a map. */
export function asMap(value: Json | undefined): JsonObject {
  return isObject(value) ? value : {};
}

/** The strings in a list. Empty when it is not a list. */
export function asStrings(value: Json | undefined): string[] {
  return isArray(value) ? value.filter((item) => typeof item === 'string') : [];
}

/** Shared, because most cached objects have none of the annotations that Berth keeps. */
const NO_ENTRIES: StringMap = Object.freeze({});

/** A copy of a map, with only the string values whose keys pass `keep`. */
export function asStringMap(
  value: Json | undefined,
  keep: (key: string) => boolean = () => true,
): StringMap {
  if (!isObject(value)) return NO_ENTRIES;
  const entries = Object.entries(value).filter(
    (entry): entry is [string, string] => typeof entry[1] === 'string' && keep(entry[0]),
  );
  return entries.length > 0 ? Object.fromEntries(entries) : NO_ENTRIES;
}

/** One string of a map. `constructor` is a legal label, so what the map inherits does not count. */
export function entryOf(map: Json | undefined, key: string): string | undefined {
  return asString(childOf(map, key));
}

/** Empty when it is not a list. An item that is not an object reads as `{}`, so that indexes hold. */
export function itemsOf<T>(list: UncheckedList<T> | undefined): readonly Unchecked<T>[] {
  if (!isArray(list)) return [];
  return list.every(isObject) ? list : list.map((item) => (isObject(item) ? item : {}));
}
