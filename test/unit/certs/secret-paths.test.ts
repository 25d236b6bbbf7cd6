import { RegisteredPaths } from '../../../src/certs/registered-paths.js';
import { maySwitchToSecrets, rolloutOf } from '../../../src/certs/secret-paths.js';
import { ApiError } from '../../../src/cluster/api-errors.js';
import { FakeClock } from '../../support/fake-clock.js';

const [OLD, NEW] = ['a', 'b'].map((digit) => `/mutate/slice/${digit.repeat(32)}`);
const OPEN = '/mutate/slice';

describe('the switch to secret paths', () => {
  const deployment = (status, annotations = { 'berth.dev/secret-paths': 'true' }) => ({
    metadata: { generation: 2 },
    spec: { template: { metadata: { annotations } } },
    status,
  });
  const rolling = { observedGeneration: 2, replicas: 3, updatedReplicas: 1 };
  const rolled = { ...rolling, updatedReplicas: 3 };

  test.each([
    ['a first install', ['/'], deployment({}), true],
    ['an upgrade that has not been observed', [OPEN], deployment({}), false],
    [
      'a status from before the upgrade',
      [OPEN],
      deployment({ ...rolled, observedGeneration: 1 }),
      false,
    ],
    ['an upgrade with old replicas left', [OPEN], deployment(rolling), false],
    ['the same, where applying it took the paths away', ['/'], deployment(rolling), false],
    ['a finished upgrade', [OPEN], deployment(rolled), true],
    ['a later upgrade that adds an entry', [OLD, '/'], deployment(rolling), true],
    ['a rollback', [OLD], deployment(rolled, {}), false],
  ])('in %s', (_case, paths, object, expected) => {
    expect(maySwitchToSecrets(paths, rolloutOf(object))).toBe(expected);
  });
});

describe('the paths that are answered', () => {
  function setUp() {
    const clock = new FakeClock();
    const state = { path: OLD, reads: 0 };
    const paths = new RegisteredPaths(clock, () => {
      state.reads += 1;
      const webhooks = [{ clientConfig: { service: { path: state.path } } }];
      return [state.error ? Promise.reject(state.error) : Promise.resolve({ webhooks })];
    });
    const read = (changes) => {
      Object.assign(state, changes);
      const [reading, advancing] = [paths.read(), clock.advance(100)];
      return reading.finally(() => advancing);
    };
    return { clock, state, paths, read };
  }

  test('a replaced secret lasts a minute, and a replaced open route five seconds', async () => {
    const { clock, paths, read } = setUp();
    for (const path of [OPEN, OLD, NEW]) await read({ path });
    const answered = () => [OPEN, OLD, NEW].filter((path) => paths.has(path));
    expect(answered()).toEqual([OPEN, OLD, NEW]);
    await clock.advance(5000);
    expect(answered()).toEqual([OLD, NEW]);
    await clock.advance(55_000);
    expect(answered()).toEqual([NEW]);
  });

  test('a flood of callers shares one read at a time', async () => {
    const { clock, state, paths, read } = setUp();
    await read({});
    await Promise.all([...Array.from({ length: 500 }, () => paths.read()), clock.advance(100)]);
    expect(state.reads).toBe(2);
  });

  test('a failed read opens nothing and forgets nothing', async () => {
    const { paths, read } = setUp();
    await read({});
    await expect(read({ error: new ApiError(500, 'etcd is away') })).rejects.toThrow(
      'etcd is away',
    );
    expect([paths.has(OLD), paths.has(OPEN)]).toEqual([true, false]);
  });
});
