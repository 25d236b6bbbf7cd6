import fc from 'fast-check';
import { decodeReview } from '../../src/admission/review.js';
import { FEATURES } from '../../src/features/registry.js';
import { entriesOf } from '../../src/installation/find.js';
import { matchEntries } from '../../src/installation/matcher.js';
import { renderChart } from '../support/chart.js';
import { ControlPlane } from '../support/control-plane.js';
import { engineOver } from '../support/engine.js';
import { hotNode, someOf } from '../support/generators.js';
import {
  namespace,
  node,
  operatorOwned,
  pod,
  review,
  sliceKeys,
  workload,
} from '../support/objects.js';
import { serveWebhook } from '../support/stand-in-webhook.js';
import { disk, inZones, mounting } from '../support/storage.js';
import { describeLive } from '../support/tools.js';

const RULES = FEATURES.flatMap(({ rule }) => rule ?? []);
// Only red is configured, so that it has an entry of its own and blue has the general one.
const CONFIG = {
  loadAware: { enabled: true },
  slice: { slices: [{ name: 'red', namespaces: [] }] },
};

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
  namespace('audited', {
    'kubeslice.io/slice': 'red',
    'berth.dev/enrichment': 'enabled',
    'berth.dev/mode': 'audit',
  }),
  namespace('spire', { 'kubeslice.io/slice': 'red', 'berth.dev/load-aware': 'enabled' }),
];

const reading = (field, key) => {
  const fieldRef = { fieldPath: `metadata.annotations['${key}']` };
  const env = [
    { name: 'PLAIN' },
    { name: 'SECRET', valueFrom: { secretKeyRef: { name: 'a', key: 'a' } } },
    { name: 'FIELD', valueFrom: { fieldRef } },
  ];
  return { [field]: [{ name: 'reader', image: 'reader', env }] };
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
    reading('containers', 'enrichment.kubedoop.dev/node-address'),
    reading('initContainers', 'topology.kubernetes.io/zone'),
    reading('containers', 'example.com/other'),
    { volumes: [{ name: 'a', emptyDir: {} }] },
  ),
  ownerReferences: fc.constantFrom(undefined, operatorOwned.metadata.ownerReferences),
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
  let plane, clientConfigFor;
  const called = [];

  beforeAll(async () => {
    plane = await ControlPlane.start();
    clientConfigFor = await serveWebhook(plane, (object, name) => {
      called.push(name);
      return object;
    });
    for (const { metadata } of NAMESPACES) {
      await plane.addNamespace(metadata.name, metadata.labels);
      await plane.api.create(pod(metadata.name, 'waiting'));
    }
  });
  afterAll(() => plane?.stop());

  async function register(values) {
    const registrations = [];
    for (const object of await renderChart({ ...values, config: CONFIG })) {
      if (object.webhooks === undefined) continue;
      for (const entry of object.webhooks) {
        // An error in a condition then fails the test, instead of passing for "no match".
        Object.assign(entry, { clientConfig: clientConfigFor(entry.name), failurePolicy: 'Fail' });
      }
      registrations.push(await plane.api.apply(object));
    }
    await plane.webhooksSettled();
    return registrations;
  }

  /** Resolves with the names of the entries that were called, and of the features that would patch. */
  async function compareWithMatcher(registrations, samples) {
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

    for (const sample of samples) {
      const object = objectOf(sample);
      called.length = 0;
      await plane.api.create(object, { dryRun: true });
      const { request } = decodeReview(review(object));
      const { metadata } = sample.space;
      const labels = { ...metadata.labels, 'kubernetes.io/metadata.name': metadata.name };
      const expected = new Set();
      for (const rule of RULES) {
        const entries = matchEntries(entriesOf(registrations), rule, request, labels)
          .filter((match) => match.called)
          .map((match) => match.name);
        for (const entry of entries) expected.add(entry);
        const { patch } = await engine.admit(rule.feature, object);
        if (patch.length > 0) featuresActing.add(rule.feature);
        if (entries.length === 0) expect({ object, patch }).toEqual({ object, patch: [] });
      }
      expect({ object, labels, called }).toEqual({ object, labels, called: [...expected] });
      for (const entry of called) entriesSeen.add(entry);
    }
    return { entriesSeen, featuresActing };
  }

  test('are called as the matcher says, and for every write that the engine would change', async () => {
    const registrations = await register();
    const seen = await compareWithMatcher(
      registrations,
      fc.sample(write, { seed: 2, numRuns: 2000 }),
    );
    expect(seen.entriesSeen).toEqual(new Set(entriesOf(registrations).map(({ name }) => name)));
    expect(seen.featuresActing).toEqual(new Set(RULES.map(({ feature }) => feature)));
  });

  test('and so is the one entry for late features that have the same settings', async () => {
    const registrations = await register({ webhooks: { loadAware: { timeoutSeconds: 5 } } });
    const pods = write.filter(({ kind }) => kind === 'Pod');
    const seen = await compareWithMatcher(
      registrations,
      fc.sample(pods, { seed: 3, numRuns: 200 }),
    );
    expect([...seen.entriesSeen]).toEqual(
      expect.arrayContaining(
        ['late-features', 'volume-topology', 'load-aware'].map((name) => `${name}.berth.dev`),
      ),
    );
  });
});
