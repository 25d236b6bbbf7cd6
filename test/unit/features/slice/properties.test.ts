import fc from 'fast-check';
import { engineOver } from '../../../support/engine.js';
import {
  merged,
  namespace,
  operatorOwned,
  pod,
  slice,
  sliceKeys,
  workload,
} from '../../../support/objects.js';

const RUNS = { seed: 20_300_101, numRuns: 400 };
const engine = engineOver([
  namespace('shop', { 'kubeslice.io/slice': 'red' }),
  slice('red', ['shop']),
]);
const OUR_KEYS = Object.values(sliceKeys('red')).flatMap(Object.keys);
const plain = (value) => JSON.parse(JSON.stringify(value));

const key = fc.oneof(
  fc.constantFrom(...OUR_KEYS, 'constructor', 'toString', 'a/b', 'a~b', 'app'),
  fc.stringMatching(/^[a-z./-]{1,12}$/),
);
const value = fc.oneof(
  fc.constantFrom(
    'red',
    'blue',
    'app',
    'injected',
    '',
    'kernel://vl3-service-blue/nsm0,memif://vpn',
  ),
  fc.string(),
);
const map = fc.option(fc.dictionary(key, value, { maxKeys: 5 }), { freq: 4 });
const metadata = fc.record({ labels: map, annotations: map }, { requiredKeys: [] });
const anything = fc.jsonValue({ maxDepth: 3 });

const objects = fc
  .tuple(
    fc.constantFrom('Pod', 'Deployment', 'StatefulSet', 'DaemonSet'),
    metadata,
    metadata,
    anything,
  )
  .map(([kind, own, template, invented]) =>
    plain(
      kind === 'Pod'
        ? pod('shop', 'web', { metadata: own, spec: { invented } })
        : workload(kind, 'shop', 'web', {
            metadata: own,
            spec: { invented, template: { metadata: template } },
          }),
    ),
  );

/** The object less our keys, with a missing, null or empty map all written the same way. */
function withoutOurKeys(object) {
  const strip = (map) =>
    Object.fromEntries(Object.entries(map ?? {}).filter(([name]) => !OUR_KEYS.includes(name)));
  const copy = plain(object);
  const { metadata } = copy.spec.template ?? copy;
  Object.assign(metadata, {
    labels: strip(metadata.labels),
    annotations: strip(metadata.annotations),
  });
  copy.metadata.labels = { ...copy.metadata.labels, 'kubeslice.io/slice': undefined };
  return copy;
}

test('the patch applies, injects, changes nothing but our keys, and is idempotent', async () => {
  await fc.assert(
    fc.asyncProperty(objects, async (object) => {
      const before = JSON.stringify(object);
      const { object: after } = await engine.admit('slice', object);
      const { labels, annotations } = (after.spec.template ?? after).metadata;
      expect(labels).toMatchObject(sliceKeys('red').labels);
      expect(annotations['networkservicemesh.io'].split(',')).toContain(
        'kernel://vl3-service-red/nsm0',
      );
      expect(withoutOurKeys(after)).toEqual(withoutOurKeys(object));
      expect((await engine.admit('slice', after)).patch).toEqual([]);
      expect(JSON.stringify(object)).toBe(before);
    }),
    RUNS,
  );
});

test('a null or a wrong type anywhere gives a patch that applies, or none, from every feature', async () => {
  const labels = {
    'kubeslice.io/slice': 'red',
    'berth.dev/enrichment': 'enabled',
    'berth.dev/volume-topology': 'enabled',
    'berth.dev/load-aware': 'enabled',
  };
  const everything = engineOver([namespace('shop', labels), slice('red', ['shop'])], {
    loadAware: { enabled: true },
  });
  const podParts = {
    metadata: {
      labels: { 'enrichment.zncdata.dev/enable': 'true' },
      annotations: { a: 'b' },
      ownerReferences: [{ controller: true }],
    },
    spec: {
      nodeName: 'a',
      volumes: [{ persistentVolumeClaim: { claimName: 'data' } }],
      affinity: { nodeAffinity: {} },
    },
  };
  const samples = [
    pod('shop', 'web', podParts),
    pod('shop', 'web', merged(podParts, { spec: { nodeName: '' } })),
    workload('Deployment', 'shop', 'web', {
      spec: {
        template: podParts,
        selector: { matchExpressions: [{ key: 'a', operator: 'In', values: ['b'] }] },
      },
    }),
  ];
  const pathsIn = (node, path = []) => [
    path,
    ...Object.entries(typeof node === 'object' ? node : {}).flatMap(([name, child]) =>
      pathsIn(child, [...path, name]),
    ),
  ];
  const damage = fc.constantFrom(
    ...samples.flatMap((sample) =>
      pathsIn(sample)
        .filter(([top]) => top === 'metadata' || top === 'spec')
        .map((path) => ({ sample, path })),
    ),
  );

  await fc.assert(
    fc.asyncProperty(damage, anything, fc.boolean(), async ({ sample, path }, junk, isUpdate) => {
      const object = plain(sample);
      path.slice(0, -1).reduce((parent, step) => parent[step], object)[path.at(-1)] = plain(junk);
      const request = { namespace: 'shop', oldObject: isUpdate ? sample : undefined };
      const { object: after } = await everything.admit(undefined, object, request);
      expect((await everything.admit(undefined, after, request)).patch).toEqual([]);
    }),
    { ...RUNS, numRuns: 1500 },
  );
});

test("no pod leaves with another slice's network, and a controller's pod keeps the labels that it had", async () => {
  const spaces = engineOver([
    namespace('shop', { 'kubeslice.io/slice': 'red' }),
    namespace('unlisted', { 'kubeslice.io/slice': 'red' }),
    slice('red', ['shop']),
  ]);
  const pods = fc
    .tuple(
      fc.constantFrom('shop', 'unlisted'),
      fc.constantFrom({}, sliceKeys('blue'), sliceKeys('red')),
      metadata,
      fc.constantFrom({}, operatorOwned.metadata),
      fc.constantFrom({}, { labels: { 'berth.dev/exclude': 'true' } }),
    )
    .map(([space, ...parts]) => plain(pod(space, 'web', { metadata: parts.reduce(merged) })));
  await fc.assert(
    fc.asyncProperty(pods, async (object) => {
      const { object: after } = await spaces.admit('slice', object);
      const { annotations } = after.metadata;
      expect(annotations?.['networkservicemesh.io'] ?? '').not.toContain('vl3-service-blue');
      expect(annotations?.['ns.networkservicemesh.io']).not.toBe('vl3-service-blue');
      if (object.metadata.ownerReferences)
        expect({ ...after.metadata.labels }).toMatchObject({ ...object.metadata.labels });
      expect((await spaces.admit('slice', after)).patch).toEqual([]);
    }),
    RUNS,
  );
});
