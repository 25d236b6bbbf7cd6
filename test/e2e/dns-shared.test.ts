import { runBerth } from '../support/berth.js';
import { ControlPlane } from '../support/control-plane.js';
import { deployBerth } from '../support/deployment.js';
import {
  addressed,
  balancedTo,
  DNS_ALONE,
  DNS_LABEL,
  endpointSlice,
  EXTERNAL,
  ingress,
  service,
} from '../support/dns-objects.js';
import { gateway, gatewayCrd, listener, reachableAt, route, verdict } from '../support/gateways.js';
import { Knot } from '../support/knot.js';
import { merged, namespace } from '../support/objects.js';
import { describeLive } from '../support/tools.js';
import { eventually, until } from '../support/wait.js';

const DOMAINS = 'berth.dev/dns-domains';
const TTL = { 'external-dns.kubernetes.io/ttl': '30' };

describeLive(
  'DNS for a shared cluster, in a zone that Knot signs',
  ['helm', 'knotd', 'dig'],
  () => {
    let plane, api, knot, deployment;

    const host = (label) => `${label}.example.test`;
    const answers = (label, expected, type = 'A') =>
      eventually(async () => expect(await knot.query(host(label), type)).toEqual(expected), {
        timeoutMs: 45_000,
      });
    const event = (object, reason) =>
      until(`${object.metadata.name} has the Event ${reason}`, async () =>
        (await api.eventsFor(object)).find((each) => each.reason === reason),
      );
    const publish = (ns, name, hosts, overrides = { spec: { ingressClassName: 'public' } }) =>
      api.createWithStatus(merged(ingress(ns, name, hosts, '192.0.2.1'), overrides));
    const explain = async (...args) => {
      const { stdout, stderr, status } = await runBerth([
        'explain',
        ...(args.includes('-n') ? [] : ['-n', 'shop']),
        '--kubeconfig',
        plane.kubeconfig,
        ...args,
      ]);
      expect([status, stderr]).toEqual([0, expect.any(String)]);
      return stdout;
    };

    beforeAll(async () => {
      plane = await ControlPlane.start();
      api = plane.api;
      knot = await Knot.start({ 'example.test': { signed: true } });
      plane.defer(() => knot.stop());
      for (const name of ['shop', 'noisy', 'tenant', 'lab', 'store'])
        await plane.addNamespace(name, DNS_LABEL);
      await plane.addNamespace('infra');
      // With no reading at an interval, whatever is repaired was repaired at once.
      const dns = { gatewayRoutes: true, ingressClasses: ['public'], intervalSeconds: 3600 };
      deployment = await deployBerth(
        plane,
        merged(await knot.chartSettings(plane), { config: { dns, ...DNS_ALONE } }),
      );
    });
    afterEach(() => expect(deployment.refusals()).toEqual([]));
    afterAll(() => plane?.stop());

    test('with no Gateway API, Ingresses of the listed classes alone are published', async () => {
      await publish('shop', 'internal', host('internal'), {
        spec: { ingressClassName: 'internal' },
      });
      await publish('shop', 'classless', host('classless'), {});
      await publish('shop', 'old', host('old'), {
        metadata: { annotations: { 'kubernetes.io/ingress.class': 'public' } },
      });
      const web = await publish('shop', 'web', host('web'));
      for (const label of ['web', 'old']) await answers(label, ['A 192.0.2.1']);
      for (const label of ['internal', 'classless']) await answers(label, []);
      expect(await explain('ing/web')).toMatch(
        /web\.example\.test 60 A 192\.0\.2\.1\n.*Only the zone can tell/,
      );
      expect(await explain('ingress', 'internal')).toContain('It has the class "internal"');
      await api.patch(web, { spec: { ingressClassName: 'internal' } });
      await answers('web', []);
    });

    test('a name that goes from A to CNAME is answered at once', async () => {
      const moving = await publish('shop', 'moving', host('moving'));
      await answers('moving', ['A 192.0.2.1']);
      await api.patch(moving, balancedTo('lb.elsewhere.test'), 'status');
      await answers('moving', ['CNAME lb.elsewhere.test'], 'CNAME');
    });

    test("once the CRDs come, a route's record follows its Gateway, and goes when it is refused or detached", async () => {
      for (const kind of ['Gateway', 'HTTPRoute', 'GRPCRoute', 'TLSRoute'])
        await plane.addCrd(gatewayCrd(kind));
      const tls = listener('tls', { port: 443, protocol: 'TLS', tls: { mode: 'Passthrough' } });
      const edge = await api.createWithStatus(
        gateway('edge', [listener('web', { hostname: host('*') }), tls], '192.0.2.10'),
      );
      const routes = {};
      for (const kind of ['HTTPRoute', 'GRPCRoute', 'TLSRoute']) {
        const name = kind.toLowerCase();
        routes[name] = await api.createWithStatus(route(kind, name, [host(name)], 'edge'));
      }
      for (const name of Object.keys(routes)) await answers(name, ['A 192.0.2.10']);
      await api.patch(edge, reachableAt('192.0.2.11'), 'status');
      for (const name of Object.keys(routes)) await answers(name, ['A 192.0.2.11']);
      expect(await explain('httproute/httproute')).toContain(
        'httproute.example.test 60 A 192.0.2.11',
      );

      const refused = verdict(
        { namespace: 'infra', name: 'edge' },
        'False',
        'NotAllowedByListeners',
      );
      await api.patch(routes.httproute, { status: { parents: [refused] } }, 'status');
      await api.patch(routes.grpcroute, { spec: { parentRefs: [] } });
      for (const name of ['httproute', 'grpcroute']) await answers(name, []);
      expect(await explain('httproute/httproute')).toContain(
        'has not accepted the route: NotAllowedByListeners',
      );
      await api.remove(edge);
      await answers('tlsroute', []);
    });

    test("routes in two namespaces share a Gateway's hostname, until the Gateway opts out", async () => {
      const annotations = { 'external-dns.kubernetes.io/ttl': '30' };
      const edge = await api.createWithStatus(
        merged(gateway('paths', [listener('web')], '192.0.2.15'), { metadata: { annotations } }),
      );
      const parents = [verdict({ namespace: 'infra', name: 'paths', sectionName: 'web' })];
      const routes = [];
      for (const ns of ['shop', 'lab']) {
        const object = merged(route('HTTPRoute', 'paths', [host('paths')], 'paths'), {
          metadata: { namespace: ns },
        });
        routes.push(await api.createWithStatus({ ...object, status: { parents } }));
      }
      await answers('paths', ['A 192.0.2.15']);
      for (const each of routes) await event(each, 'DnsPublished');
      const reason = 'dns-name-taken';
      expect(await deployment.berth.metric('berth_dns_problems', { reason })).toBe(0);
      expect((await event(edge, 'DnsAnnotationIgnored')).message).toContain('/ttl is ignored');
      expect(await explain('gateway/paths', '-n', 'infra')).toContain('/ttl is ignored');
      await api.patch(edge, { metadata: { labels: { 'berth.dev/exclude': 'true' } } });
      await answers('paths', []);
    });

    test('a TLSRoute counts once, at whichever of its versions the cluster serves', async () => {
      const definition = gatewayCrd('TLSRoute');
      const [v1] = definition.spec.versions;
      const serve = async (...served) => {
        const versions = ['v1', 'v1alpha2'].map((name) => ({
          ...v1,
          name,
          served: served.includes(name),
          storage: name === 'v1',
        }));
        await plane.addCrd(merged(definition, { spec: { versions } }));
      };
      const cached = (version, count) =>
        until(`${count} are cached at ${version}`, async () => {
          const source = `dns-tlsroutes-${version}`;
          return (await deployment.berth.metric('berth_cached_objects', { source })) === count;
        });
      const tls = listener('tls', { port: 443, protocol: 'TLS', tls: { mode: 'Passthrough' } });
      const edge = await api.createWithStatus(gateway('passing', [tls], '192.0.2.20'));
      await api.createWithStatus(route('TLSRoute', 'both', [host('both'), 'a.x.test'], 'passing'));
      await answers('both', ['A 192.0.2.20']);

      await serve('v1', 'v1alpha2');
      await cached('v1alpha2', 2);
      const reason = 'dns-outside-zones';
      expect(await deployment.berth.metric('berth_dns_problems', { reason })).toBe(1);
      await serve('v1alpha2');
      await cached('v1', 0);
      await api.patch(edge, reachableAt('192.0.2.21'), 'status');
      await answers('both', ['A 192.0.2.21']);
      expect(await explain('tlsroute/both')).toContain('both.example.test 60 A 192.0.2.21');
    });

    test('a tenant keeps to its domains, and loses a name when they are narrowed', async () => {
      const allow = (domains) =>
        api.patch(namespace('tenant'), { metadata: { annotations: { [DOMAINS]: domains } } });
      await allow(`${host('a')}, ${host('B')}.`);
      const greedy = await publish('tenant', 'greedy', ['*', '*.a', 'www.b', 'notb'].map(host));
      await answers('any.a', ['A 192.0.2.1']);
      await answers('www.b', ['A 192.0.2.1']);
      expect((await event(greedy, 'DnsDomainNotAllowed')).message).toContain('may not publish');
      for (const label of ['other', 'notb']) await answers(label, []);
      await allow(host('a'));
      await answers('www.b', []);
    });

    const point = (ns, name, labels, address) =>
      api.createWithStatus(service(ns, name, { [EXTERNAL]: labels.map(host).join() }, address));
    const [OURS, THEIRS] = ['192.0.2.30', '192.0.2.66'];

    test("a namespace's domain is closed to the others, even while its own names are away", async () => {
      const give = (domains) =>
        api.patch(namespace('store'), { metadata: { annotations: { [DOMAINS]: domains } } });
      const wanted = ['pay.store.m', 'www.store.m', 'x.cart.store.m', '*.m'];
      const rival = await point('lab', 'rival', wanted, THEIRS);
      await answers('pay.store.m', [`A ${THEIRS}`]);
      await give(host('store.m'));
      for (const label of ['pay.store.m', 'any.store.m']) await answers(label, []);
      expect((await event(rival, 'DnsNameTaken')).message).toContain('given to namespace store');
      expect(await explain('svc/rival', '-n', 'lab')).toContain('given to namespace store');

      const wildcard = await point('store', 'wildcard', ['*.store.m'], OURS);
      const www = await point('store', 'www', ['www.store.m'], '192.0.2.31');
      await answers('www.store.m', ['A 192.0.2.31']);
      await api.remove(www);
      for (const label of ['www', 'pay', 'cart']) await answers(`${label}.store.m`, [`A ${OURS}`]);
      await api.remove(wildcard);
      await answers('www.store.m', []);

      await give(null);
      await answers('www.store.m', [`A ${THEIRS}`]);
    });

    test('with no domains given, a wildcard and the names under it stay with who came first', async () => {
      const older = await point('lab', 'older', ['own.lab'], THEIRS);
      const wildcard = await point('shop', 'wildcard', ['*.w'], OURS);
      await point('shop', 'first', ['www.v'], OURS);
      for (const label of ['any.w', 'www.v']) await answers(label, [`A ${OURS}`]);

      const names = ['pay.w', 'x.cart.w', '*.v', 'seen.lab'].map(host).join();
      await api.patch(older, { metadata: { annotations: { [EXTERNAL]: names } } });
      await answers('seen.lab', [`A ${THEIRS}`]);
      for (const label of ['pay.w', 'cart.w']) await answers(label, [`A ${OURS}`]);
      await answers('any.v', []);
      expect((await event(older, 'DnsNameTaken')).message).toContain('belongs to namespace shop');
      await api.remove(older);

      await point('lab', 'newer', ['pay.w'], THEIRS);
      expect(await explain('svc/newer', '-n', 'lab')).toContain('is under *.w.example.test');
      await api.remove(wildcard);
      await answers('pay.w', [`A ${THEIRS}`]);
    });

    test('a flood of names stops nobody, and gives a few Events', async () => {
      const repeated = { [EXTERNAL]: Array(17_000).fill('example.test').join(), ...TTL };
      for (let index = 0; index < 9; index++)
        await api.createWithStatus(service('noisy', `repeat-${index}`, repeated, '192.0.2.5'));
      const hosts = Array.from({ length: 25_000 }, (_, index) => `h${index}.x.test`);
      const flood = await publish('noisy', 'flood', hosts);
      const quiet = await publish('shop', 'quiet', [host('quiet'), 'quiet.x.test']);
      await answers('quiet', ['A 192.0.2.1']);
      await eventually(async () =>
        expect(await knot.query('example.test')).toEqual(['A 192.0.2.5']),
      );
      await event(quiet, 'DnsOutsideZones');
      for (const reason of ['DnsTooManyNames', 'DnsEventsLimited']) await event(flood, reason);
      expect((await api.eventsFor(flood)).length).toBeLessThanOrEqual(5);
    });

    test('a Local NodePort follows the nodes that have a ready endpoint', async () => {
      for (const [index, name] of ['a', 'b', 'c'].entries())
        await plane.addNode(name, addressed([], [`198.51.100.${index + 1}`]));
      const local = { spec: { externalTrafficPolicy: 'Local' } };
      const created = await api.create(
        merged(service('shop', 'local', { [EXTERNAL]: host('local') }), local),
      );
      await api.apply(endpointSlice('shop', 'local', { a: true, b: false }));
      await answers('local', ['A 198.51.100.1']);
      await api.apply(endpointSlice('shop', 'local', { b: true, c: true }));
      await answers('local', ['A 198.51.100.2', 'A 198.51.100.3']);
      expect(await explain('svc/local')).toContain(
        'local.example.test 60 A 198.51.100.2 198.51.100.3',
      );
      await api.patch(created, { spec: { externalTrafficPolicy: 'Cluster' } });
      await answers('local', ['A 198.51.100.1', 'A 198.51.100.2', 'A 198.51.100.3']);
    });
  },
);
