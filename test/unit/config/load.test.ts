import { parseConfig } from '../../../src/config/load.js';

const parse = (text) => parseConfig({ name: 'berth.yaml', text });

test.each(['', '# nothing\n', '---\n', '{}', 'slice:\ndrift:\n  enabled:\n'])(
  '%j means the defaults',
  (text) => {
    expect(parse(text)).toEqual(parse('{}'));
  },
);

test('the drift gauge is off until asked for', () => {
  expect(parse('').drift).toEqual({ enabled: false, intervalSeconds: 300 });
});

test('takes YAML as people write it', () => {
  const config = parse(
    'excludeNamespaces: &ours [a]\r\nslice:\r\n  enabled: no\r\n  slices:\r\n  - {name: red, namespaces: *ours}\r\n',
  );
  expect(config.slice).toMatchObject({
    enabled: false,
    slices: [{ name: 'red', namespaces: ['a'] }],
  });
});

test.each([
  ['slice:\n  enabeld: true', '2: slice.enabeld: unknown key; the nearest valid key is "enabled"'],
  [
    'volume-topology: {}',
    '1: volume-topology: unknown key; the nearest valid key is "volumeTopology"',
  ],
  ['slice:\n  mode: Audit', '2: slice.mode: must be enforce or audit'],
  ['slice:\n  enabled: "false"', '2: slice.enabled: must be true or false, without quotes'],
  ['slice: true', '1: slice: must be a map'],
  ['excludeNamespaces: a, b', '1: excludeNamespaces: must be a list'],
  [
    'excludeNamespaces:\n- a\n- no',
    '3: excludeNamespaces[1]: must be a string, and YAML reads this as a boolean; put it in quotes',
  ],
  ['slice:\n  slices:\n  - namespaces: [a]', '3: slice.slices[0].name: is required'],
  ['drift:\n  intervalSeconds: 0', '2: drift.intervalSeconds: must be at least 1'],
  ['drift:\n  intervalSeconds: 5m', '2: drift.intervalSeconds: must be a number'],
  ['slice:\n  mode: audit\n  mode: enforce', '3: the key "mode" appears twice'],
  ['{"slice": {"mode": "audit",\n"mode": "enforce"}}', '2: the key "mode" appears twice'],
  ['slice: {}\n---\ndns: {}', '3: the configuration must be a single document'],
  ['apiVersion: v1\nkind: ConfigMap', "1: this is a ConfigMap, not Berth's configuration"],
  ['- slice', '1: the configuration: must be a map'],
])('refuses %j', (text, message) => {
  expect(() => parse(text)).toThrow(`berth.yaml:${message}`);
});

test('reports every mistake at once', () => {
  expect(() => parse('logLevel: loud\nslices: []\nlimit: {}')).toThrow(
    /:1: logLevel.*\n.*:2: slices.*\n.*:3: limit/,
  );
});
