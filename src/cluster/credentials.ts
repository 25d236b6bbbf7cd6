import { readFileSync } from 'node:fs';
import type { RequestOptions } from 'node:https';
import { isIPv6 } from 'node:net';
import { InputError, messageOf } from '../runtime/errors.js';

/** Where the API server is, and how to prove who we are. */
export interface Credentials {
  readonly server: URL;
  /** The kubeconfig context, or `in-cluster`. */
  readonly context: string;
  /** The context's namespace, or the pod's. */
  readonly namespace: string | undefined;
  /** Asked for on every request, because tokens and client certificates rotate. */
  requestOptions(): Promise<RequestOptions>;
  /** The server refused the credentials, so read them again. */
  refresh(): void | Promise<void>;
}

/** A projected token is replaced with at least two minutes left to run. */
const TOKEN_REREAD_MS = 60_000;

/** A bearer token in a file that someone else rotates. */
export class TokenFile {
  readonly #path: string;
  #header = '';
  #readAt = -Infinity;

  constructor(path: string) {
    this.#path = path;
  }

  header(): string {
    if (performance.now() - this.#readAt > TOKEN_REREAD_MS) {
      this.#header = `Bearer ${readFileSync(this.#path, 'utf8').trim()}`;
      this.#readAt = performance.now();
    }
    return this.#header;
  }

  forget(): void {
    this.#readAt = -Infinity;
  }
}

/** The pod's service account, or undefined outside a cluster. It spares loading the client library. */
export function inClusterCredentials(
  env: NodeJS.ProcessEnv,
  folder = '/var/run/secrets/kubernetes.io/serviceaccount',
): Credentials | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = '443' } = env;
  if (!host) return undefined;
  const read = (name: string): string => {
    try {
      return readFileSync(`${folder}/${name}`, 'utf8');
    } catch (error) {
      throw new InputError(`cannot read the pod's service account: ${messageOf(error)}`);
    }
  };
  const token = new TokenFile(`${folder}/token`);
  let ca = read('ca.crt');
  return {
    server: new URL(`https://${isIPv6(host) ? `[${host}]` : host}:${port}`),
    context: 'in-cluster',
    namespace: read('namespace').trim(),
    requestOptions: () => Promise.resolve({ ca, headers: { authorization: token.header() } }),
    refresh() {
      token.forget();
      ca = read('ca.crt');
    },
  };
}
