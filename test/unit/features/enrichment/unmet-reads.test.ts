import { settingsSchema } from '../../../../src/features/enrichment/settings.js';
import { annotationReadsOf, whyUnmet } from '../../../../src/features/enrichment/unmet-reads.js';
import { pod } from '../../../support/objects.js';

const SETTINGS = settingsSchema.parse({});

/** The causes for a pod that reads the key into a variable and into a file. */
function causes(key, annotations = {}) {
  const fieldRef = { fieldPath: `metadata.annotations['${key}']` };
  const object = pod('shop', 'web', {
    metadata: { annotations },
    spec: {
      initContainers: [{ name: 'init', env: [{ name: 'A', valueFrom: { fieldRef } }] }],
      containers: [{ name: 'app', volumeMounts: [{ name: 'info' }] }],
      volumes: [{ name: 'info', downwardAPI: { items: [{ path: 'a', fieldRef }] } }],
    },
  });
  return annotationReadsOf(object, SETTINGS).flatMap(
    (read) => whyUnmet(read, object, { isOptedIn: false, nodes: [] }, SETTINGS) ?? [],
  );
}

test.each([
  'enrichment.zncdata.dev/node-adress',
  'enrichment.kubedoop.dev/zone',
  'enrichment.zncdata.dev/enable',
  'Enrichment.zncdata.dev/node-address',
])('reading %s draws a warning, unless the pod has it', (key) => {
  expect(causes(key)).toEqual(Array(2).fill(expect.stringContaining('never writes that key')));
  expect(causes(key, { [key]: 'own' })).toEqual([]);
});

test("another tool's key draws none", () => {
  expect(causes('example.com/node-address')).toEqual([]);
});
