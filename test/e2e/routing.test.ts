import https from 'node:https';
import { json } from 'node:stream/consumers';
import fc from 'fast-check';
import { decodeReview } from '../../src/admission/review.js';
import { entryName, matchingEntries } from '../../src/admission/rule.js';
import { FEATURES } from '../../src/features/registry.js';
import { issueCertificate } from '../support/certificates.js';
import { renderChart } from '../support/chart.js';
import { ControlPlane } from '../support/control-plane.js';
import { engineOver } from '../support/engine.js';
import { hotNode, someOf } from '../support/generators.js';
import { namespace, node, pod, review, sliceKeys, workload } from '../support/objects.js';
import { disk, inZones, mounting } from '../support/storage.js';
import { describeLive } from '../support/tools.js';

const RULES = FEATURES.flatMap(({ rule }) => rule ?? []);
const CONFIG = { loadAware: { enabled: true } };

const namespaceLabels = someOf({
  'kubeslice.io/slice': ['red', 'red', 'blue', ''],
  'berth.dev/enrichment': ['enabled', 'enabled', 'true'],
  'berth.dev/volume-topology': ['enabled', 'override-spread', 'disabled'],
  'berth.dev/load-aware': ['enabled', 'enabled', 'Enabled'],
});
const NAMESPACES = [
  ...fc
    .sample(namespaceLabels, { seed: 1, numRuns: 16 })
    .map((labels, n) => namespace(`n${n}`, labels)),
  namespace('spire', { 'kubeslice.io/slice': 'red', 'berth.dev/load-aware': 'enabled' }),
];

const OWNER = {
  apiVersion: 'example.com/v1',
  kind: 'Thing',
  name: 'a',
  uid: 'u',
  controller: true,
};
const template = fc.record({
  labels: someOf({
    'berth.dev/exclude': ['true', 'false', 'no', 'no', 'no'],
    'kubeslice.io/exclude': ['true', 'false', 'no'],
    'berth.dev/volume-topology': ['disabled', 'enabled', 'enabled'],
    'enrichment.zncdata.dev/enable': ['true', 'false'],
    'enrichment.kubedoop.dev/enable': ['true', 'false'],
  }),
  keys: fc.constantFrom({}, {}, sliceKeys('red'), sliceKeys('blue')),
  spec: fc.constantFrom(
    {},
    mounting('data'),
    { nodeName: 'n1' },
    { volumes: [{ name: 'a', emptyDir: {} }] },
  ),
  ownerReferences: fc.constantFrom(undefined, [OWNER]),
});
const write = fc.record({
  template,
  space: fc.constantFrom(...NAMESPACES),
  kind: fc.constantFrom(
    'Pod',
    'Pod',
    'Pod',
    'Pod',
    'Deployment',
    'StatefulSet',
    'DaemonSet',
    'ReplicaSet',
    'Binding',
  ),
});

function objectOf({ kind, space, template: { labels, keys, spec, ownerReferences } }) {
  const { name } = space.metadata;
  const metadata = { ...keys, labels: { ...labels, ...keys.labels } };
  if (kind === 'Pod') return pod(name, 'web', { metadata: { ...metadata, ownerReferences }, spec });
  if (kind !== 'Binding') return workload(kind, name, 'web', { spec: { template: { metadata } } });
  return {
    apiVersion: 'v1',
    kind,
    metadata: { namespace: name, name: 'waiting' },
    target: { kind: 'Node', name: 'n1' },
  };
}

/** The chart's entries call a server that only notes each call, so that no entry changes what the next sees. */
describeLive("the chart's entries on a real API server", ['helm'], () => {
  let plane;
  const called = [];

  beforeAll(async () => {
    plane = await ControlPlane.start();
    const { ca, cert, key } = await issueCertificate();
    const server = https.createServer({ cert, key }, async (incoming, response) => {
      const { request, ...envelope } = await json(incoming);
      called.push(incoming.url.slice(1).split('?')[0]);
      response.setHeader('content-type', 'application/json');
      response.end(JSON.stringify({ ...envelope, response: { uid: request.uid, allowed: true } }));
    });
    await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
    plane.defer(() => server.close().closeAllConnections());
    for (const { metadata } of NAMESPACES) {
      await plane.addNamespace(metadata.name, metadata.labels);
      await plane.api.create(pod(metadata.name, 'waiting'));
    }
    for (const object of await renderChart({ config: CONFIG })) {
      if (object.webhooks === undefined) continue;
      for (const entry of object.webhooks) {
        const url = `https://127.0.0.1:${server.address().port}/${entry.name}`;
        // An error in a condition then fails the test, instead of passing for "no match".
        Object.assign(entry, { clientConfig: { url, caBundle: btoa(ca) }, failurePolicy: 'Fail' });
      }
      await plane.api.create(object);
    }
    await plane.webhooksSettled();
  });
  afterAll(() => plane?.stop());

  test('are called as the rules say, and for every write that the engine would change', async () => {
    const names = NAMESPACES.map(({ metadata }) => metadata.name);
    const enrichable = { metadata: { labels: { 'enrichment.zncdata.dev/enable': 'true' } } };
    const state = names.flatMap((name) => [
      ...disk('data', [inZones('a')], { claim: { metadata: { namespace: name } } }),
      pod(name, 'waiting', enrichable),
    ]);
    const engine = engineOver([...NAMESPACES, ...state, node('n1'), ...hotNode('hot')], {
      ...CONFIG,
      slice: { slices: ['red', 'blue'].map((name) => ({ name, namespaces: names })) },
    });
    const [entriesSeen, featuresActing] = [new Set(), new Set()];

    for (const sample of fc.sample(write, { seed: 2, numRuns: 1200 })) {
      const object = objectOf(sample);
      called.length = 0;
      await plane.api.create(object, { dryRun: true });
      const { request } = decodeReview(review(object));
      const { labels, name } = sample.space.metadata;
      const expected = [];
      for (const rule of RULES) {
        const entries =
          name === 'spire' ? [] : matchingEntries(rule, request, labels).map(entryName);
        expected.push(...entries);
        const { patch } = await engine.admit(rule.feature, object);
        if (patch.length > 0) featuresActing.add(rule.feature);
        if (entries.length === 0) expect({ object, patch }).toEqual({ object, patch: [] });
      }
      expect({ object, labels, called }).toEqual({ object, labels, called: expected });
      for (const entry of called) entriesSeen.add(entry);
    }
    expect(entriesSeen).toEqual(new Set(RULES.flatMap(({ entries }) => entries.map(entryName))));
    expect(featuresActing).toEqual(new Set(RULES.map(({ feature }) => feature)));
  });
});
