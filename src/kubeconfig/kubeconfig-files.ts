import { dirname, resolve, sep } from 'node:path';
import { readDocuments } from '../files/documents.js';
import { readText } from '../files/text.js';
import type { JsonObject } from '../kube/json.js';
import { asMap, asString, entryOf, itemsOf, type Unchecked } from '../kube/unchecked.js';
import { InputError } from '../runtime/errors.js';
import type { ExecShape } from './exec-plugin.js';

type Strings<Name extends string> = Record<Name, string>;
/** A PEM file by its path, or its contents in base64. */
type Pem<Name extends string> = Strings<Name | `${Name}-data`>;

export type Context = Unchecked<Strings<'cluster' | 'user' | 'namespace'>>;

export type Cluster = Unchecked<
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
      'auth-provider': { name: string };
      exec: ExecShape;
    }
>;

/** An item of a list has its fields under the singular of the list's name. */
type Entry = { name: string } & Record<EntryType, Record<string, string>>;
type EntryType = 'context' | 'cluster' | 'user';
type Kubeconfig = Unchecked<{ 'current-context': string } & Record<`${EntryType}s`, Entry[]>>;

export interface Selection {
  readonly contextName: string;
  readonly context: Context;
  readonly cluster: Cluster;
  readonly user: User;
}

/** kubectl resolves these against the folder of the file that holds them. */
const PATH_FIELDS = ['certificate-authority', 'client-certificate', 'client-key', 'tokenFile'];

/** Merges kubeconfig files as kubectl does: the first file to define a name wins. */
export async function selectContext(
  paths: readonly string[],
  wanted: string | undefined,
): Promise<Selection> {
  const files = await Promise.all(
    paths.map(async (path) => ({
      path,
      content: readDocuments(await readText(path))[0]?.value as Kubeconfig | undefined,
    })),
  );
  const find = (type: EntryType, name: string | undefined): JsonObject | undefined => {
    for (const { path, content } of files) {
      const entry = itemsOf(content?.[`${type}s`]).find((item) => asString(item.name) === name);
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
  return { contextName, context, cluster, user: find('user', asString(context.user)) ?? {} };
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
