import { existsSync } from 'node:fs';
import type { OutgoingHttpHeaders } from 'node:http';
import type { RequestOptions } from 'node:https';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import type { JsonObject } from '../kube/json.js';
import { asMap, asObject, asString, asStrings, entryOf, itemsOf } from '../kube/unchecked.js';
import { InputError, messageOf } from '../runtime/errors.js';
import { inClusterCredentials, RotatedFile, type Credentials } from './credentials.js';
import { ExecPlugin } from './exec-plugin.js';
import { selectContext, type Cluster, type Selection, type User } from './kubeconfig-files.js';
import { proxyAgentFor } from './proxy.js';

/** Gives a part of the options of each request. */
type OptionSource = () => RequestOptions | Promise<RequestOptions>;

/** Connects as kubectl would with these kubeconfig files. */
export async function kubeconfigCredentials(
  paths: readonly string[],
  contextName?: string,
): Promise<Credentials> {
  const first = await selectContext(paths, contextName);
  const { cluster, user, context } = first;
  const address = asString(cluster.server) ?? '';
  if (!/^https?:\/\//.test(address) || !URL.canParse(address)) {
    throw new InputError(
      `${paths.join(', ')}: context "${first.contextName}" has no valid server URL`,
    );
  }
  const server = new URL(address);
  try {
    const agent = await proxyAgentFor(server, asString(cluster['proxy-url']), process.env);
    const exec = asObject(user.exec);
    const plugin = exec && new ExecPlugin(exec, clusterInfo(cluster));
    let sources = await optionSources(first, server, plugin);
    const requestOptions = async (): Promise<RequestOptions> => {
      const parts = await Promise.all(sources.map(async (source) => source()));
      const headers = Object.assign(
        {},
        ...parts.map((part) => part.headers),
      ) as OutgoingHttpHeaders;
      return Object.assign({}, ...parts, { headers }, agent && { agent }) as RequestOptions;
    };
    // A login may take minutes, so it happens here and not within a request's timeout.
    await requestOptions();
    return {
      server,
      context: first.contextName,
      namespace: asString(context.namespace),
      requestOptions,
      async refresh() {
        plugin?.forget();
        sources = await optionSources(
          await selectContext(paths, first.contextName),
          server,
          plugin,
        );
      },
    };
  } catch (error) {
    throw new InputError(
      `${paths.join(', ')}: cannot use context "${first.contextName}": ${messageOf(error)}`,
    );
  }
}

async function optionSources(
  { cluster, user }: Selection,
  server: URL,
  plugin: ExecPlugin | undefined,
): Promise<OptionSource[]> {
  const impersonation = (): RequestOptions => ({ headers: impersonationHeaders(user) });
  // kubectl sends no credentials without TLS, as to `kubectl proxy`.
  if (server.protocol === 'http:') return [impersonation];
  const ca = pemOf(cluster, 'certificate-authority');
  const [cert, key] = [pemOf(user, 'client-certificate'), pemOf(user, 'client-key')];
  const servername = asString(cluster['tls-server-name']);
  const tls = (): RequestOptions => ({
    ca: ca?.(),
    cert: cert?.(),
    key: key?.(),
    rejectUnauthorized: cluster['insecure-skip-tls-verify'] !== true,
    ...(servername && { servername }),
  });
  const authentication =
    staticAuthorization(user) ?? (cert ? undefined : plugin && fromPlugin(plugin));
  const provider = asObject(user['auth-provider']) && (await fromAuthProvider(user));
  return [tls, impersonation, authentication ?? provider ?? []].flat();
}

/** Inline data wins over a file. */
function pemOf(entry: JsonObject, field: string): (() => string) | undefined {
  const [data, path] = [entryOf(entry, `${field}-data`), entryOf(entry, field)];
  const inline = Buffer.from(data ?? '', 'base64').toString();
  if (data) return () => inline;
  const file = path ? new RotatedFile(path) : undefined;
  return file && (() => file.text());
}

function staticAuthorization(user: User): OptionSource | undefined {
  const [token, path, name, password = ''] = [
    user.token,
    user.tokenFile,
    user.username,
    user.password,
  ].map(asString);
  const authorizing = (authorization: string): RequestOptions => ({ headers: { authorization } });
  // The file wins over the token, because it is the one that gets rotated.
  const file = path ? new RotatedFile(path, token) : undefined;
  if (file || token) return () => authorizing(`Bearer ${file?.text().trim() ?? token}`);
  return name
    ? () => authorizing(`Basic ${Buffer.from(`${name}:${password}`).toString('base64')}`)
    : undefined;
}

function fromPlugin(plugin: ExecPlugin): OptionSource {
  return async () => {
    const { token, cert, key } = await plugin.credential();
    return { cert, key, headers: token ? { authorization: `Bearer ${token}` } : {} };
  };
}

/** The older way to OIDC. The client library has it, and is imported late because it is so large. */
async function fromAuthProvider(user: User): Promise<OptionSource> {
  const config = new (await import('@kubernetes/client-node')).KubeConfig();
  const only = { name: 'only', authProvider: user['auth-provider'] };
  config.loadFromClusterAndUser(
    { name: 'only', server: 'https://unused', skipTLSVerify: false },
    only,
  );
  return async () => {
    const options: RequestOptions = {};
    await config.applyToHTTPSOptions(options);
    return { headers: options.headers ?? {} };
  };
}

function impersonationHeaders(user: User): OutgoingHttpHeaders {
  const headers: OutgoingHttpHeaders = {};
  const add = (name: string, values: string[]): void => {
    if (values.some(Boolean)) headers[`impersonate-${name}`] = values;
  };
  add('user', asStrings([user.as ?? null]));
  add('uid', asStrings([user['as-uid'] ?? null]));
  add('group', asStrings(user['as-groups']));
  for (const [key, values] of Object.entries(asMap(user['as-user-extra'])))
    add(`extra-${encodeURIComponent(key)}`, asStrings(values));
  return headers;
}

function clusterInfo(cluster: Cluster): JsonObject {
  const ca = pemOf(cluster, 'certificate-authority')?.();
  const own = itemsOf(cluster.extensions).find(
    ({ name }) => name === 'client.authentication.k8s.io/exec',
  );
  return {
    server: cluster.server,
    'tls-server-name': cluster['tls-server-name'],
    'insecure-skip-tls-verify': cluster['insecure-skip-tls-verify'],
    'proxy-url': cluster['proxy-url'],
    'certificate-authority-data': ca && Buffer.from(ca).toString('base64'),
    config: own?.extension,
  };
}

/** kubectl's order: the flag, `$KUBECONFIG`, `~/.kube/config`, then the pod's own account. */
export async function userCredentials({
  kubeconfig,
  context,
}: {
  readonly kubeconfig?: string;
  readonly context?: string;
}): Promise<Credentials> {
  if (kubeconfig !== undefined) return kubeconfigCredentials([kubeconfig], context);
  const candidates = (process.env.KUBECONFIG || join(homedir(), '.kube', 'config')).split(
    delimiter,
  );
  const files = candidates.filter((path) => existsSync(path));
  if (files.length > 0) return kubeconfigCredentials(files, context);
  const own = context === undefined ? inClusterCredentials(process.env) : undefined;
  if (own) return own;
  throw new InputError(
    `there is no kubeconfig at ${candidates.join(' or ')}; pass --kubeconfig FILE, or work without a cluster with --state PATH or --offline`,
  );
}
