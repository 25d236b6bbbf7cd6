import { Snapshot } from '../../../../src/cluster/snapshot.js';
import { settingsSchema } from '../../../../src/features/volume-topology/settings.js';
import type { JsonObject } from '../../../../src/kube/json.js';
import { annotationOf } from '../../../../src/kube/metadata.js';
import { LaggingReader } from '../../../support/lagging-reader.js';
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
import { admit, creating, engineWith, namespace, pod } from './admit.js';

const POLICY = 'berth.dev/volume-topology';
const EBS_ZONE = 'topology.ebs.csi.aws.com/zone';
const DELETED = { metadata: { deletionTimestamp: '2026-01-01T00:00:00Z' } };
const OVERRIDE = { policy: 'override-spread' };

const inA = [inZones('a')];
const diskInA = disk('data', inA);
const unbound = claim('data', { spec: { storageClassName: 'fast' } });
const fast = storageClass('fast', ['a', 'b']);
const ssd = isIn('disk', 'ssd');
const withData = (spec: JsonObject = {}, metadata: JsonObject = {}): JsonObject =>
  pod({ ...mounting('data'), ...spec }, metadata);
const unchanged = (code: string, ...warnings: RegExp[]): object => ({
  code,
  changed: false,
  warnings: warnings.map((pattern) => expect.stringMatching(pattern)),
});

describe('a bound claim', () => {
  test("pins the pod to its volume's zone, and records claim, uid and volume", async () => {
    const result = await admit(withData(), diskInA);
    expect(result).toMatchObject({ code: 'pinned', terms: inA, warnings: [] });
    expect(annotationOf(result.pod, 'berth.dev/pinned-claims')).toBe(
      '[{"claim":"data","uid":"uid-data","volume":"pv-data"}]',
    );
  });

  test('adds the zone to every term, even one that nothing satisfies', async () => {
    const impossible = [ssd, isIn('disk', 'hdd')];
    const { terms } = await admit(withData(requiring(term(...impossible), term(ssd))), diskInA);
    expect(terms).toEqual([term(...impossible, isIn(ZONE, 'a')), term(ssd, isIn(ZONE, 'a'))]);
  });

  test("keeps a term's matchFields, also in its copies", async () => {
    const matchFields = [isIn('metadata.name', 'n1')];
    const state = disk('data', [inZones('a'), term(isIn(REGION, 'west'))]);
    expect((await admit(withData(requiring({ matchFields })), state)).terms).toEqual([
      { matchFields, ...inZones('a') },
      { matchFields, ...term(isIn(REGION, 'west')) },
    ]);
  });

  test('never reduces a disk of several zones to its first', async () => {
    const key = 'topology.disk.csi.azure.com/zone';
    const state = disk('data', [term(isIn(key, 'a')), term(isIn(key, 'b')), term(isIn(key, 'c'))]);
    expect((await admit(withData(), state)).terms).toEqual([term(isIn(key, 'a', 'b', 'c'))]);
    expect(await admit(withData({ nodeSelector: { [key]: 'b' } }), state)).toMatchObject(
      unchanged('already-pinned'),
    );
  });

  test('adds nothing on reinvocation, or to a clone of a pinned pod', async () => {
    const first = await admit(withData(requiring(term(ssd), inZones('a', 'b'))), diskInA);
    expect(await admit(first.pod, diskInA)).toMatchObject(unchanged('already-pinned'));
  });

  test('pins a gated pod at once, and adds no gate while a claim waits for its consumer', async () => {
    const schedulingGates = [{ name: 'example.com/quota' }];
    expect((await admit(withData({ schedulingGates }), diskInA)).pod).toMatchObject({
      spec: { schedulingGates, ...requiring(...inA) },
    });
    const waiting = await admit(withData(), [unbound, fast]);
    expect(waiting.pod).not.toHaveProperty('spec.schedulingGates');
  });
});

describe('keys', () => {
  test('CSI keys and values are copied as they are, the empty value included', async () => {
    const terms = [term(isIn(EBS_ZONE, ''))];
    expect((await admit(withData(), disk('data', terms))).terms).toEqual(terms);
  });

  test('hostname, per-node, unstable and beta keys are dropped, and so are matchFields', async () => {
    const others = [
      HOST,
      'topology.hostpath.csi/node',
      'example.com/driver-ready',
      'failure-domain.beta.kubernetes.io/zone',
    ].map((key) => isIn(key, 'x'));
    const matchFields = [isIn('metadata.name', 'n1')];
    const state = disk('data', [{ ...term(...others, isIn(ZONE, 'a')), matchFields }]);
    expect((await admit(withData(), state)).terms).toEqual(inA);
  });

  test.each([
    ['a hostname', term(isIn(HOST, 'n1'))],
    ['matchFields', { matchFields: [isIn('metadata.name', 'n1')] }],
  ])('an alternative with only %s leaves the whole volume out', async (_name, alternative) => {
    expect(await admit(withData(), disk('data', [inZones('a'), alternative]))).toMatchObject(
      unchanged('no-topology'),
    );
  });

  test('an in-tree volume is left out', async () => {
    const state = disk('data', inA, { volume: { spec: { awsElasticBlockStore: {} } } });
    expect(await admit(withData(), state)).toMatchObject(unchanged('no-topology'));
  });

  test('topologyKeys chooses what is copied, and refuses a beta key', async () => {
    const rack = isIn('example.com/rack', 'r1');
    const settings = { topologyKeys: [rack.key] };
    const state = disk('data', [term(rack, isIn(ZONE, 'a'))]);
    expect((await admit(withData(), state, { settings })).terms).toEqual([term(rack)]);
    expect(() =>
      settingsSchema.parse({ topologyKeys: ['failure-domain.beta.kubernetes.io/zone'] }),
    ).toThrow(/must not be a beta key/);
  });
});

describe('pods that are left alone', () => {
  const daemonSet = { apiVersion: 'apps/v1', kind: 'DaemonSet', name: 'agent' };

  test.each<[string, JsonObject]>([
    ['daemonset-pod', withData({}, { ownerReferences: [daemonSet] })],
    ['node-already-chosen', withData({ nodeName: 'n1' })],
    ['mirror-pod', withData({}, { annotations: { 'kubernetes.io/config.mirror': 'x' } })],
    ['disabled-by-label', withData({}, { labels: { [POLICY]: 'disabled' } })],
    ['excluded-by-label', withData({}, { labels: { 'berth.dev/exclude': 'true' } })],
    ['no-claims', pod({ volumes: [{ name: 'tmp', emptyDir: {} }] })],
  ])('%s', async (code, object) => {
    expect(await admit(object, diskInA)).toMatchObject(unchanged(code));
  });

  test('a misspelt policy label is named', async () => {
    expect(await admit(withData({}, { labels: { [POLICY]: 'disable' } }), diskInA)).toMatchObject(
      unchanged('policy-unknown', /=disable is not/),
    );
  });

  test('a namespace has to opt in', async () => {
    expect(await admit(withData(), diskInA, { policy: 'disabled' })).toMatchObject(
      unchanged('opt-in-value-unknown'),
    );
  });

  test("a StatefulSet's template and an update to a pod are never edited", async () => {
    const state = new Snapshot([namespace(), ...diskInA]);
    const object = { spec: { template: withData() } };
    for (const request of [
      { ...creating(object), kind: 'StatefulSet', target: 'StatefulSet' as const },
      { ...creating(withData()), operation: 'UPDATE' },
    ]) {
      expect((await engineWith().admit(request, state)).operations).toEqual([]);
    }
  });

  test('a class labelled disabled leaves out its bound and unbound claims', async () => {
    const off = storageClass('fast', ['a'], { metadata: { labels: { [POLICY]: 'disabled' } } });
    const bound = disk('data', inA, { volume: { spec: { storageClassName: 'fast' } } });
    expect(await admit(withData(), [off, ...bound])).toMatchObject(unchanged('no-topology'));
    expect(await admit(withData(), [off, unbound])).toMatchObject(unchanged('no-topology'));
  });

  test('audit mode reports the pin and sends nothing', async () => {
    expect(await admit(withData(), diskInA, { settings: { mode: 'audit' } })).toMatchObject({
      ...unchanged('pinned'),
      warnings: [expect.stringContaining('Not applied in audit mode: Pinned to data')],
    });
  });
});

describe('an unbound claim', () => {
  test('takes the allowedTopologies of a class that waits for its first consumer', async () => {
    const result = await admit(withData(), [unbound, fast]);
    expect(result.terms).toEqual([inZones('a', 'b')]);
    expect(annotationOf(result.pod, 'berth.dev/pinned-claims')).toContain('"class":"fast"');
  });

  test.each<[string, JsonObject[], JsonObject?]>([
    ['the class has no allowedTopologies', [unbound, storageClass('fast', [])]],
    ['classTopology is off', [unbound, fast], { classTopology: false }],
    [
      'there is no provisioner',
      [unbound, { ...fast, provisioner: 'kubernetes.io/no-provisioner' }],
    ],
    [
      'it has a selector',
      [claim('data', { spec: { storageClassName: 'fast', selector: {} } }), fast],
    ],
    [
      'the class has an Available volume',
      [unbound, fast, volume('spare', [inZones('c')], { spec: { storageClassName: 'fast' } })],
    ],
  ])('adds nothing when %s', async (_name, state, settings = {}) => {
    expect(await admit(withData(), state, { settings })).toMatchObject(unchanged('no-topology'));
  });

  test.each([
    ['fast', [inZones('a', 'b')]],
    [null, [inZones('c')]],
    ['', undefined],
  ])(
    'an ephemeral volume of class %p goes by its template, not by a claim of that name',
    async (storageClassName, expected) => {
      const annotations = { 'storageclass.kubernetes.io/is-default-class': 'true' };
      const standard = storageClass('standard', ['c'], { metadata: { annotations } });
      const ephemeral = { volumeClaimTemplate: { spec: { storageClassName } } };
      const state = [fast, standard, ...disk('db-0-tmp', [inZones('z')])];
      const result = await admit(pod({ volumes: [{ name: 'tmp', ephemeral }] }), state);
      expect(result.terms).toEqual(expected);
    },
  );
});

describe('a claim with no settled location', () => {
  const cases: [string, JsonObject[]][] = [
    ['does not exist', []],
    ['is being deleted', disk('data', inA, { claim: DELETED })],
    ['has lost its volume', disk('data', inA, { claim: { status: { phase: 'Lost' } } })],
    ['bind-completed', disk('data', inA, { claim: { metadata: { annotations: {} } } })],
    ['volume that does not exist', diskInA.slice(0, 1)],
    ['volume that is being deleted', disk('data', inA, { volume: DELETED })],
    ["another claim's uid", disk('data', inA, { claim: { metadata: { uid: 'successor' } } })],
    ['class that does not exist', [unbound]],
  ];

  test.each(cases)('adds nothing and warns: %s', async (text, state) => {
    const warning = new RegExp(`claim data .*${text}`);
    expect(await admit(withData(), state)).toMatchObject(unchanged('claim-unsettled', warning));
    const both = pod(mounting('data', 'logs'));
    expect(await admit(both, [...state, ...disk('logs', [inZones('b')])])).toMatchObject({
      terms: [inZones('b')],
      warnings: [expect.stringMatching(warning)],
    });
  });

  test('a claim is read live before it is pinned, and when it is not cached', async () => {
    const actual = [namespace(), ...disk('data', [inZones('b')])];
    for (const cached of [diskInA, [unbound, fast], []]) {
      const reader = new LaggingReader([namespace(), ...cached], actual);
      expect((await admit(withData(), [], { reader })).terms).toEqual([inZones('b')]);
    }
  });

  test('a bound claim with no zone costs no lookup', async () => {
    const reader = new LaggingReader([namespace(), ...disk('data', [])], []);
    await admit(withData(), [], { reader });
    expect([...reader.lookups]).toEqual([]);
  });
});

describe('several alternatives', () => {
  test('four volumes of three zones each make one term, not 81', async () => {
    const names = ['w', 'x', 'y', 'z'];
    const state = names.flatMap((name) => disk(name, [inZones('a'), inZones('b'), inZones('c')]));
    expect((await admit(pod(mounting(...names)), state)).terms).toEqual([inZones('a', 'b', 'c')]);
  });

  test('above the cap nothing is written, and nothing is cut short', async () => {
    const sites = (count: number): JsonObject[] =>
      disk(
        'data',
        Array.from({ length: count }, (_, n) => term(isIn(ZONE, `z${n}`), isIn(REGION, `r${n}`))),
      );
    const twoTerms = withData(requiring(term(ssd), term(isIn('disk', 'hdd'))));
    expect((await admit(twoTerms, sites(8))).terms).toHaveLength(16);
    for (const count of [9, 2000]) {
      expect(await admit(twoTerms, sites(count))).toMatchObject(
        unchanged('too-many-terms', /over 16 terms/),
      );
    }
  });

  test('volumes that contradict each other are named with their zones', async () => {
    const state = [...diskInA, ...disk('logs', [inZones('b')])];
    expect(await admit(pod(mounting('data', 'logs')), state)).toMatchObject(
      unchanged('topology-conflict', /data: zone in \(a\); logs: zone in \(b\)/),
    );
  });

  test.each([
    ['selector', { nodeSelector: { [ZONE]: 'b' } }],
    ['affinity', requiring(term({ key: ZONE, operator: 'NotIn', values: ['a'] }))],
    ['only term, being empty,', requiring({})],
    ['empty list of terms', requiring()],
  ])('a pod whose %s rules out its volume is admitted with a warning', async (_name, spec) => {
    expect(await admit(withData(spec), diskInA)).toMatchObject(
      unchanged('topology-conflict', /rules out data: zone in \(a\)/),
    );
  });

  test('an empty term stays empty', async () => {
    const { terms } = await admit(withData(requiring({}, term(ssd))), diskInA);
    expect(terms).toEqual([{}, term(ssd, isIn(ZONE, 'a'))]);
  });

  test('an affinity of the wrong type is reported, not overwritten', async () => {
    expect(await admit(withData({ affinity: 'zone a' }), diskInA)).toMatchObject(
      unchanged('malformed-object', /spec.affinity is not a map/),
    );
  });
});

describe('spread', () => {
  const overridden = (object: JsonObject): string | undefined =>
    annotationOf(object, 'berth.dev/spread-overridden');

  test.each([{}, { minDomains: 3 }, { nodeAffinityPolicy: 'Ignore' }])(
    'by default a hard constraint with %j leaves the pod alone, with a warning',
    async (extra) => {
      expect(await admit(withData(spreadOver(ZONE, extra)), diskInA)).toMatchObject(
        unchanged('hard-spread', /data: zone in \(a\)/),
      );
    },
  );

  test('a soft constraint is no obstacle', async () => {
    const soft = spreadOver(ZONE, { whenUnsatisfiable: 'ScheduleAnyway' });
    const result = await admit(withData(soft), diskInA);
    expect(result.terms).toEqual(inA);
    expect(overridden(result.pod)).toBeUndefined();
  });

  test.each([
    [ZONE, ZONE],
    [HOST, ZONE],
    [ZONE, EBS_ZONE],
  ])('override-spread pins a pod that spreads over %s by %s', async (spreadKey, volumeKey) => {
    const terms = [term(isIn(volumeKey, 'a'))];
    const spec = spreadOver(spreadKey, { minDomains: 1 });
    const result = await admit(withData(spec), disk('data', terms), OVERRIDE);
    expect(result).toMatchObject({ code: 'pinned-over-spread', terms, pod: { spec } });
    expect(overridden(result.pod)).toBe('true');
  });

  test.each([
    [/minDomains 3/, spreadOver(ZONE, { minDomains: 3 })],
    [/spreads over example.com\/rack/, spreadOver('example.com/rack')],
    [/spreads over .*region/, spreadOver(REGION)],
  ])('override-spread holds back where a pin could strand the pod: %s', async (why, spec) => {
    expect(await admit(withData(spec), diskInA, OVERRIDE)).toMatchObject(
      unchanged('spread-unsafe', why),
    );
  });

  test('a constraint that ignores affinity is not overridden by a pin', async () => {
    const spec = spreadOver(ZONE, { nodeAffinityPolicy: 'Ignore', minDomains: 3 });
    const result = await admit(withData(spec), diskInA, OVERRIDE);
    expect(result.code).toBe('pinned');
    expect(overridden(result.pod)).toBeUndefined();
  });

  test('override-spread uses bound claims only', async () => {
    const state = [unbound, fast, ...disk('logs', [inZones('b', 'c')])];
    expect(await admit(withData(spreadOver(ZONE)), state, OVERRIDE)).toMatchObject(
      unchanged('spread-awaits-binding'),
    );
    const both = pod({ ...mounting('data', 'logs'), ...spreadOver(ZONE) });
    expect((await admit(both, state, OVERRIDE)).terms).toEqual([inZones('b', 'c')]);
  });

  test("a pod's label overrides its namespace's, either way", async () => {
    const labelled = (value: string): JsonObject =>
      withData(spreadOver(ZONE), { labels: { [POLICY]: value } });
    expect((await admit(labelled('override-spread'), diskInA)).code).toBe('pinned-over-spread');
    expect((await admit(labelled('enabled'), diskInA, OVERRIDE)).code).toBe('hard-spread');
  });
});

describe('drift', () => {
  async function drift(object: JsonObject, state: JsonObject[]): Promise<string[]> {
    const found = await engineWith().drift(creating(object), new Snapshot([namespace(), ...state]));
    return found.map(({ reason, fix }) => `${reason.code}: ${String(fix)}`);
  }

  test('a pin is missing only while the pod is unscheduled and could have one', async () => {
    expect(await drift(withData(), diskInA)).toEqual(['pin-missing: recreate']);
    expect(await drift(withData({ nodeName: 'n1' }), diskInA)).toEqual([]);
    expect(await drift(withData(spreadOver(ZONE)), diskInA)).toEqual([]);
  });

  test.each([{}, { nodeName: 'n1' }])(
    'a pin on a pod with %j is stale only if it contradicts the volume',
    async (placement) => {
      const { pod: pinned } = await admit(withData(), diskInA);
      const stored = { ...pinned, spec: { ...(pinned.spec as JsonObject), ...placement } };
      expect(await drift(stored, disk('data', [inZones('b')]))).toEqual(['pin-stale: recreate']);
      const narrow = 'nodeName' in placement ? [] : ['pin-narrow: recreate'];
      expect(await drift(stored, disk('data', [inZones('a', 'b')]))).toEqual(narrow);
      expect(await drift(stored, diskInA)).toEqual([]);
      expect(await drift(stored, [])).toEqual([]);
    },
  );

  test('a first pod that was pinned by its class stays healthy once its claim is bound', async () => {
    const { pod: pinned } = await admit(withData(), [unbound, fast]);
    expect(await drift(pinned, diskInA)).toEqual([]);
  });
});

test('explain says why each volume adds nothing', async () => {
  const state = new Snapshot([namespace(), unbound, fast]);
  const { verdicts } = await engineWith({ classTopology: false }).explain(
    creating(withData()),
    state,
  );
  expect(verdicts[0]?.steps.slice(-2)).toEqual([
    { text: 'claim data is unbound, and classTopology is off' },
    { text: 'a volume has a zone or region to copy', holds: false },
  ]);
});
