import { once } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { parseObject, type JsonObject, type StringMap } from '../kube/json.js';
import { asNumber, asString, asStringMap } from '../kube/unchecked.js';
import { messageOf } from '../runtime/errors.js';
import { TRUST_INTERMEDIATES } from './credentials.js';
import { assertWritable, pemOf, saveTokens, type SelectedContext } from './kubeconfig-files.js';
import { routeTo } from './proxy.js';

/** client-go's margin, so that a token does not expire on its way. */
const EXPIRY_MARGIN_MS = 10_000;
const TIMEOUT_MS = 30_000;

/**
 * The `oidc` auth-provider. As kubectl does, it renews an expired ID token and saves the new tokens
 * in the kubeconfig: many issuers take a refresh token only once, so kubectl needs the next one.
 */
export class OidcLogin {
  readonly #readKubeconfig: () => Promise<SelectedContext>;
  /** Requests that arrive meanwhile share it. */
  #renewal: Promise<string> | undefined;
  #token = '';

  constructor(readKubeconfig: () => Promise<SelectedContext>) {
    this.#readKubeconfig = readKubeconfig;
  }

  async credential(): Promise<{ token: string }> {
    if (!isCurrent(this.#token)) {
      this.#renewal ??= this.#readOrRenew().finally(() => (this.#renewal = undefined));
      this.#token = await this.#renewal;
    }
    return { token: this.#token };
  }

  forget(): void {
    this.#token = '';
  }

  async #readOrRenew(): Promise<string> {
    // kubectl may have renewed it since we last looked.
    const selection = await this.#readKubeconfig();
    const config = asStringMap(selection.user['auth-provider']?.config);
    const stored = config['id-token'] ?? '';
    if (isCurrent(stored)) return stored;
    try {
      assertWritable(selection.userFile);
      const tokens = await requestTokens(config);
      await saveTokens(selection, tokens);
      return tokens['id-token'];
    } catch (error) {
      throw new Error(
        `its OIDC ID token has expired, and cannot be renewed: ${messageOf(error)}. Log in again, then store the new tokens with: kubectl config set-credentials USER --auth-provider-arg=id-token=TOKEN --auth-provider-arg=refresh-token=TOKEN`,
      );
    }
  }
}

function isCurrent(idToken: string): boolean {
  const claims = parseObject(Buffer.from(idToken.split('.')[1] ?? '', 'base64url').toString());
  return (asNumber(claims.exp) ?? 0) * 1000 > Date.now() + EXPIRY_MARGIN_MS;
}

async function requestTokens(config: StringMap): Promise<StringMap & { 'id-token': string }> {
  const required = (key: string): string => {
    if (!config[key]) throw new Error(`the auth-provider has no ${key}`);
    return config[key];
  };
  const grant = { grant_type: 'refresh_token', refresh_token: required('refresh-token') };
  const client = { client_id: required('client-id'), client_secret: config['client-secret'] ?? '' };
  const issuer = required('idp-issuer-url').replace(/\/$/, '');
  const ca = pemOf(config, 'idp-certificate-authority')?.();

  const discovery = await callIssuer(`${issuer}/.well-known/openid-configuration`, ca);
  const endpoint = asString(discovery.body.token_endpoint);
  if (!endpoint) throw new Error(`${issuer} answered ${discovery.status}, with no token_endpoint`);
  // Issuers differ in where they want the client's secret. Go tries the header and then the form.
  const auth = Object.values(client).map(encodeURIComponent).join(':');
  let answer = await callIssuer(endpoint, ca, { form: grant, auth });
  if (answer.status !== 200)
    answer = await callIssuer(endpoint, ca, { form: { ...grant, ...client } });

  const { id_token: idToken, refresh_token: refreshToken, error } = asStringMap(answer.body);
  if (!idToken) {
    const cause = error ? JSON.stringify(error.slice(0, 100)) : 'with no id_token';
    throw new Error(`${issuer} answered ${answer.status} ${cause}`);
  }
  return { 'id-token': idToken, 'refresh-token': refreshToken || grant.refresh_token };
}

async function callIssuer(
  address: string,
  ca: string | undefined,
  post?: { form: StringMap; auth?: string },
): Promise<{ status: number | undefined; body: JsonObject }> {
  const url = new URL(address);
  const tls = { ca, ...TRUST_INTERMEDIATES };
  const request = (url.protocol === 'http:' ? http : https).request(url, {
    ...tls,
    ...(await routeTo(url, { tls })),
    method: post ? 'POST' : 'GET',
    auth: post?.auth,
    headers: post && { 'content-type': 'application/x-www-form-urlencoded' },
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  const fields = Object.entries(post?.form ?? {}).filter(([, value]) => value);
  request.end(new URLSearchParams(fields).toString());
  const [response] = (await once(request, 'response')) as [IncomingMessage];
  return { status: response.statusCode, body: parseObject(await text(response)) };
}
