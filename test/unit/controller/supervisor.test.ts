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
