import fc from 'fast-check';
import { Snapshot } from '../../../../src/cluster/snapshot.js';
import { listIntoCache, runWatchersOnce } from '../../../../src/features/dns/cluster-names.js';
import { planName } from '../../../../src/features/dns/planner.js';
import { dnsExplainer } from '../../../../src/features/dns/explain.js';
import { dnsSchema } from '../../../../src/features/dns/settings.js';
import { ANNOTATIONS } from '../../../../src/features/dns/watchers/external-dns.js';
import { systemClock } from '../../../../src/runtime/clock.js';
import {
  addressed,
  DNS_LABEL,
  EXTERNAL,
  hostPod,
  ingress,
  service,
} from '../../../support/dns-objects.js';
import { gateway, listener, route } from '../../../support/gateways.js';
import { merged, namespace, node, pod } from '../../../support/objects.js';

const [NEW, OLD] = ['external-dns.kubernetes.io/', 'external-dns.alpha.kubernetes.io/'];
const OWN = '192.0.2.1';
const NAMES = { [EXTERNAL]: 'a.test' };
const OBJECTS = {
  Ingress: ingress('shop', 'web', 'a.test', OWN),
  route: route('HTTPRoute', 'web', ['a.test'], 'edge'),
  Service: service('shop', 'web', NAMES, OWN),
  NodePort: service('shop', 'web', NAMES),
  Pod: hostPod('shop', 'web', NAMES, 'n', '10.0.0.1'),
  Gateway: gateway('edge', [listener('l')], OWN),
  Node: node('n', addressed(['10.0.0.1'], [OWN])),
};
const PUBLISHERS = ['Ingress', 'route', 'Service', 'NodePort', 'Pod'];
const RFC2136 = {
  provider: 'rfc2136',
  zones: ['test'],
  rfc2136: { host: 'ns.test', tsigKeyName: 'key', tsigSecretFile: 'secret' },
};

const annotated = (object, annotations, prefix = OLD) =>
  merged(object, {
    metadata: {
      annotations: Object.fromEntries(
        Object.entries(annotations).map(([key, value]) => [prefix + key, value]),
      ),
    },
  });

/** The explainer runs the controller's watchers, so this is also what the controller would publish. */
async function outcome(object, { edge = OBJECTS.Gateway, host = OBJECTS.Node, ...settings } = {}) {
  const dns = { enabled: true, provider: 'dnsendpoint', ownerId: 'test', gatewayRoutes: true };
  const explain = dnsExplainer(dnsSchema.parse({ ...dns, ...settings }), systemClock);
  const state = new Snapshot([namespace('shop', DNS_LABEL), host, edge]);
  const { records = [], warnings = [] } = await explain(object, state);
  return {
    values: records.flatMap(({ values }) => values),
    warnings: warnings.map(({ reason, detail }) => `${reason.code}: ${detail}`),
  };
}
const warning = (...parts) => expect.stringMatching(new RegExp(parts.join('.*')));

describe.each(PUBLISHERS)('on a %s', (carrier) => {
  test.each([
    [{ target: '198.51.100.9, 2001:DB8::9,' }, ['198.51.100.9', '2001:db8::9']],
    [{ target: 'CDN.example.' }, ['cdn.example']],
    [{ target: '' }, [OWN]],
    [{ controller: 'dns-controller' }, [OWN]],
    [{ controller: 'other', alias: 'true' }, []],
    [{ controller: '' }, []],
  ])('%j gives %j under either prefix', async (annotations, values) => {
    for (const prefix of [NEW, OLD])
      expect(await outcome(annotated(OBJECTS[carrier], annotations, prefix))).toEqual({
        values,
        warnings: [],
      });
  });

  test.each(['192.0.2.999', 'https://cdn.example', '192.0.2.9 192.0.2.8'])(
    'the bad target %j does not bring back its own address',
    async (target) => {
      expect(await outcome(annotated(OBJECTS[carrier], { target }))).toEqual({
        values: [],
        warnings: expect.arrayContaining([warning('dns-target-invalid', target)]),
      });
    },
  );

  test.each([
    { 'cloudflare-proxied': 'true' },
    { 'aws-weight': '0' },
    { 'aws-failover': 'SECONDARY' },
  ])("%j keeps its address from a cloud's DNS, and only warns elsewhere", async (annotations) => {
    const object = annotated(OBJECTS[carrier], annotations);
    expect(await outcome(object)).toEqual({ values: [], warnings: [warning('dns-withheld')] });
    expect(await outcome(object, RFC2136)).toEqual({
      values: [OWN],
      warnings: [warning('dns-annotation-ignored')],
    });
  });
});

test.each([
  ['NodePort', { access: 'private' }, ['10.0.0.1'], []],
  ['NodePort', { access: 'public' }, [OWN], []],
  ['NodePort', { access: 'internal' }, [], [warning('dns-withheld', 'neither public nor private')]],
  ['Ingress', { 'ingress-hostname-source': 'defined-hosts-only' }, [OWN], []],
  ['Ingress', { 'ingress-hostname-source': 'annotation' }, [], [warning('dns-withheld')]],
  [
    'Ingress',
    { 'ingress-hostname-source': 'annotation-only', hostname: 'b.test' },
    [],
    [warning('hostname is ignored')],
  ],
  ['route', { 'gateway-hostname-source': 'annotation-only' }, [], []],
  [
    'Ingress',
    { target: 'one.example,two.example' },
    ['one.example'],
    [warning('two.example', 'second host name')],
  ],
])('a %s with %j gives %j', async (carrier, annotations, values, warnings) => {
  expect(await outcome(annotated(OBJECTS[carrier], annotations))).toEqual({ values, warnings });
});

test("a Gateway's target stands for its address, and a route's own wins", async () => {
  const edge = annotated(OBJECTS.Gateway, { target: '198.51.100.1' });
  expect(await outcome(edge)).toEqual({ values: [], warnings: [] });
  expect((await outcome(OBJECTS.route, { edge })).values).toEqual(['198.51.100.1']);
  const own = annotated(OBJECTS.route, { target: '198.51.100.2' });
  expect((await outcome(own, { edge })).values).toEqual(['198.51.100.2']);
});

test('the current prefix wins, and the other value draws a warning', async () => {
  const object = annotated(annotated(OBJECTS.Ingress, { target: '198.51.100.1' }, NEW), {
    target: '198.51.100.2',
  });
  expect(await outcome(object)).toEqual({
    values: ['198.51.100.1'],
    warnings: [warning(`${OLD}target is ignored`)],
  });
});

test.each([
  ['Service', service('shop', 'web', {}, OWN)],
  ['Ingress', ingress('shop', 'web', [], OWN)],
  ['host-network Pod', hostPod('shop', 'web', {}, 'n', OWN)],
  ['ordinary Pod', pod('shop', 'web')],
])('hostname alone on a %s publishes nothing, and warns', async (_, object) => {
  expect(await outcome(annotated(object, { hostname: 'a.test' }))).toEqual({
    values: [],
    warnings: [warning('hostname is ignored', EXTERNAL)],
  });
});

test('an annotation that is not obeyed on an object is named in a warning, and changes no record', async () => {
  const key = fc.oneof(
    fc.constantFrom(...ANNOTATIONS.keys(), 'aws-region', 'webhook-x', 'constructor', 'Target'),
    fc.stringMatching(/^[a-z][a-z-]{0,20}[a-z]$/),
  );
  const cases = [fc.constantFrom(...Object.keys(OBJECTS)), fc.constantFrom(NEW, OLD), key];
  await fc.assert(
    fc.asyncProperty(...cases, async (carrier, prefix, name) => {
      fc.pre(!ANNOTATIONS.get(name)?.on.includes(carrier));
      expect(await outcome(annotated(OBJECTS[carrier], { [name]: 'x' }, prefix))).toEqual({
        values: PUBLISHERS.includes(carrier) ? [OWN] : [],
        warnings: [warning('dns-annotation-ignored', `${prefix}${name} is ignored`)],
      });
    }),
    { seed: 1, numRuns: 200 },
  );
});

describe.each(Object.keys(OBJECTS))('a %s', (carrier) => {
  const values = PUBLISHERS.includes(carrier) ? [OWN] : [];
  const withKey = (key) => outcome(annotated(OBJECTS[carrier], { [key]: 'a.test' }, ''));

  test.each([
    'External-DNS.alpha.kubernetes.io/target',
    'external-dns.beta.kubernetes.io/target',
    'externaldns.k8s.io/target',
    'external-dns/target',
    'external-dns.alpha.kubernetes.io.target',
    'dns.alpha.kubernetes.io/External',
    'dns.kubernetes.io/external',
  ])('warns of the lookalike %s', async (key) => {
    expect(await withKey(key)).toEqual({ values, warnings: [warning(`${key} is ignored`)] });
  });

  test.each(['checksum/external-dns', 'dns.example.com/zone'])('passes over %s', async (key) => {
    expect(await withKey(key)).toEqual({ values, warnings: [] });
  });

  test('reads the annotation with names, or warns of it', async () => {
    const reads = ['Service', 'NodePort', 'Pod'].includes(carrier);
    const warnings = reads ? [] : [warning(`${EXTERNAL} is ignored`, 'Service, Pod')];
    expect(await withKey(EXTERNAL)).toEqual({ values, warnings });
  });
});

test('names on a pod without hostNetwork draw a warning', async () => {
  const { warnings } = await outcome(annotated(pod('shop', 'web'), NAMES, ''));
  expect(warnings).toEqual([warning('dns-annotation-ignored', 'hostNetwork')]);
});

test.each(['NodePort', 'Pod'])('a %s does not point at a Node that has opted out', async (kind) => {
  const host = merged(OBJECTS.Node, { metadata: { labels: { 'berth.dev/exclude': 'true' } } });
  expect((await outcome(OBJECTS[kind], { host })).values).toEqual([]);
});

test("a route is told of its Gateway's invalid target, unless it has its own", async () => {
  const edge = annotated(OBJECTS.Gateway, { target: 'not a host' });
  expect(await outcome(OBJECTS.route, { edge })).toEqual({
    values: [],
    warnings: [warning('dns-target-invalid: Gateway .*edge', 'target annotation', 'not a host')],
  });
  const own = annotated(OBJECTS.route, { target: '198.51.100.2' });
  expect(await outcome(own, { edge })).toEqual({ values: ['198.51.100.2'], warnings: [] });
});

test.each([
  ...PUBLISHERS.map((carrier) => [carrier, carrier, { target: '192.0.2.300' }]),
  ['Gateway', 'route', { target: 'not a host' }],
  ['NodePort', 'NodePort', { access: 'privat', target: '198.51.100.1' }],
  ['Ingress', 'Ingress', { 'ingress-hostname-source': 'defined' }],
])('a typo on a %s leaves the live records of the %s: %j', async (carrier, publisher, typo) => {
  const objects = { ...OBJECTS, [carrier]: annotated(OBJECTS[carrier], typo) };
  const state = new Snapshot([
    namespace('shop', DNS_LABEL),
    ...[publisher, 'Gateway', 'Node'].map((each) => objects[each]),
  ]);
  const settings = dnsSchema.parse({
    enabled: true,
    ownerId: 'test',
    gatewayRoutes: true,
    ...RFC2136,
  });
  const open = (source) => listIntoCache(state, source);
  const { endpoints } = await runWatchersOnce(settings, { clock: systemClock, open });
  const sets = [{ type: 'A', ttl: 60, values: ['203.0.113.1'] }];
  const owned = { namespace: 'shop', types: ['A'], sets, proof: '' };
  const rules = { zones: new Set(['test']), maxValuesPerSet: 100, policy: 'sync' };
  const plan = planName('a.test', endpoints.on('a.test'), { owned, foreignTypes: [] }, rules);
  expect(plan).toMatchObject({ change: undefined, holder: 'shop', problems: [] });
});
