import { packageVersion } from '../../src/runtime/package.js';
import { runBerth } from '../support/berth.js';
import { namespace, pod } from '../support/objects.js';

const SLICES = [{ name: 'red', namespaces: ['shop'] }];
const VERSIONS = `Berth 9.0.0 is installed, and this command is ${packageVersion()}`;
const labels = { 'app.kubernetes.io/name': 'berth', 'app.kubernetes.io/version': '9.0.0' };

/** Runs drift over the dump of a later Berth, which has missed one pod. */
async function drift(config) {
  const items = [
    namespace('shop', { 'kubeslice.io/slice': 'red' }),
    pod('shop', 'missed'),
    {
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind: 'MutatingWebhookConfiguration',
      metadata: { name: 'berth', labels, annotations: { 'berth.dev/config-map': 'berth/berth' } },
    },
    {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name: 'berth', namespace: 'berth', labels },
      data: { 'config.yaml': JSON.stringify(config) },
    },
  ];
  const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
  const result = await runBerth(['drift', '-A', '--state', '-', '-o', 'json'], { input });
  return { ...result, ...JSON.parse(result.stdout || '{}') };
}

test.each([
  ['excludePods', { excludePods: ['missed'], slice: { slices: SLICES } }],
  ['slice.later', { slice: { slices: SLICES, later: { deep: true } } }],
  ['slice.slices[0].except', { slice: { slices: [{ ...SLICES[0], except: ['missed'] }] } }],
])('with the unknown key %s, drift is reported and nothing is offered', async (key, config) => {
  const { status, stderr, configuration, groups } = await drift(config);
  expect(stderr).toContain(
    `${VERSIONS}. It goes on without the keys that it does not know: ${key}`,
  );
  expect({ status, configuration }).toEqual({ status: 1, configuration: 'partial' });
  expect(groups).toMatchObject([
    { findings: [{ reason: 'slice-missing' }], notes: [expect.stringContaining('does not know')] },
  ]);
  expect(groups[0].command).toBeUndefined();
});

test('unknown keys that cannot bear on admission are named, and cost nothing', async () => {
  const config = { slice: { slices: SLICES }, dns: { later: 1 }, limits: { sooner: 2 } };
  const { stderr, configuration, groups } = await drift(config);
  for (const text of [VERSIONS, 'dns.later', 'limits.sooner']) expect(stderr).toContain(text);
  expect(configuration).toBe('installed');
  expect(groups[0].command).toContain('replace --force');
});

test('an unknown value is an error that names both versions', async () => {
  const { status, stderr } = await drift({ later: true, slice: { mode: 'warn' } });
  expect(status).toBe(2);
  expect(stderr).toContain('slice.mode: must be enforce or audit');
  expect(stderr).toContain(VERSIONS);
});
