import { ApiError } from '../../../../src/cluster/api-errors.js';
import { Snapshot } from '../../../../src/cluster/snapshot.js';
import { dnsExplainer } from '../../../../src/features/dns/explain.js';
import { dnsSchema } from '../../../../src/features/dns/settings.js';
import { systemClock } from '../../../../src/runtime/clock.js';
import { runBerth } from '../../../support/berth.js';
import {
  addressed,
  DNS_LABEL,
  EXTERNAL,
  hostPod,
  ingress,
  INTERNAL,
  service,
} from '../../../support/dns-objects.js';
import { gateway, listener, route, verdict } from '../../../support/gateways.js';
import { merged, namespace, node } from '../../../support/objects.js';
import { Scratch } from '../../../support/scratch.js';

const DNS = { enabled: true, provider: 'dnsendpoint', ownerId: 'test', gatewayRoutes: true };
const shop = namespace('shop', { ...DNS_LABEL, team: 'web' });

/** The explainer runs the controller's watchers, so this is also what the controller would publish. */
const explain = (object, state = [], settings = {}) =>
  dnsExplainer(dnsSchema.parse({ ...DNS, ...settings }), systemClock)(
    object,
    new Snapshot([shop, ...state]),
  );
const namesOf = async (...args) => ((await explain(...args)).records ?? []).map(({ name }) => name);

describe('a route', () => {
  const through = (listeners, hostnames, parent = 'edge', kind = 'HTTPRoute') =>
    namesOf(route(kind, 'r', hostnames, parent), [gateway('edge', listeners, '192.0.2.1')]);

  test.each([
    [undefined, [], []],
    [undefined, ['a.test'], ['a.test']],
    ['a.test', [], ['a.test']],
    ['*.a.test', [], ['*.a.test']],
    ['*.a.test', ['x.a.test', 'y.x.a.test', 'a.test', 'xa.test'], ['x.a.test', 'y.x.a.test']],
    ['x.a.test', ['*.a.test', '*.x.a.test'], ['x.a.test']],
    ['*.x.a.test', ['*.a.test'], ['*.x.a.test']],
    ['*.a.test', ['*.x.a.test'], ['*.x.a.test']],
  ])('on a listener for %s, with hostnames %j, gives %j', async (hostname, hostnames, expected) => {
    expect(await through([listener('l', { hostname })], hostnames)).toEqual(expected);
  });

  test('takes the hostnames of only the listeners that take it', async () => {
    const named = (name, more) => listener(name, { hostname: `${name}.test`, ...more });
    const selecting = (team) => ({
      allowedRoutes: { namespaces: { from: 'Selector', selector: { matchLabels: { team } } } },
    });
    const listeners = [
      named('open'),
      named('secure', { port: 443, protocol: 'HTTPS' }),
      named('same', { allowedRoutes: {} }),
      named('ours', selecting('web')),
      named('theirs', selecting('ml')),
      named('grpc', {
        allowedRoutes: { namespaces: { from: 'All' }, kinds: [{ kind: 'GRPCRoute' }] },
      }),
      named('tls', { protocol: 'TLS' }),
    ];
    expect(await through(listeners, [])).toEqual(['open.test', 'secure.test', 'ours.test']);
    expect(await through(listeners, [], { name: 'edge', sectionName: 'ours' })).toEqual([
      'ours.test',
    ]);
    expect(await through(listeners, [], { name: 'edge', port: 443 })).toEqual(['secure.test']);
    expect(await through(listeners, [], 'edge', 'TLSRoute')).toEqual(['tls.test']);
    expect(await through(listeners, [], { name: 'edge', kind: 'Service', group: '' })).toEqual([]);
  });

  const judged = (parent, status, observedGeneration) => {
    const entry = verdict({ namespace: 'infra', name: 'edge', ...parent }, status, 'Because');
    Object.assign(entry.conditions[0], { observedGeneration });
    return entry;
  };
  const [a, b] = [{ sectionName: 'a' }, { sectionName: 'b' }];

  test.each([
    ['adds a section', {}, [judged(a)], ['a.test']],
    ['adds each section', {}, [judged(a), judged(b)], ['a.test', 'b.test']],
    ['adds a port', {}, [judged({ port: 443 })], ['b.test']],
    ['adds a port to the section', a, [judged({ ...a, port: 80 })], ['a.test']],
    ['drops the section', a, [judged({})], ['a.test']],
    ['spells the port as a section', { port: 443 }, [judged(b)], ['b.test']],
    [
      'spells out the defaults',
      {},
      [judged({ kind: 'Gateway', group: 'gateway.networking.k8s.io' })],
      ['a.test', 'b.test'],
    ],
    ['refuses one section', {}, [judged(a), judged(b, 'False')], ['a.test']],
    ['names another section', a, [judged(b)], []],
    ["names a Gateway in the route's namespace", {}, [judged({ namespace: undefined })], []],
    ['is undecided', {}, [judged({}, 'Unknown')], []],
    ['lags behind an edit', a, [judged(a, 'True', 1)], ['a.test']],
    ['keeps an old section', b, [judged(a, 'True', 1), judged(b, 'True', 2)], ['b.test']],
    ['keeps an old acceptance', a, [judged(a, 'True', 1), judged({}, 'False', 2)], []],
    ['keeps an old refusal', {}, [judged({}, 'False', 1), judged(a, 'True', 2)], ['a.test']],
    ['refuses the very parent', a, [judged({}), judged(a, 'False')], []],
  ])('whose status %s', async (_, parent, parents, expected) => {
    const object = merged(route('HTTPRoute', 'r', [], { name: 'edge', ...parent }), {
      metadata: { generation: 2 },
    });
    const listeners = [
      listener('a', { hostname: 'a.test' }),
      listener('b', { hostname: 'b.test', port: 443 }),
    ];
    const state = [gateway('edge', listeners, '192.0.2.1')];
    expect(await namesOf({ ...object, status: { parents } }, state)).toEqual(expected);
  });

  test('that moves to another listener keeps its name while it waits for the verdict', async () => {
    const object = merged(route('HTTPRoute', 'r', ['a.test'], { name: 'edge', ...b }), {
      metadata: { generation: 2 },
    });
    const moving = { ...object, status: { parents: [judged(a, 'True', 1)] } };
    const state = [gateway('edge', [listener('a'), listener('b')], '192.0.2.1')];
    expect(await explain(moving, state)).toMatchObject({
      reason: { code: 'dns-names' },
      records: [],
    });
  });

  test('is not published through a Gateway that has opted out', async () => {
    const labels = { 'berth.dev/exclude': 'true' };
    const state = [
      merged(gateway('inner', [listener('l')], '10.0.0.1'), { metadata: { labels } }),
      gateway('outer', [listener('l')], '192.0.2.1'),
    ];
    expect(
      await explain(route('HTTPRoute', 'r', ['a.test'], 'inner', 'outer'), state),
    ).toMatchObject({
      records: [{ values: ['192.0.2.1'] }],
      notes: expect.arrayContaining(['Gateway infra/inner has the label berth.dev/exclude=true.']),
    });
  });

  test.each([
    ['a.test', ['one'], 'a.test', ['one'], ''],
    ['*.a.test', ['one'], 'x.a.test', ['one'], ''],
    ['x.a.test', ['one'], '*.a.test', ['one'], ''],
    ['a.test', ['one'], 'a.test', ['two'], 'a.test belongs to namespace lab.'],
    ['a.test', ['one', 'two'], 'a.test', ['one'], 'a.test belongs to namespace lab.'],
    ['*.a.test', ['one'], 'x.a.test', ['one', 'two'], 'is under *.a.test'],
  ])(
    "beside another namespace's %s on %j, with %s on %j: %j",
    async (theirs, old, ours, parents, why) => {
      const metadata = { namespace: 'lab', creationTimestamp: '2026-01-01T00:00:00Z' };
      const state = [
        namespace('lab', DNS_LABEL),
        merged(route('HTTPRoute', 'r', [theirs], ...old), { metadata }),
        gateway('one', [listener('l')], '192.0.2.1'),
        gateway('two', [listener('l')], '192.0.2.2'),
      ];
      const { warnings, records = [] } = await explain(
        route('GRPCRoute', 'r', [ours], ...parents),
        state,
      );
      expect(warnings.map(({ detail }) => detail)).toEqual(
        why ? [expect.stringContaining(why)] : [],
      );
      expect(records).toHaveLength(why ? 0 : 1);
    },
  );

  test('points at each Gateway that has accepted it', async () => {
    const object = route('HTTPRoute', 'r', ['a.test'], 'one', 'two', 'three');
    object.status.parents.pop();
    const gateways = ['one', 'two', 'three'].map((name, index) =>
      gateway(name, [listener('l')], `192.0.2.${index}`),
    );
    expect(await explain(object, gateways)).toMatchObject({
      records: [{ name: 'a.test', type: 'A', values: ['192.0.2.0', '192.0.2.1'] }],
      notes: [
        expect.stringContaining('infra/three has not accepted'),
        expect.stringContaining('Only the zone'),
      ],
    });
  });
});

test.each([
  ['a.test', ['a.test', 'x.a.test', '*.a.test']],
  ['*.a.test', ['x.a.test', '*.a.test']],
  [' X.A.test. ,\nxa.test,', ['x.a.test', 'xa.test']],
  ['', []],
  ['a.test;xa.test', []],
])('a namespace with the domains %j may publish %j', async (domains, expected) => {
  const limited = merged(shop, { metadata: { annotations: { 'berth.dev/dns-domains': domains } } });
  const hosts = ['a.test', 'x.a.test', '*.a.test', '*.test', 'xa.test'];
  expect(await namesOf(ingress('shop', 'web', hosts, '192.0.2.1'), [limited])).toEqual(expected);
});

describe('beside another namespace', () => {
  const given = (name, domains) =>
    merged(namespace(name, DNS_LABEL), {
      metadata: { annotations: domains === undefined ? {} : { 'berth.dev/dns-domains': domains } },
    });
  const stored = (ns, host, day) =>
    merged(ingress(ns, 'web', host, '192.0.2.1'), {
      metadata: { creationTimestamp: `2026-01-0${day}T00:00:00Z` },
    });
  const warningsOf = async (object, ...state) =>
    (await explain(object, [object, ...state])).warnings.map(({ detail }) => detail).join();

  test.each([
    // lab's domains, shop's domains, shop's name, lab's name, and why lab may not have it
    [undefined, 'a.test', 'www.a.test', 'a.test', 'is in the domain a.test'],
    [undefined, 'A.test.', 'www.a.test', 'x.y.a.test', 'given to namespace shop'],
    [undefined, 'a.test', 'www.a.test', '*.test', 'would cover the domain a.test'],
    [undefined, '*.a.test', 'www.a.test', '*.a.test', 'is in the domain *.a.test'],
    [undefined, '*.a.test', '*.a.test', 'a.test', ''],
    [undefined, 'a.test', '*.a.test', 'xa.test', ''],
    ['test', 'a.test', 'www.a.test', 'pay.a.test', 'is in the domain a.test'],
    ['test', 'a.test', 'www.a.test', '*.test', ''],
    ['lab.a.test', 'a.test', '*.a.test', 'x.lab.a.test', ''],
    ['a.test', 'a.test', 'www.a.test', 'pay.a.test', ''],
    ['a.test', 'a.test', '*.a.test', 'pay.a.test', 'is under *.a.test'],
    [undefined, undefined, '*.a.test', 'x.cart.a.test', 'is under *.a.test'],
    [undefined, undefined, '*.a.test', '*.cart.a.test', 'is under *.a.test'],
    [undefined, undefined, 'www.a.test', '*.test', 'would cover www.a.test'],
    [undefined, undefined, '*.a.test', 'a.test', ''],
  ])('with domains %j and %j, %s beside %s: %j', async (labs, shops, theirs, ours, why) => {
    const state = [given('lab', labs), given('shop', shops)];
    const [older, newer] = [stored('shop', theirs, 1), stored('lab', ours, 2)];
    expect(await warningsOf(newer, older, ...state)).toEqual(why && expect.stringContaining(why));
    expect(await namesOf(newer, [newer, older, ...state])).toEqual(why ? [] : [ours]);
    expect(await warningsOf(older, newer, ...state)).toBe('');
  });

  test("a name that an older object holds would not be published, and a manifest has its object's age", async () => {
    const older = stored('shop', 'a.test', 1);
    const newer = merged(service('lab', 'web', { [EXTERNAL]: 'a.test' }, '192.0.2.1'), {
      metadata: { creationTimestamp: '2026-01-02T00:00:00Z' },
    });
    const state = [given('lab'), older, newer];
    expect(await explain(newer, state)).toMatchObject({
      detail: 'It would publish no name.',
      warnings: [{ detail: 'a.test belongs to namespace shop.' }],
    });
    expect(await namesOf(ingress('shop', 'web', 'a.test', '192.0.2.9'), state)).toEqual(['a.test']);
  });

  test('Ingresses behind one load balancer share a name, with the TTL of its holder', async () => {
    const state = [given('lab'), stored('shop', 'a.test', 1)];
    const sharing = stored('lab', 'a.test', 2);
    expect(await warningsOf(sharing, ...state)).toBe('');
    const annotations = { 'external-dns.kubernetes.io/ttl': '1h' };
    expect(await explain(merged(sharing, { metadata: { annotations } }), state)).toMatchObject({
      records: [{ ttl: 60 }],
      warnings: [{ reason: { code: 'dns-annotation-ignored' } }],
    });
  });

  test('an object in a file is younger than a stored one', async () => {
    const state = [given('lab'), stored('shop', 'www.a.test', 1)];
    const manifest = ingress('lab', 'web', '*.a.test', '192.0.2.1');
    expect(await warningsOf(manifest, ...state)).toContain('would cover www.a.test');
  });

  test('a wildcard does not reach into a nested zone', async () => {
    const object = stored('lab', 'www.eu.a.test', 2);
    const state = [object, given('lab'), stored('shop', '*.a.test', 1)];
    expect(await namesOf(object, state, { zones: ['a.test', 'eu.a.test'] })).toHaveLength(1);
  });

  test('a user who may not list is told what is not known', async () => {
    const reader = new Snapshot([shop]);
    reader.list = () => Promise.reject(new ApiError(403, 'forbidden'));
    const explainer = dnsExplainer(dnsSchema.parse(DNS), systemClock);
    const { notes } = await explainer(stored('shop', 'a.test', 1), reader);
    expect(notes).toContainEqual(expect.stringContaining('You may not list'));
  });
});

test.each([
  [
    'It has no dns.alpha.kubernetes.io/external',
    service('shop', 's', { 'external-dns.alpha.kubernetes.io/hostname': 'a.test' }, '192.0.2.1'),
  ],
  ['Namespace other is not known', ingress('other', 'web', 'a.test', '192.0.2.1')],
  ['None of its rules has a host', ingress('shop', 'web', [])],
  [
    'berth.dev/exclude=true',
    merged(ingress('shop', 'web', 'a.test'), {
      metadata: { labels: { 'berth.dev/exclude': 'true' } },
    }),
  ],
  ['once it has a node', hostPod('shop', 'p', { [INTERNAL]: 'a.test' })],
  [
    'Its node gone does not exist',
    hostPod('shop', 'p', { [INTERNAL]: 'a.test' }, 'gone', '10.0.0.1'),
  ],
  ['Gateway infra/edge does not exist', route('HTTPRoute', 'r', ['a.test'], 'edge')],
])('no name: %s', async (words, object) => {
  expect(await explain(object)).toMatchObject({
    reason: { code: 'dns-no-names' },
    detail: expect.stringContaining(words),
  });
});

test('berth explain shows the records from files, and --strict fails on a refused name', async () => {
  const scratch = new Scratch();
  const list = (name, ...items) => scratch.write(name, { apiVersion: 'v1', kind: 'List', items });
  const objects = [
    hostPod('shop', 'agent', { [EXTERNAL]: 'agent.a.test' }, 'n', '10.0.0.1'),
    ingress('shop', 'new', ['new.a.test', 'new.b.test']),
  ];
  const args = [
    ...['explain', '--feature', 'dns', '-f', list('objects.json', ...objects)],
    ...['--state', list('state.json', shop, node('n', addressed([], ['198.51.100.1'])))],
    ...['--config', scratch.write('config.json', { dns: { ...DNS, zones: ['a.test'] } })],
  ];
  const [text, json] = await Promise.all([
    runBerth([...args, '--strict']),
    runBerth([...args, '-o', 'json']),
  ]);
  scratch.remove();
  expect(text.status).toBe(1);
  expect(text.stdout).toMatch(
    /agent.a.test 60 A 198.51.100.1.*new.a.test has no address yet.*new.b.test is in none/s,
  );
  expect(JSON.parse(json.stdout).objects[0].features[0].records).toEqual([
    { name: 'agent.a.test', type: 'A', ttl: 60, values: ['198.51.100.1'] },
  ]);
});
