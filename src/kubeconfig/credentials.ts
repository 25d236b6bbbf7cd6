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
  /** The server refused our credentials, or we refused its certificate, so read the files again. */
  refresh(): void | Promise<void>;
}

/** Go trusts any CA that it is given, where OpenSSL would want the root above it too. */
export const TRUST_INTERMEDIATES = { allowPartialTrustChain: true };

/** A projected token is replaced with at least two minutes left to run. */
const REREAD_MS = 10_000;

/** A token, key or certificate in a file that someone else rotates. */
export class RotatedFile {
  readonly #path: string;
  #text: string | undefined;
  #readAt = -Infinity;

  /** While the file cannot be read, its last contents serve, or else `initial`. */
  constructor(path: string, initial?: string) {
    this.#path = path;
    this.#text = initial;
  }

  text(): string {
    if (this.#text !== undefined && performance.now() - this.#readAt < REREAD_MS) return this.#text;
    this.#readAt = performance.now();
    try {
      return (this.#text = readFileSync(this.#path, 'utf8'));
    } catch (error) {
      if (this.#text === undefined) throw error;
      return this.#text;
    }
  }

  forget(): void {
    this.#readAt = -Infinity;
  }
}

/** The pod's service account, or undefined outside a cluster. */
export function loadInClusterCredentials(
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
  const token = new RotatedFile(`${folder}/token`);
  const ca = new RotatedFile(`${folder}/ca.crt`, read('ca.crt'));
  return {
    server: new URL(`https://${isIPv6(host) ? `[${host}]` : host}:${port}`),
    context: 'in-cluster',
    namespace: read('namespace').trim(),
    requestOptions: () =>
      Promise.resolve({
        ca: ca.text(),
        ...TRUST_INTERMEDIATES,
        headers: { authorization: `Bearer ${token.text().trim()}` },
      }),
    refresh() {
      token.forget();
      ca.forget();
    },
  };
}
