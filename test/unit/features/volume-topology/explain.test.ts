import { engineOver } from '../../../support/engine.js';
import { merged, namespace, node, pod } from '../../../support/objects.js';
import {
  claim,
  disk,
  HOST,
  inZones,
  isIn,
  mounting,
  REGION,
  requiring,
  spreadOver,
  storageClass,
  term,
  volume,
  ZONE,
} from '../../../support/storage.js';

const EBS = 'topology.ebs.csi.aws.com/zone';
const BETA_ZONE = 'failure-domain.beta.kubernetes.io/zone';
const BETA_REGION = 'failure-domain.beta.kubernetes.io/region';
const CSI_KEYS = [
  EBS,
  'topology.gke.io/zone',
  'topology.disk.csi.azure.com/zone',
  'topology.cinder.csi.openstack.org/zone',
  'topology.diskplugin.csi.alibabacloud.com/zone',
];

const optedIn = namespace('default', { 'berth.dev/volume-topology': 'enabled' });
const nodeIn = (zone, overrides = {}) =>
  merged(
    node(`node-${zone}`, {
      metadata: { labels: { [ZONE]: zone, [EBS]: zone, [REGION]: 'east', rack: zone } },
    }),
    overrides,
  );
const NODES = [nodeIn('a'), nodeIn('b')];
const db = (spec = {}, metadata = {}) =>
  pod('default', 'db', { metadata, spec: { ...mounting('data'), ...spec } });
const diskAt = (key, value, changes) => disk('data', [term(isIn(key, value))], changes);
const selecting = (key, value) => ({ nodeSelector: { [key]: value } });
const IN_TREE = { volume: { spec: { csi: undefined, awsElasticBlockStore: { volumeID: 'v' } } } };
const labelledDisk = (labels) => disk('data', [], { volume: { metadata: { labels } } });

/** As `explain` does it: the pod is admitted first. */
async function explain(object, state) {
  const engine = engineOver([optedIn, ...state]);
  const [found] = await engine.explainControllers((await engine.explain(object)).object);
  return found?.feature === 'volume-topology'
    ? `${found.reason.code}: ${found.message}`
    : undefined;
}

describe('at admission, with no Node to read', () => {
  const warningsOf = async (object, state) =>
    (await engineOver([optedIn, ...state]).admit('volume-topology', object)).warnings;

  test.each([
    ...CSI_KEYS.map((key) => [ZONE, key]),
    [EBS, ZONE],
    [BETA_ZONE, ZONE],
    [BETA_ZONE, EBS],
    [BETA_REGION, REGION],
  ])('a pod that selects by %s is warned of a disk that is elsewhere by %s', async (own, key) => {
    const expected = `berth volume-topology (topology-conflict): No node suits both the pod (${own} in (a)) and claim data (${key} in (b)).`;
    expect(await warningsOf(db(selecting(own, 'a')), diskAt(key, 'b'))).toEqual([expected]);
    expect(await warningsOf(db(requiring(term(isIn(own, 'a')))), diskAt(key, 'b'))).toEqual([
      expected,
    ]);
    expect(await warningsOf(db(selecting(own, 'b')), diskAt(key, 'b'))).toEqual([]);
  });

  test('so is a pod whose two disks disagree', async () => {
    const state = [...diskAt(EBS, 'b'), ...disk('logs', [inZones('a')])];
    expect(await warningsOf(db(mounting('data', 'logs')), state)).toEqual([
      expect.stringMatching(/both claim data \(.*\(b\)\) and claim logs \(.*\(a\)\)/),
    ]);
  });

  test.each([
    ['another of its terms allows the zone', requiring(inZones('a'), inZones('b')), EBS, 'b'],
    [
      'the driver has names of its own',
      selecting(ZONE, 'a'),
      'topology.csi.vmware.com/k8s-zone',
      'b',
    ],
    ['the disk is in no zone', selecting(ZONE, '0'), 'topology.disk.csi.azure.com/zone', ''],
  ])('a pod is not warned if %s', async (_name, spec, key, value) => {
    expect(await warningsOf(db(spec), diskAt(key, value))).toEqual([]);
  });
});

describe('explain', () => {
  const waiting = [
    claim('data', { spec: { storageClassName: 'fast' } }),
    storageClass('fast', ['c']),
  ];

  test.each([
    ['a zone', diskAt(ZONE, 'c'), `${ZONE} in (c)`],
    ["a CSI driver's zone", diskAt(EBS, 'c'), `${EBS} in (c)`],
    ['a region', diskAt(REGION, 'west'), `${REGION} in (west)`],
    ['a beta key that nodes no longer have', diskAt(BETA_ZONE, 'a'), `${BETA_ZONE} in (a)`],
    ['a key that is never pinned', diskAt('rack', 'c'), 'rack in (c)'],
    ['the zone of an in-tree volume', diskAt(BETA_ZONE, 'c', IN_TREE), `${BETA_ZONE} in (c)`],
    [
      "the zones of a volume's label",
      labelledDisk({ [BETA_ZONE]: 'c__d' }),
      `${BETA_ZONE} in (c,d)`,
    ],
    [
      'the zone of a volume that is being deleted',
      diskAt(ZONE, 'c', { volume: { metadata: { deletionTimestamp: '2026-01-01T00:00:00Z' } } }),
      `${ZONE} in (c)`,
    ],
    [
      'the zone of a volume that names another claim',
      diskAt(ZONE, 'c', { volume: { spec: { claimRef: { uid: 'another' } } } }),
      `${ZONE} in (c)`,
    ],
    ['the zone of a class', waiting, `${ZONE} in (c)`],
  ])('says that no node is in %s', async (_name, state, where) => {
    expect(await explain(db(), [...NODES, ...state])).toBe(
      `volume-unreachable: No node can reach claim data (${where}): there is no node with those labels.`,
    );
  });

  test("says that a local volume's node is gone, also if it was the last", async () => {
    const state = diskAt(HOST, 'node-c');
    const gone = /^volume-unreachable: .*node-c.*on a node that is not in the cluster/;
    expect(await explain(db(), [...NODES, ...state])).toMatch(gone);
    expect(await explain(db({}, { uid: 'stored' }), state)).toMatch(gone);
  });

  test('judges a pod that gets no pin', async () => {
    expect(await explain(db(spreadOver(ZONE)), [...NODES, ...diskAt(ZONE, 'c')])).toMatch(
      /^volume-unreachable/,
    );
  });

  test.each([
    [EBS, diskAt(EBS, 'b')],
    ['rack', diskAt('rack', 'b')],
    [BETA_ZONE, diskAt(BETA_ZONE, 'b', IN_TREE)],
    [BETA_ZONE, labelledDisk({ [BETA_ZONE]: 'b' })],
  ])("names a conflict between the pod's zone and a disk's %s", async (key, state) => {
    expect(await explain(db(selecting(ZONE, 'a')), [...NODES, ...state])).toBe(
      `topology-conflict: No node suits both the pod (${ZONE} in (a)) and claim data (${key} in (b)).`,
    );
    expect(await explain(db(selecting(ZONE, 'b')), [...NODES, ...state])).toBeUndefined();
  });

  test('names two disks that no one node can reach', async () => {
    const state = [...NODES, ...diskAt(HOST, 'node-a'), ...disk('logs', [inZones('b')])];
    expect(await explain(db(mounting('data', 'logs')), state)).toMatch(
      /^topology-conflict: No node can reach claim data .* and claim logs .* at once/,
    );
  });

  test.each([
    ['is cordoned', { spec: { unschedulable: true } }],
    ['is not ready', { status: { conditions: [{ type: 'Ready', status: 'Unknown' }] } }],
    ['has the taint gpu:NoSchedule', { spec: { taints: [{ key: 'gpu', effect: 'NoSchedule' }] } }],
  ])('says that the only node beside the disk %s', async (obstacle, overrides) => {
    const state = [nodeIn('a'), nodeIn('b', overrides), ...diskAt(ZONE, 'b')];
    expect(await explain(db(), state)).toBe(
      `volume-nodes-unavailable: No node that can reach claim data (${ZONE} in (b)) takes the pod: node-b ${obstacle}.`,
    );
    expect(
      await explain(db(), [...state, nodeIn('b', { metadata: { name: 'spare' } })]),
    ).toBeUndefined();
  });

  test.each([
    ['the pod has a node', db({ nodeName: 'node-a' }), [...NODES, ...diskAt(ZONE, 'c')]],
    [
      'the pod has opted out',
      db({}, { labels: { 'berth.dev/volume-topology': 'disabled' } }),
      [...NODES, ...diskAt(ZONE, 'c')],
    ],
    ['the files have no Node', db(), diskAt(ZONE, 'c')],
    [
      'the class has a free volume',
      db(),
      [...NODES, ...waiting, volume('free', [], { spec: { storageClassName: 'fast' } })],
    ],
    [
      "a node has no zone for a volume's label to contradict",
      db(),
      [node('bare'), ...labelledDisk({ [ZONE]: 'c' })],
    ],
    [
      'the pod tolerates the cordon',
      db({ tolerations: [{ operator: 'Exists' }] }),
      [nodeIn('b', { spec: { unschedulable: true } }), ...diskAt(ZONE, 'b')],
    ],
  ])('adds nothing if %s', async (_name, object, state) => {
    expect(await explain(object, state)).toBeUndefined();
  });
});
