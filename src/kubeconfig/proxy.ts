import { X509Certificate } from 'node:crypto';
import type { ClientRequest } from 'node:http';
import type { RequestOptions } from 'node:https';
import { BlockList, isIP } from 'node:net';
import type { ConnectionOptions } from 'node:tls';
import { InputError } from '../runtime/errors.js';

export interface RouteOptions {
  /** The cluster's `proxy-url`. Without it, the environment decides. */
  readonly proxyUrl?: string | undefined;
  /** The cluster's `tls-server-name`. */
  readonly serverName?: string | undefined;
  /** Go uses the same TLS settings for an HTTPS proxy as for the server behind it. */
  readonly tls: ConnectionOptions;
}

/** The request options that reach `server` as kubectl would: by which proxy, and verified for which name. */
export async function routeTo(
  server: URL,
  { proxyUrl, serverName, tls }: RouteOptions,
): Promise<RequestOptions> {
  const proxy = proxyUrl || proxyFromEnvironment(server, process.env);
  const named = serverName ? verifiedFor(serverName) : {};
  if (!proxy) return named;
  const agent = await loadProxyAgent(proxy, { ...tls, ...named });
  // The agents do not tell TLS the host, so Node would verify an address's certificate for localhost.
  return { agent, ...verifiedFor(serverName || server.hostname) };
}

function verifiedFor(host: string): Pick<ConnectionOptions, 'servername' | 'checkServerIdentity'> {
  const name = withoutBrackets(host);
  if (!isIP(name)) return { servername: name };
  return {
    // SNI cannot carry an address.
    servername: '',
    checkServerIdentity(_, { raw, subjectaltname }) {
      if (new X509Certificate(raw).checkIP(name)) return undefined;
      const error = new Error(
        `the certificate is not valid for ${name}, but for ${subjectaltname}`,
      );
      return Object.assign(error, { code: 'ERR_TLS_CERT_ALTNAME_INVALID' });
    },
  };
}

async function loadProxyAgent(
  proxy: string,
  tls: ConnectionOptions,
): Promise<RequestOptions['agent']> {
  const url = proxy.includes('://') ? proxy : `http://${proxy}`;
  if (!/^(https?|socks5h?):/.test(url) || !URL.canParse(url))
    throw new InputError('the proxy must be an http://, https:// or socks5:// URL');
  // Imported late, because few clusters need them.
  const { HttpsProxyAgent, SocksProxyAgent } = await import('./proxy-agents.js');
  if (url.startsWith('socks5')) {
    // Go leaves it to the proxy to resolve the server's name, which this library calls socks5h.
    const agent = new SocksProxyAgent(url.replace(/^socks5:/, 'socks5h:'), { keepAlive: true });
    agent.proxy.host = withoutBrackets(agent.proxy.host ?? '');
    return agent;
  }
  const agent = new HttpsProxyAgent<string>(url, { ...tls, keepAlive: true });
  // The library would hand on the proxy's 403 or 404 as if the API server had sent it.
  return agent.on(
    'proxyConnect',
    ({ statusCode }: { statusCode: number }, request: ClientRequest) => {
      if (statusCode === 200) return;
      request.destroy(new Error(`the proxy ${agent.proxy.host} answered ${statusCode}`));
    },
  );
}

function withoutBrackets(host: string): string {
  return host.replace(/^\[|\]$/g, '');
}

/** Go's rules. Loopback is never proxied, and NO_PROXY may hold domains, addresses and CIDR ranges. */
export function proxyFromEnvironment(server: URL, env: NodeJS.ProcessEnv): string | undefined {
  const variable = (name: string): string | undefined => env[name] || env[name.toLowerCase()];
  const isSecure = server.protocol === 'https:';
  const host = withoutBrackets(server.hostname);
  const port = server.port || (isSecure ? '443' : '80');
  const exceptions = `localhost,127.0.0.0/8,::1,${variable('NO_PROXY') ?? ''}`.toLowerCase();
  const isDirect = exceptions.split(',').some((entry) => covers(entry.trim(), host, port));
  return isDirect ? undefined : variable(isSecure ? 'HTTPS_PROXY' : 'HTTP_PROXY');
}

function covers(entry: string, host: string, port: string): boolean {
  if (entry === '*') return true;
  const [, name = entry, ownPort = port] =
    /^\[(.+)\](?::(\d+))?$/.exec(entry) ?? /^([^:]+):(\d+)$/.exec(entry) ?? [];
  if (name === '' || ownPort !== port) return false;
  const [address = '', prefix] = name.split('/');
  if (isIP(address)) return isInRange(host, address, prefix);
  const domain = name.replace(/^\*/, '');
  return domain.startsWith('.') ? host.endsWith(domain) : `.${host}`.endsWith(`.${domain}`);
}

function isInRange(host: string, address: string, prefix: string | undefined): boolean {
  const [family, bits] = isIP(address) === 6 ? (['ipv6', 128] as const) : (['ipv4', 32] as const);
  const length = Number(prefix ?? bits);
  if (isIP(host) !== isIP(address) || !Number.isInteger(length) || length < 0 || length > bits)
    return false;
  const range = new BlockList();
  range.addSubnet(address, length, family);
  return range.check(host, family);
}
