import fc from 'fast-check';
import { nodeSource } from '../../../../src/cluster/nodes.js';
import { isHot, LoadTable } from '../../../../src/features/load-aware/load-table.js';
import { nodeMetricSource } from '../../../../src/cluster/node-metrics.js';
import { loadedNode, type Load } from '../../../support/node-load.js';

const NOW = Date.parse('2025-01-01T00:00:00Z');
const DEFAULTS = {
  thresholds: { cpu: 65, memory: 95 },
  hysteresis: 5,
  expirationSeconds: 180,
};

function report(table: LoadTable, name: string, load: Partial<Load>, now = NOW): string[] {
  const [node, metric] = loadedNode(name, { at: now, ...load });
  table.update(name, nodeSource.trim(node), nodeMetricSource.trim(metric), now);
  return hottest(table, now);
}

function hottest(table: LoadTable, now: number): string[] {
  return table
    .load(now)
    .nodes.filter(isHot)
    .sort((a, b) => b.load - a.load || a.node.name.localeCompare(b.node.name))
    .map(({ node }) => node.name);
}

test.each<[Partial<Load>, boolean]>([
  [{ cpu: 65.4 }, false],
  [{ cpu: 65.5 }, true],
  [{ memory: 95 }, false],
  [{ memory: 96 }, true],
  [{ cpu: 90, at: NOW - 179_000 }, true],
  [{ cpu: 90, at: NOW - 180_000 }, false],
  [{ cpu: 90, at: NOW + 30_000 }, true],
  [{ cpu: 90, at: NOW + 3_600_000 }, false],
])('a node at %j is hot: %p', (load, hot) => {
  expect(report(new LoadTable(DEFAULTS), 'a', load)).toEqual(hot ? ['a'] : []);
});

test('skips a zero threshold, and a node with nothing allocatable', () => {
  const table = new LoadTable({ ...DEFAULTS, thresholds: { cpu: 0, memory: 95 } });
  expect(report(table, 'a', { cpu: 100 })).toEqual([]);
  const metric = nodeMetricSource.trim(loadedNode('b', { memory: 100, at: NOW })[1]);
  const node = { metadata: { name: 'b' }, status: { allocatable: { memory: '0' } } };
  table.update('b', nodeSource.trim(node), metric, NOW);
  expect(hottest(table, NOW)).toEqual([]);
});

test('keeps a node from flapping at the threshold', () => {
  const table = new LoadTable(DEFAULTS);
  const states = [64, 66, 64, 66, 61, 60, 64, 65].map((cpu) => report(table, 'a', { cpu }).length);
  expect(states).toEqual([0, 1, 1, 1, 1, 0, 0, 0]);
});

test('holds a node only for the resource that made it hot, and not across expiry', () => {
  const table = new LoadTable(DEFAULTS);
  report(table, 'a', { cpu: 90 });
  expect(report(table, 'a', { cpu: 10, memory: 93 })).toEqual([]);
  report(table, 'a', { cpu: 90 });
  expect(report(table, 'a', { cpu: 63 }, NOW + 200_000)).toEqual([]);
});

test('ranks nearly full memory above moderately busy CPU', () => {
  const table = new LoadTable(DEFAULTS);
  report(table, 'a', { cpu: 75 });
  expect(report(table, 'b', { memory: 99 })).toEqual(['b', 'a']);
});

test('is recomputed when data expires, and not for each question', () => {
  const table = new LoadTable(DEFAULTS);
  report(table, 'a', { cpu: 90 });
  expect(table.load(NOW + 179_999)).toBe(table.load(NOW));
  expect(table.load(NOW + 180_000)).toMatchObject({
    nodes: [],
    hotNodes: 0,
    unmeasured: [{ node: { name: 'a' } }],
  });
});

test('agrees with sorting everything afresh, after any reports, deletions and waits', () => {
  const step = fc.record({
    name: fc.constantFrom(...'abcdefgh'),
    cpu: fc.option(fc.constantFrom(10, 70, 80, 90), { nil: undefined }),
    wait: fc.integer({ min: 1, max: 60 }),
  });
  fc.assert(
    fc.property(fc.array(step, { maxLength: 60, size: 'max' }), (steps) => {
      const table = new LoadTable(DEFAULTS);
      const latest = new Map<string, { name: string; cpu: number | undefined; at: number }>();
      let now = NOW;
      for (const { name, cpu, wait } of steps) {
        now += wait * 1000;
        latest.set(name, { name, cpu, at: now });
        if (cpu === undefined) table.update(name, undefined, undefined, now);
        else report(table, name, { cpu }, now);
        const expected = [...latest.values()]
          .filter((node) => (node.cpu ?? 0) > 65 && now - node.at < 180_000)
          .sort((a, b) => b.cpu! - a.cpu! || a.name.localeCompare(b.name));
        expect(hottest(table, now)).toEqual(expected.map((node) => node.name));
        const expired = [...latest.values()].filter(({ cpu, at }) => cpu && now - at >= 180_000);
        expect(table.load(now).unmeasured).toHaveLength(expired.length);
        expect(table.load(now).hotNodes).toBe(expected.length);
      }
    }),
    { seed: 1, numRuns: 60 },
  );
});

test.each([
  ['{"cpu":"10"}', true],
  ['{"memory":"1Pi"}', false],
  ['{"cpu":"0"}', false],
  ['not JSON', false],
])('a node whose allocatable is doubled, with raw-allocatable %s, is hot: %p', (raw, hot) => {
  const [node, metric] = loadedNode('a', { at: NOW });
  node.status.allocatable = { ...node.status.allocatable, cpu: '20' };
  node.metadata.annotations = { 'node.koordinator.sh/raw-allocatable': raw };
  metric.status.nodeMetric.nodeUsage.resources.cpu = '9';
  const table = new LoadTable(DEFAULTS);
  table.update('a', nodeSource.trim(node), nodeMetricSource.trim(metric), NOW);
  expect(hottest(table, NOW)).toEqual(hot ? ['a'] : []);
});

test('on 5,000 nodes, shows a change within a second and not at each report', () => {
  const table = new LoadTable(DEFAULTS);
  const [node, metric] = loadedNode('a', { at: NOW });
  for (let index = 0; index < 5000; index++)
    table.update(`n${index}`, nodeSource.trim(node), nodeMetricSource.trim(metric), NOW);
  table.load(NOW);
  expect(report(table, 'a', { cpu: 90 }, NOW + 999)).toEqual([]);
  expect(hottest(table, NOW + 1000)).toEqual(['a']);
});
