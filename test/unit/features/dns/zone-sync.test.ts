import { EndpointIndex } from '../../../../src/features/dns/endpoints.js';
import { ZoneSync } from '../../../../src/features/dns/zone-sync.js';
import { services } from '../../../../src/kube/resources.js';
import { fakeEnvironment } from '../../../support/environment.js';
import { eventually } from '../../../support/wait.js';

const ZONES = new Set(['example.com', 'eu.example.com']);
const INTERVAL_SECONDS = 60;
const OWNED = {
  namespace: 'shop',
  types: ['A'],
  sets: [{ type: 'A', ttl: 60, values: ['192.0.2.1'] }],
  proof: '',
};

const stops = [];
afterEach(() => Promise.all(stops.splice(0).map((stop) => stop())));

/** Syncs example.com, held in memory, so that its intervals can pass in fake time. */
function startSync({ owned, claimed = [], obstacle, dryRun = false }) {
  const env = fakeEnvironment();
  const served = new Map(owned.map((name) => [name, OWNED]));
  const read = async () => {
    const reading = new Map(served);
    return {
      size: reading.size,
      ownedNames: () => reading.keys(),
      at(name) {
        if (name.startsWith('faulty.')) throw new RangeError('too deep');
        return { owned: reading.get(name), foreignTypes: [], obstacle };
      },
      async *apply(changes) {
        for (const change of changes) {
          if (!change.after) for (const names of [reading, served]) names.delete(change.name);
          yield [change];
        }
      },
    };
  };
  const endpoints = new EndpointIndex(
    () => [],
    () => {},
  );
  const object = { resource: services, namespace: 'shop', name: 'web', uid: '1', createdAt: '' };
  const targets = [{ type: 'A', value: '192.0.2.1' }];
  endpoints.replace(
    'web',
    claimed.map((name) => ({ name, object, targets })),
  );
  const topics = new Map();
  const parts = {
    provider: { zones: ZONES, read },
    endpoints,
    board: { set: (topic, problems) => topics.set(topic, problems) },
    rules: { zones: ZONES, maxValuesPerSet: 100, dryRun, intervalSeconds: INTERVAL_SECONDS },
  };
  const running = new ZoneSync('example.com', parts, env).run();
  stops.push(() => {
    env.stop();
    return running;
  });
  const problems = () => [...topics.values()].flat().map(({ reason }) => reason.code);
  return { clock: env.clock, served, problems };
}

test.each([undefined, 'eu.example.com is delegated to other servers'])(
  'removes, without complaint, a name that has moved to a nested zone (%#)',
  async (obstacle) => {
    const names = ['www.eu.example.com'];
    const { served, problems } = startSync({ owned: names, claimed: names, obstacle });
    await eventually(() => expect(served.size).toBe(0));
    expect(problems()).toEqual([]);
  },
);

test('stops reporting a withheld removal once somebody has made it by hand', async () => {
  const { clock, served, problems } = startSync({ owned: ['old.example.com'], dryRun: true });
  await eventually(() => expect(clock.pendingTimers).toBe(1));
  expect(problems()).toEqual(['dns-dry-run']);
  served.clear();
  await clock.advance(INTERVAL_SECONDS * 1000);
  await eventually(() => expect(problems()).toEqual([]));
});

test('an exception in one name leaves that name as it is, and stops no other', async () => {
  const { served, problems } = startSync({ owned: ['faulty.example.com', 'old.example.com'] });
  await eventually(() => expect([...served.keys()]).toEqual(['faulty.example.com']));
  expect(problems()).toEqual(['dns-name-failed']);
});
