import { accessSync, constants, existsSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, resolve, sep } from 'node:path';
import { readDocuments } from '../files/documents.js';
import { formatJson } from '../files/dialect.js';
import { rewriteYaml } from '../files/rewrite.js';
import { readText } from '../files/text.js';
import type { JsonObject, StringMap } from '../kube/json.js';
import { asMap, asObject, asString, entryOf, itemsOf, type Unchecked } from '../kube/unchecked.js';
import { InputError } from '../runtime/errors.js';
import { RotatedFile } from './credentials.js';
import type { ExecShape } from './exec-plugin.js';

type Strings<Name extends string> = Record<Name, string>;
/** A PEM file by its path, or its contents in base64. */
type Pem<Name extends string> = Strings<Name | `${Name}-data`>;

export type Context = Unchecked<Strings<'cluster' | 'user' | 'namespace'>>;

export type ClusterEntry = Unchecked<
  Strings<'server' | 'proxy-url' | 'tls-server-name'> &
    Pem<'certificate-authority'> & {
      'insecure-skip-tls-verify': boolean;
      extensions: { name: string; extension: Record<string, string> }[];
    }
>;

export type User = Unchecked<
  Strings<'token' | 'tokenFile' | 'username' | 'password' | 'as' | 'as-uid'> &
    Pem<'client-certificate' | 'client-key'> & {
      'as-groups': string[];
      'as-user-extra': Record<string, string[]>;
      'auth-provider': { name: string; config: Record<string, string> };
      exec: ExecShape;
    }
>;

/** An item of a list has its fields under the singular of the list's name. */
type Entry = { name: string } & Record<EntryType, Record<string, string>>;
type EntryType = 'context' | 'cluster' | 'user';
type Kubeconfig = Unchecked<{ 'current-context': string } & Record<`${EntryType}s`, Entry[]>>;

export interface SelectedContext {
  readonly contextName: string;
  readonly context: Context;
  readonly cluster: ClusterEntry;
  readonly user: User;
  /** The file that defines the user. */
  readonly userFile: string;
}

/** kubectl resolves these against the folder of the file that holds them. */
const PATH_FIELDS = ['certificate-authority', 'client-certificate', 'client-key', 'tokenFile'];

/** Merges kubeconfig files as kubectl does: the first file to define a name wins. */
export async function selectContext(
  paths: readonly string[],
  wanted: string | undefined,
): Promise<SelectedContext> {
  const files = await Promise.all(
    paths.map(async (path) => ({
      path,
      content: readDocuments(await readText(path))[0]?.value as Kubeconfig | undefined,
    })),
  );
  const find = (type: EntryType, name: string | undefined): JsonObject | undefined => {
    for (const { path, content } of files) {
      const entry = entryIn(content, type, name);
      if (entry !== undefined) return withAbsolutePaths(asMap(entry[type]), dirname(path));
    }
    return undefined;
  };
  const fail = (problem: string): never => {
    throw new InputError(`${paths.join(', ')}: ${problem}`);
  };

  const current = files.map(({ content }) => asString(content?.['current-context'])).find(Boolean);
  const contextName = wanted ?? current ?? fail('no current-context is set');
  const context: Context =
    find('context', contextName) ?? fail(`there is no context "${contextName}"`);
  const clusterName = asString(context.cluster);
  const cluster = find('cluster', clusterName) ?? fail(`there is no cluster "${clusterName}"`);
  const userName = asString(context.user);
  const userFile = files.find(({ content }) => entryIn(content, 'user', userName))?.path ?? '';
  return { contextName, context, cluster, user: find('user', userName) ?? {}, userFile };
}

function entryIn(
  file: Kubeconfig | undefined,
  type: EntryType,
  name: string | undefined,
): Unchecked<Entry> | undefined {
  return itemsOf(file?.[`${type}s`]).find((item) => asString(item.name) === name);
}

/** Inline data wins over a file. */
export function pemOf(entry: JsonObject, field: string): (() => string) | undefined {
  const [data, path] = [entryOf(entry, `${field}-data`), entryOf(entry, field)];
  const inline = Buffer.from(data ?? '', 'base64').toString();
  if (data) return () => inline;
  const file = path ? new RotatedFile(path) : undefined;
  return file && (() => file.text());
}

/** Ask before spending a refresh token, whose successor must be saved. */
export function assertWritable(path: string): void {
  accessSync(path, constants.W_OK);
  accessSync(dirname(path), constants.W_OK);
  if (existsSync(lockOf(path))) throw new Error(`${lockOf(path)} is held by another program`);
}

/** Sets these keys in the user's auth-provider, under kubectl's lock. Comments and layout stay. */
export async function saveTokens(
  { userFile, context }: SelectedContext,
  tokens: StringMap,
): Promise<void> {
  writeFileSync(lockOf(userFile), '', { flag: 'wx' });
  try {
    const [document] = readDocuments(await readText(userFile));
    const entry = entryIn(
      document?.value as Kubeconfig | undefined,
      'user',
      asString(context.user),
    );
    const config = asObject((entry?.user as User | undefined)?.['auth-provider']?.config);
    if (!document || !config) throw new Error(`the user has been removed from ${userFile}`);
    Object.assign(config, tokens);
    const { value, yaml } = document;
    // In place, as kubectl does, so that a link, the owner and the mode all stay.
    writeFileSync(userFile, yaml ? rewriteYaml(yaml, value) : `${formatJson(value, 2)}\n`);
  } finally {
    rmSync(lockOf(userFile));
  }
}

function lockOf(path: string): string {
  return `${path}.lock`;
}

function withAbsolutePaths(entry: JsonObject, folder: string): JsonObject {
  const absolute = PATH_FIELDS.flatMap((field): [string, string][] => {
    const path = entryOf(entry, field);
    return path ? [[field, resolve(folder, path)]] : [];
  });
  // A command with no separator in it is looked up on PATH.
  const command = entryOf(entry.exec, 'command') ?? '';
  const isPath = command.includes('/') || command.includes(sep);
  const exec = isPath ? { ...asMap(entry.exec), command: resolve(folder, command) } : entry.exec;
  return { ...entry, ...Object.fromEntries(absolute), exec };
}
