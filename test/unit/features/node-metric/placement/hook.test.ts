import fc from 'fast-check';
import jsonPatch from 'fast-json-patch';
import type { Subject } from '../../../../../src/admission/subject.js';
import { assemble } from '../../../../../src/app/assembly.js';
import { Snapshot } from '../../../../../src/cluster/snapshot.js';
import { parseConfig } from '../../../../../src/config/load.js';
import { arrayAt, stringAt, type JsonObject } from '../../../../../src/kube/json.js';
import { isLoadAwareTerm } from '../../../../../src/kube/load-aware-term.js';
import { systemClock } from '../../../../../src/runtime/clock.js';
import { loadedNode } from '../../../../support/node-load.js';

const NOW = Date.parse('2025-01-01T00:00:00Z');
const PREFERRED = 'preferredDuringSchedulingIgnoredDuringExecution';

function engineWith(settings: object = {}, now = () => NOW) {
  const loadAware = { enabled: true, ...settings };
  const config = parseConfig({ name: 'config', text: JSON.stringify({ loadAware }) });
  return assemble(config, { ...systemClock, now }).engine;
}

function clusterAt(cpuByNode: Record<string, number>, ...others: JsonObject[]): Snapshot {
  const metadata = { name: 'shop', labels: { 'berth.dev/load-aware': 'enabled' } };
  return new Snapshot([
    { apiVersion: 'v1', kind: 'Namespace', metadata },
    ...Object.entries(cpuByNode).flatMap(([name, cpu]) => loadedNode(name, { cpu, at: NOW })),
    ...others,
  ]);
}

function creating(object: JsonObject): Subject {
  return { kind: 'Pod', target: 'Pod', operation: 'CREATE', namespace: 'shop', object };
}

async function admit(pod: JsonObject, cluster: Snapshot, engine = engineWith()) {
  const { verdicts, operations, object } = await engine.admit(creating(pod), cluster, 'load-aware');
  return { ...verdicts[0]!, code: verdicts[0]!.reason.code, sent: operations, object };
}

const termsOf = (pod: JsonObject) => arrayAt(pod, 'spec', 'affinity', 'nodeAffinity', PREFERRED);
const avoided = (pod: JsonObject) =>
  termsOf(pod)
    .filter(isLoadAwareTerm)
    .flatMap((term) => arrayAt(term, 'preference', 'matchFields'))
    .map((field) => stringAt(field, 'values', 0));

describe('the term', () => {
  test('is preferred, marked as ours, and names each hot node in a requirement of its own', async () => {
    const { object } = await admit({ spec: {} }, clusterAt({ a: 10, b: 70, c: 90 }));
    const preference = {
      matchExpressions: [{ key: 'berth.dev/load-aware', operator: 'DoesNotExist' }],
      matchFields: [
        { key: 'metadata.name', operator: 'NotIn', values: ['b'] },
        { key: 'metadata.name', operator: 'NotIn', values: ['c'] },
      ],
    };
    expect(object).toEqual({
      spec: { affinity: { nodeAffinity: { [PREFERRED]: [{ weight: 100, preference }] } } },
    });
  });

  test('names only the hottest few', async () => {
    const cluster = clusterAt({ a: 70, b: 99, c: 80, d: 90 });
    const { object } = await admit({}, cluster, engineWith({ maxNodes: 2 }));
    expect(avoided(object)).toEqual(['b', 'd']);
  });

  test('is brought up to date, or taken off, on a copy of an earlier pod', async () => {
    const { object: copy } = await admit({}, clusterAt({ a: 90, b: 10 }));
    expect(avoided((await admit(copy, clusterAt({ a: 10, b: 90 }))).object)).toEqual(['b']);
    expect(termsOf((await admit(copy, clusterAt({ a: 10, b: 10 }))).object)).toEqual([]);
  });

  test('joins the user’s terms without touching them, and a second pass changes nothing', async () => {
    const earlier = termsOf((await admit({}, clusterAt({ old: 90 }))).object)[0]!;
    const term = fc.oneof(fc.constant(earlier), fc.record({ weight: fc.nat(100) }));
    const nodeAffinity = fc.record(
      { [PREFERRED]: fc.option(fc.array(term)), required: fc.constant({ kept: true }) },
      { requiredKeys: [] },
    );
    const affinity = fc.option(fc.record({ nodeAffinity }, { requiredKeys: [] }));
    await fc.assert(
      fc.asyncProperty(affinity, fc.constantFrom(10, 90), async (affinity, cpu) => {
        const pod = JSON.parse(JSON.stringify({ spec: { affinity } })) as JsonObject;
        const cluster = clusterAt({ a: cpu });
        const { sent } = await admit(pod, cluster);
        const patched = jsonPatch.applyPatch(pod, sent, true, false).newDocument;
        const usersOwn = (object: JsonObject) => termsOf(object).filter((t) => !isLoadAwareTerm(t));
        expect(usersOwn(patched)).toEqual(usersOwn(pod));
        expect(avoided(patched)).toEqual(cpu > 65 ? ['a'] : []);
        expect(sent.filter(({ path }) => path.includes('required'))).toEqual([]);
        expect((await admit(patched, cluster)).sent).toEqual([]);
      }),
      { seed: 1, numRuns: 150 },
    );
  });

  test('is reported and not sent in audit mode', async () => {
    const verdict = await admit({}, clusterAt({ a: 90 }), engineWith({ mode: 'audit' }));
    expect(verdict).toMatchObject({ result: 'audited', sent: [] });
  });

  test('is never drift, whether missing or outdated', async () => {
    const { object } = await admit({}, clusterAt({ a: 90 }));
    for (const pod of [{}, object])
      expect(await engineWith().drift(creating(pod), clusterAt({ a: 10, b: 90 }))).toEqual([]);
  });
});

describe('a pod is left alone', () => {
  test.each([
    ['already-has-node', { spec: { nodeName: 'a' } }],
    [
      'runs-on-every-node',
      { metadata: { ownerReferences: [{ apiVersion: 'apps/v1', kind: 'DaemonSet' }] } },
    ],
  ])('when it %s', async (code, pod) => {
    expect(await admit(pod, clusterAt({ a: 90 }))).toMatchObject({ code, sent: [], warnings: [] });
  });

  test('when the only doubt is a node with no NodeMetric, or a NodeMetric with no node', async () => {
    const [unmeasured] = loadedNode('b', { at: NOW });
    const [, orphan] = loadedNode('c', { cpu: 90, at: NOW });
    expect(await admit({}, clusterAt({ a: 10 }, unmeasured, orphan))).toMatchObject({
      code: 'no-hot-nodes',
      sent: [],
      warnings: [],
    });
  });

  test('with a warning, once all data has expired', async () => {
    let now = NOW;
    const [cluster, engine] = [clusterAt({ a: 90 }), engineWith({}, () => now)];
    expect((await admit({}, cluster, engine)).code).toBe('avoids-hot-nodes');
    now += 180_000;
    expect(await admit({}, cluster, engine)).toMatchObject({
      sent: [],
      warnings: [expect.stringContaining('(no-fresh-metrics)')],
    });
  });
});

test('explains each avoided node by its usage', async () => {
  const { verdicts } = await engineWith().explain(creating({}), clusterAt({ a: 10, b: 90 }));
  expect(verdicts.find(({ feature }) => feature === 'load-aware')?.steps).toContainEqual({
    text: 'node b: cpu 90%, above 65%',
  });
});

test('refuses a threshold that a hot node could never cool from', () => {
  expect(() => engineWith({ thresholds: { cpu: 5 } })).toThrow(
    'loadAware.thresholds.cpu: must be above loadAware.hysteresis (5)',
  );
});
