import type { z } from 'zod';
import { readDocuments, type SourceDocument } from '../files/documents.js';
import { readText, type TextFile } from '../files/text.js';
import { isArray, isObject, type Json, type Path } from '../kube/json.js';
import { InputError } from '../runtime/errors.js';
import { nearest } from './nearest.js';
import { configSchema, type Config } from './schema.js';

/** The defaults, when there is no file. */
export function loadConfig(path: string | undefined): Config {
  return parseConfig(path === undefined ? { name: 'defaults', text: '' } : readText(path));
}

/** Throws an InputError with one `file:line: problem` for each mistake. */
export function parseConfig(file: TextFile): Config {
  const [document, extra] = readDocuments(file);
  if (extra) throw new InputError(`${extra.locate()}: the configuration must be a single document`);
  const result = configSchema.safeParse(withoutNulls(document?.value ?? {}), { error: describe });
  if (result.success) return result.data;
  throw new InputError(result.error.issues.flatMap((issue) => locate(issue, document)).join('\n'));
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
  if (issue.code !== 'invalid_type') return undefined;
  const { expected, input } = issue;
  if (input === undefined) return 'is required';
  const wasRetyped = expected === 'string' && typeof input !== 'object';
  const hint = wasRetyped ? `, and YAML reads this as a ${typeof input}; put it in quotes` : '';
  return `must be ${TYPE_NAMES[expected] ?? expected}${hint}`;
}

function locate(issue: z.core.$ZodIssue, document: SourceDocument | undefined): string[] {
  const parent = issue.path as Path;
  const line = (path: Path, message = ''): string =>
    `${document?.locate(path)}: ${formatPath(path)}: ${message}`;
  if (issue.code !== 'unrecognized_keys') return [line(parent, issue.message)];
  const messages = issue.message.split('\n');
  return issue.keys.map((key, index) => line([...parent, key], messages[index]));
}

function formatPath(path: Path): string {
  const text = path.map((step) => (typeof step === 'number' ? `[${step}]` : `.${step}`)).join('');
  return text.replace(/^\./, '') || 'the configuration';
}
