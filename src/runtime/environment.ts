import type { Clock } from './clock.js';
import type { Log } from './log.js';
import type { Metrics } from './metrics.js';

/** What every long-running part is handed, instead of reaching for globals. */
export interface Environment {
  readonly clock: Clock;
  readonly log: Log;
  readonly metrics: Metrics;
}
