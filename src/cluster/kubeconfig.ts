import type { RequestOptions } from 'node:https';
import { dirname, resolve } from 'node:path';
import type { KubeConfig } from '@kubernetes/client-node';
import { readDocuments } from '../files/documents.js';
import { readText } from '../files/text.js';
import { arrayAt, objectAt, stringAt, type JsonObject } from '../kube/json.js';
import { InputError, messageOf } from '../runtime/errors.js';
import { TokenFile, type Credentials } from './credentials.js';

/** kubectl resolves these against the folder of the file that holds them. */
const PATH_FIELDS = ['certificate-authority', 'client-certificate', 'client-key', 'tokenFile'];

/** The library reads the certificate files each time that it is asked. */
const REREAD_MS = 10_000;

interface Selection {
  readonly contextName: string;
  readonly context: JsonObject;
  readonly cluster: JsonObject;
  readonly user: JsonObject;
}

/**
 * Credentials from kubeconfig files. The client library supplies authentication, exec plugins
 * included. Merging is done here, because the library refuses repeated names and ignores `tokenFile`.
 */
export async function kubeconfigCredentials(
  paths: readonly string[],
  contextName?: string,
): Promise<Credentials> {
  const first = select(paths, contextName);
  const server = stringAt(first.cluster, 'server') ?? '';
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
    namespace: stringAt(first.context, 'namespace'),
    requestOptions: () => requestOptions(),
    refresh() {
      requestOptions = connect(select(paths, first.contextName));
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
  const tokenPath = stringAt(user, 'tokenFile');
  const token = tokenPath ? new TokenFile(tokenPath) : undefined;
  let latest: RequestOptions = {};
  let readAt = -Infinity;
  return async () => {
    if (performance.now() - readAt < REREAD_MS) return latest;
    const options: RequestOptions = { headers: token ? { authorization: token.header() } : {} };
    await config.applyToHTTPSOptions(options);
    // The library makes a new agent, and so a new connection, each time. Keep it only for a proxy.
    if (stringAt(cluster, 'proxy-url') === undefined) delete options.agent;
    [latest, readAt] = [options, performance.now()];
    return options;
  };
}

/** As in kubectl, the first file to define a name wins. */
function select(paths: readonly string[], wanted: string | undefined): Selection {
  const files = paths.map((path) => ({ path, content: readDocuments(readText(path))[0]?.value }));
  const find = (type: string, name: string | undefined): JsonObject | undefined => {
    for (const { path, content } of files) {
      const entry = arrayAt(content, `${type}s`).find((item) => stringAt(item, 'name') === name);
      if (entry !== undefined) return withAbsolutePaths(objectAt(entry, type) ?? {}, dirname(path));
    }
    return undefined;
  };
  const fail = (problem: string): never => {
    throw new InputError(`${paths.join(', ')}: ${problem}`);
  };

  const current = files.map(({ content }) => stringAt(content, 'current-context')).find(Boolean);
  const contextName = wanted ?? current ?? fail('no current-context is set');
  const context = find('context', contextName) ?? fail(`there is no context "${contextName}"`);
  const clusterName = stringAt(context, 'cluster');
  const cluster = find('cluster', clusterName) ?? fail(`there is no cluster "${clusterName}"`);
  return { contextName, context, cluster, user: find('user', stringAt(context, 'user')) ?? {} };
}

function withAbsolutePaths(entry: JsonObject, folder: string): JsonObject {
  const absolute = PATH_FIELDS.flatMap((field): [string, string][] => {
    const path = stringAt(entry, field);
    return path ? [[field, resolve(folder, path)]] : [];
  });
  return { ...entry, ...Object.fromEntries(absolute) };
}
