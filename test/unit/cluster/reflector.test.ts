import { ApiError, TimeoutError } from '../../../src/cluster/api-errors.js';
import { Reflector } from '../../../src/cluster/reflector.js';
import { namespacedResource, namespaces } from '../../../src/kube/resources.js';
import { UnavailableError } from '../../../src/runtime/errors.js';
import { fakeEnvironment } from '../../support/environment.js';

const WATCH_MS = 60_000;
/** More than the longest pause between attempts. */
const RETRY_MS = 10_000;
const CUSTOM = namespacedResource('example.com/v1', 'Widget', 'widgets');

const stops = [];
afterEach(() => Promise.all(stops.splice(0).map((stop) => stop())));

/** A reflector whose API server is `server`, which the test sets by hand. `watch` is the latest one opened. */
async function start({ resource = namespaces, gatesReadiness = false, ...initial } = {}) {
  const env = fakeEnvironment();
  const server = { names: ['a'], version: 10, error: undefined, lists: 0, ...initial };
  const objectOf = (name) => ({ metadata: { name, resourceVersion: `${server.version}` } });
  const client = {
    async *pages() {
      if (server.error) throw server.error;
      server.lists++;
      for (const name of server.names)
        yield { items: [objectOf(name)], resourceVersion: `${server.version}` };
    },
    async currentVersion() {
      if (server.error) throw server.error;
      return `${server.version}`;
    },
    watch: (_, { resourceVersion, signal, onOpen, onEvent }) =>
      new Promise((end, fail) => {
        const send = (type, name) => {
          server.version++;
          onEvent(type, objectOf(name));
        };
        server.watch = { from: resourceVersion, send, end, fail };
        signal.onabort = () => fail(signal.reason);
        onOpen();
      }),
  };
  const source = { name: 'test', resource, gatesReadiness, trim: ({ metadata }) => metadata.name };
  const reflector = new Reflector(source, { ...env, client, watchTimeoutSeconds: 60 });
  const running = reflector.run(env.signal);
  stops.push(() => {
    env.stop();
    return running;
  });
  const { clock } = env;
  /** Lets the open watch run its time, and end with `error` or in the ordinary way. */
  const endWatch = async (error) => {
    await clock.advance(WATCH_MS);
    if (error) server.watch.fail(error);
    else server.watch.end();
    await clock.advance(0);
  };
  await clock.advance(0);
  return { reflector, server, clock, endWatch };
}

test('lists every page, follows events, and resumes from the last version that it saw', async () => {
  const { reflector, server, endWatch } = await start({ names: ['a', 'b'] });
  expect([reflector.state, server.watch.from]).toEqual(['current', '10']);
  server.watch.send('ADDED', 'c');
  server.watch.send('DELETED', 'a');
  server.watch.send('BOOKMARK', '');
  await endWatch();
  expect([reflector.store.list(), server.watch.from, server.lists]).toEqual([['b', 'c'], '13', 1]);
});

test.each([
  ['a cut connection', new UnavailableError('reset'), ['a']],
  ['a refusal', new ApiError(403, 'forbidden'), ['a']],
  ['throttling', new ApiError(429, 'later'), ['a']],
  ['410 Gone', new ApiError(410, 'too old'), ['b']],
  ['a server error', new ApiError(500, 'oops'), ['b']],
  ['a stall', new TimeoutError('no answer'), ['b']],
])('after %s it resumes, or lists again', async (_, error, expected) => {
  const { reflector, server, endWatch } = await start();
  server.names = ['b'];
  await endWatch(error);
  expect(reflector.store.list()).toEqual(expected);
});

test('lists again when the version has gone back, as after an etcd restore', async () => {
  const { reflector, server, endWatch } = await start();
  Object.assign(server, { names: ['restored'], version: 9 });
  await endWatch();
  expect([reflector.store.list(), server.watch.from]).toEqual([['restored'], '9']);
});

test('after a stall it is not current until a watch has run to its end', async () => {
  const { reflector, endWatch } = await start();
  await endWatch(new TimeoutError('no answer'));
  expect([reflector.state, reflector.problem]).toEqual(['broken', 'no answer']);
  await endWatch();
  expect(reflector.state).toBe('current');
});

test('keeps its objects through an outage, and says since when it has lasted', async () => {
  const { reflector, server, clock, endWatch } = await start();
  server.error = new UnavailableError('refused');
  await endWatch();
  await clock.advance(RETRY_MS);
  expect(reflector).toMatchObject({ state: 'broken', outage: { since: WATCH_MS, refused: false } });
  expect(reflector.store.list()).toEqual(['a']);
  server.error = undefined;
  await clock.advance(RETRY_MS);
  expect([reflector.state, reflector.outage, server.lists]).toEqual(['current', undefined, 2]);
});

test('waits as long as Retry-After asks', async () => {
  const { server, clock } = await start({ error: new ApiError(429, 'later', 30_000) });
  server.error = undefined;
  await clock.advance(29_999);
  expect(server.lists).toBe(0);
  await clock.advance(1);
  expect(server.lists).toBe(1);
});

test('pauses before it reopens a watch that ended at once', async () => {
  const { server, clock } = await start();
  const first = server.watch;
  first.end();
  await clock.advance(0);
  expect(server.watch).toBe(first);
  await clock.advance(RETRY_MS);
  expect(server.watch).not.toBe(first);
});

test.each([
  ['a custom resource', CUSTOM, 'absent', true],
  ['a built-in one', namespaces, 'broken', false],
])('a 404 for %s, until it is served', async (_, resource, state, hasSynced) => {
  const { reflector, server, clock } = await start({ resource, error: new ApiError(404, 'no') });
  expect(reflector).toMatchObject({ state, hasSynced });
  server.error = undefined;
  await clock.advance(RETRY_MS);
  expect([reflector.state, reflector.store.list()]).toEqual(['current', ['a']]);
});

describe('a cache that readiness depends on', () => {
  test('finds changes that a silent watch lost, and is trusted again once events come', async () => {
    const { reflector, server, endWatch } = await start({ gatesReadiness: true });
    Object.assign(server, { names: ['a', 'lost'], version: 11 });
    await endWatch();
    await endWatch();
    expect([reflector.state, reflector.store.list()]).toEqual(['broken', ['a', 'lost']]);
    server.watch.send('ADDED', 'seen');
    await endWatch();
    expect([reflector.state, server.lists]).toEqual(['current', 2]);
  });

  test('checks a quiet resource less and less often, down to every eighth watch', async () => {
    const { server, endWatch } = await start({ gatesReadiness: true });
    const listedAfter = [];
    for (let watches = 1; watches <= 24; watches++) {
      const { lists } = server;
      server.version++;
      await endWatch();
      if (server.lists > lists) listedAfter.push(watches);
    }
    expect(listedAfter).toEqual([2, 4, 8, 16, 24]);
  });
});
