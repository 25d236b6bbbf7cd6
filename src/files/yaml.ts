import { loadAll, YAMLException, type State } from 'js-yaml';
import { isArray, type Json } from '../kube/json.js';
import { KUBECTL_SCHEMA, MERGE_TAG } from './dialect.js';
import { DocumentError, syntaxError, UNRENDERED } from './errors.js';
import * as limits from './limits.js';

/** A value and where its text is. js-yaml keeps no tree, so this is built from its listener's events, and its version is pinned. */
export interface YamlNode {
  value: Json;
  /** Without the white space and comments around it. The two are equal for an empty value. */
  start: number;
  end: number;
  form: 'scalar' | 'alias' | 'merge-key' | 'flow' | 'block';
  anchor: string | null;
  /** A list's items, or a map's values, each with its key. */
  children: YamlNode[];
  key?: YamlNode;
  /** With aliases written out. */
  bytes: number;
  height: number;
}

export interface YamlOptions {
  /** Refuse any repeated key. Otherwise the last one wins, as in kubectl. */
  readonly uniqueKeys?: boolean;
  /** How many levels of `children` to keep. Each costs memory, so by default none. */
  readonly depth?: number;
}

type ParserState = State & { tag: string | null; anchor: string | null };

/** Reads the documents of one file, and holds them together to the file's limits. */
export class YamlReader {
  readonly #options: YamlOptions;
  readonly #anchors = new Map<string, YamlNode>();
  #text = '';
  #values = 0;
  #aliasBytes = 0;

  constructor(options: YamlOptions = {}) {
    this.#options = options;
  }

  /** Throws a DocumentError. */
  read(text: string): YamlNode {
    this.#text = text;
    this.#anchors.clear();
    const isList = /^items:/m.test(text);
    if (!isList && text.length > limits.MAX_YAML_DOCUMENT_BYTES) {
      const limit = `${limits.MAX_YAML_DOCUMENT_BYTES / limits.MIB} MiB`;
      this.#fail(0, `not valid JSON, and as YAML larger than the limit of ${limit}`);
    }
    const own = isList ? Infinity : limits.MAX_YAML_DOCUMENT_VALUES;
    const [limit, before] = [Math.min(own, limits.MAX_FILE_VALUES - this.#values), this.#values];
    const stack = [emptyNode(0)];
    const listener = (event: string, state: State): void => {
      if (event === 'open') {
        // The parser counts a scalar as up to two more levels.
        if (stack.length > limits.MAX_DEPTH + 3) this.#fail(state.position, limits.TOO_DEEP);
        return void stack.push(emptyNode(state.position));
      }
      const node = this.#close(stack.pop() as YamlNode, state as ParserState, stack.length);
      const siblings = (stack.at(-1) as YamlNode).children.push(node);
      if (this.#values - before > limit || siblings > limits.MAX_YAML_DOCUMENT_VALUES) {
        const exceeded =
          this.#values > limits.MAX_FILE_VALUES ? 'MAX_FILE_VALUES' : 'MAX_YAML_DOCUMENT_VALUES';
        this.#fail(node.start, limits.tooMany('values', limits[exceeded]));
      }
    };
    // The listener limits depth, and merges along with aliases, so the parser's own limits are off.
    const unlimited = { maxDepth: Infinity, maxTotalMergeKeys: -1 };
    try {
      loadAll(text, null, { schema: KUBECTL_SCHEMA, json: true, listener, ...unlimited });
    } catch (error) {
      if (!(error instanceof YAMLException)) throw error;
      throw syntaxError(text, error.mark.position, error.reason);
    }
    const [root = emptyNode(0), ...others] = stack[0]?.children ?? [];
    const extra = others.find(({ value }) => value !== null);
    if (extra) this.#fail(extra.start, 'a new document must start with ---');
    return root;
  }

  #close(node: YamlNode, state: ParserState, depth: number): YamlNode {
    const value = (state.result ?? null) as Json;
    const [first] = node.children;
    // In a block, the parser first tries each value as a key, and so reports it twice.
    if (
      first &&
      first.end > first.start &&
      Object.is(first.value, value) &&
      node.children.length === 1
    ) {
      if (state.anchor !== null) this.#anchors.set(state.anchor, first);
      return Object.assign(first, { anchor: state.anchor });
    }
    this.#values += 1;
    const start = skipBlanks(this.#text, node.start);
    if (state.kind === 'mapping' || state.kind === 'sequence') {
      this.#closeCollection(Object.assign(node, { value, start }), state.position, depth);
    } else if (start < state.position) {
      this.#closeScalar(Object.assign(node, { value, start, children: [] }), state);
    }
    if (state.anchor !== null) this.#anchors.set((node.anchor = state.anchor), node);
    return node;
  }

  #closeScalar(node: YamlNode, { position, tag }: ParserState): void {
    const source = this.#text.slice(node.start, position);
    const alias = /^\*([^\s,[\]{}]+)/.exec(source);
    // The blank lines at the end of a `|+` block are part of its value.
    const own = /^[|>]\d?\+/.test(source) ? source.replace(/\n *$/, '') : source.trimEnd();
    node.end = node.start + (alias?.[0] ?? own).length;
    node.bytes = own.length;
    if (tag === MERGE_TAG) node.form = 'merge-key';
    if (Number.isNaN(node.value))
      this.#fail(node.start, `${own} is not a number that JSON can hold; put it in quotes`);
    if (alias === null) return;
    const target = this.#anchors.get(alias[1] ?? '');
    if (target?.value !== node.value)
      this.#fail(node.start, `${alias[0]} is inside its own anchor`);
    Object.assign(node, { form: 'alias', bytes: target.bytes, height: target.height });
    if ((this.#aliasBytes += target.bytes) <= limits.MAX_ALIAS_BYTES) return;
    const limit = `${limits.MAX_ALIAS_BYTES / limits.MIB} MiB`;
    this.#fail(node.start, `aliases expand to more than the limit of ${limit}`);
  }

  #closeCollection(node: YamlNode, position: number, depth: number): void {
    for (const { bytes, height } of node.children) {
      node.bytes += bytes + depth;
      node.height = Math.max(node.height, height + 1);
    }
    if (node.height > limits.MAX_DEPTH) this.#fail(node.start, limits.TOO_DEEP);
    const children = isArray(node.value) ? node.children : this.#entriesOf(node, depth);
    const last = children.at(-1)?.end ?? node.start;
    const isFlow =
      /[\]}]/.test(this.#text[skipBlanks(this.#text, last, ',')] ?? '') && last < position;
    node.form = isFlow || children.length === 0 ? 'flow' : 'block';
    node.end = node.form === 'flow' ? position : last;
    // A flow collection in a block is reported one level deeper than it is.
    node.children = depth <= (this.#options.depth ?? -1) + 1 ? children : [];
  }

  /** Pairs a map's keys with its values, checks the keys, and merges as kubectl does. */
  #entriesOf(map: YamlNode, depth: number): YamlNode[] {
    const entries: YamlNode[] = [];
    const names = new Set<string>();
    for (let index = 0; index < map.children.length; index++) {
      const key = map.children[index] as YamlNode;
      if (key.start === key.end) continue;
      const hasValue = this.#text[skipBlanks(this.#text, key.end)] === ':';
      const value = (hasValue ? map.children[++index] : undefined) ?? emptyNode(key.end);
      entries.push(Object.assign(value, { key }));
      if (key.form !== 'merge-key') names.add(this.#nameOf(key, names, depth));
    }
    if (entries.some(({ key }) => key?.form === 'merge-key')) {
      // Unlike the standard, kubectl lets a merge override the keys before it.
      const sources = entries.flatMap(({ key, value }) =>
        key?.form === 'merge-key' ? [value].flat().reverse() : { [nameOf(key)]: value },
      );
      for (const source of sources) Object.assign(map.value as object, source);
    }
    return entries;
  }

  #nameOf(key: YamlNode, earlier: ReadonlySet<string>, depth: number): string {
    // To YAML, `{{ .Values.x }}` is a map whose key is a map.
    if (typeof key.value === 'object')
      this.#fail(key.start, this.#text[key.start] === '{' ? UNRENDERED : 'a key must be a string');
    if (/[\s\u200b\u2060]/.test(this.#text[key.start] ?? ''))
      this.#fail(
        key.start,
        'the line is indented with no-break or other special spaces; use plain ones',
      );
    const name = nameOf(key);
    const startsObject = depth === 1 && (name === 'apiVersion' || name === 'kind');
    if (earlier.has(name) && (startsObject || this.#options.uniqueKeys)) {
      const hint = startsObject ? '; is a --- line missing?' : '';
      this.#fail(key.start, `the key "${name}" appears twice${hint}`);
    }
    return name;
  }

  #fail(offset: number, message: string): never {
    throw new DocumentError(this.#text, offset, message);
  }
}

export function nameOf(key: YamlNode | undefined): string {
  return typeof key?.value === 'object' ? '' : String(key?.value);
}

function emptyNode(start: number): YamlNode {
  return {
    value: null,
    start,
    end: start,
    form: 'scalar',
    anchor: null,
    children: [],
    bytes: 0,
    height: 0,
  };
}

/** The offset of the next character that is not white space, a comment or `also`. */
function skipBlanks(text: string, from: number, also = ' '): number {
  let at = from;
  for (;;) {
    const character = text[at];
    if (character === '#') at = text.indexOf('\n', at) + 1 || text.length;
    else if (character === ' ' || character === '\n' || character === '\t' || character === also)
      at++;
    else return at;
  }
}
