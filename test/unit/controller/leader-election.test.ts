import { ApiError } from '../../../src/cluster/api-errors.js';
import { LeaderElection } from '../../../src/controller/leader-election.js';
import { UnavailableError } from '../../../src/runtime/errors.js';
import { untilAborted } from '../../../src/runtime/signals.js';
import { fakeEnvironment } from '../../support/environment.js';
import { FakeClock } from '../../support/fake-clock.js';

/** For a Lease of 15 s: the longest pause between attempts, and when a leader that cannot renew stops. */
const RETRY_MS = 2400;
const RENEW_DEADLINE_MS = 10_000;

let clock, lease, replicas;
beforeEach(() => {
  [clock, lease, replicas] = [new FakeClock(), undefined, []];
});
afterEach(() => Promise.all(replicas.map(({ stop }) => stop())));

/** The API server's part: one Lease, with optimistic concurrency. */
function serve({ method, body }) {
  if (method === 'GET') {
    if (!lease) throw new ApiError(404, 'not found');
    return structuredClone(lease);
  }
  const { metadata, spec } = body.value;
  if (metadata.resourceVersion !== lease?.metadata.resourceVersion)
    throw new ApiError(409, 'conflict');
  return store(spec);
}

function store(spec) {
  const resourceVersion = `${Number(lease?.metadata.resourceVersion ?? 0) + 1}`;
  return (lease = { metadata: { resourceVersion }, spec: { ...lease?.spec, ...spec } });
}

function start(identity) {
  const env = { ...fakeEnvironment(), clock };
  const replica = { identity, isCutOff: false, terms: [] };
  const transport = {
    async json(request) {
      if (replica.isCutOff) throw new UnavailableError('unreachable');
      return serve(request);
    },
  };
  const options = { transport, identity, lease: { namespace: 'berth', name: 'berth' } };
  const election = new LeaderElection({
    ...env,
    ...options,
    leaseSeconds: 15,
    observeHealth: () => [],
  });
  const running = election.run(env.signal, (guard) => {
    replica.terms.push(guard);
    return untilAborted(guard.signal);
  });
  replica.stop = () => {
    env.stop();
    return running;
  };
  replicas.push(replica);
  return replica;
}

const leaders = () =>
  replicas
    .filter(({ terms }) => terms.some(({ signal }) => !signal.aborted))
    .map(({ identity }) => identity);

test('of replicas that start together one leads, and keeps its term while it renews', async () => {
  const [a, b] = [start('a'), start('b')];
  await clock.advance(120_000);
  expect([leaders(), a.terms.length, b.terms.length]).toEqual([['a'], 1, 0]);
  expect(lease.spec).toMatchObject({ holderIdentity: 'a', leaseTransitions: 0 });
});

test('a leader that shuts down hands over at the next attempt', async () => {
  const [a] = [start('a'), start('b')];
  await clock.advance(0);
  await a.stop();
  await clock.advance(RETRY_MS);
  expect([leaders(), lease.spec.leaseTransitions]).toEqual([['b'], 1]);
});

test('a leader that is cut off has stopped before its rival takes over', async () => {
  const [a] = [start('a'), start('b')];
  await clock.advance(0);
  a.isCutOff = true;
  await clock.advance(RENEW_DEADLINE_MS - 1);
  expect(leaders()).toEqual(['a']);
  await clock.advance(1);
  expect(leaders()).toEqual([]);
  await clock.advance(4999);
  expect(leaders()).toEqual([]);
  await clock.advance(2 * RETRY_MS + 1);
  expect(leaders()).toEqual(['b']);
});

test('a short outage ends no term', async () => {
  const a = start('a');
  await clock.advance(0);
  a.isCutOff = true;
  await clock.advance(RENEW_DEADLINE_MS - RETRY_MS - 1);
  a.isCutOff = false;
  await clock.advance(60_000);
  expect([leaders(), a.terms.length]).toEqual([['a'], 1]);
});

test('a leader that was frozen may not write, even before its timers have run', async () => {
  const a = start('a');
  await clock.advance(0);
  a.terms[0].assertValid();
  clock.jump(RENEW_DEADLINE_MS);
  expect(() => a.terms[0].assertValid()).toThrow('no longer the leader');
});

test('a leader stops when it sees another holder, and leaves that Lease alone', async () => {
  const a = start('a');
  await clock.advance(0);
  store({ holderIdentity: 'other' });
  await clock.advance(RETRY_MS);
  expect(leaders()).toEqual([]);
  await a.stop();
  expect(lease.spec.holderIdentity).toBe('other');
});

test.each([
  ['a renewTime long past', { renewTime: '2000-01-01T00:00:00.000000Z' }, 15],
  ['a renewTime far ahead', { renewTime: '2100-01-01T00:00:00.000000Z' }, 15],
  ['a longer duration', { leaseDurationSeconds: 60 }, 60],
  ['a duration that no Berth would take', { leaseDurationSeconds: 1e6 }, 15],
])("another's Lease with %s is timed on our own clock", async (_, spec, seconds) => {
  store({ holderIdentity: 'other', leaseDurationSeconds: 15, ...spec });
  start('a');
  await clock.advance(seconds * 1000 - 1);
  expect(leaders()).toEqual([]);
  await clock.advance(RETRY_MS + 1);
  expect(leaders()).toEqual(['a']);
});
