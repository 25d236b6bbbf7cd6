import { scanNamespace } from '../../../src/drift/scan.js';
import { withLeftBehind } from '../../../src/drift/left-behind.js';
import { reportDrift } from '../../../src/drift/report.js';
import { inspect } from '../../../src/installation/inspection.js';
import { merged, namespace, node, pod, slice, sliceKeys, workload } from '../../support/objects.js';
import { Scratch } from '../../support/scratch.js';

const scratch = new Scratch();
afterAll(() => scratch.remove());

function drift(objects, settings = {}, more = {}) {
  const config = scratch.write('config.json', {
    slice: { slices: [{ name: 'red', namespaces: ['shop'] }], ...settings },
    ...more,
  });
  const state = [
    namespace('shop', { 'kubeslice.io/slice': 'red' }),
    namespace('plain'),
    ...objects,
  ];
  return inspect(
    { offline: true, config },
    state,
    () => {},
    async (inspection) =>
      reportDrift(
        { ...inspection, configFile: undefined },
        withLeftBehind(inspection, await scanNamespace(inspection, undefined)),
      ),
  );
}

const onSlice = { spec: { template: { metadata: sliceKeys('red') } } };
const podOf = (kind, owner, name, overrides = {}) => {
  const ownerReferences = [
    { apiVersion: kind === 'Job' ? 'batch/v1' : 'apps/v1', kind, name: owner, controller: true },
  ];
  return pod(
    'shop',
    name,
    merged({ metadata: { ownerReferences }, status: { phase: 'Running' } }, overrides),
  );
};
const commands = async (objects) => (await drift(objects)).map(({ command }) => command);

test("foresees a new pod's warnings without asking for each workload's ReplicaSet", async () => {
  const config = scratch.write('config.json', {
    slice: { slices: [{ name: 'red', namespaces: ['shop'] }] },
  });
  const state = [
    namespace('shop', { 'kubeslice.io/slice': 'red' }),
    workload('Deployment', 'shop', 'web'),
  ];
  await inspect(
    { offline: true, config },
    state,
    () => {},
    async (inspection) => {
      const owners = withLeftBehind(inspection, await scanNamespace(inspection, undefined));
      const asked = [];
      const reader = {
        list: (source) => inspection.reader.list(source),
        get(source, key) {
          asked.push(source.resource.kind);
          return inspection.reader.get(source, key);
        },
      };
      expect(await reportDrift({ ...inspection, reader }, owners)).toHaveLength(1);
      expect(asked).toContain('Namespace');
      expect(asked).not.toContain('ReplicaSet');
    },
  );
});

test('passes over what is healthy, finished, leaving, excluded, or beyond any command', async () => {
  expect(
    await drift([
      workload('StatefulSet', 'shop', 'db', onSlice),
      podOf('StatefulSet', 'db', 'db-0', { metadata: sliceKeys('red') }),
      pod('shop', 'done', { status: { phase: 'Succeeded' } }),
      pod('shop', 'leaving', { metadata: { deletionTimestamp: '2030-01-01T00:00:00Z' } }),
      pod('shop', 'excluded', { metadata: { labels: { 'berth.dev/exclude': 'true' } } }),
      podOf('Job', 'own-label', 'own-label-x', {
        metadata: { labels: { 'kubeslice.io/pod-type': 'gateway' } },
      }),
      pod('plain', 'elsewhere'),
    ]),
  ).toEqual([]);
});

test("a Deployment's pods go under it, with or without their ReplicaSet in the state", async () => {
  const ownerReferences = [
    { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web', controller: true },
  ];
  const groups = await drift([
    workload('Deployment', 'shop', 'web', onSlice),
    workload('ReplicaSet', 'shop', 'adopted', { metadata: { ownerReferences } }),
    podOf('ReplicaSet', 'adopted', 'a'),
    podOf('ReplicaSet', 'web-5d8f', 'b', { metadata: { labels: { 'pod-template-hash': '5d8f' } } }),
  ]);
  expect(groups).toMatchObject([
    {
      owner: { kind: 'Deployment', name: 'web' },
      findings: [{ name: 'a' }, { name: 'b' }],
      command: 'berth repair deployment/web -n shop --yes',
    },
  ]);
});

test('under OnDelete the template is restarted, and the pods are left to their owner', async () => {
  expect(
    await drift([
      workload('DaemonSet', 'shop', 'agent', { spec: { updateStrategy: { type: 'OnDelete' } } }),
      podOf('DaemonSet', 'agent', 'agent-x'),
    ]),
  ).toMatchObject([
    {
      command: 'berth repair daemonset/agent -n shop --yes',
      notes: [expect.stringContaining('OnDelete: agent-x')],
    },
  ]);
});

test('the command for a StatefulSet with a partition deletes no pod', async () => {
  const spec = { replicas: 3, updateStrategy: { rollingUpdate: { partition: 1 } } };
  expect(
    await drift([
      workload('StatefulSet', 'shop', 'db', { spec }),
      ...[0, 1, 2].map((ordinal) => podOf('StatefulSet', 'db', `db-${ordinal}`)),
    ]),
  ).toMatchObject([
    {
      command: 'berth repair statefulset/db -n shop --yes',
      notes: [expect.stringContaining('below partition 1: db-0.')],
    },
  ]);
});

test('a paused Deployment is resumed first, and the report says so', async () => {
  const [group] = await drift([workload('Deployment', 'shop', 'web', { spec: { paused: true } })]);
  expect(group.command).toMatch(/^kubectl rollout resume deployment\/web -n shop && berth repair/);
  expect(group.notes).toEqual([expect.stringContaining('paused')]);
});

test('says that no command helps in audit mode', async () => {
  const [group] = await drift([pod('shop', 'bare')], { mode: 'audit' });
  expect(group.notes).toContainEqual(expect.stringContaining('slice is in audit mode'));
  expect(group).toMatchObject({ command: undefined, findings: [{ audited: true }] });
});

test('a Slice that is missing, half filled or without the namespace is its own finding, and nothing is taken off', async () => {
  const onBlue = { spec: { template: { metadata: sliceKeys('blue') } } };
  const state = [
    namespace('lab', { 'kubeslice.io/slice': 'blue' }),
    workload('Deployment', 'lab', 'web', onBlue),
  ];
  for (const [slices, reason] of [
    [[], 'slice-not-found'],
    [[{ ...slice('blue', []), status: {} }], 'slice-not-found'],
    [[{ ...slice('blue', []), status: { sliceConfig: {} } }], 'slice-incomplete'],
    [[slice('blue', ['other'])], 'namespace-not-listed'],
  ])
    expect(await drift([...state, ...slices])).toMatchObject([
      { findings: [{ reason }], command: undefined },
    ]);
});

test('a Deployment that selects on its old slice is told that the selector must change', async () => {
  const selector = { matchLabels: { 'kubeslice.io/slice': 'blue' } };
  const metadata = merged(sliceKeys('blue'), { labels: { 'pod-template-hash': 'x' } });
  expect(
    await drift([
      workload('Deployment', 'shop', 'web', { spec: { selector, template: { metadata } } }),
      podOf('ReplicaSet', 'web-x', 'a', { metadata }),
    ]),
  ).toMatchObject([
    { command: undefined, notes: [expect.stringContaining('without that selector term')] },
  ]);
});

test("the slice's URL in a user's own list has left too", async () => {
  const withNetworks = (name, list) =>
    workload('Deployment', 'plain', name, {
      spec: { template: { metadata: { annotations: { 'networkservicemesh.io': list } } } },
    });
  expect(
    await drift([
      withNetworks('offboarded', 'kernel://own/eth1,kernel://vl3-service-red/nsm0'),
      withNetworks('by-hand', 'kernel://own/eth1,kernel://vl3-service-red/eth2'),
    ]),
  ).toMatchObject([
    {
      owner: { name: 'offboarded' },
      findings: [{ reason: 'slice-left' }],
      command: 'berth repair deployment/offboarded -n plain --yes',
    },
  ]);
});

test.each([
  ['another pod', { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'original' } }],
  [
    'another namespace',
    { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'bare', namespace: 'plain' } },
  ],
  ['another kind', { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'bare' } }],
  ['nothing', null],
])('a last-applied annotation that describes %s is not used', async (_case, manifest) => {
  const annotations = {
    'kubectl.kubernetes.io/last-applied-configuration': JSON.stringify(manifest),
  };
  expect(await commands([pod('shop', 'bare', { metadata: { annotations } })])).toEqual([
    expect.stringMatching(/^pod=\$\(kubectl get pod\/bare /),
  ]);
});

test('a name from a state file cannot break out of the command', async () => {
  expect(await commands([podOf('Job', 'j', "a'; b")])).toEqual([
    `printf %s '{"apiVersion":"policy/v1","kind":"Eviction","metadata":{"name":"a'\\''; b"}}' | kubectl create --raw '/api/v1/namespaces/shop/pods/a'\\''%3B%20b/eviction' -f - -n shop`,
  ]);
});

test('other features report through the same scan, with a command or without', async () => {
  const term = {
    matchExpressions: [{ key: 'topology.kubernetes.io/zone', operator: 'In', values: ['zone-b'] }],
  };
  const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }];
  const groups = await drift([
    namespace('data', {
      'berth.dev/enrichment': 'enabled',
      'berth.dev/volume-topology': 'enabled',
    }),
    node('worker'),
    {
      apiVersion: 'v1',
      kind: 'PersistentVolume',
      metadata: { name: 'disk' },
      spec: { nodeAffinity: { required: { nodeSelectorTerms: [term] } } },
    },
    {
      apiVersion: 'v1',
      kind: 'PersistentVolumeClaim',
      metadata: {
        name: 'data',
        namespace: 'data',
        annotations: { 'pv.kubernetes.io/bind-completed': 'yes' },
      },
      spec: { volumeName: 'disk' },
      status: { phase: 'Bound' },
    },
    pod('data', 'pending', { spec: { volumes }, status: { phase: 'Pending' } }),
    pod('data', 'running', { spec: { volumes, nodeName: 'worker' }, status: { phase: 'Running' } }),
    pod('data', 'unenriched', {
      metadata: { labels: { 'enrichment.kubedoop.dev/enable': 'true' } },
      spec: { nodeName: 'worker' },
    }),
  ]);
  expect(groups).toMatchObject([
    {
      findings: [{ name: 'pending', reason: 'pin-missing' }],
      command: expect.stringContaining('replace --force'),
    },
    { findings: [{ name: 'unenriched', reason: 'enrichment-missing' }], command: undefined },
  ]);
});

test.each([
  ['excludes its namespace', {}, { excludeNamespaces: ['shop'] }],
  ['turns the slice feature off', { enabled: false }, {}],
])(
  'a configuration on trial that %s says what it would leave behind',
  async (cause, settings, more) => {
    const state = [
      workload('Deployment', 'shop', 'web', onSlice),
      pod('shop', 'bare', { metadata: sliceKeys('red') }),
      pod('shop', 'keyless'),
    ];
    const findings = [
      { reason: 'slice-left-behind', message: expect.stringMatching(`slice red.*${cause}`) },
    ];
    expect(await drift(state, settings, more)).toMatchObject(
      ['web', 'bare'].map((name) => ({ owner: { name }, findings, command: undefined })),
    );
  },
);

test('a warning that admission would give is in the report', async () => {
  const spec = { template: { spec: { hostNetwork: true } } };
  expect(await drift([workload('DaemonSet', 'shop', 'agent', { spec })])).toMatchObject([
    { warnings: [expect.stringContaining('(host-network)')] },
  ]);
});

describe('a rollout that may take no pod down', () => {
  const ready = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] };
  const claim = (mode) => ({
    apiVersion: 'v1',
    kind: 'PersistentVolumeClaim',
    metadata: { namespace: 'shop', name: 'data' },
    spec: { accessModes: [mode] },
  });
  const disk = { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] };
  const port = { containers: [{ name: 'app', ports: [{ containerPort: 80, hostPort: 8080 }] }] };
  const term = {
    labelSelector: { matchLabels: { app: 'web' } },
    topologyKey: 'kubernetes.io/hostname',
  };
  const apart = {
    affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } },
  };
  const cordoned = node('b', { spec: { unschedulable: true } });

  test.each([
    ['a ReadWriteOncePod claim', disk, [claim('ReadWriteOncePod')], 'ReadWriteOncePod'],
    [
      'a ReadWriteOnce claim, with two nodes',
      disk,
      [claim('ReadWriteOnce'), node('b')],
      'another node',
    ],
    ['a ReadWriteOnce claim, with one node', disk, [claim('ReadWriteOnce')], undefined],
    ['a ReadWriteMany claim', disk, [claim('ReadWriteMany'), node('b')], undefined],
    ['a host port, with no other node', port, [cordoned], 'host port 8080'],
    ['a host port, with a free node', port, [node('b')], undefined],
    ['anti-affinity, with no other node', apart, [cordoned], 'anti-affinity'],
    ['anti-affinity, with a free node', apart, [node('b')], undefined],
  ])('with %s', async (_case, spec, state, obstacle) => {
    const [group] = await drift([
      workload('Deployment', 'shop', 'web', { spec: { template: { spec } } }),
      podOf('ReplicaSet', 'web-x', 'a', {
        metadata: { labels: { 'pod-template-hash': 'x' } },
        spec: { nodeName: 'a' },
        status: ready,
      }),
      node('a'),
      ...state,
    ]);
    expect([group.command !== undefined, group.notes]).toEqual(
      obstacle ? [false, [expect.stringContaining(obstacle)]] : [true, []],
    );
  });
});
