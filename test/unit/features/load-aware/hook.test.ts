import fc from 'fast-check';
import { type JsonObject } from '../../../../src/kube/json.js';
import { isLoadAwareTerm } from '../../../../src/features/load-aware-term.js';
import { engineOver } from '../../../support/engine.js';
import { FakeClock } from '../../../support/fake-clock.js';
import { loadedNode } from '../../../support/node-load.js';
import { merged, namespace, pod } from '../../../support/objects.js';
import { HOST, isIn, requiring, spreadOver, term, ZONE } from '../../../support/storage.js';

const PREFERRED = 'preferredDuringSchedulingIgnoredDuringExecution';

const labelled = (labels) => ({ metadata: { labels } });

/** A node is given by its CPU, or by that and overrides. */
function clusterAt(cpuByNode, { settings = {}, others = [], clock = new FakeClock() } = {}) {
  const state = [
    namespace('shop', { 'berth.dev/load-aware': 'enabled' }),
    ...Object.entries(cpuByNode).flatMap(([name, given]) => {
      const [cpu, overrides] = Array.isArray(given) ? given : [given, {}];
      const [node, metric] = loadedNode(name, { cpu, at: clock.now() });
      return [merged(merged(node, labelled({ [HOST]: name })), overrides), metric];
    }),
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
    .map((field) => field.values[0])
    .sort();

/** The scheduler's NodeAffinity scores, for nodes that match every expression. */
function scoresOf(object, names) {
  const sums = names.map((name) =>
    termsOf(object)
      .filter(({ preference }) => !preference.matchFields?.some(({ values }) => values[0] === name))
      .reduce((sum, { weight }) => sum + weight, 0),
  );
  return sums.map((sum) =>
    termsOf(object).length > 0 ? Math.floor((100 * sum) / Math.max(...sums)) : 100,
  );
}
const scoresAt = async (nodes, spec = {}, settings = {}) =>
  scoresOf((await admit(web({ spec }), clusterAt(nodes, { settings }))).object, Object.keys(nodes));
const preferring = (...terms) => ({ affinity: { nodeAffinity: { [PREFERRED]: terms } } });
const softSpread = (key) => spreadOver(key, { whenUnsatisfiable: 'ScheduleAnyway' });

describe('the preference', () => {
  test.each([
    [{ a: 66, b: 66, c: 64 }, [100, 100, 100]],
    [{ a: 60, b: 10, c: 10 }, [100, 100, 100]],
    [{ a: 70, b: 55, c: 55 }, [95, 100, 100]],
    [{ a: 80, b: 50, c: 50 }, [85, 100, 100]],
    [{ a: 99, b: 10, c: 10 }, [52, 100, 100]],
    // The pods that leave a hot node must not go to one that is just as busy.
    [{ a: 66, b: 64, c: 8 }, [85, 85, 100]],
    // One cool node cannot take the share of many hot ones.
    [{ a: 70, b: 70, c: 70, d: 70, e: 45 }, [100, 100, 100, 100, 100]],
    [{ a: 95, b: 85, c: 75 }, [100, 100, 100]],
  ])('at %j gives the scores %j', async (nodes, scores) => {
    expect(await scoresAt(nodes)).toEqual(scores);
  });

  test('is scaled by loadAware.weight', async () => {
    expect(await scoresAt({ a: 99, b: 10, c: 10 }, {}, { weight: 50 })).toEqual([76, 100, 100]);
  });

  test('never ranks a node above a cooler one, and is valid and small', async () => {
    const loads = fc.array(fc.integer({ min: 0, max: 110 }), {
      minLength: 1,
      maxLength: 30,
      size: 'max',
    });
    await fc.assert(
      fc.asyncProperty(loads, fc.integer({ min: 1, max: 100 }), async (cpus, weight) => {
        const nodes = Object.fromEntries(
          cpus.sort((a, b) => a - b).map((cpu, at) => [`n${at}`, cpu]),
        );
        const { object } = await admit(web(), clusterAt(nodes, { settings: { weight } }));
        const scores = scoresOf(object, Object.keys(nodes));
        expect(scores).toEqual(scores.toSorted((a, b) => b - a));
        expect([scores[0], scores.at(-1) > 50]).toEqual([100, true]);
        expect(termsOf(object).length).toBeLessThanOrEqual(4);
        expect(avoided(object).length).toBeLessThanOrEqual(10);
        for (const { weight } of termsOf(object))
          expect(Number.isInteger(weight) && weight >= 1 && weight <= 100).toBe(true);
      }),
      { seed: 1, numRuns: 100 },
    );
  });

  test('counts in full within a zone of a soft spread, and only breaks ties between zones', async () => {
    const [a, b] = ['a', 'b'].map((zone) => labelled({ [ZONE]: zone }));
    const mixed = { a1: [90, a], a2: [10, a], b1: [10, b], b2: [10, b] };
    expect(await scoresAt(mixed, softSpread(ZONE))).toEqual([65, 100, 100, 100]);
    expect(await scoresAt(mixed, softSpread(HOST))).toEqual([98, 100, 100, 100]);
    expect(await scoresAt({ ...mixed, a2: [90, a] }, softSpread(ZONE))).toEqual([98, 98, 100, 100]);
  });

  const mine = labelled({ pool: 'mine' });
  const gpu = { containers: [{ name: 'app', resources: { limits: { 'example.com/gpu': 1 } } }] };
  const taints = [{ key: 'dedicated', effect: 'NoSchedule' }];
  test.each([
    ['its nodeSelector', { nodeSelector: { pool: 'mine' } }, mine, {}],
    ['its required affinity', requiring(term(isIn('pool', 'mine'))), mine, {}],
    [
      'a comparison',
      requiring(term({ key: 'cores', operator: 'Gt', values: ['8'] })),
      labelled({ cores: '16' }),
      labelled({ cores: '4' }),
    ],
    [
      'a taint',
      { tolerations: [{ key: 'mine', operator: 'Exists' }] },
      { spec: { taints: [{ key: 'mine', effect: 'NoExecute' }] } },
      { spec: { taints } },
    ],
    ['a cordon', {}, {}, { spec: { unschedulable: true } }],
    [
      'their Ready condition',
      {},
      {},
      { status: { conditions: [{ type: 'Ready', status: 'Unknown' }] } },
    ],
    ['a device', gpu, { status: { allocatable: { 'example.com/gpu': '1' } } }, {}],
  ])('is not spent on ten hotter nodes that %s rules out', async (_name, spec, own, other) => {
    const others = Array.from({ length: 10 }, (_, index) => [`other-${index}`, [99, other]]);
    const cluster = clusterAt({ ...Object.fromEntries(others), hot: [80, own], cool: [10, own] });
    // Another kind of pod goes first, so that an answer remembered for it would show.
    await admit(web({ spec: { tolerations: [{ operator: 'Exists' }] } }), cluster);
    await admit(web(), cluster);
    expect(avoided((await admit(web({ spec }), cluster)).object)).toEqual(['hot']);
  });
});

describe('the pods that a hot node loses', () => {
  const now = new FakeClock().now();
  /** A node at this percentage of so many cores. */
  const sized = (percent, cores) => [
    (percent * cores) / 10,
    { status: { allocatable: { cpu: `${cores}` } } },
  ];
  const several = (count, prefix, given) =>
    Object.fromEntries(Array.from({ length: count }, (_, at) => [`${prefix}${at}`, given]));
  const outcomeAt = async (nodes, options = {}, spec = {}) => {
    const { code, object } = await admit(web({ spec }), clusterAt(nodes, options));
    return [code, ...avoided(object)];
  };

  test.each([
    [72, 10, 2],
    [80, 30, 4],
  ])(
    'stay on large nodes at %i percent, beside one at %i of %i cores',
    async (hot, cool, cores) => {
      const nodes = { ...several(3, 'large', sized(hot, 32)), small: sized(cool, cores) };
      expect(await outcomeAt(nodes)).toEqual(['no-room-elsewhere']);
    },
  );

  test('stay beside a node that has little memory, when memory is short', async () => {
    const full = ['a', 'b'].flatMap((name) => loadedNode(name, { memory: 99, at: now }));
    const withMemory = (memory) => ({ c: [1, { status: { allocatable: { memory } } }] });
    expect(await outcomeAt(withMemory('4Gi'), { others: full })).toEqual(['no-room-elsewhere']);
    expect(await outcomeAt(withMemory('100Gi'), { others: full })).toContain('a');
  });

  test('go to a large cool node, and not to a small one beside it', async () => {
    const nodes = { hot: sized(80, 32), large: sized(20, 32), small: sized(10, 2) };
    expect(await outcomeAt(nodes)).toEqual(['avoids-hot-nodes', 'hot', 'small']);
  });

  test('do not go to a node that one of them would fill', async () => {
    const nodes = { hot: sized(80, 32), large: sized(20, 32), medium: sized(30, 16) };
    const spec = { containers: [{ name: 'app', resources: { requests: { cpu: '15' } } }] };
    expect(await outcomeAt(nodes)).toEqual(['avoids-hot-nodes', 'hot']);
    expect(await outcomeAt(nodes, {}, spec)).toEqual(['avoids-hot-nodes', 'hot', 'medium']);
  });

  const [unknown, fresh] = loadedNode('unknown', { at: now });
  const withoutCpu = structuredClone(fresh);
  delete withoutCpu.status.nodeMetric.nodeUsage.resources.cpu;
  test.each([
    ['has expired', loadedNode('unknown', { at: now - 200_000 })],
    ['is missing', [unknown]],
    ['has no usage', [unknown, { ...fresh, status: undefined }]],
    ['has no CPU usage', [unknown, withoutCpu]],
  ])('do not go to a node whose NodeMetric %s', async (_name, others) => {
    const { object } = await admit(web(), clusterAt({ hot: 85, a: 25, b: 25 }, { others }));
    expect(scoresOf(object, ['hot', 'unknown', 'a'])).toEqual([75, 75, 100]);
    expect(await outcomeAt({ hot: 85 }, { others })).toEqual(['no-room-elsewhere']);
  });

  test('do not pile onto the one cool node among many of unknown usage', async () => {
    const others = [...'abcdefgh'].map((name) => loadedNode(name, { at: now })[0]);
    expect(await outcomeAt({ hot: 95, cool: 10 }, { others })).toEqual(['no-room-elsewhere']);
  });

  test('are too few to matter to a node of unknown usage in a large cluster', async () => {
    const options = { others: [unknown], settings: { maxNodes: 1 } };
    const among = (count) => outcomeAt({ hot: 95, ...several(count, 'cool', 10) }, options);
    expect(await among(19)).toEqual(['avoids-hot-nodes', 'hot']);
    expect(await among(18)).toEqual(['too-many-to-avoid']);
  });

  test('do not go to a node beyond maxNodes that they would make the hottest', async () => {
    const beside = (cpu) =>
      outcomeAt({ ...several(10, 'hot', 97), next: cpu, ...several(12, 'cool', 10) });
    expect(await beside(94)).toEqual(['too-many-to-avoid']);
    expect(await beside(85)).toHaveLength(1 + 10);
  });

  test('do not go to equally hot nodes beyond maxNodes, and the reason says so', async () => {
    const nodes = { ...several(12, 'hot', 95), ...several(12, 'cool', 10) };
    expect(await outcomeAt(nodes)).toEqual(['too-many-to-avoid']);
    expect(await outcomeAt(nodes, { settings: { maxNodes: 12 } })).toHaveLength(1 + 12);
  });
});

describe('the term', () => {
  test('is preferred and marked as ours, and comes with one that fixes the scale', async () => {
    const { object } = await admit(web(), clusterAt({ a: 10, b: 90 }));
    const matchExpressions = [{ key: 'berth.dev/load-aware', operator: 'DoesNotExist' }];
    const matchFields = [{ key: 'metadata.name', operator: 'NotIn', values: ['b'] }];
    expect(object.spec.affinity).toEqual(
      preferring(
        { weight: 35, preference: { matchExpressions, matchFields } },
        { weight: 65, preference: { matchExpressions } },
      ).affinity,
    );
  });

  test('names only the hottest few, and none whose pods would go to one as hot', async () => {
    const nodes = { a: 70, b: 99, c: 80, d: 90, e: 1, f: 1, g: 1 };
    const avoidedAt = async (loads) =>
      avoided((await admit(web(), clusterAt(loads, { settings: { maxNodes: 2 } }))).object);
    expect(await avoidedAt(nodes)).toEqual(['b', 'd']);
    expect(await avoidedAt({ ...nodes, c: 90 })).toEqual(['b']);
  });

  test('is brought up to date, or taken off, on a copy of an earlier pod', async () => {
    const { object: copy } = await admit(web(), clusterAt({ a: 90, b: 10 }));
    expect(avoided((await admit(copy, clusterAt({ a: 10, b: 90 }))).object)).toEqual(['b']);
    expect(termsOf((await admit(copy, clusterAt({ a: 10, b: 10 }))).object)).toEqual([]);
  });

  test('joins the user’s terms without touching them, and a second pass changes nothing', async () => {
    const earlier = termsOf((await admit(web(), clusterAt({ old: 90, cool: 10 }))).object)[0]!;
    const anyTerm = fc.oneof(fc.constant(earlier), fc.record({ weight: fc.nat(100) }));
    const nodeAffinity = fc.record(
      { [PREFERRED]: fc.option(fc.array(anyTerm)), required: fc.constant({ kept: true }) },
      { requiredKeys: [] },
    );
    const affinity = fc.option(fc.record({ nodeAffinity }, { requiredKeys: [] }));
    await fc.assert(
      fc.asyncProperty(affinity, fc.constantFrom(10, 90), async (affinity, cpu) => {
        const original = web({ spec: { affinity } });
        const cluster = clusterAt({ a: cpu, b: 10 });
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
    const verdict = await admit(
      web(),
      clusterAt({ a: 90, b: 10 }, { settings: { mode: 'audit' } }),
    );
    expect(verdict).toMatchObject({ result: 'audited', patch: [] });
  });

  test('is never drift, whether missing or outdated', async () => {
    const { object } = await admit(web(), clusterAt({ a: 90, b: 10 }));
    for (const stored of [web(), object])
      expect(await clusterAt({ a: 10, b: 90 }).drift(stored)).toEqual([]);
  });
});

describe('a pod is left alone', () => {
  test.each([
    ['already-has-node', { spec: { nodeName: 'a' } }],
    ['load-is-even', { spec: { nodeSelector: { [HOST]: 'a' } } }],
    [
      'has-own-preferences',
      { spec: preferring({ weight: 50, preference: term(isIn(HOST, 'a', 'b')) }) },
    ],
    [
      'runs-on-every-node',
      { metadata: { ownerReferences: [{ apiVersion: 'apps/v1', kind: 'DaemonSet' }] } },
    ],
  ])('with the reason %s', async (code, overrides) => {
    expect(await admit(web(overrides), clusterAt({ a: 90, b: 10 }))).toMatchObject({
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

  test('with a warning, if testing each node against its constraints would take too long', async () => {
    const names = Array.from({ length: 3000 }, (_, index) => `node-${index}`);
    const spec = requiring(term(isIn(HOST, ...names)));
    expect(await admit(web({ spec }), clusterAt({ a: 90, b: 10 }))).toMatchObject({
      patch: [],
      warnings: [expect.stringContaining('over 16 KiB of scheduling constraints')],
    });
  });

  test('with a warning, once all data has expired', async () => {
    const clock = new FakeClock();
    const cluster = clusterAt({ a: 90, b: 10 }, { clock });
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
    text: 'node b: cpu 90%, so it loses 35 of 100 points',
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
  const cluster = clusterAt({ a: 90, b: 10 });
  expect((await admit(web({ metadata, spec }), cluster)).code).toBe('applied-with-preferences');
  expect((await admit(web({ metadata }), cluster)).code).toBe('avoids-hot-nodes');
});
