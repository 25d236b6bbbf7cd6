import fc from 'fast-check';
import { readPolicy } from '../../../../../src/cluster/node-metrics.js';
import { History, readSample } from '../../../../../src/features/node-metric/reporter/samples.js';
import { periodsOf, statusOf } from '../../../../../src/features/node-metric/reporter/status.js';
import { valueAt } from '../../../../../src/kube/json.js';
import { parseQuantity } from '../../../../../src/kube/quantity.js';

const START = Date.parse('2025-01-01T00:00:00Z');
const MINUTE = 60_000;

/** One sample every 15 s, of so many millicores and as many bytes. */
function historyOf(values: readonly number[], longestWindow: number): History {
  const history = new History();
  values.forEach((value, index) =>
    history.add(
      { time: START + index * 15_000, nanocores: value * 1e6, bytes: value },
      longestWindow,
    ),
  );
  return history;
}

const both = (value: number) => ({ resources: { cpu: `${value}m`, memory: `${value}` } });
const upTo = (count: number) => Array.from({ length: count }, (_, index) => index + 1);

describe('the status', () => {
  test('has the time of the newest sample, and windows that end there', () => {
    const periods = { report: MINUTE, average: MINUTE, windows: [5 * MINUTE, 60 * MINUTE] };
    expect(statusOf(historyOf(upTo(100), 60 * MINUTE), periods)).toEqual({
      updateTime: '2025-01-01T00:24:45Z',
      nodeMetric: {
        nodeUsage: both(99),
        aggregatedNodeUsages: [
          {
            duration: '5m0s',
            usage: { avg: both(91), p50: both(90), p90: both(98), p95: both(99), p99: both(100) },
          },
          { duration: '1h0m0s' },
        ],
      },
    });
  });

  test('gives as each percentile the least sample that so many do not exceed', () => {
    const samples = fc.array(fc.nat(1e6), { minLength: 61, maxLength: 120, size: 'max' });
    fc.assert(
      fc.property(samples, fc.constantFrom(50, 90, 95, 99), (values, percent) => {
        const periods = { report: MINUTE, average: MINUTE, windows: [30 * MINUTE] };
        const status = statusOf(historyOf(values, 30 * MINUTE), periods);
        const usage = valueAt(status, 'nodeMetric', 'aggregatedNodeUsages', 0, 'usage');
        const covers = (limit: number) =>
          100 * values.filter((value) => value <= limit).length >= percent * values.length;
        expect(parseQuantity(valueAt(usage, `p${percent}`, 'resources', 'cpu'))).toBe(
          BigInt(Math.min(...values.filter(covers))) * 1_000_000n,
        );
      }),
      { seed: 1, numRuns: 200 },
    );
  });

  test('does not count an outage of the metrics API towards filling a window', () => {
    const history = historyOf(upTo(4), 30 * MINUTE);
    history.add({ time: START + 20 * MINUTE, nanocores: 1, bytes: 1 }, 30 * MINUTE);
    const status = statusOf(history, { report: MINUTE, average: MINUTE, windows: [30 * MINUTE] });
    expect(valueAt(status, 'nodeMetric', 'aggregatedNodeUsages')).toEqual([{ duration: '30m0s' }]);
  });

  test('falls back to the default periods while a hand-edited spec awaits correction', () => {
    const stored = { reportIntervalSeconds: -1, nodeAggregatePolicy: { durations: ['x', '1m'] } };
    expect(periodsOf(readPolicy(stored))).toEqual({
      report: MINUTE,
      average: 5 * MINUTE,
      windows: [MINUTE],
    });
  });
});

describe('a history', () => {
  test('counts a repeated or earlier sample once', () => {
    const history = historyOf([1, 2], MINUTE);
    history.add({ time: START + 15_000, nanocores: 9, bytes: 9 }, MINUTE);
    history.add({ time: START + 1, nanocores: 9, bytes: 9 }, MINUTE);
    expect(history.window(MINUTE).bytes).toEqual([1, 2]);
  });

  test('forgets what its longest window no longer needs', () => {
    expect(historyOf(upTo(50), MINUTE).window(60 * MINUTE).bytes).toEqual([47, 48, 49, 50]);
  });

  test('stays bounded when samples come fast', () => {
    const history = new History();
    for (const step of upTo(5000))
      history.add({ time: START + step, nanocores: 1, bytes: 1 }, MINUTE);
    expect(history.window(MINUTE).bytes).toHaveLength(400);
  });

  test('covers a whole day evenly within the same bound, and keeps short windows exact', () => {
    const day = 24 * 60 * MINUTE;
    const history = historyOf(upTo(2 * 5760), day);
    const { bytes, spanMs } = history.window(day);
    expect(bytes.length).toBeLessThanOrEqual(400);
    expect(spanMs).toBeGreaterThan(0.99 * day);
    expect(bytes[bytes.length >> 1]! / (1.5 * 5760)).toBeCloseTo(1, 2);
    expect(history.window(5 * MINUTE).bytes).toHaveLength(20);
  });
});

describe('a sample', () => {
  const timestamp = '2025-01-01T00:00:00Z';

  test('is read exactly', () => {
    expect(readSample({ timestamp, usage: { cpu: '123456789n', memory: '16393217Ki' } })).toEqual({
      time: START,
      nanocores: 123_456_789,
      bytes: 16_786_654_208,
    });
  });

  test.each([
    { usage: { cpu: '1', memory: '1' } },
    { timestamp, usage: { cpu: '1' } },
    { timestamp, usage: { cpu: '-1', memory: '1' } },
    { timestamp, usage: { cpu: 'lots', memory: '1' } },
    { timestamp, usage: { cpu: '18446744073709551615n', memory: '1' } },
  ])('is refused when it is %j', (item) => {
    expect(readSample(item)).toBeUndefined();
  });
});
