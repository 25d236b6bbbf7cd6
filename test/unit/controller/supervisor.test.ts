import { Supervisor } from '../../../src/controller/supervisor.js';
import { sleep } from '../../../src/runtime/clock.js';
import { fakeEnvironment } from '../../support/environment.js';

test('a crash after a long healthy run is restarted quickly, whatever came before', async () => {
  const env = fakeEnvironment();
  const stop = new AbortController();
  let runs = 0;
  let crash;
  const monitor = {
    name: 'flaky',
    sources: [],
    async run({ signal }) {
      if (++runs === 9) await new Promise((resolve) => (crash = resolve));
      if (runs === 10) await sleep(env.clock, Infinity, signal);
      throw new Error('crashed');
    },
  };
  const running = new Supervisor({}, {}, env).runMonitors([monitor], stop.signal);
  while (crash === undefined) await env.clock.advance(60_000);
  await env.clock.advance(3_600_000);
  crash();
  await env.clock.advance(0);
  await env.clock.advance(1000);
  expect(runs).toBe(10);
  stop.abort();
  await running;
});

function supervising(run, cluster = {}) {
  const env = fakeEnvironment();
  const source = { name: 'nodes' };
  const monitor = { name: 'own', sources: [source], run: (context) => run(context, source) };
  const supervisor = new Supervisor(cluster, {}, env);
  const running = supervisor.runMonitors([monitor], env.signal);
  const healthAfter = async (seconds) => {
    for (let second = 0; second < seconds; second++) {
      supervisor.observeHealth([monitor]);
      await env.clock.advance(1000);
    }
    return supervisor.observeHealth([monitor])[0];
  };
  const stop = () => {
    env.stop();
    return running;
  };
  return { healthAfter, stop };
}

test('a crash loop is a failure, even if each run has a success, until a run lasts', async () => {
  let isBroken = true;
  const { healthAfter, stop } = supervising(async ({ clock, health, signal }) => {
    health.succeeded('work');
    await sleep(clock, isBroken ? 3000 : Infinity, signal);
    throw new Error('a bug');
  });
  const { failures } = await healthAfter(4);
  expect(failures).toMatchObject([{ cause: 'it crashed: a bug' }]);
  for (let second = 0; second < 30; second++)
    expect((await healthAfter(1)).failures).toEqual(failures);
  isBroken = false;
  expect((await healthAfter(80)).failures).toEqual([]);
  await stop();
  expect(await healthAfter(0)).toBeUndefined();
});

test('a cache that does not sync is a failure, once that is more than a moment', async () => {
  let problem = 'forbidden';
  const cache = { synced: new Promise(() => {}), problem: () => problem };
  const { healthAfter, stop } = supervising(({ watch }, source) => watch(source), {
    watch: () => cache,
  });
  expect(await healthAfter(2)).toEqual({ name: 'own', lastSuccess: undefined, failures: [] });
  expect((await healthAfter(4)).failures).toMatchObject([
    { task: 'watch of nodes', cause: 'forbidden' },
  ]);
  problem = undefined;
  expect((await healthAfter(0)).failures).toEqual([]);
  await stop();
});
