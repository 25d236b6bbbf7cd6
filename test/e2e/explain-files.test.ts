import { runBerth } from '../support/berth.js';
import {
  INJECT,
  INJECTOR,
  meshedPod,
  reportingSlice,
  runningFor,
  sidecarFor,
} from '../support/mesh-objects.js';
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
import { Scratch } from '../support/scratch.js';

const scratch = new Scratch();
afterAll(() => scratch.remove());

const on = (name) => ({ 'kubeslice.io/slice': name, ...INJECT });
const running = (space, name, ...more) =>
  [runningFor(3600), ...more].reduce(merged, pod(space, name));
const withKeys = (space, name) => running(space, name, { metadata: sliceKeys('red') });
const ofWeb = { metadata: { labels: { app: 'web' } } };
const stateFile = (name, items) =>
  scratch.write(`${name}.json`, { apiVersion: 'v1', kind: 'List', items });

const CLUSTER = [
  namespace('shop', on('red')),
  namespace('calm', on('red')),
  namespace('skipped', { 'kubeslice.io/slice': 'red' }),
  namespace('lapsed', { 'kubeslice.io/slice': 'red' }),
  namespace('unlisted', on('red')),
  namespace('unlabelled'),
  namespace('moved', on('blue')),
  namespace('left'),
  namespace('plain'),
  reportingSlice('red', ['shop', 'calm', 'skipped', 'lapsed', 'unlabelled', 'future'], {
    'shop/web-1': '10.1.0.1',
    'calm/web': '10.1.0.2',
    'lapsed/web': '10.1.0.3',
  }),
  slice('blue', ['moved']),
  merged(workload('Deployment', 'shop', 'web'), {
    spec: { template: { metadata: sliceKeys('red') } },
  }),
  meshedPod('shop', 'web-1', 'red', ofWeb),
  meshedPod('shop', 'web-2', 'red', ofWeb),
  meshedPod('calm', 'web', 'red'),
  meshedPod('calm', 'fresh', 'red', runningFor(1)),
  running('calm', 'apart', { metadata: { labels: { 'kubeslice.io/exclude': 'true' } } }),
  meshedPod('lapsed', 'web', 'red'),
  running('shop', 'missed'),
  withKeys('shop', 'bare'),
  withKeys('skipped', 'web'),
  running('skipped', 'keyless'),
  running('unlisted', 'web'),
  running('unlabelled', 'web'),
  meshedPod('moved', 'web', 'red'),
  meshedPod('moved', 'settled', 'blue'),
  running('left', 'web', sidecarFor('red')),
  running('plain', 'web'),
];
const meshed = stateFile('meshed', [INJECTOR, ...CLUSTER]);
const meshless = stateFile('meshless', [
  namespace('shop', { 'kubeslice.io/slice': 'red' }),
  slice('red', ['shop']),
  withKeys('shop', 'web'),
]);

const explain = (...args) => runBerth(['explain', '--strict', '--state', meshed, ...args]);
const explainFile = (object, state = meshed, ...args) =>
  runBerth(['explain', '--strict', '--state', state, '-f', '-', ...args], {
    input: JSON.stringify(object),
  });
const objectIn = ({ stdout }) => JSON.parse(stdout).objects[0];
const sliceReportOf = ({ features }) => features.find(({ feature }) => feature === 'slice');

describe('a stored pod', () => {
  let status;
  beforeAll(async () => {
    status = JSON.parse((await runBerth(['status', '--state', meshed, '-o', 'json'])).stdout);
  });

  test('that is on its slice is followed to its address', async () => {
    const { status: exit, stdout } = await explain('pod/web', '-n', 'calm');
    expect([exit, stdout.split('\n').slice(0, 8).join('\n')]).toEqual([
      0,
      `Pod calm/web
  joined (slice red): web at 10.1.0.2
    yes namespace calm is labelled for slice red
    yes slice red lists namespace calm
    yes it has the keys of slice red
    yes the mesh's injector selects it
    yes it has a sidecar for slice red
    yes it has an address on slice red`,
    ]);
    expect(
      sliceReportOf(objectIn(await explain('pod/web', '-n', 'calm', '-o', 'json'))),
    ).toMatchObject({ slice: 'red', state: 'joined', address: '10.1.0.2' });
  });

  test.each([
    ['unlabelled', 'web', 'missed', 'namespace unlabelled is labelled for slice red'],
    ['unlisted', 'web', 'missed', 'slice red lists namespace unlisted'],
    ['shop', 'missed', 'missed', 'it has the keys of slice red'],
    ['skipped', 'web', 'no-sidecar', "the mesh's injector selects it"],
    ['skipped', 'keyless', 'missed', "the mesh's injector selects it"],
    ['shop', 'bare', 'no-sidecar', 'it has a sidecar for slice red'],
    ['shop', 'web-2', 'no-address', 'it has an address on slice red'],
    ['moved', 'web', 'wrong-slice', 'its keys and its sidecar are for slice blue alone'],
    ['left', 'web', 'still-connected', 'it has nothing left of slice red'],
  ])('%s/%s is %s, and its chain stops where status does', async (space, name, state, text) => {
    const result = await explain(`pod/${name}`, '-n', space, '-o', 'json');
    const report = objectIn(result);
    const { links, problem } = report.chains[0];
    const { reason, message, remedy } = status.namespaces
      .filter((row) => row.namespace === space)
      .flatMap(({ problems }) => problems)
      .find(({ pods }) => pods.includes(name));
    expect([result.status, sliceReportOf(report).state]).toEqual([1, state]);
    expect(links.slice(links.findIndex(({ holds }) => holds === false))).toEqual([
      { text, holds: false },
    ]);
    expect(problem).toEqual({ reason, message, remedy });
    expect(report.stored.drift[0].findings).toMatchObject([{ reason, message }]);
  });

  test('is not said to have keys that it lacks', async () => {
    expect((await explain('pod/keyless', '-n', 'skipped')).stdout).not.toContain(
      'yes it has the keys',
    );
  });

  test.each([
    ['calm', 'fresh', 'joining'],
    ['calm', 'apart', 'excluded'],
    ['plain', 'web', 'excluded'],
    ['moved', 'settled', 'injected'],
  ])('%s/%s is %s, which is no broken link', async (space, name, state) => {
    const result = await explain(`pod/${name}`, '-n', space, '-o', 'json');
    expect([result.status, sliceReportOf(objectIn(result)).state]).toEqual([0, state]);
  });

  test('that has joined is told when its replacement would not', async () => {
    expect(await explain('pod/web', '-n', 'lapsed')).toMatchObject({
      status: 1,
      stdout: expect.stringMatching(/joined \(slice red\).*A new pod would not join slice red/s),
    });
  });

  test('is followed as far as its keys where there is no mesh', async () => {
    expect(
      await runBerth(['explain', '--strict', 'pod/web', '-n', 'shop', '--state', meshless]),
    ).toMatchObject({
      status: 0,
      stdout: expect.stringMatching(/injected \(slice red\).*keys of slice red\n +no injector/s),
    });
  });
});

test("a stored workload has a chain for each way in which its pods fare, and not for others' pods", async () => {
  const { stdout } = await explain('deploy/web', '-n', 'shop');
  expect(stdout.match(/\S+ \(slice red\).*/g)).toEqual([
    'joined (slice red): web-1 at 10.1.0.1',
    'no-address (slice red): web-2',
  ]);
});

describe('a manifest', () => {
  const web = (space) => workload('Deployment', space, 'web');

  test('is told what a new pod would get, and has no state', async () => {
    expect(await explainFile(web('calm'))).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('A new pod would get the keys and sidecar of slice red'),
    });
    const report = sliceReportOf(
      objectIn(await explainFile(pod('calm', 'x'), meshed, '-o', 'json')),
    );
    expect([report.slice, report.state]).toEqual(['red', undefined]);
  });

  test.each([
    ['skipped', 'kubectl label --overwrite namespace skipped kubeslice.io/inject=true'],
    ['unlabelled', 'kubectl label namespace unlabelled kubeslice.io/slice=red'],
  ])('in namespace %s fails --strict, with the remedy', async (space, remedy) => {
    expect(await explainFile(web(space))).toMatchObject({
      status: 1,
      stdout: expect.stringContaining(remedy),
    });
  });

  test("passes --strict for another feature, whatever its slice's chain", async () => {
    expect((await explainFile(web('skipped'), meshed, '--feature', 'enrichment')).status).toBe(0);
  });

  test('in audit mode is told that it would get no keys', async () => {
    const config = scratch.write('audit.yaml', 'slice: {mode: audit}');
    expect((await explainFile(web('calm'), meshed, '--config', config)).stdout).toMatch(
      /no {2}it gets the keys of slice red\n +Berth only audits here/,
    );
  });
});

describe('a Job', () => {
  const once = (space, template = {}) => job(space, 'once', { spec: { template } });
  const cronJob = (space) => ({
    apiVersion: 'batch/v1',
    kind: 'CronJob',
    metadata: { namespace: space, name: 'nightly' },
    spec: { jobTemplate: { spec: once(space).spec } },
  });

  test.each([once('shop'), cronJob('shop')])(
    'or the like ($kind) is warned that its sidecar never exits, with the way out',
    async (object) => {
      expect(await explainFile(object)).toMatchObject({
        status: 1,
        stdout: expect.stringMatching(/sidecar-never-exits.*kubeslice.io\/exclude=true.*is done\./),
      });
    },
  );

  test.each([
    ['there is no mesh', once('shop'), meshless],
    ['it is on no slice', once('plain'), meshed],
    [
      'it is excluded',
      once('shop', { metadata: { labels: { 'kubeslice.io/exclude': 'true' } } }),
      meshed,
    ],
    ['it can stop the sidecar', once('shop', { spec: { shareProcessNamespace: true } }), meshed],
  ])('draws no warning if %s', async (_, object, state) => {
    expect((await explainFile(object, state)).status).toBe(0);
  });
});

describe('a namespace', () => {
  test.each([
    ['calm', 0, /joined \(slice red\): web at 10.1.0.2.*joining.*excluded/s],
    ['plain', 0, /namespace plain has no label kubeslice.io\/slice/],
    ['skipped', 1, /no {2}the mesh's injector selects it.*kubeslice.io\/inject=true/s],
    ['lapsed', 1, /A new pod would not join slice red/],
    ['left', 1, /still-connected \(slice red\): web/],
  ])('%s exits %d with --strict', async (name, status, text) => {
    expect(await explain(`ns/${name}`)).toMatchObject({
      status,
      stdout: expect.stringMatching(text),
    });
  });
});

describe('a slice', () => {
  test('has its members, and those that only think they are', async () => {
    const result = await explain('slice/red', '-o', 'json');
    const members = objectIn(result).members.map(({ namespace: name, standing, chains }) =>
      [name, standing, ...chains.flatMap(({ pods }) => pods.map((each) => each.name))].join(' '),
    );
    expect([result.status, members]).toEqual([
      1,
      [
        'calm member web fresh apart',
        'future listed-not-labelled',
        'lapsed member web',
        'left elsewhere web',
        'moved elsewhere web',
        'shop member web-1 missed bare web-2',
        'skipped member keyless web',
        'unlabelled listed-not-labelled web',
        'unlisted labelled-not-listed web',
      ],
    ]);
    expect((await explain('slice', 'red')).stdout.match(/^ {2}\S.*/gm)).toEqual([
      '  Members',
      '  Labelled for it, and not listed',
      '  Listed, and not labelled for it',
      '  Pods elsewhere that still carry it',
    ]);
  });

  test('that is whole passes --strict', async () => {
    expect((await runBerth(['explain', '--strict', 'slice/red', '--state', meshless])).status).toBe(
      0,
    );
  });
});

test.each([
  [['ns/shpo'], 'there is no namespace "shpo"'],
  [['slice/rde'], 'there is no slice "rde"'],
  [['ns/shop', '--feature', 'enrichment'], 'has nothing to say of a Namespace'],
])('%j is refused, and does not pass for healthy', async (args, cause) => {
  expect(await explain(...args)).toMatchObject({
    status: 2,
    stderr: expect.stringContaining(cause),
  });
});

describe('a container that reads an enrichment annotation', () => {
  const ADDRESS = 'enrichment.zncdata.dev/node-address';
  const ZONE = 'topology.kubernetes.io/zone';
  const LABELLED = { metadata: { labels: { 'enrichment.zncdata.dev/enable': 'true' } } };
  const fieldRef = (key) => ({ fieldPath: `metadata.annotations['${key}']` });
  const app = (more) => [{ name: 'app', image: 'app', ...more }];
  const reading = (key, field = 'containers') => ({
    spec: { [field]: app({ env: [{ name: 'VALUE', valueFrom: { fieldRef: fieldRef(key) } }] }) },
  });
  const mounting = (key) => ({
    spec: {
      containers: app({ volumeMounts: [{ name: 'facts', mountPath: '/facts' }] }),
      volumes: [
        {
          name: 'facts',
          projected: {
            sources: [{ downwardAPI: { items: [{ path: 'value', fieldRef: fieldRef(key) }] } }],
          },
        },
      ],
    },
  });
  const onNode = (nodeName) => ({ spec: { nodeName } });
  const state = stateFile('enriching', [
    namespace('kafka', { 'berth.dev/enrichment': 'enabled' }),
    namespace('audited', { 'berth.dev/enrichment': 'enabled', 'berth.dev/mode': 'audit' }),
    namespace('plain'),
    node('zoned', { metadata: { labels: { [ZONE]: 'a' } } }),
    node('bare', { metadata: { labels: { pool: 'bare' } } }),
  ]);
  const podOf = (name, [space, ...parts]) => parts.reduce(merged, pod(space, name));

  test('fails --strict, with the cause, if its pod will not get it', async () => {
    const cases = {
      unlabelled: [/lacks the label enrichment.zncdata/, 'kafka', reading(ADDRESS)],
      init: [/lacks the label/, 'kafka', reading(ADDRESS, 'initContainers')],
      file: [/lacks the label/, 'kafka', mounting(ZONE)],
      'other-domain': [
        /lacks the label enrichment.kubedoop/,
        'kafka',
        LABELLED,
        reading('enrichment.kubedoop.dev/node-address'),
      ],
      'not-opted-in': [/no label berth.dev\/enrichment/, 'plain', LABELLED, reading(ADDRESS)],
      excluded: [
        /berth.dev\/exclude/,
        'kafka',
        LABELLED,
        reading(ADDRESS),
        { metadata: { labels: { 'berth.dev/exclude': 'true' } } },
      ],
      audited: [/audit mode/, 'audited', LABELLED, reading(ADDRESS)],
      'no-zone': [/Node bare has no such label/, 'kafka', LABELLED, reading(ZONE), onNode('bare')],
      'no-zone-in-pool': [
        /Node bare has no such/,
        'kafka',
        LABELLED,
        reading(ZONE),
        { spec: { nodeSelector: { pool: 'bare' } } },
      ],
      'no-region-anywhere': [
        /The 2 nodes/,
        'kafka',
        LABELLED,
        reading('topology.kubernetes.io/region'),
      ],
    };
    const items = Object.entries(cases).map(([name, [, ...parts]]) => podOf(name, parts));
    const { status, stdout } = await explainFile(
      { apiVersion: 'v1', kind: 'List', items },
      state,
      '-o',
      'json',
    );
    const found = JSON.parse(stdout).findings.filter(
      ({ reason }) => reason === 'annotation-not-given',
    );
    expect([status, Object.fromEntries(found.map(({ name, message }) => [name, message]))]).toEqual(
      [
        1,
        Object.fromEntries(
          Object.entries(cases).map(([name, [cause]]) => [name, expect.stringMatching(cause)]),
        ),
      ],
    );
  });

  test("is judged in a workload's template, for the node of --node", async () => {
    const template = merged(LABELLED, reading(ZONE));
    const web = merged(workload('Deployment', 'kafka', 'web'), { spec: { template } });
    expect(await explainFile(web, state, '--node', 'bare')).toMatchObject({
      status: 1,
      stdout: expect.stringContaining(`Container app would read an empty ${ZONE}. Node bare`),
    });
  });

  test('passes if its pod will or may get it, or has nothing to do with Berth', async () => {
    const items = [
      ['kafka', LABELLED, reading(ADDRESS)],
      ['kafka', LABELLED, reading(ZONE)],
      ['kafka', LABELLED, mounting(ZONE), onNode('zoned')],
      ['kafka', reading(ZONE), { metadata: { annotations: { [ZONE]: 'own' } } }],
      ['plain', reading(ZONE)],
    ].map((parts, index) => podOf(`p${index}`, parts));
    expect((await explainFile({ apiVersion: 'v1', kind: 'List', items }, state)).status).toBe(0);
  });
});
