import type { DocumentOptions, ParseOptions, ScalarTag, SchemaOptions, Tags } from 'yaml';

/** kubectl drops underscores, then takes any prefix that Go does. A leading 0 is octal. */
const INTEGER =
  /^(?=[-+\d])[-+]?(?:0_*[xX][\da-fA-F_]+|0_*[oO][0-7_]+|0_*[bB][01_]+|0[0-7_]*|[1-9][\d_]*)$/;
const FLOAT = /^[-+]?(?:\.\d[\d_]*|\d[\d_]*(?:\.[\d_]*)?)(?:[eE][-+]?\d+)?$/;

function readInteger(source: string): number | bigint {
  const digits = source.replace(/^[-+]|_/g, '').replace(/^0(?=\d)/, '0o');
  const value = source.startsWith('-') ? -BigInt(digits) : BigInt(digits);
  return Number.isSafeInteger(Number(value)) ? Number(value) : value;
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
  resolve: (source) => Number(source.replaceAll('_', '')),
  stringify: ({ value }) => String(value),
};

const KEPT_TAGS = /:(map|seq|str|null|bool|merge)$/;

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
  ],
  prettyErrors: false,
};
