import {
  isCollection,
  isMap,
  isScalar,
  isSeq,
  visit,
  type Pair,
  type ParsedNode,
  type YAMLMap,
  type YAMLSeq,
} from 'yaml';
import {
  childOf,
  isArray,
  isObject,
  jsonEqual,
  valueAt,
  type Json,
  type JsonObject,
} from '../kube/json.js';
import { formatJson, formatYaml } from './dialect.js';
import { readYaml } from './documents.js';
import { splitLargeList } from './list-text.js';
import { columnAt, DocumentError, parseSyntax, type Syntax } from './syntax.js';
import { isMergeKey, ValueReader } from './values.js';

type Entry = Pair<ParsedNode, ParsedNode | null>;

interface Splice {
  readonly from: number;
  readonly to: number;
  readonly text: string;
}

/**
 * Changes a YAML document's text so that it reads as `wanted`, and leaves every other character alone.
 * Printing the library's syntax tree would re-indent lists, refold strings and respell numbers.
 */
export function rewriteYaml(source: string, wanted: Json): string {
  const list = splitLargeList(source);
  // Rare syntax, such as `? key`, defeats splicing. A right value matters more than the comments.
  if (list === undefined) return spliced(source, wanted) ?? `---\n${formatYaml(wanted)}`;
  const items = list.items.map((item, index) => {
    const value = [valueAt(wanted, 'items', index) ?? null];
    return spliced(item, value) ?? indented(formatYaml(value), item.indexOf('-'));
  });
  return list.head + items.join('') + list.tail;
}

function spliced(source: string, wanted: Json): string | undefined {
  const text = new Rewrite(parseSyntax(source)).toward(wanted);
  return text === source || (text !== undefined && readsAs(text, wanted)) ? text : undefined;
}

function readsAs(text: string, wanted: Json): boolean {
  try {
    return jsonEqual(readYaml(text, new ValueReader()), wanted);
  } catch (error) {
    if (error instanceof DocumentError) return false;
    throw error;
  }
}

class Rewrite {
  readonly #syntax: Syntax;
  readonly #text: string;
  readonly #splices: Splice[] = [];
  /** Nodes whose value changes. An alias to one must not follow it. */
  readonly #changed = new Set<unknown>();
  /** Nodes whose text goes. */
  readonly #dropped = new Set<unknown>();

  constructor(syntax: Syntax) {
    this.#syntax = syntax;
    this.#text = syntax.text;
  }

  toward(wanted: Json): string | undefined {
    const reader = new ValueReader();
    if (!this.#edit(this.#syntax.root, reader.read(this.#syntax), wanted)) return undefined;
    for (const [alias, { node, value }] of reader.aliases) {
      const isStale = this.#changed.has(node) || this.#dropped.has(node);
      if (isStale && !this.#dropped.has(alias))
        this.#splice(alias.range[0], alias.range[1], inline(value));
    }
    let result = '';
    let position = 0;
    // The sort is stable, so of two insertions at one place the more deeply nested comes first.
    for (const { from, to, text } of this.#splices.sort((a, b) => a.from - b.from || a.to - b.to)) {
      result += this.#text.slice(position, from) + text;
      position = to;
    }
    return result + this.#text.slice(position);
  }

  /** False, with nothing spliced, if the node must be replaced whole. */
  #edit(node: ParsedNode | null, before: Json | undefined, after: Json | undefined): boolean {
    if (jsonEqual(before, after)) return true;
    if (!isCollection(node) || node.items.length === 0) return false;
    this.#changed.add(node);
    if (isMap(node))
      return isObject(before) && isObject(after) && this.#editMap(node, before, after);
    return isArray(before) && isArray(after) && this.#editList(node, before, after);
  }

  #editMap(node: YAMLMap.Parsed, before: JsonObject, after: JsonObject): boolean {
    const lastMerge = node.items.findLastIndex(({ key }) => isMergeKey(key));
    const own = new Map(node.items.slice(lastMerge + 1).map((entry) => [nameOf(entry), entry]));
    const removed = Object.keys(before).filter((key) => !Object.hasOwn(after, key));
    const removedEntries = node.items.filter((entry) => removed.includes(nameOf(entry)));
    const canRemove =
      !node.flow &&
      lastMerge < 0 &&
      Object.keys(after).length > 0 &&
      removedEntries.every(({ key }) => this.#startsLine(key));
    if (removed.length > 0 && !canRemove) return false;

    for (const entry of removedEntries) this.#removeEntry(entry);
    const added: [string, Json | undefined][] = [];
    for (const [key, value] of Object.entries(after)) {
      const [entry, old] = [own.get(key), childOf(before, key)];
      if (entry === undefined) {
        if (!jsonEqual(old, value)) added.push([key, value]);
      } else if (!this.#edit(entry.value, old, value)) {
        this.#replaceValue(node, entry, value ?? null);
      }
    }
    if (added.length > 0) this.#append(node, Object.fromEntries(added));
    return true;
  }

  #editList(node: YAMLSeq.Parsed, before: readonly Json[], after: readonly Json[]): boolean {
    if (after.length < before.length) return false;
    node.items.forEach((item, index) => {
      if (this.#edit(item, before[index], after[index])) return;
      this.#drop(item);
      const space = /\s/.test(this.#text[item.range[0] - 1] ?? '') ? '' : ' ';
      this.#splice(item.range[0], this.#endOf(item), space + inline(after[index] ?? null));
    });
    if (after.length > before.length) this.#append(node, after.slice(before.length));
    return true;
  }

  #append(node: YAMLMap.Parsed | YAMLSeq.Parsed, more: Json): void {
    const end = this.#endOfItems(node);
    if (node.flow) return this.#splice(end, end, `, ${inline(more).slice(1, -1)}`);
    const at = this.#nextLine(end);
    this.#splice(at, at, indented(formatYaml(more), this.#indentOf(node)));
  }

  /** A comment after the old value stays on the key's line. */
  #replaceValue(map: YAMLMap.Parsed, entry: Entry, value: Json): void {
    this.#drop(entry.value);
    const [from, to] = [entry.key.range[1], this.#endOfEntry(entry)];
    const isNested = typeof value === 'object' && Object.keys(value ?? {}).length > 0;
    const block = formatYaml(value);
    if (map.flow || !isNested) {
      const isPlain = !map.flow && block.indexOf('\n') === block.length - 1;
      return this.#splice(from, to, `: ${isPlain ? block.trimEnd() : inline(value)}`);
    }
    const next = this.#nextLine(to);
    this.#splice(
      from,
      next,
      `:${this.#text.slice(to, next)}${indented(block, this.#indentOf(map) + 2)}`,
    );
  }

  #removeEntry(entry: Entry): void {
    this.#drop(entry.value);
    const start = entry.key.range[0];
    this.#splice(start - columnAt(this.#text, start), this.#nextLine(this.#endOfEntry(entry)), '');
  }

  #drop(node: ParsedNode | null): void {
    visit(node, (_key, child) => void this.#dropped.add(child));
  }

  #splice(from: number, to: number, text: string): void {
    this.#splices.push({ from, to, text });
  }

  /** Where a node's own text ends, before any comment or line break that follows it. */
  #endOf(node: ParsedNode): number {
    if (isCollection(node) && !node.flow) return this.#endOfItems(node);
    const end = node.range[1];
    return this.#text[end - 1] === '\n' ? end - 1 : end;
  }

  #endOfItems(node: YAMLMap.Parsed | YAMLSeq.Parsed): number {
    return isSeq(node)
      ? this.#endOf(node.items.at(-1) as ParsedNode)
      : this.#endOfEntry(node.items.at(-1) as Entry);
  }

  #endOfEntry({ key, value }: Entry): number {
    if (value === null) return key.range[1];
    const isEmpty = value.range[0] === value.range[1] && !value.anchor && !value.tag;
    return isEmpty ? this.#text.indexOf(':', key.range[1]) + 1 : this.#endOf(value);
  }

  #indentOf(node: YAMLMap.Parsed | YAMLSeq.Parsed): number {
    return columnAt(this.#text, ((isMap(node) && node.items[0]?.key) || node).range[0]);
  }

  #startsLine({ range: [start] }: ParsedNode): boolean {
    return this.#text.slice(start - columnAt(this.#text, start), start).trim() === '';
  }

  #nextLine(offset: number): number {
    return this.#text.indexOf('\n', offset) + 1 || this.#text.length;
  }
}

function nameOf({ key }: Entry): string {
  return isScalar(key) ? String(key.value) : '';
}

function indented(lines: string, columns: number): string {
  return lines.replace(/(?<=^|\n)(?=[^\n])/g, ' '.repeat(columns));
}

/** On one line, which is valid in any position. */
function inline(value: Json | undefined): string {
  if (isArray(value)) return `[${value.map(inline).join(', ')}]`;
  if (!isObject(value)) return formatJson(value ?? null);
  return `{${Object.entries(value)
    .map(([key, item]) => `${formatJson(key)}: ${inline(item)}`)
    .join(', ')}}`;
}
