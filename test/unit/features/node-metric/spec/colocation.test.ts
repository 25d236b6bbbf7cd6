import fc from 'fast-check';
import {
  parseColocationConfig,
  parseStrategy,
  policyFor,
} from '../../../../../src/features/node-metric/spec/colocation.js';

const BUILT_IN = {
  aggregateDurationSeconds: 300,
  reportIntervalSeconds: 60,
  durations: ['5m0s', '10m0s', '30m0s'],
  nodeMemoryCollectPolicy: 'usageWithoutPageCache',
};

function policy(config: object, labels: Record<string, string> = {}, annotation: object = {}) {
  const { value } = parseColocationConfig(JSON.stringify(config));
  return policyFor(value!, labels, parseStrategy(JSON.stringify(annotation)).value);
}

const gpu = { matchLabels: { pool: 'gpu' } };

describe('layering', () => {
  test.each(['', ' \n', '{}'])('takes %p for the defaults, with no complaint', (text) => {
    const { value, problems } = parseColocationConfig(text);
    expect(problems).toEqual([]);
    expect(policyFor(value!, {}, undefined)).toEqual(BUILT_IN);
  });

  test('lets each later layer win field by field', () => {
    const config = {
      enable: true,
      metricAggregateDurationSeconds: 100,
      metricReportIntervalSeconds: 10,
      metricMemoryCollectPolicy: 'usageWithPageCache',
      nodeConfigs: [
        { nodeSelector: gpu, metricAggregateDurationSeconds: 200, metricReportIntervalSeconds: 20 },
      ],
    };
    expect(policy(config, { pool: 'gpu' }, { metricReportIntervalSeconds: 30 })).toEqual({
      aggregateDurationSeconds: 200,
      reportIntervalSeconds: 30,
      durations: BUILT_IN.durations,
      nodeMemoryCollectPolicy: 'usageWithPageCache',
    });
  });

  test('uses only the first entry that matches, and an empty selector matches every node', () => {
    const nodeConfigs = [
      { nodeSelector: gpu, metricReportIntervalSeconds: 20 },
      { nodeSelector: {}, metricReportIntervalSeconds: 40, metricAggregateDurationSeconds: 90 },
    ];
    expect(policy({ enable: true, nodeConfigs }, { pool: 'gpu' })).toEqual({
      ...BUILT_IN,
      reportIntervalSeconds: 20,
    });
    expect(policy({ enable: true, nodeConfigs }).reportIntervalSeconds).toBe(40);
  });

  test('gives the built-in values, not the cluster’s, unless the merged result is enabled', () => {
    const cluster = { metricReportIntervalSeconds: 10 };
    const turnedOn = { ...cluster, nodeConfigs: [{ nodeSelector: gpu, enable: true }] };
    expect(policy(cluster)).toEqual(BUILT_IN);
    expect(policy({ ...cluster, enable: true }, {}, { enable: false })).toEqual(BUILT_IN);
    expect(policy(turnedOn, { pool: 'gpu' }).reportIntervalSeconds).toBe(10);
  });

  test('replaces durations with a list, and inherits through an empty list or a null', () => {
    const config = { enable: true, metricAggregatePolicy: { durations: ['90s', '60m'] } };
    for (const metricAggregatePolicy of [{ durations: [] }, { durations: null }, null]) {
      expect(policy(config, {}, { metricAggregatePolicy }).durations).toEqual(['1m30s', '1h0m0s']);
    }
  });

  test('ignores the case of keys, unknown keys, and settings that do not shape the spec', () => {
    const config = { Enable: true, METRICREPORTINTERVALSECONDS: 45, degradeTimeMinutes: -1, x: 1 };
    expect(policy(config)).toEqual({ ...BUILT_IN, reportIntervalSeconds: 45 });
  });
});

describe('bad configuration', () => {
  test.each([
    ['{"enable": tru', /^not valid JSON: /],
    ['null', /^the value: must be a JSON object$/],
    ['{"enable": "true"}', /^enable: must be true or false$/],
    ['{"metricReportIntervalSeconds": "60"}', /^metricReportIntervalSeconds: must be a whole/],
    ['{"metricReportIntervalSeconds": 60.5}', /^metricReportIntervalSeconds: must be a whole/],
    ['{"metricAggregateDurationSeconds": 0}', /^metricAggregateDurationSeconds: .* above 0$/],
    ['{"metricMemoryCollectPolicy": "usageWithoutPagecache"}', /^metricMemory.*usageWithPageCache/],
    [
      '{"metricAggregatePolicy": {"durations": ["5m", "1d"]}}',
      /^metricAggregatePolicy\.durations\[1\]: must be a duration/,
    ],
    [
      '{"nodeConfigs": [{"nodeSelector": {}}, {"metricReportIntervalSeconds": -1}]}',
      /^nodeConfigs\[1\]\.metricReportIntervalSeconds: /,
    ],
  ])('refuses %s and names the cause', (text, problem) => {
    expect(parseColocationConfig(text)).toEqual({ problems: [expect.stringMatching(problem)] });
  });

  test.each([
    [undefined, 'nodeSelector: '],
    [{ matchLabels: { pool: 7 } }, 'nodeSelector.matchLabels.pool: '],
    [{ matchExpressions: [{ key: 'a', operator: 'Gt' }] }, 'matchExpressions[0].operator: '],
    [{ matchExpressions: [{ key: 'a', operator: 'NotIn' }] }, 'matchExpressions[0].values: '],
  ])('lets the selector %j match nothing, and says so', (nodeSelector, field) => {
    const config = {
      enable: true,
      nodeConfigs: [
        { nodeSelector, metricReportIntervalSeconds: 20 },
        { nodeSelector: {}, metricReportIntervalSeconds: 40 },
      ],
    };
    expect(policy(config).reportIntervalSeconds).toBe(40);
    expect(parseColocationConfig(JSON.stringify(config)).problems).toEqual([
      expect.stringContaining(field),
    ]);
  });

  test('gives a usable policy or a problem, whatever the JSON', () => {
    const key = fc.constantFrom(
      ...['enable', 'nodeConfigs', 'nodeSelector', 'matchLabels', 'matchExpressions', '__proto__'],
      ...['metricReportIntervalSeconds', 'metricAggregatePolicy', 'durations'],
    );
    const values = [fc.constantFrom(true, null, '5m', 0, 30, -1.5)];
    fc.assert(
      fc.property(fc.object({ key, values, maxDepth: 4 }), (config) => {
        const { value, problems } = parseColocationConfig(JSON.stringify(config));
        if (value) expect(policyFor(value, {}, undefined).reportIntervalSeconds).toBeGreaterThan(0);
        else expect(problems).not.toEqual([]);
      }),
      { seed: 1, numRuns: 500 },
    );
  });
});
