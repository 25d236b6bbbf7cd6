import { Lookups } from '../../../src/cluster/lookups.js';
import { ApiError } from '../../../src/cluster/transport.js';
import { namespaces } from '../../../src/kube/resources.js';
import { fakeEnvironment } from '../../support/environment.js';

// The client is a double, because these tests choose the instant at which each answer arrives.
function setUp(limits = { maxConcurrentLookups: 2, maxQueuedLookups: 2 }) {
  const env = fakeEnvironment();
  const calls = [];
  const client = {
    get: (_resource, { name }, { signal }) =>
      new Promise((resolve, reject) => calls.push({ name, signal, resolve, reject })),
  };
  const lookups = new Lookups(client, limits, env);
  const ask = (name, { arrivedAt = env.clock.monotonic(), budget = 1000 } = {}) =>
    lookups
      .get(namespaces, { name }, { arrivedAt, deadline: arrivedAt + budget })
      .catch((error) => error.message);
  return { clock: env.clock, calls, ask };
}

test('askers share a lookup only if it started after they arrived', async () => {
  const { clock, calls, ask } = setUp();
  const first = ask('shop');
  await clock.advance(1);
  const answers = [first, ask('shop', { arrivedAt: 0 }), ask('shop'), ask('shop')];
  calls[0].resolve({ version: 1 });
  await clock.advance(1);
  calls[1].resolve({ version: 2 });
  expect((await Promise.all(answers)).map(({ version }) => version)).toEqual([1, 1, 2, 2]);
  expect(calls).toHaveLength(2);
  expect(clock.pendingTimers).toBe(0);
});

test('beyond the limits, the refusal is immediate', async () => {
  const { calls, ask } = setUp();
  const answers = ['a', 'b', 'c', 'd', 'e'].map((name) => ask(name));
  expect(await answers[4]).toMatch('too many lookups');
  expect(calls.map(({ name }) => name)).toEqual(['a', 'b']);
});

test('each asker leaves at its own deadline, and the last one ends the call', async () => {
  const { clock, calls, ask } = setUp();
  const [hasty, patient] = [ask('shop', { budget: 100 }), ask('shop', { budget: 200 })];
  await clock.advance(100);
  expect([await hasty, calls[0].signal.aborted]).toEqual([
    expect.stringContaining('did not answer in time'),
    false,
  ]);
  await clock.advance(100);
  expect([await patient, calls[0].signal.aborted]).toEqual([
    expect.stringContaining('did not answer in time'),
    true,
  ]);
});

test('after Retry-After nothing is sent, and only askers with time to spare wait', async () => {
  const { clock, calls, ask } = setUp();
  const refused = ask('a');
  calls[0].reject(new ApiError(429, 'slow down', 2000));
  await refused;
  expect(await ask('b')).toMatch('asked Berth to slow down');
  void ask('c', { budget: 9000 });
  await clock.advance(1999);
  expect(calls).toHaveLength(1);
  await clock.advance(1);
  expect(calls[1].name).toBe('c');
});
