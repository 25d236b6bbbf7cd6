import { Snapshot } from '../../../src/cluster/snapshot.js';
import { historyText } from '../../../src/cli/explain/history-text.js';
import { eventReportsOf, HistoryReader } from '../../../src/explain/history.js';

const NOW = Date.parse('2026-03-01T12:00:00Z');
let version = 0;
const event = (reason, secondsAgo, annotations = {}, uid = 'web') => ({
  apiVersion: 'v1',
  kind: 'Event',
  metadata: {
    namespace: 'shop',
    name: `e${++version}`,
    resourceVersion: `${version}`,
    annotations,
  },
  involvedObject: { kind: 'Pod', name: uid, uid },
  source: { component: 'berth' },
  type: 'Warning',
  reason,
  message: 'Why.',
  lastTimestamp: new Date(NOW - secondsAgo * 1000).toISOString(),
});
const TOPIC = { 'berth.dev/topic': 'selection' };
const standings = (events, leaderSince) =>
  eventReportsOf(events, NOW, leaderSince).map(({ reason, standing }) => `${reason} ${standing}`);

test("of one object's topic only the latest Event stands, even within a second", () => {
  const events = [
    event('First', 5, TOPIC),
    event('Second', 5, TOPIC),
    event('Other', 1, TOPIC, 'db'),
  ];
  expect(standings(events.toReversed())).toEqual(['First over', 'Second latest', 'Other latest']);
});

test('an Event that has ended, or that the present leader has not repeated, is marked', () => {
  const events = [
    event('Old', 90),
    event('Ended', 9, { 'berth.dev/ended': 'then' }),
    event('New', 1),
  ];
  expect(standings(events, NOW - 60_000)).toEqual([
    'Old earlier-leader',
    'Ended over',
    'New latest',
  ]);
});

test("a workload shows its own pods' Events, folded, and not those of a namesake", async () => {
  const stored = new Snapshot(
    ['a', 'b', 'gone'].map((uid) => event('NoPoolFits', 300, TOPIC, uid)),
  );
  const inventory = { pages: (query) => stored.pages({ ...query, fields: [] }) };
  const reader = new HistoryReader({ inventory, clock: { now: () => NOW } });
  const report = { kind: 'Deployment', features: [], pods: [] };
  const history = await reader.ofStored(report, { metadata: { namespace: 'shop', uid: 'web' } }, [
    'a',
    'b',
  ]);
  expect(historyText({ ...report, history }, false, (_, text) => text)).toEqual([
    'What happened',
    '  Warning NoPoolFits (5m ago, on Pod b, a): Why.',
  ]);
});
