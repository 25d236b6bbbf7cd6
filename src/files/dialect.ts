import { randomUUID } from 'node:crypto';
import { DEFAULT_SCHEMA, dump, FAILSAFE_SCHEMA, Type } from 'js-yaml';
import type { Json } from '../kube/json.js';

/** kubectl drops underscores, then takes any prefix that Go does. A leading 0 is octal. */
const INTEGER =
  /^(?:[-+]_*)?(?:0_*[xX]_*[\da-fA-F][\da-fA-F_]*|0_*[oO]_*[0-7][0-7_]*|0_*[bB]_*[01][01_]*|0[0-7_]*|[1-9][\d_]*)$/;
const FLOAT = /^[-+]?(?:\.\d[\d_]*|\d[\d_]*(?:\.[\d_]*)?)(?:[eE][-+]?\d+)?$/;
const TRUE = /^(?:y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON)$/;
const BOOLEAN = new RegExp(`${TRUE.source}|^(?:n|N|no|No|NO|false|False|FALSE|off|Off|OFF)$`);
export const MERGE_TAG = 'tag:yaml.org,2002:merge';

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

function scalar(
  name: string,
  pattern: RegExp,
  construct: (source: string) => Json,
  predicate: (value: unknown) => boolean = () => false,
): Type {
  const resolve = (source: string | null): boolean => pattern.test(source ?? '');
  const options = { kind: 'scalar', resolve, construct, predicate, represent: String } as const;
  return new Type(`tag:yaml.org,2002:${name}`, options);
}

const implicit = [
  scalar(
    'null',
    /^(?:~|null|Null|NULL|)$/,
    () => null,
    (value) => value === null,
  ),
  scalar(
    'bool',
    BOOLEAN,
    (source) => TRUE.test(source),
    (value) => typeof value === 'boolean',
  ),
  scalar('int', INTEGER, readInteger, (value) => typeof value === 'bigint'),
  scalar('float', FLOAT, readFloat, (value) => typeof value === 'number'),
  scalar('not-finite', /^[-+]?\.(?:inf|Inf|INF|nan|NaN|NAN)$/, () => NaN),
  scalar('merge', /^<<$/, String),
];

/**
 * YAML as kubectl reads it: version 1.1, so `yes` is true and `0644` is 420, but with no timestamps
 * and no base 60, so `2024-01-01` and `1:30` stay strings. Unknown tags are ignored.
 */
export const KUBECTL_SCHEMA = FAILSAFE_SCHEMA.extend({
  implicit,
  explicit: [
    scalar('binary', /^/, (source) => Buffer.from(source ?? '', 'base64').toString()),
    ...(['scalar', 'sequence', 'mapping'] as const).map(
      (kind) => new Type('', { kind, multi: true }),
    ),
  ],
});

/** The default schema adds timestamps, so that a string which looks like one is quoted too. */
const OUTPUT_SCHEMA = DEFAULT_SCHEMA.extend({ implicit });

/** Quotes every string that YAML 1.1 or 1.2 would read as something else, and folds no line. */
export function formatYaml(value: Json): string {
  return dump(value, { schema: OUTPUT_SCHEMA, quotingType: '"', lineWidth: -1, noRefs: true });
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

/** JSON.parse, with large integers kept as bigints. That takes five times as long, so only text that may have one pays. */
export function parseJson(text: string): Json {
  if (!/[\s:,[]-?\d{16}/.test(text)) return JSON.parse(text) as Json;
  // Strings are matched too, so that digits inside them are passed over.
  const marked = text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g, (token) =>
    /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token))
      ? `"${INTEGER_MARK}${token}"`
      : token,
  );
  return JSON.parse(marked, (_key, value: unknown) =>
    typeof value === 'string' && value.startsWith(INTEGER_MARK)
      ? BigInt(value.slice(INTEGER_MARK.length))
      : value,
  ) as Json;
}
