import { runBerth } from '../support/berth.js';
import {
  INJECT,
  INJECTOR,
  meshedPod,
  reportingSlice,
  runningFor,
} from '../support/mesh-objects.js';
import { merged, namespace, operatorOwned, pod, slice, sliceKeys } from '../support/objects.js';

const on = (name) => ({ 'kubeslice.io/slice': name, ...INJECT });
const status = (items, ...args) =>
  runBerth(['status', '--state', '-', ...args], {
    input: JSON.stringify({ apiVersion: 'v1', kind: 'List', items }),
  });
const withKeys = (space, name) =>
  [{ metadata: sliceKeys('red') }, operatorOwned, runningFor(3600)].reduce(
    merged,
    pod(space, name),
  );
const gateway = (name, ...tunnels) => ({
  apiVersion: 'networking.kubeslice.io/v1beta1',
  kind: 'SliceGateway',
  metadata: { name, namespace: 'kubeslice-system' },
  spec: { sliceName: 'red' },
  status: {
    config: { sliceGatewayRemoteClusterId: name },
    gatewayPodStatus: tunnels.map((tunnelStatus) => ({ tunnelStatus })),
  },
});

const UNTIDY = [
  INJECTOR,
  namespace('shop', on('red')),
  namespace('lab', { 'kubeslice.io/slice': 'red' }),
  namespace('plain'),
  reportingSlice('red', ['shop', 'lab'], { 'shop/web': '10.1.0.1', 'shop/mute': '' }),
  meshedPod('shop', 'web', 'red'),
  meshedPod('shop', 'mute', 'red'),
  meshedPod('shop', 'stray', 'blue', operatorOwned),
  withKeys('lab', 'a'),
  withKeys('lab', 'b'),
  pod('plain', 'unrelated'),
  gateway('east', { TunnelState: 'UP' }, {}),
  gateway('west', { Status: 1 }, { TunnelState: 'UP' }),
];

describe('berth status, on a dump of a cluster', () => {
  test('has a row for each slice and namespace, and each problem once, the worst first', async () => {
    const { status: exit, stdout } = await status(UNTIDY);
    expect([exit, stdout.split('\n').slice(2).join('\n')]).toEqual([
      1,
      `SLICE  NAMESPACE  MODE     JOINED  WRONG-SLICE  NO-SIDECAR  NO-ADDRESS
red    lab        enforce  0       0            2           0
red    shop       enforce  1       1            0           1

no-sidecar: namespace/lab (2 pods)
  The mesh's injector skips namespace lab, so its pods get no sidecar for slice red. It needs kubeslice.io/inject=true.
  fix: Run kubectl label --overwrite namespace lab kubeslice.io/inject=true, and then berth repair -n lab.
wrong-slice: thing/a in shop (1 pod)
  Carries slice blue instead of red.
  fix: Run berth repair -n shop
no-address: pod/mute in shop (1 pod)
  It has its sidecar, and slice red reports no address for it.
  fix: Read the logs of its mesh containers, and check the slice's router and the mesh's manager in kubeslice-system.

tunnel Slice red has 1 of 2 tunnels down to cluster west (SliceGateway west).

Pods that need attention: 4 of 5.
`,
    ]);
  });

  test('-o wide lists the pods with their addresses, and -o json has the same facts', async () => {
    expect((await status(UNTIDY, '-o', 'wide')).stdout).toMatch(
      /^shop +web +red +joined +10.1.0.1$/m,
    );
    expect(
      JSON.parse((await status(UNTIDY, '-n', 'lab', '-o', 'json')).stdout).namespaces,
    ).toMatchObject([
      {
        namespace: 'lab',
        slice: 'red',
        mode: 'enforce',
        counts: { 'no-sidecar': 2 },
        problems: [
          { state: 'no-sidecar', owner: { kind: 'Namespace', name: 'lab' }, pods: ['a', 'b'] },
        ],
      },
    ]);
  });

  test("takes the configuration and the version from the dump's own installation", async () => {
    const labels = { 'app.kubernetes.io/name': 'berth', 'app.kubernetes.io/version': '9.9.9' };
    const annotations = { 'berth.dev/config-map': 'berth/berth' };
    const { status: exit, stdout } = await status([
      { ...INJECTOR, metadata: { name: 'berth', labels, annotations }, webhooks: [] },
      {
        apiVersion: 'v1',
        kind: 'ConfigMap',
        metadata: { name: 'berth', namespace: 'berth' },
        data: { 'config.yaml': 'slice: {slices: [{name: red, namespaces: [shop]}]}' },
      },
      namespace('shop', on('red')),
      withKeys('shop', 'a'),
      withKeys('shop', 'b'),
    ]);
    expect([exit, stdout.match(/Berth 9.9.9 is installed|No injector|2 with their keys/g)]).toEqual(
      [0, ['Berth 9.9.9 is installed', 'No injector', '2 with their keys']],
    );
  });

  test('--slice shows the pods elsewhere that still carry it', async () => {
    const moved = [
      namespace('shop', on('blue')),
      slice('blue', ['shop']),
      slice('red', []),
      meshedPod('shop', 'web', 'red'),
    ];
    expect(await status(moved, '--slice', 'red')).toMatchObject({
      status: 1,
      stdout: expect.stringContaining('wrong-slice: pod/web in shop'),
    });
  });

  test('a link that only the next pod would meet is a problem, and its remedy has both labels', async () => {
    expect(await status([INJECTOR, namespace('shop'), slice('red', ['shop'])])).toMatchObject({
      status: 1,
      stdout: expect.stringContaining('shop kubeslice.io/slice=red kubeslice.io/inject=true.'),
    });
  });

  test('fits a screen when hundreds of namespaces are healthy', async () => {
    const names = Array.from({ length: 300 }, (_, index) => `team-${index}`);
    const addresses = Object.fromEntries(
      names.map((name, index) => [`${name}/web`, `10.1.${index >> 8}.${index % 256}`]),
    );
    const { status: exit, stdout } = await status([
      INJECTOR,
      reportingSlice('red', names, addresses),
      ...names.flatMap((name) => [namespace(name, on('red')), meshedPod(name, 'web', 'red')]),
    ]);
    expect([exit, stdout.split('\n').length < 24]).toEqual([0, true]);
    expect(stdout).toMatch(/^red +\(300 namespaces\) +enforce +300$/m);
  });

  test("a pod's text cannot forge a line", async () => {
    const odd = meshedPod('shop', 'web\nPods: fine\u001b[2J', 'blue');
    const { stdout } = await status([namespace('shop', on('red')), slice('red', ['shop']), odd]);
    expect(stdout).toContain('web\\u000aPods: fine\\u001b[2J');
  });

  test.each([
    [['-n', 'shpo'], 'there is no namespace "shpo"'],
    [['--slice', 'rde'], 'there is no slice "rde"'],
    [['--wait', '1m'], 'cannot be used with'],
  ])('%j is refused, and does not pass for healthy', async (args, cause) => {
    expect(await status(UNTIDY, ...args)).toMatchObject({
      status: 2,
      stderr: expect.stringContaining(cause),
    });
  });

  test('so is a dump that has pods and lacks their namespace', async () => {
    expect(await status([meshedPod('shop', 'web', 'red')])).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('Namespace shop'),
    });
  });

  test('drift refuses such a dump too', async () => {
    const input = JSON.stringify(meshedPod('shop', 'web', 'red'));
    expect(await runBerth(['drift', '-A', '--state', '-'], { input })).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('Namespace shop'),
    });
  });
});
