import type { z } from 'zod';
import { readDocuments } from '../files/documents.js';
import { readText, type TextFile } from '../files/text.js';
import { childOf, isArray, isObject, type Json, type Path } from '../kube/json.js';
import { entryOf } from '../kube/unchecked.js';
import { InputError } from '../runtime/errors.js';
import { nearest } from './nearest.js';
import { configSchema, type Config } from './schema.js';

/** The defaults, when there is no file. */
export async function loadConfig(path: string | undefined): Promise<Config> {
  return parseConfig(path === undefined ? { name: 'defaults', text: '' } : await readText(path));
}

/** A configuration, and a way back to the text that it came from. */
export interface LocatedConfig {
  readonly config: Config;
  /** Where the configuration is within its file. */
  readonly prefix: Path;
  readonly locate: Locator;
}

/** Gives the `file:line` of a path. */
type Locator = (path: Path) => string;

/** Keys that the chart's values have at their top, and the configuration does not. */
const CHART_KEYS = ['image', 'config', 'replicas', 'webhooks', 'resources'];

/** Throws an InputError with one `file:line: problem` for each mistake. */
export function parseConfig(file: TextFile): Config {
  return locateConfig(file).config;
}

/** An installed configuration may be a later version's, so its unknown keys are left out and named. */
export function parseInstalledConfig(file: TextFile): { config: Config; unknownKeys: Path[] } {
  const { value, locate } = readConfigDocument(file);
  const issues = configSchema.safeParse(withoutNulls(value), { jitless: true }).error?.issues ?? [];
  const unknownKeys = issues.flatMap((issue) =>
    issue.code === 'unrecognized_keys'
      ? issue.keys.map((key) => [...(issue.path as Path), key])
      : [],
  );
  return {
    config: validate(configSchema, unknownKeys.reduce(without, value), locate),
    unknownKeys,
  };
}

function without(value: Json, [step, ...rest]: Path): Json {
  if (isArray(value))
    return value.map((item, index) => (index === step ? without(item, rest) : item));
  if (!isObject(value)) return value;
  const entries = Object.entries(value).flatMap(([key, child = null]): [string, Json][] => {
    if (key !== step) return [[key, child]];
    return rest.length > 0 ? [[key, without(child, rest)]] : [];
  });
  return Object.fromEntries(entries);
}

export function locateConfig(file: TextFile): LocatedConfig {
  const { value, locate } = readConfigDocument(file);
  return { config: validate(configSchema, value, locate), prefix: [], locate };
}

function readConfigDocument(file: TextFile): { value: Json; locate: Locator } {
  const [document, extra] = readDocuments(file, { uniqueKeys: true });
  const locate: Locator = (path) => document?.locate(path) ?? file.name;
  if (extra) throw new InputError(`${extra.locate()}: the configuration must be a single document`);
  const kind = entryOf(document?.value, 'kind');
  if (kind !== undefined)
    throw new InputError(`${locate([])}: this is a ${kind}, not Berth's configuration`);
  const chartKey = CHART_KEYS.find((key) => childOf(document?.value, key) !== undefined);
  if (chartKey) {
    throw new InputError(
      `${locate([chartKey])}: these are Helm values; check them with: berth validate --values ${file.name}\n` +
        `--config takes what is under their config key, as in: --config <(yq .config ${file.name})`,
    );
  }
  return { value: document?.value ?? {}, locate };
}

export function validate<T>(schema: z.ZodType<T>, value: Json, locator: Locator): T {
  // The schema is used once, so compiling it would cost more than it saves.
  const result = schema.safeParse(withoutNulls(value), { error: describe, jitless: true });
  if (result.success) return result.data;
  throw new InputError(result.error.issues.flatMap((issue) => locate(issue, locator)).join('\n'));
}

/** A key left empty means its default, as it does in Helm. */
function withoutNulls(value: Json): Json {
  if (isArray(value)) return value.map(withoutNulls);
  if (!isObject(value)) return value;
  const entries = Object.entries(value).filter(([, child]) => child !== null);
  return Object.fromEntries(entries.map(([key, child]) => [key, withoutNulls(child as Json)]));
}

const TYPE_NAMES: Readonly<Record<string, string>> = {
  array: 'a list',
  object: 'a map',
  record: 'a map',
  boolean: 'true or false',
  int: 'a whole number',
  number: 'a number',
  string: 'a string',
};

function describe(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === 'unrecognized_keys') {
    const valid = Object.keys((issue.inst as z.ZodObject).shape);
    return issue.keys
      .map((key) => `unknown key; the nearest valid key is "${nearest(key, valid)}"`)
      .join('\n');
  }
  if (issue.code === 'invalid_value') return `must be ${issue.values.map(String).join(' or ')}`;
  if (issue.code !== 'invalid_type') return describeBound(issue);
  const { expected, input } = issue;
  if (input === undefined) return 'is required';
  return `must be ${TYPE_NAMES[expected] ?? expected}${quotingHint(expected, input)}`;
}

function describeBound(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === 'too_small' && issue.origin === 'number')
    return `must be ${issue.inclusive ? 'at least' : 'more than'} ${issue.minimum}`;
  if (issue.code === 'too_big' && issue.origin === 'number')
    return `must be ${issue.inclusive ? 'at most' : 'less than'} ${issue.maximum}`;
  return issue.code === 'too_small' && issue.minimum === 1 ? 'must not be empty' : undefined;
}

function quotingHint(expected: string, input: unknown): string {
  if (expected === 'string' && typeof input !== 'object') {
    const type = typeof input === 'boolean' ? 'boolean' : 'number';
    return `, and YAML reads this as a ${type}; put it in quotes`;
  }
  const isQuoted = typeof input === 'string' && /^(true|false|[\d.]+)$/.test(input);
  return isQuoted && ['boolean', 'int', 'number'].includes(expected) ? ', without quotes' : '';
}

function locate(issue: z.core.$ZodIssue, locator: Locator): string[] {
  const parent = issue.path as Path;
  const line = (path: Path, message = ''): string =>
    `${locator(path)}: ${formatPath(path)}: ${message}`;
  if (issue.code === 'invalid_key')
    return issue.issues.map(({ message }) => line(parent, `the key ${message}`));
  if (issue.code !== 'unrecognized_keys') return [line(parent, issue.message)];
  const messages = issue.message.split('\n');
  return issue.keys.map((key, index) => line([...parent, key], messages[index]));
}

export function formatPath(path: Path): string {
  const text = path.map((step) => (typeof step === 'number' ? `[${step}]` : `.${step}`)).join('');
  return text.replace(/^\./, '') || 'the configuration';
}
