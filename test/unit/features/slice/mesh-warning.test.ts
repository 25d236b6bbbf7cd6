import { engineOver } from '../../../support/engine.js';
import { INJECT, INJECTOR } from '../../../support/mesh-objects.js';
import { namespace, pod, slice, workload } from '../../../support/objects.js';

const SLICE = 'kubeslice.io/slice';
const WEB = workload('Deployment', 'shop', 'web');
const SKIPPED = [namespace('shop', { [SLICE]: 'red' }), slice('red', ['shop'])];
const WARNING = expect.stringMatching(/^berth slice \(mesh-skips-namespace\).* shop.*inject=true/);

const warningsFor = async (state, object, config) =>
  (await engineOver(state, config).admit('slice', object)).warnings;

test("a workload in a namespace that the mesh's injector skips gets its keys, and a warning", async () => {
  const state = [...SKIPPED, INJECTOR];
  const first = await engineOver(state).admit('slice', WEB);
  expect(first).toMatchObject({ code: 'injected', warnings: [WARNING] });
  expect(await warningsFor(state, first.object)).toEqual([WARNING]);
  expect(await warningsFor(state, WEB, { slice: { templates: false } })).toEqual([WARNING]);
});

test.each([
  ['there is no mesh', SKIPPED, WEB],
  [
    'the injector needs no label',
    [...SKIPPED, { ...INJECTOR, webhooks: [{ ...INJECTOR.webhooks[0], namespaceSelector: {} }] }],
    WEB,
  ],
  [
    'the namespace has the label',
    [namespace('shop', { [SLICE]: 'red', ...INJECT }), SKIPPED[1], INJECTOR],
    WEB,
  ],
  [
    'the slice has no network',
    [
      SKIPPED[0],
      slice('red', ['shop'], { sliceOverlayNetworkDeploymentMode: 'no-network' }),
      INJECTOR,
    ],
    WEB,
  ],
  [
    'the workload is excluded',
    [...SKIPPED, INJECTOR],
    workload('Deployment', 'shop', 'web', {
      spec: { template: { metadata: { labels: { 'kubeslice.io/exclude': 'true' } } } },
    }),
  ],
  ['it is a pod', [...SKIPPED, INJECTOR], pod('shop', 'web')],
])('there is no warning if %s', async (_case, state, object) => {
  expect(await warningsFor(state, object)).toEqual([]);
});
