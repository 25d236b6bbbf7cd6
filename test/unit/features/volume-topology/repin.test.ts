import fc from 'fast-check';
import { Snapshot } from '../../../../src/cluster/snapshot.js';
import { merged } from '../../../support/objects.js';
import {
  claim,
  CLAIM_SPEC,
  disk,
  inZones,
  isIn,
  mounting,
  REGION,
  requiring,
  storageClass,
  term,
  volume,
  ZONE,
} from '../../../support/storage.js';
import { admit, creating, engineWith, namespace, pod } from './admit.js';

const TERMS = 'berth.dev/pinned-terms';
const db = (spec = {}, metadata = {}) => pod({ ...mounting('data'), ...spec }, metadata);
const inZone = (zone) => disk('data', [inZones(zone)]);
const unbound = (parts = {}, extra = {}) => [
  claim('data', merged({ spec: { storageClassName: 'zonal' } }, parts)),
  storageClass('zonal', ['a'], extra),
];
const drift = async (object, state) =>
  (await engineWith().drift(creating(object), new Snapshot([namespace(), ...state]))).map(
    ({ reason }) => reason.code,
  );

describe('a class adds nothing that the scheduler may not enforce', () => {
  test.each([
    ['it binds immediately', unbound({}, { volumeBindingMode: 'Immediate' })],
    ['the claim is shared', unbound({ spec: { accessModes: ['ReadWriteMany'] } })],
    [
      'a volume is being made already',
      unbound({ metadata: { annotations: { 'volume.kubernetes.io/selected-node': 'a' } } }),
    ],
  ])('when %s', async (_name, state) => {
    expect((await admit(db(), unbound())).terms).toEqual([inZones('a')]);
    expect(await admit(db(), state)).toMatchObject({ changed: false, warnings: [] });
  });

  test('for an ephemeral volume whose default class binds immediately', async () => {
    const metadata = { annotations: { 'storageclass.kubernetes.io/is-default-class': 'true' } };
    const volumes = [{ name: 'tmp', ephemeral: { volumeClaimTemplate: { spec: CLAIM_SPEC } } }];
    const state = [storageClass('zonal', ['a'], { metadata, volumeBindingMode: 'Immediate' })];
    expect((await admit(pod({ volumes }), state)).changed).toBe(false);
  });

  test('by default', async () => {
    const settings = { classTopology: undefined };
    expect((await admit(db(), unbound(), { settings })).changed).toBe(false);
  });
});

test.each([
  ['a class', [claim('data', { spec: { storageClassName: 'x' } }), storageClass('x', ['b, c'])]],
  ['a volume', disk('data', [inZones('a', 'b, c')])],
])('%s with a value that no label can have is skipped with a warning', async (_name, state) => {
  const { changed, code, warnings } = await admit(db(), state);
  expect([changed, code]).toEqual([false, 'topology-invalid']);
  expect(warnings).toEqual([expect.stringContaining('"b, c"')]);
});

describe('a copy of a pinned pod', () => {
  const own = requiring(term(isIn('disk', 'ssd')), term(isIn('disk', 'nvme')));
  const pinned = async (spec = {}, state = inZone('a')) => (await admit(db(spec), state)).pod;

  test('follows its volume to another zone, and keeps its own terms', async () => {
    const copy = await admit(await pinned(own), inZone('b'));
    expect(copy.pod).toEqual(await pinned(own, inZone('b')));
    expect(copy.terms[1]).toEqual(term(isIn('disk', 'nvme'), isIn(ZONE, 'b')));
  });

  test.each([
    ['a volume with no zone', disk('data', [])],
    ['no claim yet', []],
  ])('loses its pin with %s', async (_name, state) => {
    for (const spec of [{}, own]) {
      const copy = await admit(await pinned(spec), state);
      expect(copy.code).toBe('unpinned');
      expect(copy.pod).toEqual(db(spec, { annotations: {} }));
    }
  });

  test('with a node keeps a pin that holds, and loses one that the kubelet could refuse', async () => {
    const copy = merged(await pinned(), { spec: { nodeName: 'n' } });
    expect((await admit(copy, inZone('a'))).changed).toBe(false);
    expect((await admit(copy, inZone('b'))).terms).toBeUndefined();
  });

  test('keeps what another webhook added after the pin', async () => {
    const copy = await pinned();
    const { nodeSelectorTerms } = Object.values(copy.spec.affinity.nodeAffinity)[0];
    nodeSelectorTerms[0].matchExpressions.push(isIn('pool', 'x'));
    expect((await admit(copy, inZone('a'))).changed).toBe(false);
    expect((await admit(copy, inZone('b'))).terms).toEqual([
      term(isIn('pool', 'x'), isIn(ZONE, 'b')),
    ]);
  });

  test.each(['', 'null', '{"own":1,"added":[[{"key":1}]]}', '{"own":0,"added":[[],[]]}'])(
    'with the record %j loses none of its requirements',
    async (record) => {
      const copy = db(requiring(inZones('a')), { annotations: { [TERMS]: record } });
      expect((await admit(copy, inZone('b'))).terms).toEqual([inZones('a')]);
    },
  );

  test('ends up as a new pod would, whatever its terms and volumes', async () => {
    const zones = fc.subarray(['a', 'b', 'c'], { minLength: 1 }).map((some) => isIn(ZONE, ...some));
    const entry = fc.oneof(zones, fc.constantFrom(isIn(REGION, 'east'), isIn(REGION, 'west')));
    const terms = (expression) =>
      fc
        .uniqueArray(fc.array(expression, { minLength: 1, maxLength: 2 }), {
          maxLength: 3,
          selector: (entries) => JSON.stringify(entries),
        })
        .map((lists) => lists.map((entries) => term(...entries)));
    const ownTerms = terms(fc.oneof(entry, fc.constant(isIn('disk', 'ssd'))));
    await fc.assert(
      fc.asyncProperty(ownTerms, terms(entry), terms(entry), async (mine, before, after) => {
        const spec = mine.length > 0 ? requiring(...mine) : {};
        const copy = await admit(await pinned(spec, disk('data', before)), disk('data', after));
        expect(copy.terms).toEqual((await admit(db(spec), disk('data', after))).terms);
        expect((await admit(copy.pod, disk('data', after))).changed).toBe(false);
      }),
      { seed: 17, numRuns: 400 },
    );
  });
});

describe('drift', () => {
  const byClass = {
    'berth.dev/pinned-claims': '[{"claim":"data","uid":"uid-data","class":"zonal"}]',
  };
  const withoutRecord = db(requiring(inZones('a')), { annotations: byClass });

  test.each([
    ['with its terms recorded', async () => (await admit(db(), unbound())).pod],
    ['without', async () => withoutRecord],
  ])(
    'reports an unscheduled pod whose pin is narrower than its volumes, %s',
    async (_name, make) => {
      const stuck = await make();
      expect(await drift(stuck, unbound())).toEqual([]);
      expect(await drift(stuck, inZone('a'))).toEqual([]);
      expect(await drift(stuck, disk('data', []))).toEqual(['pin-narrow']);
      expect(await drift(stuck, disk('data', [inZones('a', 'b')]))).toEqual(['pin-narrow']);
      const spare = volume('spare', [inZones('b')], { spec: { storageClassName: 'zonal' } });
      expect(await drift(stuck, [...unbound(), spare])).toEqual(['pin-narrow']);
      expect(await drift(merged(stuck, { spec: { nodeName: 'n' } }), disk('data', []))).toEqual([]);
    },
  );

  test("does not blame the pin for the user's own zone", async () => {
    const { pod: stuck } = await admit(db(requiring(inZones('a', 'c'))), inZone('a'));
    expect(await drift(stuck, disk('data', [inZones('a', 'b')]))).toEqual([]);
  });
});
