import { ApiError } from '../../../../src/cluster/api-errors.js';
import { nodeSource } from '../../../../src/cluster/nodes.js';
import { Snapshot } from '../../../../src/cluster/snapshot.js';
import { enrichmentDrift } from '../../../../src/features/enrichment/drift.js';
import { readPod } from '../../../../src/features/enrichment/pods.js';
import { PodEnrichmentReconciler } from '../../../../src/features/enrichment/reconciler.js';
import { settingsSchema } from '../../../../src/features/enrichment/settings.js';
import { addressed } from '../../../support/dns-objects.js';
import { fakeEnvironment } from '../../../support/environment.js';
import { node, pod } from '../../../support/objects.js';

const SETTINGS = settingsSchema.parse({});
const NODE = node('n1', addressed(['10.0.0.1']));
const labelled = (annotations = {}) =>
  pod('shop', 'web', {
    metadata: { labels: { 'enrichment.zncdata.dev/enable': 'true' }, annotations },
    spec: { nodeName: 'n1' },
  });

/** Each patch fails with the next of the statuses, until they run out. */
function reconcilerWith(...statuses) {
  const events = [];
  const mergePatch = async () => {
    if (statuses.length > 0) throw new ApiError(statuses.shift(), 'refused');
    return {};
  };
  const context = {
    ...fakeEnvironment(),
    reader: () => new Snapshot([NODE, labelled()]),
    writer: { mergePatch },
    events: {
      record: (_, { name }, { type, reason }) => events.push(`${name}: ${type} ${reason}`),
      end: (_, { name }, { reason }) => events.push(`${name}: end of ${reason}`),
    },
  };
  const caches = { cachedPod: () => undefined, covers: () => true, audits: () => false };
  const reconciler = new PodEnrichmentReconciler(context, SETTINGS, caches);
  return { events, reconcile: () => reconciler.reconcile('shop/web') };
}

test.each([413, 422])(
  'a %d is a warning on the pod, until a patch gets through',
  async (status) => {
    const { events, reconcile } = reconcilerWith(status);
    expect([await reconcile(), await reconcile()]).toEqual(['refused', 'done']);
    expect(events).toEqual([
      'web: Warning EnrichmentRefused',
      'web: Warning EnrichedLate',
      'web: end of EnrichmentRefused',
    ]);
  },
);

test.each([403, 500])("a %d is the controller's failure", async (status) => {
  const { events, reconcile } = reconcilerWith(status);
  await expect(reconcile()).rejects.toMatchObject({ status });
  expect(events).toEqual([]);
});

test.each([
  [0, 'enrichment-missing', 'wait'],
  [1, 'enrichment-no-room', 'manual'],
])('a pod that would be %d bytes over the limit is drift of the kind %s', (over, code, fix) => {
  const room = 256 * 1024 - 'pad'.length - 'enrichment.zncdata.dev/node-address10.0.0.1'.length;
  const object = labelled({ pad: 'x'.repeat(room + over) });
  const facts = readPod(object, SETTINGS.nodeLabels);
  expect(
    enrichmentDrift(facts, nodeSource.trim(NODE), SETTINGS, { object, controllerOnly: false }),
  ).toMatchObject({ reason: { code }, fix });
});
