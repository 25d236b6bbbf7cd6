import { stringify } from 'yaml';
import { runBerth } from '../support/berth.js';
import { namespace, pod, POLICY_MARK, slice, sliceKeys, workload } from '../support/objects.js';
import { Scratch } from '../support/scratch.js';

const scratch = new Scratch();
afterAll(() => scratch.remove());

const mutate = async (args, input) =>
  (await runBerth(['mutate', '-f', '-', ...args], { input })).stdout;
const undone = async (object) =>
  JSON.parse(await mutate(['--undo', '-o', 'json'], JSON.stringify(object))).items[0];

test('--undo gives back the text that mutate was given, with its comments and own networks', async () => {
  const items = [namespace('shop', { 'kubeslice.io/slice': 'red' }), slice('red', ['shop'])];
  const state = scratch.write('state.json', { apiVersion: 'v1', kind: 'List', items });
  const own = { metadata: { annotations: { 'networkservicemesh.io': 'kernel://own/eth1' } } };
  const original = [
    pod('shop', 'bare'),
    pod('shop', 'meshed', own),
    workload('Deployment', 'shop', 'web'),
    workload('StatefulSet', 'shop', 'db', { spec: { template: own } }),
  ]
    .map((object) => `# ${object.metadata.name}\n${stringify(object)}`)
    .join('---\n');
  const injected = await mutate(['--state', state], original);
  expect(injected.match(/kubeslice.io\/status/g)).toHaveLength(4);
  expect(await mutate(['--undo'], injected)).toBe(original);
});

test("it takes the policy's mark too, and leaves a label that the selector needs", async () => {
  const { labels, annotations } = sliceKeys('red');
  const marked = pod('shop', 'web', {
    metadata: { annotations, labels: { ...labels, [POLICY_MARK]: 'red' } },
  });
  expect(await undone(marked)).toEqual(pod('shop', 'web'));
  const selector = { matchLabels: { 'kubeslice.io/slice': 'red' } };
  const selecting = workload('Deployment', 'shop', 'web', {
    spec: { selector, template: { metadata: { labels, annotations } } },
  });
  expect((await undone(selecting)).spec.template.metadata).toEqual({
    labels: { app: 'web', 'kubeslice.io/slice': 'red' },
  });
});
