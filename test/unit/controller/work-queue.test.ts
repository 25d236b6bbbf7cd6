import { ApiError } from '../../../src/cluster/api-errors.js';
import { WriteHeldError } from '../../../src/cluster/write-limiter.js';
import { HealthRecord } from '../../../src/controller/health.js';
import { WorkQueue } from '../../../src/controller/work-queue.js';
import { fakeEnvironment } from '../../support/environment.js';
import { eventually } from '../../support/wait.js';

let env;
beforeEach(() => (env = fakeEnvironment()));
afterEach(() => env.stop());

function running(reconcile, options) {
  const calls = [];
  const record = (key) => {
    calls.push({ key, at: env.clock.monotonic() });
    return reconcile(key);
  };
  const queue = new WorkQueue(env, { name: 'test', reconcile: record, ...options });
  const expectKeys = (keys) => eventually(() => expect(calls.map(({ key }) => key)).toEqual(keys));
  return { queue, calls, expectKeys, done: queue.run() };
}

test('a key waits once, and one that is added while active gets one more turn, afterwards', async () => {
  const finish = [];
  const { queue, expectKeys } = running(() => new Promise((resolve) => finish.push(resolve)));
  queue.addAll(['a', 'a', 'b']);
  await expectKeys(['a', 'b']);
  queue.addAll(['a', 'a', 'c']);
  await expectKeys(['a', 'b', 'c']);
  finish[0]();
  await expectKeys(['a', 'b', 'c', 'a']);
});

test('a failing key backs off with jitter up to the limit, and delays no other', async () => {
  const { queue, calls } = running(
    (key) => {
      if (key === 'bad') throw new Error('no');
    },
    { concurrency: 1, backoff: { initialMs: 100, maxMs: 400 } },
  );
  queue.addAll(['bad', 'good']);
  await eventually(
    async () => {
      await env.clock.advance(10);
      expect(calls.length).toBeGreaterThan(6);
    },
    { intervalMs: 0 },
  );
  expect(calls[1].key).toBe('good');
  const times = calls.filter(({ key }) => key === 'bad').map(({ at }) => at);
  [100, 200, 400, 400, 400].forEach((ceiling, index) => {
    expect(times[index + 1] - times[index]).toBeGreaterThanOrEqual(ceiling / 2);
    expect(times[index + 1] - times[index]).toBeLessThan(ceiling * 1.5);
  });
});

test('Retry-After is honoured', async () => {
  const { queue, expectKeys } = running(() => Promise.reject(new ApiError(429, 'slow down', 7000)));
  queue.add('a');
  await env.clock.advance(6999);
  await expectKeys(['a']);
  await env.clock.advance(1);
  await expectKeys(['a', 'a']);
});

test('the earliest delay counts, and stopping leaves no timer', async () => {
  const { queue, expectKeys, done } = running(() => {});
  for (const delay of [500, 100, 900]) queue.addAfter('a', delay);
  queue.addAfter('b', 5000);
  await env.clock.advance(100);
  await expectKeys(['a']);
  expect(env.clock.pendingTimers).toBe(1);
  env.stop();
  await done;
  expect(env.clock.pendingTimers).toBe(0);
});

test.each([
  ['keeps failing', new Error('refused'), 0],
  ['is held for being undone', new WriteHeldError(429, 'refused', 10_000), 1],
])(
  'a key that %s is reported until it succeeds, whatever the others do',
  async (_, error, atOnce) => {
    env.health = new HealthRecord(env.clock);
    let isBroken = true;
    const { queue, expectKeys } = running((key) => {
      if (key === 'bad' && isBroken) throw error;
    });
    const pass = async (seconds) => {
      for (let tick = 0; tick < seconds * 4; tick++) await env.clock.advance(250);
    };
    queue.addAll(['bad', 'good']);
    await expectKeys(['bad', 'good']);
    expect(env.health.failures).toHaveLength(atOnce);
    await pass(5);
    queue.add('good');
    await pass(1);
    expect(env.health.failures).toMatchObject([{ task: 'queue test', cause: 'bad: refused' }]);
    isBroken = false;
    await pass(31);
    expect([env.health.failures, env.health.lastSuccess]).toEqual([[], undefined]);
  },
);
