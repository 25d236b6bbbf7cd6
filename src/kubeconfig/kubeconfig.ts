import { existsSync } from 'node:fs';
import type { RequestOptions } from 'node:https';
import type { ConnectionOptions } from 'node:tls';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import type { JsonObject } from '../kube/json.js';
import { asObject, asString, itemsOf } from '../kube/unchecked.js';
import { InputError, messageOf } from '../runtime/errors.js';
import {
  loadInClusterCredentials,
  RotatedFile,
  TRUST_INTERMEDIATES,
  type Credentials,
} from './credentials.js';
import type { ClusterFlags } from './flags.js';
import { impersonating, impersonationHeaders } from './impersonation.js';
import { ExecPlugin, type ExecCredential } from './exec-plugin.js';
import {
  pemOf,
  selectContext,
  type ClusterEntry,
  type SelectedContext,
  type User,
} from './kubeconfig-files.js';
import { OidcLogin } from './oidc.js';
import { routeTo } from './proxy.js';

/** A way to log in whose credential expires: an exec plugin, or OIDC. */
interface Login {
  credential(): Promise<Partial<ExecCredential>>;
  /** The server refused the credential. */
  forget(): void;
}

/** Connects as kubectl would with these kubeconfig files. */
export async function loadKubeconfigCredentials(
  paths: readonly string[],
  contextName?: string,
): Promise<Credentials> {
  const first = await selectContext(paths, contextName);
  const { cluster, context } = first;
  const address = asString(cluster.server) ?? '';
  if (!/^https?:\/\//.test(address) || !URL.canParse(address)) {
    throw new InputError(
      `${paths.join(', ')}: context "${first.contextName}" has no valid server URL`,
    );
  }
  const server = new URL(address);
  try {
    const reread = (): Promise<SelectedContext> => selectContext(paths, first.contextName);
    const route = await routeTo(server, {
      proxyUrl: asString(cluster['proxy-url']),
      serverName: asString(cluster['tls-server-name']),
      tls: server.protocol === 'http:' ? {} : tlsOf(first)(),
    });
    const login = loginOf(first, reread);
    let source = optionSource(first, server, login);
    const requestOptions = async (): Promise<RequestOptions> => ({ ...(await source()), ...route });
    // A login may take minutes, so it happens here and not within a request's timeout.
    await requestOptions();
    return {
      server,
      context: first.contextName,
      namespace: asString(context.namespace),
      requestOptions,
      async refresh() {
        login?.forget();
        source = optionSource(await reread(), server, login);
      },
    };
  } catch (error) {
    throw new InputError(
      `${paths.join(', ')}: cannot use context "${first.contextName}": ${messageOf(error)}`,
    );
  }
}

function loginOf(
  { cluster, user }: SelectedContext,
  reread: () => Promise<SelectedContext>,
): Login | undefined {
  const exec = asObject(user.exec);
  if (exec) return new ExecPlugin(exec, clusterInfo(cluster));
  const provider = asString(user['auth-provider']?.name);
  if (provider === undefined) return undefined;
  if (provider === 'oidc') return new OidcLogin(reread);
  throw new Error(
    `kubectl no longer has the auth-provider ${JSON.stringify(provider)}, and nor has Berth; use an exec plugin, such as gke-gcloud-auth-plugin or kubelogin`,
  );
}

function optionSource(
  selection: SelectedContext,
  server: URL,
  login: Login | undefined,
): () => Promise<RequestOptions> {
  const { user } = selection;
  const headers = impersonationHeaders(user);
  // kubectl sends no credentials without TLS, as to `kubectl proxy`.
  if (server.protocol === 'http:') return () => Promise.resolve({ headers });
  const [tls, stored] = [tlsOf(selection), staticAuthorization(user)];
  // kubectl does not run a plugin for a user who has a client certificate.
  const isNeedless = stored ?? (login instanceof ExecPlugin && pemOf(user, 'client-certificate'));
  return async () => {
    const { token, cert, key } = login && !isNeedless ? await login.credential() : {};
    const authorization = token ? `Bearer ${token}` : stored?.();
    const all = authorization ? { ...headers, authorization } : headers;
    return { ...tls(), ...(cert && { cert, key }), headers: all };
  };
}

/** A function, because the files may be rotated. */
function tlsOf({
  cluster,
  user,
}: SelectedContext): () => Pick<ConnectionOptions, 'ca' | 'cert' | 'key' | 'rejectUnauthorized'> {
  const ca = pemOf(cluster, 'certificate-authority');
  const [cert, key] = [pemOf(user, 'client-certificate'), pemOf(user, 'client-key')];
  const rejectUnauthorized = cluster['insecure-skip-tls-verify'] !== true;
  if (ca && !rejectUnauthorized)
    throw new Error('its cluster has both a certificate authority and insecure-skip-tls-verify');
  return () => ({
    ca: ca?.(),
    cert: cert?.(),
    key: key?.(),
    rejectUnauthorized,
    ...TRUST_INTERMEDIATES,
  });
}

function staticAuthorization(user: User): (() => string) | undefined {
  const [token, path, name, password = ''] = [
    user.token,
    user.tokenFile,
    user.username,
    user.password,
  ].map(asString);
  // The file wins over the token, because it is the one that gets rotated.
  const file = path ? new RotatedFile(path, token) : undefined;
  if (file || token) return () => `Bearer ${file?.text().trim() ?? token}`;
  return name ? () => `Basic ${Buffer.from(`${name}:${password}`).toString('base64')}` : undefined;
}

function clusterInfo(cluster: ClusterEntry): JsonObject {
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

export async function loadUserCredentials(flags: ClusterFlags): Promise<Credentials> {
  return impersonating(await loadOwnCredentials(flags), flags);
}

/** kubectl's order: the flag, `$KUBECONFIG`, `~/.kube/config`, then the pod's own account. */
async function loadOwnCredentials({ kubeconfig, context }: ClusterFlags): Promise<Credentials> {
  if (kubeconfig !== undefined) return loadKubeconfigCredentials([kubeconfig], context);
  const candidates = (process.env.KUBECONFIG || join(homedir(), '.kube', 'config')).split(
    delimiter,
  );
  const files = candidates.filter((path) => existsSync(path));
  if (files.length > 0) return loadKubeconfigCredentials(files, context);
  const own = context === undefined ? loadInClusterCredentials(process.env) : undefined;
  if (own) return own;
  throw new InputError(
    `there is no kubeconfig at ${candidates.join(' or ')}; pass --kubeconfig FILE, or work without a cluster with --state PATH or --offline`,
  );
}
