import { Engine } from '../../../src/admission/engine.js';
import { driftGauge } from '../../../src/app/drift-gauge.js';
import { loadConfig } from '../../../src/config/load.js';
import { HealthRecord } from '../../../src/controller/health.js';
import { UnavailableError } from '../../../src/runtime/errors.js';
import { fakeEnvironment } from '../../support/environment.js';
import { until } from '../../support/wait.js';

test('between scans, a list that fails is reported within a minute, and so is its return', async () => {
  const env = fakeEnvironment();
  const health = new HealthRecord(env.clock);
  let isRefused = false;
  const client = {
    get: async () => undefined,
    async *pages() {
      if (isRefused) throw new UnavailableError('refused');
      yield { items: [] };
    },
  };
  const gauge = driftGauge(new Engine([], { excludeNamespaces: [] }), await loadConfig());
  const running = gauge.run({ ...env, health, client, peek: () => undefined });
  await until('the first scan ends', () => health.lastSuccess !== undefined);
  const firstScan = health.lastSuccess;
  const pass = async (seconds) => {
    for (let second = 0; second < seconds; second++) await env.clock.advance(1000);
  };

  await pass(100);
  expect(health.lastSuccess).toBe(firstScan);
  isRefused = true;
  await pass(35);
  expect(health.failures).toMatchObject([{ task: 'scan', cause: 'refused' }]);
  isRefused = false;
  await pass(50);
  expect(health.failures).toEqual([]);
  env.stop();
  await running;
});
