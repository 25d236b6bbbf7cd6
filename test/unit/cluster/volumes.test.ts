import { Snapshot } from '../../../src/cluster/snapshot.js';
import { readPodVolumes } from '../../../src/cluster/volumes.js';
import type { JsonObject } from '../../../src/kube/json.js';
import type { ResolvedVolume } from '../../../src/kube/volume-terms.js';
import {
  claim,
  disk,
  HOST,
  inZones,
  isIn,
  mounting,
  storageClass,
  term,
  ZONE,
} from '../../support/storage.js';

const DELETED = { metadata: { deletionTimestamp: '2026-01-01T00:00:00Z' } };
const inA = [inZones('a')];
const ofClass = (storageClassName: string): JsonObject =>
  claim('data', { spec: { storageClassName } });

function resolve(
  state: JsonObject[],
  pod: JsonObject = { spec: mounting('data') },
): Promise<ResolvedVolume[]> {
  return readPodVolumes(new Snapshot(state), { namespace: 'default', pod });
}

test.each<[string, JsonObject[]]>([
  ['bound', disk('data', inA)],
  ['unbound', [ofClass('fast'), storageClass('fast', [])]],
  [
    'unbound-immediate',
    [ofClass('fast'), storageClass('fast', [], { volumeBindingMode: 'Immediate' })],
  ],
  ['unbound-classless', [ofClass('')]],
  ['bind-incomplete', disk('data', inA, { claim: { metadata: { annotations: {} } } })],
  ['claim-missing', []],
  ['claim-terminating', disk('data', inA, { claim: DELETED })],
  ['claim-lost', disk('data', inA, { claim: { status: { phase: 'Lost' } } })],
  ['volume-missing', disk('data', inA).slice(0, 1)],
  ['volume-terminating', disk('data', inA, { volume: DELETED })],
  ['volume-mismatch', disk('data', inA, { claim: { metadata: { uid: 'successor' } } })],
  ['class-missing', [ofClass('fast')]],
])('tells the state %s from the others', async (state, objects) => {
  expect(await resolve(objects)).toMatchObject([{ claimName: 'data', state }]);
});

test('keeps every alternative, with its hostname and beta keys', async () => {
  const first = [isIn(HOST, 'n1'), isIn('failure-domain.beta.kubernetes.io/zone', 'a')];
  const [resolved] = await resolve(disk('data', [term(...first), inZones('b')]));
  expect(resolved?.terms).toEqual([first, [isIn(ZONE, 'b')]]);
});

test('lists a claim once however often it is mounted, and no other kind of volume', async () => {
  const data = { persistentVolumeClaim: { claimName: 'data' } };
  const volumes = [data, { emptyDir: {} }, null, { persistentVolumeClaim: 7 }, data];
  expect(await resolve([], { spec: { volumes } })).toHaveLength(1);
});

test('ranks the class annotation above the field', async () => {
  const annotations = { 'volume.beta.kubernetes.io/storage-class': 'old' };
  const data = claim('data', { metadata: { annotations }, spec: { storageClassName: 'new' } });
  const [resolved] = await resolve([data, storageClass('old', ['a']), storageClass('new', ['b'])]);
  expect(resolved?.storageClass?.name).toBe('old');
});

test('gives the newest default class to a claim that has not been applied yet', async () => {
  const annotations = { 'storageclass.kubernetes.io/is-default-class': 'true' };
  const classes = ['2024', '2026', '2025'].map((year) =>
    storageClass(year, [], { metadata: { annotations, creationTimestamp: `${year}-01-01` } }),
  );
  const [manifest] = await resolve([claim('data', { metadata: { uid: '' } }), ...classes]);
  expect(manifest?.storageClass?.name).toBe('2026');
  expect(await resolve([claim('data'), ...classes])).toMatchObject([
    { state: 'unbound-classless' },
  ]);
});

test("follows an ephemeral volume's claim only for the stored pod that owns it", async () => {
  const ownerReferences = [{ kind: 'Pod', uid: 'owner' }];
  const state = disk('web-tmp', inA, { claim: { metadata: { ownerReferences } } });
  const spec = { volumes: [{ name: 'tmp', ephemeral: { volumeClaimTemplate: { spec: {} } } }] };
  const stateFor = async (uid?: string): Promise<string | undefined> =>
    (await resolve(state, { metadata: { name: 'web', uid }, spec }))[0]?.state;
  expect(await stateFor('owner')).toBe('bound');
  expect(await stateFor('namesake')).toBe('claim-foreign');
  expect(await stateFor()).toBe('unbound-classless');
});
