import { randomUUID } from 'node:crypto';
import {
  stringify,
  type DocumentOptions,
  type ParseOptions,
  type ScalarTag,
  type SchemaOptions,
  type Tags,
} from 'yaml';
import type { Json } from '../kube/json.js';

/** kubectl drops underscores, then takes any prefix that Go does. A leading 0 is octal. */
const INTEGER =
  /^(?:[-+]_*)?(?:0_*[xX]_*[\da-fA-F][\da-fA-F_]*|0_*[oO]_*[0-7][0-7_]*|0_*[bB]_*[01][01_]*|0[0-7_]*|[1-9][\d_]*)$/;
const FLOAT = /^[-+]?(?:\.\d[\d_]*|\d[\d_]*(?:\.[\d_]*)?)(?:[eE][-+]?\d+)?$/;

function readInteger(source: string): number | bigint {
  const digits = source.replace(/^[-+]|_/g, '').replace(/^0(?=\d)/, '0o');
  const value = source.startsWith('-') ? -BigInt(digits) : BigInt(digits);
  return Number.isSafeInteger(Number(value)) ? Number(value) : value;
}

function readFloat(source: string): number | string {
  const value = Number(source.replaceAll('_', ''));
  // A commit hash such as 12e4567 overflows, and kubectl then takes it as text.
  return Number.isFinite(value) ? value : source;
}

const integer: ScalarTag = {
  tag: 'tag:yaml.org,2002:int',
  default: true,
  test: INTEGER,
  identify: (value) => typeof value === 'bigint' || Number.isInteger(value),
  resolve: readInteger,
  stringify: ({ value }) => String(value),
};

const float: ScalarTag = {
  tag: 'tag:yaml.org,2002:float',
  default: true,
  test: FLOAT,
  identify: (value) => typeof value === 'number',
  resolve: readFloat,
  stringify: ({ value }) => String(value),
};

const binary: ScalarTag = {
  tag: 'tag:yaml.org,2002:binary',
  resolve: (source) => Buffer.from(source, 'base64').toString(),
};

const KEPT_TAGS = /:(map|seq|str|null|bool)$/;

/**
 * YAML as kubectl reads it: version 1.1, so `yes` is true and `0644` is 420, but with no timestamps
 * and no base 60, so `2024-01-01` and `1:30` stay strings.
 */
export const KUBECTL_YAML: ParseOptions & DocumentOptions & SchemaOptions = {
  version: '1.1',
  customTags: (tags: Tags) => [
    ...tags.filter((tag) => typeof tag !== 'string' && KEPT_TAGS.test(tag.tag)),
    integer,
    float,
    binary,
  ],
  resolveKnownTags: false,
  // Merge keys and repeated keys are left to `readValue`: the library's rules are not kubectl's.
  merge: false,
  uniqueKeys: false,
  strict: false,
  prettyErrors: false,
};

/** Matches the text `<<` and stands for no value, so that a key with that name is written in quotes. */
const mergeLookalike: ScalarTag = {
  tag: 'tag:yaml.org,2002:merge',
  default: true,
  test: /^<<$/,
  resolve: (source) => source,
};

/** Quotes every string that YAML 1.1 or 1.2 would read as something else, and folds no line. */
export function formatYaml(value: Json): string {
  return stringify(value, {
    version: '1.1',
    compat: 'core',
    merge: false,
    customTags: (tags: Tags) => [
      integer,
      float,
      mergeLookalike,
      ...tags.filter((tag) => typeof tag === 'string' || tag.tag !== mergeLookalike.tag),
    ],
    aliasDuplicateObjects: false,
    lineWidth: 0,
  });
}

const INTEGER_MARK = randomUUID();

/** JSON.stringify, with large integers written in full. */
export function formatJson(value: unknown, indent = 0): string {
  return JSON.stringify(
    value,
    (_key, item: unknown) => (typeof item === 'bigint' ? `${INTEGER_MARK}${item}` : item),
    indent,
  ).replace(new RegExp(`"${INTEGER_MARK}(-?\\d+)"`, 'g'), '$1');
}
