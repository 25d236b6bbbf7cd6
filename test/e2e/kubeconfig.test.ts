import { chmodSync, readFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { ApiProxy } from '../support/api-proxy.js';
import { runBerth } from '../support/berth.js';
import { issueCertificate, issueIntermediate } from '../support/certificates.js';
import { ControlPlane } from '../support/control-plane.js';
import { deployBerth } from '../support/deployment.js';
import { merged, pod, sliceKeys, workload } from '../support/objects.js';
import { Child, run } from '../support/processes.js';
import { connectProxy, socksProxy } from '../support/proxies.js';
import { describeLive, tool } from '../support/tools.js';
import { until } from '../support/wait.js';

const NO_PROXIES = Object.fromEntries(
  ['HTTPS_PROXY', 'HTTP_PROXY', 'NO_PROXY'].flatMap((name) => [
    [name, ''],
    [name.toLowerCase(), ''],
  ]),
);
/** Only the test's own proxies know this name, and they take it to loopback. */
const UNRESOLVABLE = 'api.berth.invalid';

describeLive('connecting to a cluster', ['linux', 'helm', 'unshare'], () => {
  let plane, proxy, intermediate;
  const tunnels = [];

  const leafFrom = async (authority) => {
    const { cert, key } = await issueCertificate({ authority, hosts: ['127.0.0.1', UNRESOLVABLE] });
    return { cert, key };
  };
  const listen = async (server) => {
    await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
    plane.defer(() => void server.close());
    return server.address().port;
  };
  function tunnel(name, client) {
    tunnels.push(name);
    const upstream = connect(new URL(proxy.server).port, '127.0.0.1');
    for (const [from, to] of [
      [client, upstream],
      [upstream, client],
    ])
      from.on('error', () => to.destroy()).pipe(to);
  }
  const kubeconfig = (overrides) => {
    const { cluster, user } = merged(
      { cluster: { server: proxy.server, 'certificate-authority-data': btoa(intermediate.cert) } },
      overrides,
    );
    return plane.scratch.write('own/config', {
      apiVersion: 'v1',
      kind: 'Config',
      'current-context': 'c',
      contexts: [{ name: 'c', context: { cluster: 'c', user: 'u' } }],
      clusters: [{ name: 'c', cluster }],
      users: [{ name: 'u', user: user ?? { token: plane.token } }],
    });
  };

  /** Runs kubectl and Berth with one kubeconfig. Both must get through, as the same user and by the same way. */
  async function expectAsKubectl(overrides, variables = {}) {
    const env = {
      ...NO_PROXIES,
      ...variables,
      KUBECONFIG: kubeconfig(overrides),
      KUBECACHEDIR: plane.scratch.path,
    };
    const observe = async (command) => {
      let identity;
      tunnels.length = 0;
      proxy.intercept = ({ headers }) => {
        identity = Object.entries(headers)
          .filter(([name]) => /^(authorization|impersonate-)/.test(name))
          .sort();
      };
      const { status, stderr } = await command();
      expect(status === 0 ? '' : stderr).toBe('');
      return { seen: { identity, tunnel: tunnels[0] }, stderr };
    };
    const theirs = await observe(() =>
      run(tool('kubectl'), ['get', '--raw=/api/v1/namespaces'], { env }),
    );
    const ours = await observe(() => runBerth(['drift', '-n', 'default'], { env }));
    expect(ours.seen).toEqual(theirs.seen);
    return ours;
  }

  beforeAll(async () => {
    plane = await ControlPlane.start();
    intermediate = await issueIntermediate();
    proxy = await ApiProxy.start(plane, await leafFrom(intermediate));
  });
  afterAll(() => plane?.stop());

  test('a CA that is an intermediate is trusted by itself', () => expectAsKubectl({}));

  test('tokenFile wins over token', () =>
    expectAsKubectl({
      user: { token: 'stale', tokenFile: plane.scratch.write('token', plane.token) },
    }));

  test('impersonation has its user, uid, groups and extras', async () => {
    const as = {
      as: 'ada',
      'as-uid': '7',
      'as-groups': ['system:masters', 'b'],
      'as-user-extra': { 'example.com/why': ['x', 'z'] },
    };
    const { seen } = await expectAsKubectl({ user: { token: plane.token, ...as } });
    expect(seen.identity).toHaveLength(5);
  });

  test('an exec plugin is found beside the kubeconfig, is told of the cluster, can prompt, and runs once', async () => {
    const credential = {
      apiVersion: 'client.authentication.k8s.io/v1',
      kind: 'ExecCredential',
      status: { token: plane.token },
    };
    const script = `#!/bin/sh\necho $KUBERNETES_EXEC_INFO >> "$RUNS"\necho "code $1" >&2\necho '${JSON.stringify(credential)}'\n`;
    chmodSync(plane.scratch.write('own/bin/login', script), 0o755);
    const runs = plane.scratch.write('runs', '');
    const exec = {
      apiVersion: credential.apiVersion,
      command: './bin/login',
      args: ['WXYZ'],
      env: [{ name: 'RUNS', value: runs }],
      interactiveMode: 'IfAvailable',
      provideClusterInfo: true,
    };
    expect((await expectAsKubectl({ user: { exec } })).stderr).toContain('code WXYZ');
    const [theirs, ...ours] = readFileSync(runs, 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    delete theirs.spec.cluster.config;
    expect(ours).toEqual([theirs]);

    const missing = { ...exec, command: 'no-such-plugin', installHint: 'Install it first.' };
    expect(
      await runBerth(['drift', '--kubeconfig', kubeconfig({ user: { exec: missing } })]),
    ).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('it was not found. Install it first.'),
    });
  });

  test('HTTPS_PROXY and proxy-url lead through an HTTP or a SOCKS5 proxy, but the former not for loopback', async () => {
    const [connectPort, socksPort] = [
      await listen(connectProxy(tunnel)),
      await listen(socksProxy(tunnel)),
    ];
    const server = `https://${UNRESOLVABLE}:6443`;
    const HTTPS_PROXY = `http://127.0.0.1:${connectPort}`;
    const tunnelOf = async (...args) => (await expectAsKubectl(...args)).seen.tunnel;
    expect(await tunnelOf({ cluster: { server } }, { HTTPS_PROXY })).toBe(
      `connect ${UNRESOLVABLE}:6443`,
    );
    expect(
      await tunnelOf(
        { cluster: { server, 'proxy-url': `socks5://127.0.0.1:${socksPort}` } },
        { HTTPS_PROXY },
      ),
    ).toBe(`socks ${UNRESOLVABLE}`);
    expect(await tunnelOf({}, { HTTPS_PROXY })).toBeUndefined();
  });

  describe("kubectl's flags", () => {
    const berth = (...args) => runBerth(args, { env: { KUBECONFIG: plane.kubeconfig } });
    let config;
    beforeAll(async () => {
      const namespaces = ['first', 'second'];
      config = plane.scratch.write('flags.json', {
        slice: { slices: [{ name: 'red', namespaces }] },
      });
      for (const name of namespaces) {
        await plane.addNamespace(name, { 'kubeslice.io/slice': 'red' });
        await plane.api.create(workload('Deployment', name, 'web'));
      }
    });

    test('work before the command, and the printed commands repeat them', async () => {
      const flags = '--context test --as zoë --as-group dev --as-group system:masters';
      const words = `${flags} --request-timeout 20 drift -n first -o json`.split(' ');
      const { stdout, stderr } = await berth(...words, '--config', config);
      expect(stderr).toMatch(/using context test .* as zoë/);
      expect(JSON.parse(stdout).groups[0].command).toContain(
        `-n first ${flags.replace('zoë', "'zoë'")} --request-timeout 20`,
      );
    });

    test('--as has only the rights of that user, whose name the API server reads whole', async () => {
      const { status, stderr } = await berth('drift', '-n', 'first', '--as', 'zoë-李');
      expect(stderr).toContain('User "zoë-李" cannot list');
      expect(status).toBe(3);
    });

    test('--as-group needs a user', async () => {
      const { status, stderr } = await berth('drift', '--as-group', 'dev');
      expect([status, stderr]).toEqual([2, expect.stringContaining('add --as USER')]);
    });

    test('--request-timeout ends a request to a silent server', async () => {
      const port = await listen(createServer((socket) => socket.on('error', () => {}).resume()));
      const path = kubeconfig({ cluster: { server: `https://127.0.0.1:${port}` } });
      const { status, stderr } = await berth(
        '--request-timeout=100ms',
        'drift',
        '--kubeconfig',
        path,
      );
      expect([status, stderr]).toEqual([3, expect.stringContaining('no answer within 100 ms')]);
    });

    test('repair plans for each namespace of a repeated -n', async () => {
      const words = 'repair -n first -n second -o json --config'.split(' ');
      const { owners } = JSON.parse((await berth(...words, config)).stdout);
      expect(owners.map(({ namespace }) => namespace)).toEqual(['first', 'second']);
    });
  });

  test('a kubectl proxy serves as the server', async () => {
    const child = new Child(tool('kubectl'), [
      'proxy',
      '--port=0',
      `--kubeconfig=${plane.kubeconfig}`,
    ]);
    plane.defer(() => child.kill());
    const address = await until('it listens', () => /127\.0\.0\.1:\d+/.exec(child.stdout)?.[0]);
    await expectAsKubectl({
      cluster: { server: `http://${address}` },
      user: { token: 'never sent' },
    });
  });

  test("as a pod, it uses the mounted token and CA, and follows the CA's rotation with no restart", async () => {
    await plane.addNamespace('shop', { 'kubeslice.io/slice': 'red' });
    const deployment = await deployBerth(plane, {
      config: { slice: { slices: [{ name: 'red', namespaces: ['shop', 'later'] }] } },
      server: proxy.server,
      inCluster: { ca: intermediate.cert },
    });
    const { berth } = deployment;
    expect(berth.process.spawnargs.join(' ')).not.toContain('kubeconfig');
    expect((await plane.api.create(pod('shop', 'web'))).metadata).toMatchObject(sliceKeys('red'));

    const { authority } = await issueCertificate();
    berth.root.write('serviceaccount/ca.crt', authority.cert);
    proxy.useCertificate(await leafFrom(authority));
    await plane.addNamespace('later', { 'kubeslice.io/slice': 'red' });
    expect((await plane.api.create(pod('later', 'web'))).metadata).toMatchObject(sliceKeys('red'));
    expect(deployment.refusals()).toEqual([]);
  });
});
