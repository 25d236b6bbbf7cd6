import { isAlias, isMap, isScalar, isSeq, type Alias, type ParsedNode, type YAMLMap } from 'yaml';
import { isArray, isObject, type Json, type JsonObject } from '../kube/json.js';
import { MAX_ALIAS_BYTES, MAX_DEPTH, mebibytes, TOO_DEEP } from './limits.js';
import { DocumentError, UNRENDERED, type Syntax } from './syntax.js';

export interface ValueOptions {
  /** Refuse any repeated key. Otherwise the last one wins, as in kubectl, except at the top level. */
  readonly uniqueKeys?: boolean;
}

/** An anchored node, with the size and depth that each alias to it adds. */
interface Anchor {
  readonly node: ParsedNode;
  readonly value: Json;
  readonly bytes: number;
  readonly height: number;
}

export function isMergeKey(key: unknown): boolean {
  return isScalar(key) && key.type === 'PLAIN' && key.value === '<<';
}

export function repeatedKey(name: string): string {
  const hint = name === 'apiVersion' || name === 'kind' ? '; is a --- line missing?' : '';
  return `the key "${name}" appears twice${hint}`;
}

/**
 * Turns the documents of one file into JSON as kubectl does. The library's own conversion differs on
 * merge keys, and takes quadratic time over aliases.
 */
export class ValueReader {
  /** What each alias of the last document stands for. */
  readonly aliases = new Map<Alias.Parsed, Pick<Anchor, 'node' | 'value'>>();
  readonly #anchors = new Map<string, Anchor>();
  readonly #options: ValueOptions;
  #text = '';
  #bytes = 0;
  #aliasBytes = 0;
  #deepest = 0;

  constructor(options: ValueOptions = {}) {
    this.#options = options;
  }

  read({ text, root }: Syntax): Json {
    this.#text = text;
    this.#anchors.clear();
    this.aliases.clear();
    return this.#value(root, 0);
  }

  #value(node: ParsedNode | null, depth: number): Json {
    if (node === null) return null;
    if (isAlias(node)) return this.#expand(node, depth);
    if (node.anchor === undefined) return this.#content(node, depth);
    const [bytesBefore, deepestBefore] = [this.#bytes, this.#deepest];
    this.#deepest = depth;
    this.#anchors.delete(node.anchor);
    const value = this.#content(node, depth);
    const extent = { bytes: this.#bytes - bytesBefore, height: this.#deepest - depth };
    this.#anchors.set(node.anchor, { node, value, ...extent });
    this.#deepest = Math.max(this.#deepest, deepestBefore);
    return value;
  }

  #content(node: Exclude<ParsedNode, Alias.Parsed>, depth: number): Json {
    this.#reach(node, depth);
    this.#bytes += depth + 1;
    if (isMap(node)) return this.#map(node, depth);
    if (isSeq(node)) return node.items.map((item) => this.#value(item, depth + 1));
    this.#bytes += node.source.length;
    if (
      node.type === 'PLAIN' &&
      !node.tag &&
      /^[-+]?\.(inf|Inf|INF|nan|NaN|NAN)$/.test(node.source)
    )
      this.#fail(node, `${node.source} is not a number that JSON can hold; put it in quotes`);
    if (node.tag === 'tag:yaml.org,2002:float' && node.source.trim() !== '') {
      const number = Number(node.source);
      if (Number.isFinite(number)) return number;
    }
    return node.value as Json;
  }

  #map(node: YAMLMap.Parsed, depth: number): JsonObject {
    const entries = new Map<string, Json | undefined>();
    const written = new Set<string>();
    for (const { key, value } of node.items) {
      if (isMergeKey(key)) {
        // Unlike the standard, kubectl lets a merge override the keys before it.
        for (const source of this.#mergeSources(key, this.#value(value, depth)))
          for (const [name, item] of Object.entries(source)) entries.set(name, item);
        continue;
      }
      const name = this.#key(key, depth);
      if (written.has(name) && (depth === 0 || this.#options.uniqueKeys))
        this.#fail(key, repeatedKey(name));
      written.add(name);
      entries.set(name, this.#value(value, depth + 1));
    }
    return Object.fromEntries(entries);
  }

  #mergeSources(key: ParsedNode, value: Json): JsonObject[] {
    const sources = isArray(value) ? value.toReversed() : [value];
    return sources.every(isObject) ? sources : this.#fail(key, '<< needs a map, or a list of maps');
  }

  #key(node: ParsedNode, depth: number): string {
    // To YAML, `{{ .Values.x }}` is a map whose key is a map.
    if (isMap(node) && node.flow) this.#fail(node, UNRENDERED);
    const key = this.#value(node, depth + 1);
    if (typeof key === 'object') return this.#fail(node, 'a key must be a string');
    if (isScalar(node) && node.type === 'PLAIN' && /^\s|^[\u200b\u2060]/.test(node.source))
      this.#fail(
        node,
        'the line is indented with no-break or other special spaces; use plain ones',
      );
    return String(key);
  }

  #expand(alias: Alias.Parsed, depth: number): Json {
    const anchor =
      this.#anchors.get(alias.source) ??
      this.#fail(
        alias,
        `*${alias.source} refers to no earlier anchor; if it is text, put it in quotes`,
      );
    this.#reach(alias, depth + anchor.height);
    this.#bytes += anchor.bytes;
    this.#aliasBytes += anchor.bytes;
    if (this.#aliasBytes > MAX_ALIAS_BYTES)
      this.#fail(alias, `aliases expand to more than the limit of ${mebibytes(MAX_ALIAS_BYTES)}`);
    this.aliases.set(alias, anchor);
    return anchor.value;
  }

  #reach(node: ParsedNode, depth: number): void {
    if (depth > MAX_DEPTH) this.#fail(node, TOO_DEEP);
    this.#deepest = Math.max(this.#deepest, depth);
  }

  #fail(node: ParsedNode, message: string): never {
    throw new DocumentError(this.#text, node.range[0], message);
  }
}
