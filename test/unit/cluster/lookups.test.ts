import { Lookups } from '../../../src/cluster/lookups.js';
import { ApiError } from '../../../src/cluster/api-errors.js';
import { namespaces } from '../../../src/kube/resources.js';
import { fakeEnvironment } from '../../support/environment.js';

// The client is a double, because these tests choose the instant at which each answer arrives.
function setUp(limits = { maxConcurrentLookups: 4, maxQueuedLookups: 8 }) {
  const env = fakeEnvironment();
  const calls = [];
  const client = {
    get: (_resource, { name }, { signal }) =>
      new Promise((resolve, reject) => calls.push({ name, signal, resolve, reject })),
  };
  const lookups = new Lookups(client, limits, env);
  const ask = (
    name,
    { arrivedAt = env.clock.monotonic(), budget = 1000, namespace = 'shop' } = {},
  ) =>
    lookups
      .get(namespaces, { name }, { namespace, arrivedAt, deadline: arrivedAt + budget })
      .catch((error) => error.message);
  return { clock: env.clock, calls, ask };
}

test('callers share a lookup only if it started after they arrived', async () => {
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

test('beyond its share a namespace is refused at once, and another is still served', async () => {
  const { calls, ask } = setUp();
  const answers = [...'abcdefghi'].map((name) => ask(name));
  expect(await answers[8]).toMatch('too many lookups');
  void ask('quiet', { namespace: 'other' });
  expect(calls.map(({ name }) => name)).toEqual(['a', 'b', 'quiet']);
});

test('namespaces take turns, whatever the order of arrival', async () => {
  const { clock, calls, ask } = setUp({ maxConcurrentLookups: 1, maxQueuedLookups: 100 });
  for (const name of ['a1', 'a2', 'a3', 'a4', 'b1', 'b2', 'c1'])
    void ask(name, { namespace: name[0] });
  for (let answered = 0; answered < 6; answered++) {
    calls[answered].resolve({});
    await clock.advance(1);
  }
  expect(calls.map(({ name }) => name)).toEqual(['a1', 'a2', 'b1', 'c1', 'a3', 'b2', 'a4']);
});

test('each caller leaves at its own deadline, and the last one ends the call', async () => {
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

test('after Retry-After nothing is sent, and only callers with time to spare wait', async () => {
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

test('a 429 holds back only the namespace that drew it', async () => {
  const { calls, ask } = setUp();
  const refused = ask('a');
  calls[0].reject(new ApiError(429, 'slow down', 2000));
  await refused;
  void ask('b', { namespace: 'other' });
  expect(calls[1].name).toBe('b');
});
