import { silentLog } from '../../src/runtime/log.js';
import { Metrics } from '../../src/runtime/metrics.js';
import { FakeClock } from './fake-clock.js';

/** An Environment with a fake clock, and a `signal` that `stop` aborts. */
export function fakeEnvironment() {
  const controller = new AbortController();
  return {
    clock: new FakeClock(),
    log: silentLog,
    metrics: new Metrics(),
    signal: controller.signal,
    stop: () => controller.abort(),
  };
}
