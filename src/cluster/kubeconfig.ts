import type { RequestOptions } from 'node:https';
import { dirname, resolve } from 'node:path';
import type { KubeConfig } from '@kubernetes/client-node';
import { readDocuments } from '../files/documents.js';
import { readText } from '../files/text.js';
import type { JsonObject } from '../kube/json.js';
import { asMap, asString, entryOf, itemsOf, type Unchecked } from '../kube/unchecked.js';
import { InputError, messageOf } from '../runtime/errors.js';
import { TokenFile, type Credentials } from './credentials.js';

/** kubectl resolves these against the folder of the file that holds them. */
const PATH_FIELDS = ['certificate-authority', 'client-certificate', 'client-key', 'tokenFile'];

/** The library reads the certificate files each time that it is asked. */
const REREAD_MS = 10_000;

type Context = Unchecked<{ cluster: string; user: string; namespace: string }>;
type Cluster = Unchecked<{ server: string; 'proxy-url': string }>;
type User = Unchecked<{ tokenFile: string }>;

/** An item of a list has its fields under the singular of the list's name. */
type Entry = { name: string } & Record<EntryType, Record<string, string>>;
type EntryType = 'context' | 'cluster' | 'user';
type Kubeconfig = Unchecked<{ 'current-context': string } & Record<`${EntryType}s`, Entry[]>>;

interface Selection {
  readonly contextName: string;
  readonly context: Context;
  readonly cluster: Cluster;
  readonly user: User;
}

/**
 * Credentials from kubeconfig files. The client library supplies authentication, exec plugins
 * included. Merging is done here, because the library refuses repeated names and ignores `tokenFile`.
 */
export async function kubeconfigCredentials(
  paths: readonly string[],
  contextName?: string,
): Promise<Credentials> {
  const first = await select(paths, contextName);
  const server = asString(first.cluster.server) ?? '';
  if (!/^https?:\/\//.test(server) || !URL.canParse(server)) {
    throw new InputError(
      `${paths.join(', ')}: context "${first.contextName}" has no valid server URL`,
    );
  }
  // Imported late: it costs more time and memory than the rest of Berth together.
  const library = await import('@kubernetes/client-node');
  const connect = (selection: Selection): (() => Promise<RequestOptions>) =>
    optionsFrom(new library.KubeConfig(), selection);

  let requestOptions = connect(first);
  await requestOptions().catch((error: unknown) => {
    throw new InputError(
      `${paths.join(', ')}: cannot use context "${first.contextName}": ${messageOf(error)}`,
    );
  });
  return {
    server: new URL(server),
    context: first.contextName,
    namespace: asString(first.context.namespace),
    requestOptions: () => requestOptions(),
    async refresh() {
      requestOptions = connect(await select(paths, first.contextName));
    },
  };
}

function optionsFrom(
  config: KubeConfig,
  { cluster, user }: Selection,
): () => Promise<RequestOptions> {
  config.loadFromString(
    JSON.stringify({
      clusters: [{ name: 'only', cluster }],
      users: [{ name: 'only', user }],
      contexts: [{ name: 'only', context: { cluster: 'only', user: 'only' } }],
      'current-context': 'only',
    }),
  );
  const tokenPath = asString(user.tokenFile);
  const token = tokenPath ? new TokenFile(tokenPath) : undefined;
  let latest: RequestOptions = {};
  let readAt = -Infinity;
  return async () => {
    if (performance.now() - readAt < REREAD_MS) return latest;
    const options: RequestOptions = { headers: token ? { authorization: token.header() } : {} };
    await config.applyToHTTPSOptions(options);
    // The library makes a new agent, and so a new connection, each time. Keep it only for a proxy.
    if (asString(cluster['proxy-url']) === undefined) delete options.agent;
    [latest, readAt] = [options, performance.now()];
    return options;
  };
}

/** As in kubectl, the first file to define a name wins. */
async function select(paths: readonly string[], wanted: string | undefined): Promise<Selection> {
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
  return { ...entry, ...Object.fromEntries(absolute) };
}
