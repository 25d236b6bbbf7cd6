import { HealthRecord } from '../../../../src/controller/health.js';
import { DomainGrants } from '../../../../src/features/dns/domains.js';
import { cacheOf } from '../../../../src/features/dns/watchers/watcher.js';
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
function startSync({ owned, claimed = [], rival = [], blockedBecause, dryRun = false }) {
  const env = fakeEnvironment();
  const served = new Map(
    owned.map((name) => [name, { ...OWNED, namespace: claimed.includes(name) ? 'shop' : 'lab' }]),
  );
  const faults = {};
  const sent = [];
  const refuse = async (fault) => {
    if (faults[fault]) throw new Error(faults[fault]);
  };
  const read = async () => {
    await refuse('reading');
    const reading = new Map(served);
    return {
      owned: reading,
      at(name) {
        if (name.startsWith('faulty.')) throw new RangeError('too deep');
        return { owned: reading.get(name), foreignTypes: [], blockedBecause };
      },
      async *apply(changes) {
        for (const change of changes) {
          sent.push(change.name);
          if (faults.change && (faults.only ?? change.name) === change.name) {
            yield [change, { cause: faults.change, stale: false, isZoneFault: faults.isZoneFault }];
            continue;
          }
          if (!change.after) for (const names of [reading, served]) names.delete(change.name);
          else
            for (const names of [reading, served])
              names.set(change.name, { ...OWNED, ...change.after });
          yield [change];
        }
      },
    };
  };
  const endpoints = new EndpointIndex(
    () => [],
    () => {},
  );
  const object = {
    resource: services,
    namespace: 'shop',
    name: 'web',
    uid: '1',
    createdAt: '2021',
  };
  const targets = [{ type: 'A', value: '192.0.2.1' }];
  endpoints.replace(
    'web',
    claimed.map((name) => ({ name, object, targets })),
  );
  const older = { ...object, namespace: 'lab', uid: '2', createdAt: '2020' };
  endpoints.replace(
    'rival',
    rival.map((name) => ({ name, object: older, targets })),
  );
  const topics = new Map();
  const parts = {
    provider: {
      zones: ZONES,
      read,
      probeReading: () => refuse('reading'),
      probeWriting: () => refuse('writing'),
    },
    endpoints,
    grants: new DomainGrants(cacheOf([])),
    reporter: { set: (topic, problems) => topics.set(topic, problems) },
    rules: { zones: ZONES, maxValuesPerSet: 100, dryRun, intervalSeconds: INTERVAL_SECONDS },
  };
  const health = new HealthRecord(env.clock);
  const running = new ZoneSync('example.com', parts, { ...env, health }).run();
  stops.push(() => {
    env.stop();
    return running;
  });
  const problems = () => [...topics.values()].flat().map(({ reason }) => reason.code);
  const pass = async (seconds) => {
    for (let left = seconds; left > 0; left--) await env.clock.advance(1000);
  };
  const failures = () => health.failures.map(({ task, cause }) => `${task}: ${cause}`);
  return { clock: env.clock, served, problems, faults, sent, pass, failures };
}

test.each([undefined, 'eu.example.com is delegated to other servers'])(
  'removes, without complaint, a name that has moved to a nested zone (%#)',
  async (blockedBecause) => {
    const names = ['www.eu.example.com'];
    const { served, problems } = startSync({ owned: names, claimed: names, blockedBecause });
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

test.each([
  ['*.example.com', 'www.example.com'],
  ['www.example.com', '*.example.com'],
])("after a restart, a published %s keeps out an older object's %s", async (ours, theirs) => {
  const { served, problems } = startSync({ owned: [ours], claimed: [ours], rival: [theirs] });
  await eventually(() => expect(problems()).toEqual(['dns-name-taken']));
  expect([...served.keys()]).toEqual([ours]);
});

test.each([
  ['*.example.com', 'www.example.com'],
  ['www.example.com', '*.example.com'],
])("in an empty zone, %s gives way to an older object's %s", async (ours, theirs) => {
  const { served, problems } = startSync({ owned: [], claimed: [ours], rival: [theirs] });
  await eventually(() => expect([...served.keys()]).toEqual([theirs]));
  expect(problems()).toEqual(['dns-name-taken']);
});

test('a wildcard and a name under it that are both published stay', async () => {
  const [claimed, rival] = [['*.example.com'], ['www.example.com']];
  const { served, problems } = startSync({
    owned: [...claimed, ...rival, 'old.example.com'],
    claimed,
    rival,
  });
  await eventually(() => expect([...served.keys()]).toEqual([...claimed, ...rival]));
  expect(problems()).toEqual([]);
});

describe("a zone's health", () => {
  test.each(['reading', 'writing'])(
    'fails within 15 s of a fault in %s while nothing changes, and recovers as quickly',
    async (fault) => {
      const { faults, pass, failures } = startSync({ owned: [] });
      await pass(1);
      expect(failures()).toEqual([]);
      faults[fault] = 'refused';
      await pass(16);
      expect(failures()).toEqual(['zone example.com: refused']);
      await pass(600);
      faults[fault] = undefined;
      await pass(16);
      expect(failures()).toEqual([]);
    },
  );

  test('fails while changes are rejected, and recovers without waiting for their backoff', async () => {
    const claimed = [...'abcdefgh'].map((label) => `${label}.example.com`);
    const { faults, sent, served, pass, failures } = startSync({ owned: [], claimed });
    faults.change = 'denied';
    await pass(900);
    expect(failures()).toEqual([expect.stringMatching(/cannot change .* and 7 more: denied/)]);
    expect(sent.length).toBeLessThan(200);
    faults.change = undefined;
    await pass(17);
    expect(failures()).toEqual([]);
    expect(served.size).toBe(8);
  });

  test.each([
    ['that name alone', { only: 'bad.example.com' }, 0],
    ['every name', {}, 1],
    ['that name for want of a right', { only: 'bad.example.com', isZoneFault: true }, 1],
  ])('when a new name is rejected, and the server refuses %s', async (_, fault, failing) => {
    const owned = ['good.example.com'];
    const sync = startSync({ owned, claimed: [...owned, 'bad.example.com'] });
    Object.assign(sync.faults, { change: 'denied', ...fault });
    await sync.pass(60);
    expect(sync.failures()).toHaveLength(failing);
    expect(sync.problems()).toEqual(['dns-change-rejected']);
    expect([...sync.served]).toEqual([[owned[0], OWNED]]);
    if (!failing) expect(sync.sent.filter((name) => name === owned[0])).toHaveLength(1);
  });

  test('does not fail for a name with an underscore, nor need updates in a dry run', async () => {
    const odd = startSync({ owned: [], claimed: ['un_der.example.com'] });
    const dry = startSync({ owned: [], dryRun: true });
    odd.faults.change = dry.faults.writing = 'denied';
    for (const sync of [odd, dry]) await sync.pass(20);
    expect(odd.problems()).toEqual(['dns-change-rejected']);
    expect([...odd.failures(), ...dry.failures()]).toEqual([]);
  });
});

test('an exception in one name leaves that name as it is, and stops no other', async () => {
  const { served, problems } = startSync({ owned: ['faulty.example.com', 'old.example.com'] });
  await eventually(() => expect([...served.keys()]).toEqual(['faulty.example.com']));
  expect(problems()).toEqual(['dns-name-failed']);
});
