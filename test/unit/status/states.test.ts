import fc from 'fast-check';
import { Snapshot } from '../../../src/cluster/snapshot.js';
import { assemble } from '../../../src/config/assembly.js';
import { parseConfig } from '../../../src/config/load.js';
import { judge } from '../../../src/drift/findings.js';
import { isDrift } from '../../../src/features/slice/mesh/state.js';
import { systemClock as clock } from '../../../src/runtime/clock.js';
import {
  INJECT,
  INJECTOR,
  meshedPod,
  reportingSlice,
  runningFor,
  secondsAgo,
  sidecarFor,
} from '../../support/mesh-objects.js';
import {
  merged,
  namespace,
  operatorOwned,
  pod,
  slice,
  sliceKeys,
  workload,
} from '../../support/objects.js';

const SLICE = 'kubeslice.io/slice';
const NETWORKS = 'networkservicemesh.io';
const HEALTHY = {
  labels: { [SLICE]: 'red', ...INJECT },
  slice: reportingSlice('red', ['shop'], { 'shop/web': '10.1.0.1', 'shop/other': '10.1.0.2' }),
  injector: INJECTOR,
  config: {},
};
const LEFT = { labels: {}, slice: reportingSlice('red', [], {}) };
const SILENT = { slice: reportingSlice('red', ['shop'], { 'shop/web': '' }) };

async function judged(object, changes = {}) {
  const cluster = { ...HEALTHY, ...changes };
  const config = parseConfig({ name: 'config', text: JSON.stringify(cluster.config) });
  const state = [namespace('shop', cluster.labels), cluster.slice, cluster.injector];
  const reader = new Snapshot(state.filter(Boolean));
  const { engine } = assemble(config, clock);
  const plain = JSON.parse(JSON.stringify(object));
  const { findings, slice: own } = await judge(
    { engine, reader, config, clock, entries: [] },
    plain,
  );
  return { ...own, findings, reason: findings[0]?.reason.code, fix: findings[0]?.fix };
}

const web = (...overrides) => meshedPod('shop', 'web', 'red', operatorOwned, ...overrides);
const plainPod = (...overrides) =>
  [operatorOwned, runningFor(3600), ...overrides].reduce(merged, pod('shop', 'web'));
const KEYS = { metadata: sliceKeys('red') };
const inInit = (state, seconds = 3600, restartCount = 0) => ({
  status: {
    phase: 'Pending',
    startTime: secondsAgo(seconds),
    initContainerStatuses: [{ name: 'cmd-nsc-init', state, restartCount }],
  },
});
const doneAgo = (seconds) => ({ terminated: { exitCode: 0, finishedAt: secondsAgo(seconds) } });

test('a connected pod has its address', async () => {
  expect(await judged(web())).toMatchObject({ state: 'joined', slice: 'red', address: '10.1.0.1' });
});

test.each([
  ['has just started', web(runningFor(20)), SILENT, 'joining'],
  ['is not scheduled', merged(web(), { status: null }), SILENT, 'joining'],
  ['is connecting', web(inInit({ running: {} }, 20)), SILENT, 'joining'],
  [
    'waits for a volume',
    web(inInit({ waiting: { reason: 'PodInitializing' } })),
    SILENT,
    'joining',
  ],
  ['runs a long init container of its own', web(inInit(doneAgo(3000))), SILENT, 'joining'],
  [
    'has just left its init containers',
    web(inInit(doneAgo(5)), { status: { phase: 'Running' } }),
    SILENT,
    'joining',
  ],
  [
    'has lost its address while the operator refills the list',
    web({ metadata: { labels: { 'kubeslice.io/nsmIP': '10.1.0.1' } } }),
    {
      slice: merged(SILENT.slice, { status: { appPodsUpdatedOn: Math.floor(Date.now() / 1000) } }),
    },
    'joining',
  ],
  [
    'has its keys where there is no mesh',
    plainPod(KEYS),
    { injector: null, slice: slice('red', ['shop']) },
    'injected',
  ],
  [
    'has its sidecar where nothing reports addresses',
    web(),
    { slice: slice('red', ['shop']) },
    'injected',
  ],
  [
    'has an exclude label',
    plainPod({ metadata: { labels: { 'kubeslice.io/exclude': 'true' } } }),
    {},
    'excluded',
  ],
  ['is in an excluded namespace', web(), { config: { excludeNamespaces: ['shop'] } }, 'excluded'],
  [
    "is one of KubeSlice's own",
    plainPod({ metadata: { labels: { 'kubeslice.io/pod-type': 'gateway' } } }),
    {},
    'excluded',
  ],
  [
    'is on a slice with no network',
    plainPod(),
    { slice: slice('red', ['shop'], { sliceOverlayNetworkDeploymentMode: 'no-network' }) },
    'excluded',
  ],
  [
    'has just started after a slow image pull',
    web({
      status: {
        containerStatuses: [
          { name: 'app', restartCount: 0, state: { running: { startedAt: secondsAgo(3) } } },
        ],
      },
    }),
    SILENT,
    'joining',
  ],
  [
    'shows the same address as a namesake',
    web(),
    { slice: reportingSlice('red', ['shop'], { 'shop/web': '10.1.0.1', 'pay/web': '10.1.0.1' }) },
    'injected',
  ],
  ['has finished', web({ status: { phase: 'Succeeded' } }), SILENT, undefined],
  ['is terminating', web({ metadata: { deletionTimestamp: secondsAgo(1) } }), SILENT, undefined],
])('a pod that %s raises no alarm', async (_case, object, cluster, state) => {
  const result = await judged(object, cluster);
  expect([result.state, result.findings]).toEqual([state, []]);
});

test.each([
  ['has no keys', plainPod(), {}, 'missed', 'slice-missing', 'recreate'],
  ['has no sidecar', plainPod(KEYS), {}, 'no-sidecar', 'no-sidecar', 'recreate'],
  [
    'is skipped by the injector',
    plainPod(KEYS),
    { labels: { [SLICE]: 'red' } },
    'no-sidecar',
    'mesh-skips-namespace',
    'blocked',
  ],
  [
    'has no keys, and would be skipped by the injector',
    plainPod(),
    { labels: { [SLICE]: 'red' } },
    'missed',
    'mesh-skips-namespace',
    'blocked',
  ],
  [
    'started after the injector was removed',
    plainPod(KEYS),
    { injector: null },
    'no-sidecar',
    'mesh-injector-missing',
    'manual',
  ],
  [
    'started after the injector was removed, as all the others did',
    plainPod(KEYS),
    { ...SILENT, injector: null },
    'no-sidecar',
    'mesh-injector-missing',
    'manual',
  ],
  [
    'has a sidecar that keeps crashing',
    web({
      status: {
        containerStatuses: [
          { name: 'cmd-nsc', restartCount: 40, state: { waiting: { reason: 'CrashLoopBackOff' } } },
        ],
      },
    }),
    {},
    'no-address',
    'no-address',
    'manual',
  ],
  [
    'is on a node that no longer reports',
    web({ status: { phase: 'Unknown' } }),
    SILENT,
    'no-address',
    'no-address',
    'manual',
  ],
  ['has no address after an hour', web(), SILENT, 'no-address', 'no-address', 'manual'],
  [
    "has inherited its namesake's entry",
    web({ status: { podIP: '10.0.0.9' } }),
    {},
    'no-address',
    'no-address',
    'manual',
  ],
  [
    "waits in the mesh's init container",
    web(inInit({ running: {} })),
    { slice: slice('red', ['shop']) },
    'no-address',
    'no-address',
    'manual',
  ],
  [
    "has another slice's keys",
    meshedPod('shop', 'web', 'blue', operatorOwned),
    {},
    'wrong-slice',
    'slice-changed',
    'recreate',
  ],
  [
    "has another slice's sidecar",
    web(sidecarFor('blue')),
    {},
    'wrong-slice',
    'slice-changed',
    'recreate',
  ],
  [
    'has been stripped of its keys, and keeps its sidecar',
    plainPod(sidecarFor('red')),
    LEFT,
    'still-connected',
    'sidecar-left',
    'recreate',
  ],
  [
    'keeps the slice in a list of its own',
    plainPod({
      metadata: {
        annotations: { [NETWORKS]: `kernel://own/eth1,${KEYS.metadata.annotations[NETWORKS]}` },
      },
    }),
    LEFT,
    'still-connected',
    'slice-left',
    'recreate',
  ],
])('a pod that %s is found', async (_case, object, cluster, state, reason, fix) => {
  expect(await judged(object, cluster)).toMatchObject({ state, reason, fix, slice: 'red' });
});

describe.each([
  ['the namespace has lost its label', { labels: INJECT }, 'namespace-not-labelled'],
  [
    'the slice does not list it',
    { slice: reportingSlice('red', ['lab'], {}) },
    'namespace-not-listed',
  ],
  ['the slice is gone', { slice: null }, 'slice-not-found'],
])('where %s', (_case, cluster, reason) => {
  test('that is the finding, and nothing is taken off', async () => {
    const template = { spec: { template: KEYS } };
    for (const object of [web(), plainPod(), workload('Deployment', 'shop', 'web', template)]) {
      const { findings, state } = await judged(object, cluster);
      expect(findings).toMatchObject([{ reason: { code: reason }, fix: 'blocked' }]);
      expect(state).not.toBe('still-connected');
    }
  });
});

test('a pod has a finding whenever its state is drift, and is joined only with keys, sidecar and address', async () => {
  const on = fc.constantFrom(undefined, 'red', 'red', 'blue');
  const cases = fc.record({
    keys: on,
    sidecar: on,
    owner: fc.constantFrom({}, operatorOwned),
    label: fc.constantFrom({}, {}, { 'berth.dev/exclude': 'true' }, { [SLICE]: 'blue' }),
    age: fc.constantFrom(1, 3600),
    cluster: fc.constantFrom(
      {},
      {},
      LEFT,
      SILENT,
      { injector: null },
      { labels: { [SLICE]: 'red' } },
    ),
  });
  const seen = new Set();
  await fc.assert(
    fc.asyncProperty(cases, async ({ keys, sidecar, owner, label, age, cluster }) => {
      const parts = [keys && { metadata: sliceKeys(keys) }, sidecar && sidecarFor(sidecar), owner];
      const object = [...parts, runningFor(age), { metadata: { labels: label } }].reduce(
        merged,
        pod('shop', 'web'),
      );
      const { state, findings } = await judged(object, cluster);
      seen.add(state);
      expect(findings.length).toBe(Number(isDrift(state)));
      if (state === 'joined')
        expect([keys, sidecar, cluster.slice]).toEqual(['red', 'red', undefined]);
    }),
    { seed: 7, numRuns: 600 },
  );
  expect(seen.size).toBeGreaterThanOrEqual(8);
});
