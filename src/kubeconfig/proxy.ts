import type { Agent } from 'node:http';
import { BlockList, isIP } from 'node:net';
import { InputError } from '../runtime/errors.js';

/** The agent for the proxy that kubectl would use: the cluster's `proxy-url`, or else the environment's. */
export async function proxyAgentFor(
  server: URL,
  proxyUrl: string | undefined,
  env: NodeJS.ProcessEnv,
): Promise<Agent | undefined> {
  const proxy = proxyUrl || proxyFromEnvironment(server, env);
  if (!proxy) return undefined;
  const url = proxy.includes('://') ? proxy : `http://${proxy}`;
  const options = { keepAlive: true };
  // Imported late, because few clusters need them.
  const { HttpsProxyAgent, SocksProxyAgent } = await import('./proxy-agents.js');
  if (/^https?:/.test(url) && URL.canParse(url)) return new HttpsProxyAgent(url, options);
  if (!/^socks5h?:/.test(url) || !URL.canParse(url))
    throw new InputError('the proxy must be an http://, https:// or socks5:// URL');
  // Go leaves it to the proxy to resolve the server's name, which this library calls socks5h.
  const remote = url.replace(/^socks5:/, 'socks5h:');
  return new SocksProxyAgent(remote, options);
}

/** Go's rules. Loopback is never proxied, and NO_PROXY may hold domains, addresses and CIDR ranges. */
export function proxyFromEnvironment(server: URL, env: NodeJS.ProcessEnv): string | undefined {
  const variable = (name: string): string | undefined => env[name] || env[name.toLowerCase()];
  const isSecure = server.protocol === 'https:';
  const host = server.hostname.replace(/^\[|\]$/g, '');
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
