import { childOf, isArray, isObject, jsonEqual, type Json, type JsonObject } from '../kube/json.js';
import { formatJson, formatYaml } from './dialect.js';
import { DocumentError } from './errors.js';
import { nameOf, YamlReader, type YamlNode } from './yaml.js';

/**
 * Changes a YAML document's text so that it reads as `wanted`, and leaves every other character alone.
 * Printing it afresh would drop comments, re-indent lists, refold strings and respell numbers.
 */
export function rewriteYaml(source: string, wanted: Json): string {
  const text = new Rewrite(source).toward(wanted);
  // Rare syntax, such as `? key`, defeats splicing. A right value matters more than the comments.
  return readsAs(text, wanted) ? text : `---\n${formatYaml(wanted)}`;
}

function readsAs(text: string, wanted: Json): boolean {
  try {
    return jsonEqual(new YamlReader().read(text).value, wanted);
  } catch (error) {
    if (error instanceof DocumentError) return false;
    throw error;
  }
}

class Rewrite {
  readonly #text: string;
  readonly #splices: { from: number; to: number; text: string }[] = [];
  /** Anchors whose value changes or goes. Their aliases must keep the old value, so are written out. */
  readonly #staleAnchors = new Set<string>();

  constructor(text: string) {
    this.#text = text;
  }

  toward(wanted: Json): string {
    this.#edit(new YamlReader({ depth: Infinity }).read(this.#text), wanted);
    let result = '';
    let position = 0;
    // The sort is stable, so of two insertions at one place the more deeply nested comes first.
    for (const { from, to, text } of this.#splices.sort((a, b) => a.from - b.from || a.to - b.to)) {
      result += this.#text.slice(position, from) + text;
      position = to;
    }
    return result + this.#text.slice(position);
  }

  /** False, with nothing spliced, if the node must be replaced whole. It goes in the text's order. */
  #edit(node: YamlNode, wanted: Json | undefined): boolean {
    const { value, children } = node;
    if (jsonEqual(value, wanted)) {
      this.#keep(node);
      return true;
    }
    if (node.anchor !== null) this.#staleAnchors.add(node.anchor);
    if (children.length === 0) return false;
    if (isObject(value)) return isObject(wanted) && this.#editMap(node, value, wanted);
    if (!isArray(wanted) || wanted.length < children.length) return false;
    children.forEach((item, index) => {
      if (this.#edit(item, wanted[index])) return;
      this.#drop(item);
      const space = /\s/.test(this.#text[item.start - 1] ?? '') ? '' : ' ';
      this.#splice(item.start, item.end, space + inline(wanted[index]));
    });
    if (wanted.length > children.length) this.#append(node, wanted.slice(children.length));
    return true;
  }

  #editMap(map: YamlNode, before: JsonObject, wanted: JsonObject): boolean {
    const lastMerge = map.children.findLastIndex(({ key }) => key?.form === 'merge-key');
    const isRemoved = (name: string): boolean => !Object.hasOwn(wanted, name);
    const canRemove =
      map.form === 'block' &&
      lastMerge < 0 &&
      Object.keys(wanted).length > 0 &&
      map.children.every((entry) => !isRemoved(nameOf(entry.key)) || this.#startsLine(entry));
    if (!canRemove && Object.keys(before).some(isRemoved)) return false;

    // A merge, or a later entry with the same key, overrides any other entry.
    const own = new Map(
      map.children.slice(lastMerge + 1).map((entry) => [nameOf(entry.key), entry]),
    );
    for (const entry of map.children) {
      const name = nameOf(entry.key);
      if (canRemove && isRemoved(name)) {
        this.#drop(entry);
        this.#splice(this.#lineStart(entry), this.#nextLine(entry.end), '');
      } else if (own.get(name) !== entry) this.#keep(entry);
      else if (!this.#edit(entry, wanted[name])) this.#replaceValue(map, entry, wanted[name]);
    }
    const added = Object.entries(wanted).filter(
      ([name, value]) => !own.has(name) && !jsonEqual(childOf(before, name), value),
    );
    if (added.length > 0) this.#append(map, Object.fromEntries(added));
    return true;
  }

  #append(node: YamlNode, more: Json): void {
    const { end } = node.children.at(-1) as YamlNode;
    if (node.form === 'flow') return this.#splice(end, end, `, ${inline(more).slice(1, -1)}`);
    const at = this.#nextLine(end);
    this.#splice(at, at, indented(formatYaml(more), this.#indentOf(node)));
  }

  /** A comment after the old value stays on the key's line. */
  #replaceValue(map: YamlNode, entry: YamlNode, value: Json = null): void {
    this.#drop(entry);
    const from = (entry.key as YamlNode).end;
    const block = formatYaml(value);
    if (map.form === 'flow' || typeof value !== 'object' || Object.keys(value ?? {}).length === 0) {
      const isOneLine = map.form === 'block' && !block.trimEnd().includes('\n');
      return this.#splice(from, entry.end, `: ${isOneLine ? block.trimEnd() : inline(value)}`);
    }
    const next = this.#nextLine(entry.end);
    const restOfLine = this.#text.slice(entry.end, next);
    this.#splice(from, next, `:${restOfLine}${indented(block, this.#indentOf(map) + 2)}`);
  }

  #keep(node: YamlNode): void {
    if (node.anchor !== null) this.#staleAnchors.delete(node.anchor);
    if (node.form === 'alias' && this.#staleAnchors.has(this.#text.slice(node.start + 1, node.end)))
      this.#splice(node.start, node.end, inline(node.value));
    for (const child of node.children) this.#keep(child);
  }

  #drop(node: YamlNode): void {
    if (node.anchor !== null) this.#staleAnchors.add(node.anchor);
    for (const child of node.children) this.#drop(child);
  }

  #splice(from: number, to: number, text: string): void {
    this.#splices.push({ from, to, text });
  }

  /** The column of a block map's keys, or of a block list's dashes. */
  #indentOf({ children }: YamlNode): number {
    const { key, start } = children[0] as YamlNode;
    const at = key?.start ?? this.#text.lastIndexOf('-', start - 1);
    return at - this.#text.lastIndexOf('\n', at - 1) - 1;
  }

  #lineStart({ key }: YamlNode): number {
    return this.#text.lastIndexOf('\n', key?.start) + 1;
  }

  #startsLine(entry: YamlNode): boolean {
    return this.#text.slice(this.#lineStart(entry), entry.key?.start).trim() === '';
  }

  #nextLine(offset: number): number {
    return this.#text.indexOf('\n', offset) + 1 || this.#text.length;
  }
}

function indented(lines: string, columns: number): string {
  return lines.replace(/(?<=^|\n)(?=[^\n])/g, ' '.repeat(columns));
}

/** On one line, which is valid in any position. */
function inline(value: Json | undefined): string {
  if (isArray(value)) return `[${value.map(inline).join(', ')}]`;
  if (!isObject(value)) return formatJson(value ?? null);
  const entries = Object.entries(value).map(([key, item]) => `${formatJson(key)}: ${inline(item)}`);
  return `{${entries.join(', ')}}`;
}
