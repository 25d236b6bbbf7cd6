import fc from 'fast-check';
import { type JsonObject } from '../../../../src/kube/json.js';
import { isLoadAwareTerm } from '../../../../src/features/load-aware-term.js';
import { engineOver } from '../../../support/engine.js';
import { FakeClock } from '../../../support/fake-clock.js';
import { loadedNode } from '../../../support/node-load.js';
import { namespace, pod } from '../../../support/objects.js';

const PREFERRED = 'preferredDuringSchedulingIgnoredDuringExecution';

function clusterAt(cpuByNode, { settings = {}, others = [], clock = new FakeClock() } = {}) {
  const state = [
    namespace('shop', { 'berth.dev/load-aware': 'enabled' }),
    ...Object.entries(cpuByNode).flatMap(([name, cpu]) =>
      loadedNode(name, { cpu, at: clock.now() }),
    ),
    ...others,
  ];
  return engineOver(state, { loadAware: { enabled: true, ...settings } }, clock);
}

const web = (overrides = {}) => pod('shop', 'web', overrides);
const admit = (object, cluster) => cluster.admit('load-aware', object);

const termsOf = (object: JsonObject) => object.spec.affinity?.nodeAffinity?.[PREFERRED] ?? [];
const avoided = (object: JsonObject) =>
  termsOf(object)
    .filter(isLoadAwareTerm)
    .flatMap((term) => term.preference.matchFields ?? [])
    .map((field) => field.values[0]);

describe('the term', () => {
  test('is preferred, marked as ours, and names each hot node in a requirement of its own', async () => {
    const { object } = await admit(web(), clusterAt({ a: 10, b: 70, c: 90 }));
    const preference = {
      matchExpressions: [{ key: 'berth.dev/load-aware', operator: 'DoesNotExist' }],
      matchFields: [
        { key: 'metadata.name', operator: 'NotIn', values: ['b'] },
        { key: 'metadata.name', operator: 'NotIn', values: ['c'] },
      ],
    };
    expect(object.spec.affinity).toEqual({
      nodeAffinity: { [PREFERRED]: [{ weight: 100, preference }] },
    });
  });

  test('names only the hottest few', async () => {
    const cluster = clusterAt({ a: 70, b: 99, c: 80, d: 90 }, { settings: { maxNodes: 2 } });
    const { object } = await admit(web(), cluster);
    expect(avoided(object)).toEqual(['b', 'd']);
  });

  test('is brought up to date, or taken off, on a copy of an earlier pod', async () => {
    const { object: copy } = await admit(web(), clusterAt({ a: 90, b: 10 }));
    expect(avoided((await admit(copy, clusterAt({ a: 10, b: 90 }))).object)).toEqual(['b']);
    expect(termsOf((await admit(copy, clusterAt({ a: 10, b: 10 }))).object)).toEqual([]);
  });

  test('joins the user’s terms without touching them, and a second pass changes nothing', async () => {
    const earlier = termsOf((await admit(web(), clusterAt({ old: 90 }))).object)[0]!;
    const term = fc.oneof(fc.constant(earlier), fc.record({ weight: fc.nat(100) }));
    const nodeAffinity = fc.record(
      { [PREFERRED]: fc.option(fc.array(term)), required: fc.constant({ kept: true }) },
      { requiredKeys: [] },
    );
    const affinity = fc.option(fc.record({ nodeAffinity }, { requiredKeys: [] }));
    await fc.assert(
      fc.asyncProperty(affinity, fc.constantFrom(10, 90), async (affinity, cpu) => {
        const original = web({ spec: { affinity } });
        const cluster = clusterAt({ a: cpu });
        const { patch, object: patched } = await admit(original, cluster);
        const usersOwn = (object: JsonObject) => termsOf(object).filter((t) => !isLoadAwareTerm(t));
        expect(usersOwn(patched)).toEqual(usersOwn(original));
        expect(avoided(patched)).toEqual(cpu > 65 ? ['a'] : []);
        expect(patch.filter(({ path }) => path.includes('required'))).toEqual([]);
        expect((await admit(patched, cluster)).patch).toEqual([]);
      }),
      { seed: 1, numRuns: 150 },
    );
  });

  test('is reported and not sent in audit mode', async () => {
    const verdict = await admit(web(), clusterAt({ a: 90 }, { settings: { mode: 'audit' } }));
    expect(verdict).toMatchObject({ result: 'audited', patch: [] });
  });

  test('is never drift, whether missing or outdated', async () => {
    const { object } = await admit(web(), clusterAt({ a: 90 }));
    for (const stored of [web(), object])
      expect(await clusterAt({ a: 10, b: 90 }).drift(stored)).toEqual([]);
  });
});

describe('a pod is left alone', () => {
  test.each([
    ['already-has-node', { spec: { nodeName: 'a' } }],
    [
      'runs-on-every-node',
      { metadata: { ownerReferences: [{ apiVersion: 'apps/v1', kind: 'DaemonSet' }] } },
    ],
  ])('with the reason %s', async (code, overrides) => {
    expect(await admit(web(overrides), clusterAt({ a: 90 }))).toMatchObject({
      code,
      patch: [],
      warnings: [],
    });
  });

  test('when the only doubt is a node with no NodeMetric, or a NodeMetric with no node', async () => {
    const at = new FakeClock().now();
    const [unmeasured] = loadedNode('b', { at });
    const [, orphan] = loadedNode('c', { cpu: 90, at });
    expect(
      await admit(web(), clusterAt({ a: 10 }, { others: [unmeasured, orphan] })),
    ).toMatchObject({
      code: 'no-hot-nodes',
      patch: [],
      warnings: [],
    });
  });

  test('with a warning, once all data has expired', async () => {
    const clock = new FakeClock();
    const cluster = clusterAt({ a: 90 }, { clock });
    expect((await admit(web(), cluster)).code).toBe('avoids-hot-nodes');
    clock.jump(180_000);
    expect(await admit(web(), cluster)).toMatchObject({
      patch: [],
      warnings: [expect.stringContaining('(no-fresh-metrics)')],
    });
  });
});

test('explains each avoided node by its usage', async () => {
  const { verdicts } = await clusterAt({ a: 10, b: 90 }).explain(web());
  expect(verdicts.find(({ feature }) => feature === 'load-aware')?.steps).toContainEqual({
    text: 'node b: cpu 90%, above 65%',
  });
});

test('refuses a threshold that a hot node could never cool from', () => {
  expect(() => clusterAt({}, { settings: { thresholds: { cpu: 5 } } })).toThrow(
    'loadAware.thresholds.cpu: must be above loadAware.hysteresis (5)',
  );
});

test('an applied pod with preferences of its own is left alone, or the next apply would fail', async () => {
  const own = { weight: 1, preference: { matchExpressions: [{ key: 'ssd', operator: 'Exists' }] } };
  const metadata = { annotations: { 'kubectl.kubernetes.io/last-applied-configuration': '{}' } };
  const spec = { affinity: { nodeAffinity: { [PREFERRED]: [own] } } };
  const cluster = clusterAt({ a: 90 });
  expect((await admit(web({ metadata, spec }), cluster)).code).toBe('applied-with-preferences');
  expect((await admit(web({ metadata }), cluster)).code).toBe('avoids-hot-nodes');
});
