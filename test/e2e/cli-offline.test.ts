import { join } from 'node:path';
import { MAIN, runBerth } from '../support/berth.js';
import { merged, namespace, pod, sliceKeys, workload } from '../support/objects.js';
import { run } from '../support/processes.js';
import { ROOT, Scratch } from '../support/scratch.js';
import { describeWith } from '../support/tools.js';

const scratch = new Scratch();
afterAll(() => scratch.remove());
const list = (...items) => ({ apiVersion: 'v1', kind: 'List', items });
const SPACES = [
  namespace('shop', { 'kubeslice.io/slice': 'red' }),
  namespace('typo', { 'kubeslice.io/slice': 'rde' }),
];
const state = scratch.write('state.json', list(...SPACES));
const configOf = (mode) =>
  scratch.write(`${mode}.json`, {
    slice: { mode, slices: [{ name: 'red', namespaces: ['shop'] }] },
  });
const berth = (command, object, ...args) =>
  runBerth([command, '-f', '-', '--state', state, '--config', configOf('enforce'), ...args], {
    input: JSON.stringify(object),
  });

describe('validate', () => {
  const validate = (flag, ...texts) =>
    runBerth([
      'validate',
      flag,
      ...texts.map((text, index) => scratch.write(`f${index}.yaml`, text)),
    ]);

  test('warns, with the line, of what is legal but surely wrong', async () => {
    const text =
      'slice:\n  slices:\n  - {name: red, namespaces: [shop]}\n  - name: blue\n    namespaces:\n    - shop\n    - kube-system\n';
    const { status, stderr } = await validate('--config', text);
    expect(status).toBe(0);
    expect(stderr).toMatch(
      /f0.yaml:6: slice.slices\[1\].namespaces\[0\]: shop is in slice red too[^]*f0.yaml:7: .*in excludeNamespaces/,
    );
  });

  test('merges values as Helm does: maps deeply, lists whole, and null removes', async () => {
    const base =
      'config:\n  loadAware: {enabled: true, hysteresis: 70}\n  slice:\n    slices: [{name: a, namespaces: [x]}, {name: a}]\n';
    const mended =
      'config:\n  loadAware: {hysteresis: null}\n  slice: {slices: [{name: a, namespaces: [x]}]}\n';
    expect(await validate('--values', base, mended)).toMatchObject({
      status: 0,
      stderr: 'berth: valid\n',
    });
    expect(await validate('--values', base, 'replicas: 3\n')).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(
        /f0.yaml:4: config.slice.slices\[1\].name: slice "a" is listed twice/,
      ),
    });
  });

  test.each([
    [
      'replicas: 1\nreplcas: 2\n',
      /f0.yaml:2: replcas: unknown key; the nearest valid key is "replicas"/,
    ],
    [
      'webhooks:\n  slicePods:\n    failurePolicy: fail\n',
      /f0.yaml:3: webhooks.slicePods.failurePolicy: must be Fail or Ignore/,
    ],
    ['config:\n  slice:\n    mode: on\n', /f0.yaml:3: config.slice.mode: must be enforce or audit/],
    ['- a\n', /f0.yaml:1: Helm values must be a map/],
  ])('refuses the values %j', async (text, message) => {
    expect(await validate('--values', text)).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(message),
    });
  });

  test('knows the settings that the chart fills in', async () => {
    const values = {
      config: {
        dns: {
          enabled: true,
          provider: 'rfc2136',
          ownerId: 'a',
          zones: ['example.com'],
          rfc2136: { host: 'ns.example.com', tsigKeyName: 'k' },
        },
      },
    };
    expect((await validate('--values', values)).status).toBe(2);
    expect((await validate('--values', values, 'dns: {tsigSecret: {name: tsig}}')).stderr).toBe(
      'berth: valid\n',
    );
  });

  test('Helm values given as a configuration, and a kustomization given as manifests, get the right command', async () => {
    expect((await validate('--config', 'image:\n  tag: a\n')).stderr).toContain(
      'berth validate --values',
    );
    const folder = join(scratch.write('overlay/kustomization.yaml', 'resources: [a.yaml]\n'), '..');
    expect((await runBerth(['mutate', '--offline', '-f', folder])).stderr).toContain(
      `kubectl kustomize ${folder} | berth mutate -f -`,
    );
  });
});

test.each(['mutate', 'explain'])(
  '%s --strict exits 1 on a warning, with its output as usual',
  async (command) => {
    const [fine, lax, strict] = await Promise.all([
      berth(command, pod('shop', 'web'), '--strict'),
      berth(command, pod('typo', 'web')),
      berth(command, pod('typo', 'web'), '--strict'),
    ]);
    expect([fine.status, lax.status, strict.status, strict.stdout]).toEqual([0, 0, 1, lax.stdout]);
  },
);

test('--enforce previews past audit mode', async () => {
  const preview = async (...args) =>
    JSON.parse(
      (
        await berth(
          'mutate',
          pod('shop', 'web'),
          '-o',
          'json',
          '--config',
          configOf('audit'),
          ...args,
        )
      ).stdout,
    ).items[0];
  expect(await preview()).toEqual(pod('shop', 'web'));
  expect(await preview('--enforce')).toEqual(pod('shop', 'web', { metadata: sliceKeys('red') }));
});

describe('explain by default', () => {
  const kafka = (...args) =>
    runBerth(
      [
        'explain',
        '-f',
        'manifests/examples/workloads/kafka.yaml',
        '--state',
        'manifests/examples',
        ...args,
      ],
      { cwd: ROOT },
    );

  test('leads with the answer, the deciding check and the remedy', async () => {
    const { stdout } = await berth('explain', workload('Deployment', 'typo', 'web'));
    expect(stdout.slice(0, stdout.indexOf('\n\n') + 1)).toBe(`Deployment typo/web
  slice: leaves it alone (slice-not-found): Slice "rde" does not exist, or has no status.sliceConfig yet.
    no  slice rde exists
    To change this: Correct the namespace's label, create the Slice, or add it to slice.slices.
  Would create Pod web-*
    The namespace has not opted in to enrichment, volume-topology.
`);
  });

  test('fits the Kafka example on a screen, and says that its pods will be enriched', async () => {
    const { stdout } = await kafka();
    expect(stdout.split('\n').length).toBeLessThanOrEqual(40);
    expect(stdout).toContain('enrichment: changes it when it gets a node');
    expect(
      (await kafka('--feature', 'enrichment')).stdout.match(
        /Would create Pod.*|slice:|volume-topology:/g,
      ),
    ).toEqual(['Would create Pod kafka-0, kafka-1, kafka-2']);
  });

  test('says of a kind with no pod template that its pods will still be judged', async () => {
    const kafka = { apiVersion: 'kafka.strimzi.io/v1', kind: 'Kafka', metadata: { name: 'bus' } };
    expect((await berth('explain', kafka)).stdout).toContain(
      'Any pods that it creates will still be judged',
    );
  });
});

test.each([['drift'], ['explain', 'pod/web'], ['explain', 'pod/web', '--verbose']])(
  'in %s, text from the cluster cannot forge a line or reach the terminal',
  async (...command) => {
    const forged = {
      annotations: {
        'ns.networkservicemesh.io': 'vl3-service-x\n  fix: echo X\x1b[2J\u009b\u202e',
      },
    };
    const stored = scratch.write(
      'forged.json',
      list(merged(pod('shop', 'web'), { metadata: forged })),
    );
    const { stdout } = await runBerth([
      ...command,
      '-n',
      'shop',
      '--state',
      state,
      '--state',
      stored,
      '--config',
      configOf('enforce'),
    ]);
    expect(stdout).toContain('x\\u000a  fix: echo X\\u001b[2J\\u009b\\u202e');
    expect(stdout).not.toMatch(/^\s*fix: echo|[^\n -~]/m);
  },
);

describeWith('with a full disk', ['linux'], () => {
  const redirected = (redirection, ...args) =>
    run('sh', ['-c', `"$@" ${redirection}`, 'sh', process.execPath, MAIN, ...args], {
      input: JSON.stringify(pod('shop', 'web')),
    });

  test('a command exits 3, with one line if it can say anything', async () => {
    expect((await redirected('2>/dev/full', 'drift', '-A', '--state', state)).status).toBe(3);
    expect(
      await redirected(
        '>/dev/full',
        'mutate',
        '-f',
        '-',
        '--state',
        state,
        '--config',
        configOf('enforce'),
      ),
    ).toMatchObject({
      status: 3,
      stderr: expect.stringMatching(/^berth: cannot write the output: ENOSPC.*\n$/),
    });
  });
});
