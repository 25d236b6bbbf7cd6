import { jest } from '@jest/globals';
import { Store } from '../../../../../src/cluster/store.js';
import { DEFAULT_POLICY } from '../../../../../src/features/node-metric/collect-policy.js';
import { HealthRecord } from '../../../../../src/controller/health.js';
import { reporterController } from '../../../../../src/features/node-metric/reporter/reporter.js';
import { silentLog } from '../../../../../src/runtime/log.js';
import { Metrics } from '../../../../../src/runtime/metrics.js';
import { yieldToEventLoop } from '../../../../../src/runtime/event-loop.js';
import { childController } from '../../../../../src/runtime/signals.js';
import { FakeClock } from '../../../../support/fake-clock.js';

const MINUTE = 60_000;
const stops = [];

// Pacing follows real time, and the fake clock would run past a loop that is waiting for its slice.
beforeAll(() => {
  jest.spyOn(performance, 'now').mockReturnValue(0);
  return yieldToEventLoop();
});
afterAll(() => jest.restoreAllMocks());
afterEach(() => Promise.all(stops.splice(0).map((stop) => stop())));

/** The reporter over minutes of fake time, which a real API server cannot give. */
function startReporter(names, policy = {}) {
  const [clock, term] = [new FakeClock(), childController()];
  const [nodes, metrics] = [new Store(), new Store()];
  for (const name of names) {
    nodes.set(name, { name, uid: 'first' });
    metrics.set(name, { name, policy: { ...DEFAULT_POLICY, ...policy } });
  }
  const world = { clock, nodes, metrics, writes: [], cpu: '1', health: new HealthRecord(clock) };
  const watched = (store) => ({
    get: (name) => store.get(name),
    list: () => store.list(),
    onChange: (listener) => store.subscribe(listener, term.signal),
  });
  const client = {
    async *pages() {
      const timestamp = new Date(clock.now()).toISOString();
      const usage = { cpu: world.cpu, memory: '1Gi' };
      yield { items: names.map((name) => ({ metadata: { name }, timestamp, usage })) };
    },
  };
  const writer = {
    async mergePatch(_resource, { name }, { status }) {
      world.writes.push({ name, status, at: clock.monotonic() });
      const updateTime = Date.parse(status.updateTime);
      metrics.set(name, { ...metrics.get(name), updateTime, reportedByOther: false });
    },
  };
  const running = reporterController(15).run({
    ...{ clock, client, writer, log: silentLog, metrics: new Metrics(), signal: term.signal },
    health: world.health,
    watch: async () => [watched(nodes), watched(metrics)],
  });
  stops.push(() => {
    term.abort();
    return running;
  });
  return world;
}

test('fills an empty status at once, and then writes once a minute', async () => {
  const { clock, writes } = startReporter(['a']);
  await clock.advance(5 * MINUTE);
  const [first, ...later] = writes.map(({ at }) => at);
  expect(first).toBeLessThan(1000);
  expect(later.slice(1, 4).map((at, index) => at - later[index])).toEqual([MINUTE, MINUTE, MINUTE]);
});

test('replaces an expired status at once, as after an outage of metrics-server', async () => {
  const names = ['a', 'b', 'c'];
  const { clock, metrics, writes } = startReporter(names);
  for (const name of names)
    metrics.set(name, { ...metrics.get(name), updateTime: clock.now() - 3 * MINUTE });
  await clock.advance(1000);
  expect(writes.map(({ name }) => name).sort()).toEqual(names);
});

test('samples more often for a node that reports more often', async () => {
  const { clock, writes } = startReporter(['a'], { reportIntervalSeconds: 5 });
  await clock.advance(MINUTE);
  expect(writes.length).toBeGreaterThanOrEqual(12);
});

test('does not credit a node with the samples of an earlier one of its name', async () => {
  const world = startReporter(['a']);
  await world.clock.advance(4 * MINUTE);
  world.nodes.set('a', { name: 'a', uid: 'second' });
  world.cpu = '3';
  await world.clock.advance(1.5 * MINUTE);
  expect(world.writes.at(-1).status.nodeMetric).toEqual({
    nodeUsage: { resources: { cpu: '3', memory: '1Gi' } },
    aggregatedNodeUsages: [{ duration: '5m0s' }, { duration: '10m0s' }, { duration: '30m0s' }],
  });
});

test.each([60, 600])(
  'gives way to an agent that reports every %i s, until it stops',
  async (seconds) => {
    const { clock, metrics, writes } = startReporter(['a'], { reportIntervalSeconds: seconds });
    for (let report = 0; report < 4; report++) {
      metrics.set('a', { ...metrics.get('a'), updateTime: clock.now(), reportedByOther: true });
      await clock.advance(seconds * 1000);
    }
    expect(writes).toEqual([]);
    await clock.advance(4 * MINUTE + seconds * 1000);
    expect(writes).not.toEqual([]);
  },
);

test('is failing while metrics-server answers with no usable sample', async () => {
  const world = startReporter(['a']);
  await world.clock.advance(MINUTE);
  expect(world.health.failures).toEqual([]);
  world.cpu = 'unreadable';
  await world.clock.advance(4 * MINUTE);
  expect(world.health.failures).toMatchObject([{ cause: expect.stringContaining('no sample') }]);
});
