import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { applyPatch as applyDiff } from 'diff';
import { parseAllDocuments } from 'yaml';
import { applyPatch, MAIN, runBerth } from '../support/berth.js';
import {
  job,
  merged,
  namespace,
  node,
  pod,
  slice,
  sliceKeys,
  workload,
} from '../support/objects.js';
import { run, succeed } from '../support/processes.js';
import { Scratch } from '../support/scratch.js';
import { describeWith, tool } from '../support/tools.js';

const scratch = new Scratch();
afterAll(() => scratch.remove());

const list = (...items) => ({ apiVersion: 'v1', kind: 'List', items });
const ZONE = 'topology.kubernetes.io/zone';
const ENRICHED = { metadata: { labels: { 'enrichment.kubedoop.dev/enable': 'true' } } };
const state = scratch.write(
  'state.json',
  list(
    namespace('shop', {
      'kubeslice.io/slice': 'red',
      'berth.dev/enrichment': 'enabled',
      'berth.dev/volume-topology': 'enabled',
    }),
    namespace('plain'),
    slice('red', ['shop']),
    node('worker', { status: { addresses: [{ type: 'InternalIP', address: '192.0.2.7' }] } }),
    {
      apiVersion: 'v1',
      kind: 'PersistentVolumeClaim',
      metadata: {
        name: 'data-db-1',
        namespace: 'shop',
        annotations: { 'pv.kubernetes.io/bind-completed': 'yes' },
      },
      spec: { volumeName: 'disk' },
      status: { phase: 'Bound' },
    },
    {
      apiVersion: 'v1',
      kind: 'PersistentVolume',
      metadata: { name: 'disk' },
      spec: {
        nodeAffinity: {
          required: {
            nodeSelectorTerms: [
              { matchExpressions: [{ key: ZONE, operator: 'In', values: ['zone-b'] }] },
            ],
          },
        },
      },
    },
  ),
);

/** Runs a command over the state, with `input` on standard input. */
const berth = (command, input, ...args) =>
  runBerth([command, '-f', '-', '--state', state, ...args], {
    input: typeof input === 'string' ? input : JSON.stringify(input),
  });
const json = async (...args) => JSON.parse((await berth(...args, '-o', 'json')).stdout);

const MANIFESTS = `# Source: shop/service.yaml
kind:   Service
apiVersion: v1
metadata: {name: web}
spec: {ports: [{port: 0x50}]}
---
# Only a comment.
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web # the front end
  labels: &labels
    app: web
spec:
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels:
        <<: *labels
      annotations:
    spec:
      automountServiceAccountToken: no
      activeDeadlineSeconds: 9007199254740993
      volumes:
      - {name: keys, secret: {secretName: keys, defaultMode: 0644}}
`;

const MUTATED = MANIFESTS.replace('    app: web\n', '$&    kubeslice.io/slice: red\n')
  .replace('matchLabels: *labels', 'matchLabels: {"app": "web"}')
  .replace(
    '<<: *labels\n',
    '<<: {"app": "web"}\n        kubeslice.io/pod-type: app\n        kubeslice.io/slice: red\n',
  )
  .replace(
    'annotations:\n',
    `$&        kubeslice.io/status: injected
        ns.networkservicemesh.io: vl3-service-red
        networkservicemesh.io: kernel://vl3-service-red/nsm0\n`,
  );

describe('mutate', () => {
  test('adds its keys, leaves every other character, and changes nothing the second time', async () => {
    expect(await berth('mutate', MANIFESTS, '-n', 'shop')).toEqual({
      status: 0,
      stdout: MUTATED,
      stderr: '',
    });
    expect((await berth('mutate', MUTATED, '-n', 'shop')).stdout).toBe(MUTATED);
  });

  test('prints the same change as JSON, as patches and as a diff', async () => {
    const [asJson, asPatch, asDiff] = await Promise.all(
      ['json', 'patch', 'diff'].map(
        async (form) => (await berth('mutate', MANIFESTS, '-n', 'shop', '-o', form)).stdout,
      ),
    );
    expect(asJson).toContain('"activeDeadlineSeconds": 9007199254740993');
    expect(applyDiff(MANIFESTS, asDiff)).toBe(MUTATED);
    const originals = (await json('mutate', MANIFESTS, '-n', 'plain')).items;
    const patches = asPatch
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect(originals.map((object, index) => applyPatch(object, patches[index]))).toEqual(
      JSON.parse(asJson).items,
    );
  });

  test('joins JSON and YAML files into one stream, and keeps a List a List', async () => {
    scratch.write('mixed/a.json', list(pod('shop', 'a'), pod('plain', 'b')));
    scratch.write('mixed/b.yaml', 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}');
    const { stdout } = await runBerth([
      'mutate',
      '-f',
      join(scratch.path, 'mixed'),
      '--state',
      state,
    ]);
    expect(parseAllDocuments(stdout).map((document) => document.toJS())).toMatchObject([
      list({ metadata: sliceKeys('red') }, pod('plain', 'b')),
      { kind: 'ConfigMap' },
    ]);
  });

  test('counts the input as state', async () => {
    const input = JSON.stringify(
      list(
        pod('new', 'web'),
        namespace('new', { 'kubeslice.io/slice': 'blue' }),
        slice('blue', ['new']),
      ),
    );
    const { stdout } = await runBerth(['mutate', '-f', '-', '--offline', '-o', 'json'], { input });
    expect(JSON.parse(stdout).items[0].metadata).toMatchObject(sliceKeys('blue'));
  });

  test('--node shows what a pod gets on being bound, even before it has a name', async () => {
    const input = list(
      pod('shop', undefined, merged(ENRICHED, { metadata: { generateName: 'web-' } })),
    );
    const address = async (...args) =>
      (await json('mutate', input, ...args)).items[0].metadata.annotations[
        'enrichment.kubedoop.dev/node-address'
      ];
    expect([await address(), await address('--node', 'worker')]).toEqual([undefined, '192.0.2.7']);
  });

  test("pins a pod to its disk's zone inside the pod's own term, and only once", async () => {
    const input = `apiVersion: v1
kind: Pod
metadata: {name: db-1, namespace: shop}
spec:
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
        - matchExpressions:
          - {key: ssd, operator: Exists} # fast disks
  volumes:
  - {name: data, persistentVolumeClaim: {claimName: data-db-1}}
`;
    const { stdout, stderr } = await berth('mutate', input);
    expect(stderr).toBe('');
    expect(stdout).toContain(`          - {key: ssd, operator: Exists} # fast disks
          - key: ${ZONE}
            operator: In
            values:
              - zone-b
  volumes:`);
    expect((await berth('mutate', stdout)).stdout).toBe(stdout);
  });

  test('says which namespace it assumed, and gives each warning once', async () => {
    const { status, stderr } = await berth(
      'mutate',
      list(...['a', 'b'].map((name) => workload('Deployment', undefined, name))),
    );
    expect([status, stderr]).toEqual([
      0,
      'berth: assuming namespace default for deployment/a, deployment/b; pass -n for another\n' +
        'berth: warning: deployment/a, deployment/b: slice (namespace-not-found): Namespace default was not found.\n',
    ]);
  });

  test('over files, loads neither the server nor the Kubernetes client', async () => {
    const loader = scratch.write(
      'loader.mjs',
      `export function resolve(specifier, context, next) {
        if (/^(fastify|pino|prom-client|selfsigned|@kubernetes)/.test(specifier)) throw new Error(specifier);
        return next(specifier, context);
      }`,
    );
    const env = { NODE_OPTIONS: `--no-warnings --experimental-loader=${pathToFileURL(loader)}` };
    const input = JSON.stringify(pod('shop', 'web'));
    expect(await runBerth(['mutate', '-f', '-', '--state', state], { env, input })).toMatchObject({
      status: 0,
      stderr: '',
    });
  });

  test('a reader that leaves early is no failure', async () => {
    const large = scratch.write(
      'large.json',
      list(...Array.from({ length: 1000 }, (_, n) => pod('shop', `p${n}`))),
    );
    const script = 'set -o pipefail; "$0" "$1" mutate -f "$2" --state "$3" -o json | head -1';
    expect(await run('bash', ['-c', script, process.execPath, MAIN, large, state])).toEqual({
      status: 0,
      stdout: '{\n',
      stderr: '',
    });
  });
});

describeWith('mutate beside kubectl', ['kubectl'], () => {
  test('both read awkward values alike, before and after', async () => {
    const values = [
      'yes',
      'N',
      'oFF',
      '0644',
      '089',
      '0o17',
      '0X1F',
      '1_000',
      '+_1',
      '1e3',
      '1.',
      '12e4567',
      '1:30',
      '2024-01-01',
      '~',
      '=',
      '!!binary aGk=',
      '9223372036854775807',
      '"yes"',
      '"0644"',
      '{on: 1, a: 1, a: 2}',
      '{a: 2, <<: {a: 1}}',
      '[\na,\nb]',
    ];
    const input = `apiVersion: v1\nkind: Pod\nmetadata: {name: p, namespace: shop}\nspec:\n${values.map((value, n) => `  k${n}: ${value}\n`).join('')}`;
    const specOf = async (text) => {
      const { stdout } = await succeed(
        tool('kubectl'),
        ['label', '--local', '-f', '-', 'a=b', '-o', 'json'],
        { input: text },
      );
      return JSON.parse(stdout).spec;
    };
    const asJson = (await berth('mutate', input, '-o', 'json')).stdout;
    const expected = await specOf(input);
    expect(JSON.parse(asJson).items[0].spec).toEqual(expected);
    expect(await specOf((await berth('mutate', input)).stdout)).toEqual(expected);
    expect(await specOf((await berth('mutate', asJson)).stdout)).toEqual(expected);
  });
});

describe('explain', () => {
  const verdict = (report, name) => report.features.find(({ feature }) => feature === name);

  test('marks the check that decided, and says how to change the outcome', async () => {
    const { stdout } = await berth('explain', pod('plain', 'web'), '--verbose');
    expect(stdout).toContain(`Pod plain/web
  slice: leaves it alone (namespace-not-opted-in)
    yes the feature handles this kind
    yes the pod is not a mirror pod
    yes namespace plain is not in excludeNamespaces
    yes the pod has no exclude label
    yes namespace plain exists
    no  namespace plain has the label kubeslice.io/slice  <- decided
    => Namespace plain has no label kubeslice.io/slice.
    To change this: kubectl label --overwrite namespace plain kubeslice.io/slice=<name>
`);
  });

  test("covers a CronJob's pods, and their binding", async () => {
    const template = job('shop', 'x', { spec: { template: ENRICHED } });
    const cronJob = { ...job('shop', 'nightly'), kind: 'CronJob', spec: { jobTemplate: template } };
    const [report] = (await json('explain', cronJob, '--node', 'worker')).objects;
    expect(verdict(report, 'slice').reason).toBe('unsupported-kind');
    expect(verdict(report.pods[0], 'slice').result).toBe('patched');
    expect(verdict(report.pods[0].binding, 'enrichment').message).toContain('192.0.2.7');
  });

  test("covers each of a StatefulSet's pods with its own disks", async () => {
    const spec = { replicas: 2, volumeClaimTemplates: [{ metadata: { name: 'data' } }] };
    const [{ pods }] = (await json('explain', workload('StatefulSet', 'shop', 'db', { spec })))
      .objects;
    const [first, second] = pods.map((report) => verdict(report, 'volume-topology'));
    expect(first).toMatchObject({ result: 'skipped', warnings: [] });
    expect(JSON.stringify(second.patch)).toContain('zone-b');
  });

  test('keeps what a stored pod has apart from what would happen now', async () => {
    const stored = scratch.write(
      'stored.json',
      pod('shop', 'old', { metadata: { labels: { app: 'old' } }, status: { phase: 'Running' } }),
    );
    const { stdout } = await runBerth([
      'explain',
      'po',
      'old',
      '--verbose',
      '-n',
      'shop',
      '--state',
      state,
      '--state',
      stored,
    ]);
    const [has, would] = stdout.split('If it were created now');
    expect(has).toMatch(
      /As stored\n +phase: Running\n +labels:\n +app=old\n[^]*slice-missing[^]*fix: .*kubectl replace --force/,
    );
    expect(would).toContain('slice: changes it (injected)');
  });
});

describe('drift', () => {
  test('exits with 1 and a table, or with 0 and nothing', async () => {
    const objects = scratch.write('drifted.json', workload('Deployment', 'shop', 'web'));
    const drift = (...args) => runBerth(['drift', '--state', state, '--state', objects, ...args]);
    expect(await drift('-A')).toMatchObject({
      status: 1,
      stdout: `NAMESPACE  OWNER           OBJECT          FEATURE  REASON         MESSAGE
shop       deployment/web  deployment/web  slice    slice-missing  Is not on slice red.
  fix: berth repair deployment/web -n shop --yes\n`,
    });
    expect(await drift('-n=plain')).toMatchObject({ status: 0, stdout: '' });
  });

  test('takes objects and a selector, and previews Helm values', async () => {
    const objects = scratch.write(
      'two.json',
      ['web', 'db'].map((name) => JSON.stringify(workload('Deployment', 'shop', name))).join('\n'),
    );
    const drift = (...args) =>
      runBerth(['drift', '-n', 'shop', '--state', state, '--state', objects, ...args]);
    const owners = async (...args) =>
      JSON.parse((await drift('-o=json', ...args)).stdout).groups.map(({ owner }) => owner.name);
    const values = scratch.write('values.json', { config: { slice: { templates: false } } });
    expect(
      await Promise.all([
        owners('deploy', 'web'),
        owners('-l', 'app!=web'),
        owners('--values', values),
      ]),
    ).toEqual([['web'], ['db'], []]);
    expect((await drift('--values', values)).stderr).toContain('webhooks selectors is not taken');
    for (const [args, message] of [
      [['deploy/typo'], 'has no deploy/typo'],
      [['-l', 'app=typo'], 'selects no workload'],
    ])
      expect(await drift(...args)).toMatchObject({
        status: 2,
        stderr: expect.stringContaining(message),
      });
  });
});

describe('on a terminal', () => {
  const pretend = scratch.write(
    'terminal.mjs',
    'process.stdout.isTTY = process.stderr.isTTY = true;',
  );
  const env = { NODE_OPTIONS: `--import=${pathToFileURL(pretend)}`, TERM: 'xterm', NO_COLOR: '' };

  test('the diff has colour, unless NO_COLOR is set', async () => {
    const diff = async (more) =>
      (
        await runBerth(['mutate', '-f', '-', '--state', state, '-n', 'shop', '-o', 'diff'], {
          input: MANIFESTS,
          env: { ...env, ...more },
        })
      ).stdout;
    expect(await diff({})).toContain('\x1b[32m+    kubeslice.io/slice: red');
    expect(await diff({ NO_COLOR: '1' })).not.toContain('\x1b');
  });

  test('drift shows its progress', async () => {
    expect((await runBerth(['drift', '-A', '--state', state], { env })).stderr).toContain(
      '\r\x1b[KReading pods',
    );
  });
});

test.each(
  [
    [
      ['mutate', '-f', '-', '--offline'],
      `${MANIFESTS}---\nmetadata: {}`,
      'stdin:29: the object has no kind',
    ],
    [['mutate', '-f', '-', '--state', '-'], '', 'standard input (-) can be read only once'],
    [
      ['mutate', '-f', '-', '--state', state, '--node', 'typo'],
      MANIFESTS,
      'there is no Node "typo"',
    ],
    [['mutate', '-f', '-'], MANIFESTS, 'there is no kubeconfig at /nonexistent/kubeconfig'],
    [['mutate', '-f', '-', '--offline', '--context', 'prod'], '', 'cannot be used with'],
    [['explain', '--offline'], '', 'either -f FILE or an object'],
    [['explain', 'web.yaml', '--offline'], '', 'for a file, use -f'],
    [
      ['explain', 'deploy/gone', '--state', state],
      '',
      'there is no Deployment "gone" in namespace default',
    ],
    [['drift', '-n', 'typo', '--state', state], '', 'there is no namespace "typo"'],
    [['drift', '--state', '-'], 'a: [', 'stdin:1: '],
  ].map(([args, input, message]) => [message, args, input]),
)('exits with 2 and no output: %s', async (message, args, input) => {
  expect(await runBerth(args, { input })).toEqual({
    status: 2,
    stdout: '',
    stderr: expect.stringContaining(message),
  });
});

test.each(['mutate', 'explain', 'drift'])('%s --help has examples', async (command) => {
  expect(await runBerth([command, '--help'])).toMatchObject({
    status: 0,
    stdout: expect.stringContaining(`Examples:\n  berth ${command}`),
  });
});

test('JSON that would not fit in a small heap is refused at a stated limit', async () => {
  const bomb = (count) =>
    scratch.write('bomb.json', `{"kind":"List","items":[${'{},'.repeat(count)}{}]}`);
  const mutate = (file) =>
    runBerth(['mutate', '--offline', '-f', file], {
      env: { NODE_OPTIONS: '--max-old-space-size=384' },
    });
  expect(await mutate(bomb(10_000_000))).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('more values than the limit of 5000000'),
  });
  expect(await mutate(bomb(2_499_000))).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('has no kind'),
  });
});
