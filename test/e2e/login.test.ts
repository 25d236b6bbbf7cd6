// Berth and kubectl, side by side. The API server and the issuer are doubles: what counts is who is sent which token.
import { existsSync, readFileSync, rmSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { parse, stringify } from 'yaml';
import { runBerth } from '../support/berth.js';
import { issueCertificate } from '../support/certificates.js';
import { run } from '../support/processes.js';
import { connectProxy, socksProxy } from '../support/proxies.js';
import { Scratch } from '../support/scratch.js';
import { describeLive, tool } from '../support/tools.js';

const NO_PROXIES = { HTTPS_PROXY: '', HTTP_PROXY: '', https_proxy: '', http_proxy: '' };

describeLive('logging in', ['kubectl'], () => {
  const scratch = new Scratch();
  const servers = [];
  /** The Authorization headers that the API server has been sent. */
  const received = new Set();
  let authority, api, port;

  async function listen(server, host = '127.0.0.1') {
    await new Promise((resolve, reject) => server.on('error', reject).listen(0, host, resolve));
    servers.push(server);
    return server.address().port;
  }
  async function pairFor(...hosts) {
    const { cert, key } = await issueCertificate({ authority, hosts });
    return { cert, key };
  }
  const kubeconfigOf = (cluster, user = { token: 'secret' }) => ({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'c',
    contexts: [{ name: 'c', context: { cluster: 'c', user: 'u' } }],
    clusters: [
      {
        name: 'c',
        cluster: {
          server: `https://127.0.0.1:${port}`,
          'certificate-authority-data': btoa(authority.cert),
          ...cluster,
        },
      },
    ],
    users: [{ name: 'u', user }],
  });

  async function observe(command, KUBECONFIG) {
    received.clear();
    const { stderr } = await command({ ...NO_PROXIES, KUBECONFIG, KUBECACHEDIR: scratch.path });
    return { sent: [...received], stderr };
  }
  const berth = (file) => observe((env) => runBerth(['drift', '-n', 'default'], { env }), file);
  const kubectl = (file) =>
    observe((env) => run(tool('kubectl'), ['get', '--raw=/api'], { env }), file);

  beforeAll(async () => {
    ({ authority } = await issueCertificate());
    api = https.createServer(await pairFor('127.0.0.1'), ({ headers }, response) => {
      received.add(headers.authorization);
      response.writeHead(401).end();
    });
    port = await listen(api);
  });
  afterAll(() => {
    for (const server of servers) server.close();
    scratch.remove();
  });

  describe("the server's certificate", () => {
    const proxies = { none: undefined };
    // Whatever host is asked for, the tunnel ends at the test's own server.
    const tunnel = (_, client) => api.emit('connection', client);

    beforeAll(async () => {
      const pair = await pairFor('127.0.0.1', '::1', 'api.test');
      proxies.http = `http://127.0.0.1:${await listen(connectProxy(tunnel))}`;
      proxies.https = `https://127.0.0.1:${await listen(connectProxy(tunnel, pair))}`;
      proxies.socks5 = `socks5://127.0.0.1:${await listen(socksProxy(tunnel))}`;
      proxies['socks5 on IPv6'] = `socks5://[::1]:${await listen(socksProxy(tunnel), '::1')}`;
    });
    afterAll(async () => api.setSecureContext(await pairFor('127.0.0.1')));

    test.each([
      ...['http', 'https', 'socks5'].flatMap((proxy) => [
        [proxy, '127.0.0.1', undefined, '127.0.0.1'],
        [proxy, '[::1]', undefined, '::1'],
        [proxy, '127.0.0.1', 'api.test', 'api.test'],
        [proxy, 'localhost', '::1', '::1'],
      ]),
      ['socks5 on IPv6', '127.0.0.1', undefined, '127.0.0.1'],
      ['none', '127.0.0.1', 'api.test', 'api.test'],
      ['none', '127.0.0.1', '::1', '::1'],
    ])(
      'by proxy %s to %s, with tls-server-name %s, is verified for %s',
      async (proxy, host, serverName, right) => {
        const cluster = {
          server: `https://${host}:${port}`,
          'proxy-url': proxies[proxy],
          'tls-server-name': serverName,
        };
        const file = scratch.write('config', kubeconfigOf(cluster));
        const wrong = ['localhost', '127.0.0.1', '::1', 'api.test'].filter(
          (name) => name !== right,
        );
        for (const [hosts, sent] of [
          [[right], ['Bearer secret']],
          [wrong, []],
        ]) {
          api.setSecureContext(await pairFor(...hosts));
          expect(await kubectl(file)).toMatchObject({ sent });
          const cause = sent.length > 0 ? /log in again/ : /certificate/;
          expect(await berth(file)).toEqual({ sent, stderr: expect.stringMatching(cause) });
        }
      },
    );
  });

  test("a proxy's refusal is not taken for the API server's", async () => {
    const refusing = http
      .createServer()
      .on('connect', (_, client) => client.end('HTTP/1.1 403 Forbidden\r\n\r\n'));
    const proxy = `127.0.0.1:${await listen(refusing)}`;
    const file = scratch.write(
      'config',
      kubeconfigOf({ 'proxy-url': `http://ada:hidden@${proxy}` }),
    );
    const { stderr } = await berth(file);
    expect(stderr).toContain(`the proxy ${proxy} answered 403`);
    expect(stderr).not.toContain('hidden');
  });

  test.each([
    ['insecure-skip-tls-verify', { 'insecure-skip-tls-verify': true }, undefined],
    [
      'use an exec plugin',
      {},
      { 'auth-provider': { name: 'gcp', config: { 'access-token': 'a' } } },
    ],
  ])('what kubectl refuses is refused: %s', async (words, cluster, user) => {
    const file = scratch.write('config', kubeconfigOf(cluster, user));
    expect(await kubectl(file)).toMatchObject({ sent: [] });
    expect(await berth(file)).toEqual({ sent: [], stderr: expect.stringContaining(words) });
  });

  describe('an oidc auth-provider', () => {
    const idToken = (exp) =>
      `e30.${Buffer.from(JSON.stringify({ exp })).toString('base64url')}.c2ln`;
    const [EXPIRED, FRESH] = [idToken(1), idToken(4e9)];
    /** The issuer takes each refresh token once, and the client's secret in one of two places. */
    let issuer, valid, secretIn;

    beforeAll(async () => {
      const server = https.createServer(await pairFor('127.0.0.1'), async (request, response) => {
        const reply = (status, body) =>
          response
            .writeHead(status, { 'content-type': 'application/json' })
            .end(JSON.stringify(body));
        if (request.method === 'GET') return reply(200, { token_endpoint: `${issuer}/token` });
        const form = new URLSearchParams(await text(request));
        const isClient =
          secretIn === 'form'
            ? form.get('client_secret') === 's'
            : request.headers.authorization === `Basic ${btoa('berth:s')}`;
        if (!isClient || form.get('refresh_token') !== valid)
          return reply(400, { error: 'invalid_grant' });
        valid += '+';
        reply(200, { access_token: 'a', id_token: FRESH, refresh_token: valid });
      });
      issuer = `https://127.0.0.1:${await listen(server)}`;
    });
    beforeEach(() => void ([valid, secretIn] = ['first', 'header']));

    function expiredLogin(overrides, format = (config) => `# My clusters\n${stringify(config)}`) {
      const config = {
        'idp-issuer-url': issuer,
        'idp-certificate-authority-data': btoa(authority.cert),
        'client-id': 'berth',
        'client-secret': 's',
        'id-token': EXPIRED,
        'refresh-token': 'first',
        ...overrides,
      };
      return scratch.write(
        'oidc',
        format(kubeconfigOf({}, { 'auth-provider': { name: 'oidc', config } })),
      );
    }

    test.each([
      ['YAML', 'header', undefined, /^# My clusters\n/],
      ['JSON', 'form', JSON.stringify, /^\{/],
    ])(
      'is renewed once and saved as %s, with the secret in the %s',
      async (_, place, format, start) => {
        secretIn = place;
        const file = expiredLogin({}, format);
        for (const client of [berth, kubectl, berth])
          expect(await client(file)).toMatchObject({ sent: [`Bearer ${FRESH}`] });
        const saved = readFileSync(file, 'utf8');
        expect(saved).toMatch(start);
        expect(parse(saved).users[0].user['auth-provider'].config['refresh-token']).toBe('first+');
        expect([valid, existsSync(`${file}.lock`)]).toEqual(['first+', false]);
      },
    );

    test.each([
      [{ 'refresh-token': 'spent' }, 'invalid_grant'],
      [{ 'refresh-token': undefined }, 'has no refresh-token'],
      [{ 'idp-certificate-authority-data': undefined }, 'certificate'],
    ])('with %j is called expired, with the way to log in', async (overrides, cause) => {
      expect(await berth(expiredLogin(overrides))).toEqual({
        sent: [],
        stderr: expect.stringMatching(`has expired.*${cause}.*kubectl config set-credentials`),
      });
    });

    test('does not spend a refresh token whose successor it could not save', async () => {
      const lock = scratch.write('oidc.lock', '');
      const { stderr } = await berth(expiredLogin());
      rmSync(lock);
      expect([stderr, valid]).toEqual([expect.stringContaining('oidc.lock is held'), 'first']);
    });
  });
});
