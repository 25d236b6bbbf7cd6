import { randomBytes } from 'node:crypto';
import { afterAll, afterEach, beforeAll, describe, expect, test } from '@jest/globals';
import { ApiProxy } from '../support/api-proxy.js';
import { Bind } from '../support/bind.js';
import { ControlPlane } from '../support/control-plane.js';
import { deployBerth } from '../support/deployment.js';
import {
  addressed,
  balancedTo,
  DNS_ALONE,
  DNS_LABEL,
  EXTERNAL,
  hostPod,
  ingress,
  INTERNAL,
  service,
} from '../support/dns-objects.js';
import { DnsRelay } from '../support/dns-relay.js';
import { merged, namespace } from '../support/objects.js';
import { describeLive } from '../support/tools.js';
import { eventually, until } from '../support/wait.js';

const FOREIGN = ['*.x A 192.0.2.200', 'mail A 192.0.2.201', 'mail MX 10 mail'];

/** The tests run in order: each starts from the state that the one before it leaves. */
describeLive('DNS through RFC 2136', ['helm', 'named', 'dig', 'nsupdate'], () => {
  let plane, api, bind, relay, proxy, deployment, settings, foreign;

  const answers = (label, expected, type = 'A') =>
    eventually(async () =>
      expect(await bind.query(`${label}.example.test`, type)).toEqual(expected),
    );
  const warning = (object, reason) =>
    until(`${object.metadata.name} has the Event ${reason}`, async () =>
      (await api.eventsFor(object)).find((event) => event.reason === reason),
    ).then(({ message }) => message);
  const newestEvent = (object, text) =>
    eventually(async () => {
      const events = await api.eventsFor(object);
      events.sort((one, other) => other.lastTimestamp.localeCompare(one.lastTimestamp));
      expect(`${events[0].reason}: ${events[0].message}`).toContain(text);
    });
  const linesWith = async (text) => (await bind.dump()).filter((line) => line.includes(text));
  const problems = (reason) => deployment.berth.metric('berth_dns_problems', { reason });
  const publish = (name, ...targets) =>
    api.createWithStatus(ingress('shop', name, `${name}.example.test`, ...targets));

  /** Resolves once the working zone has been read, planned and written from start to finish. */
  async function fullPass() {
    const count = () =>
      deployment.berth.metric('berth_dns_requests_total', {
        zone: 'example.test',
        operation: 'transfer',
      });
    const start = await count();
    await until('the zone is read twice more', async () => (await count()) >= start + 2);
  }

  async function restart(dns) {
    await Promise.all([
      deployment.berth.stop(),
      deployment.configure(merged(settings, { config: { dns } })),
    ]);
    await deployment.start();
  }

  beforeAll(async () => {
    plane = await ControlPlane.start();
    api = plane.api;
    bind = await Bind.start({
      'example.test': { records: FOREIGN },
      'eu.example.test': {},
      'closed.test': { transfer: false },
    });
    plane.defer(() => bind.stop());
    relay = await DnsRelay.start(bind);
    plane.defer(() => relay.close());
    foreign = await bind.dump();
    await plane.addNamespace('shop', DNS_LABEL);
    await plane.addNamespace('blog', DNS_LABEL);
    settings = merged(await bind.chartSettings(plane, relay.port), {
      config: {
        ...DNS_ALONE,
        leaderElection: { leaseSeconds: 4 },
        dns: { intervalSeconds: 1, loadBalancerGraceSeconds: 600 },
      },
    });
    deployment = await deployBerth(plane, settings);
  });
  afterEach(async () => expect(await bind.dump()).toEqual(expect.arrayContaining(foreign)));
  afterAll(() => plane?.stop());

  describe('records', () => {
    test.each([
      ['ingress', (name) => ingress('shop', 'life', name, '192.0.2.1')],
      ['service', (name) => service('shop', 'life', { [EXTERNAL]: name }, '192.0.2.1')],
    ])('follow the load balancer (%s) from A to CNAME and back', async (label, build) => {
      const name = `${label}.example.test`;
      const marker = `_berth.${name} TXT "heritage=berth,version=1,owner=test,namespace=shop,types=`;
      const object = await api.createWithStatus(build(name));
      await answers(label, ['A 192.0.2.1']);
      expect((await bind.answers(name))[0].ttl).toBe(60);

      await api.patch(object, balancedTo('192.0.2.2', '2001:db8::2'), 'status');
      await answers(label, ['A 192.0.2.2']);
      await answers(label, ['AAAA 2001:db8::2'], 'AAAA');

      // What the zone holds after each message, so there is no moment with neither type.
      const states = [];
      relay.afterUpdate = async () => states.push(await linesWith(name));
      await api.patch(object, balancedTo('lb.cloud.test'), 'status');
      await answers(label, ['CNAME lb.cloud.test']);
      await until('the first state is noted', () => states.length > 0);
      await api.patch(object, balancedTo('192.0.2.3'), 'status');
      await answers(label, ['A 192.0.2.3']);
      await until('the second state is noted', () => states.length > 1);
      relay.afterUpdate = () => {};
      expect(states).toEqual([
        [`${marker}CNAME"`, `${name} CNAME lb.cloud.test.`],
        [`${marker}A"`, `${name} A 192.0.2.3`],
      ]);

      await api.remove(object);
      await answers(label, []);
      expect(await linesWith(name)).toEqual([]);
    });

    test('cover an apex, a wildcard and a nested zone, with the annotated TTL', async () => {
      const hosts = ['example.test', '*.apps.example.test', 'www.eu.example.test'];
      const annotations = { 'external-dns.alpha.kubernetes.io/ttl': '5m' };
      const object = await api.createWithStatus(
        merged(ingress('shop', 'many', hosts, '192.0.2.4'), { metadata: { annotations } }),
      );
      await answers('any.apps', ['A 192.0.2.4']);
      await answers('www.eu', ['A 192.0.2.4']);
      expect(await bind.answers('example.test')).toMatchObject([{ ttl: 300, data: '192.0.2.4' }]);
      expect(await linesWith('www.eu')).toEqual([]);
      await api.remove(object);
      await answers('any.apps', []);
      expect(await bind.dump()).toEqual(foreign);
    });

    test("obey external-dns's target and controller, and warn of its other annotations", async () => {
      const annotate = (object, annotations) => merged(object, { metadata: { annotations } });
      const prefix = 'external-dns.alpha.kubernetes.io';
      const [theirs, aimed, named] = await Promise.all(
        [
          annotate(ingress('shop', 'theirs', 'theirs.example.test', '10.0.0.1'), {
            [`${prefix}/controller`]: 'other',
          }),
          annotate(ingress('shop', 'aimed', 'aimed.example.test', '10.0.0.1'), {
            [`${prefix}/target`]: '192.0.2.40',
            [`${prefix}/scw-priority`]: '1',
          }),
          service('shop', 'named', { [`${prefix}/hostname`]: 'named.example.test' }, '10.0.0.1'),
        ].map((object) => api.createWithStatus(object)),
      );
      const node = await plane.addNode(
        'annotated',
        annotate({}, { [`${prefix}/target`]: '192.0.2.41' }),
      );
      await answers('aimed', ['A 192.0.2.40']);
      for (const [object, key] of [
        [aimed, 'scw-priority'],
        [named, 'hostname'],
        [node, 'target'],
      ])
        expect(await warning(object, 'DnsAnnotationIgnored')).toContain(`${prefix}/${key}`);
      expect(await linesWith('10.0.0.1')).toEqual([]);
      await Promise.all([theirs, aimed, named, node].map((object) => api.remove(object)));
    });

    test("outlast a gap in the load balancer's status, but not their object", async () => {
      const object = await publish('blink', '192.0.2.14');
      await answers('blink', ['A 192.0.2.14']);
      await api.patch(object, balancedTo(), 'status');
      await publish('after-blink', '192.0.2.14');
      await answers('after-blink', ['A 192.0.2.14']);
      expect(await bind.query('blink.example.test')).toEqual(['A 192.0.2.14']);
      await api.remove(object);
      await answers('blink', []);
    });

    test('of a NodePort follow the ready nodes that a load balancer may use', async () => {
      const one = await plane.addNode('one', addressed(['10.0.0.1', 'fd00::1'], ['198.51.100.1']));
      const two = await plane.addNode('two', {
        metadata: { labels: { 'kubernetes.io/role': 'worker' } },
        ...addressed(['10.0.0.2'], ['198.51.100.2']),
      });
      const labels = { 'node.kubernetes.io/exclude-from-external-load-balancers': '' };
      await plane.addNode('master', { metadata: { labels }, ...addressed(['10.0.0.9']) });
      const outer = await api.create(service('shop', 'out', { [EXTERNAL]: 'out.example.test' }));
      await api.create(service('shop', 'in', { [INTERNAL]: 'in.example.test' }));
      await answers('out', ['A 198.51.100.1', 'A 198.51.100.2']);
      await answers('in', ['A 10.0.0.1', 'A 10.0.0.2']);
      await answers('in', ['AAAA fd00::1'], 'AAAA');

      await api.patch(two, addressed(['10.0.0.2'], ['198.51.100.22']), 'status');
      await answers('out', ['A 198.51.100.1', 'A 198.51.100.22']);
      const notReady = { status: { conditions: [{ type: 'Ready', status: 'Unknown' }] } };
      await api.patch(one, notReady, 'status');
      await answers('out', ['A 198.51.100.22']);
      await api.remove(two);
      await answers('out', ['A 198.51.100.1']);

      await api.patch(outer, { metadata: { annotations: { [INTERNAL]: 'both.example.test' } } });
      expect(await warning(outer, 'DnsServiceUnsupported')).toContain('external and internal');
      await api.remove(one);
      await answers('in', []);
      expect(await bind.query('out.example.test')).toEqual(['A 198.51.100.1']);
    });

    test('of pods hold only the serving addresses of live pods on existing nodes', async () => {
      const names = { [INTERNAL]: 'api.example.test', [EXTERNAL]: 'edge.example.test' };
      const [nodes, pods] = [[], []];
      for (const n of [0, 1, 2]) {
        const overrides = addressed(
          [`10.1.0.${n}`, `10.2.0.${n}`, `fd01::a${n}`],
          [`203.0.113.${n}`],
        );
        nodes.push(await plane.addNode(`cp${n}`, overrides));
        const ips = [`10.1.0.${n}`, ['fd01::a0', 'fd99::1'][n]].filter(Boolean);
        pods.push(await api.createWithStatus(hostPod('shop', `api${n}`, names, `cp${n}`, ...ips)));
      }
      await answers('api', ['A 10.1.0.0', 'A 10.1.0.1', 'A 10.1.0.2']);
      await answers('api', ['AAAA fd01::a0'], 'AAAA');
      await answers('edge', ['A 203.0.113.0', 'A 203.0.113.1', 'A 203.0.113.2']);
      await answers('edge', ['AAAA fd01::a0', 'AAAA fd01::a1', 'AAAA fd01::a2'], 'AAAA');

      await api.remove(nodes[0]);
      await api.patch(pods[1], { status: { phase: 'Failed' } }, 'status');
      await api.patch(nodes[2], addressed(['10.1.0.2'], ['203.0.113.22']), 'status');
      await answers('api', ['A 10.1.0.2']);
      await answers('edge', ['A 203.0.113.22']);
      await api.remove(pods[2]);
      await answers('api', []);
      await answers('edge', []);
    });
  });

  describe('ownership', () => {
    test('needs a namespace that has opted in', async () => {
      const lab = await api.create(namespace('lab'));
      await api.createWithStatus(ingress('lab', 'lab', 'lab.example.test', '192.0.2.5'));
      await publish('after-lab', '192.0.2.5');
      await answers('after-lab', ['A 192.0.2.5']);
      expect(await bind.query('lab.example.test')).toEqual([]);
      await api.patch(lab, { metadata: { labels: DNS_LABEL } });
      await answers('lab', ['A 192.0.2.5']);
      await api.patch(lab, { metadata: { labels: null } });
      await answers('lab', []);
    });

    test('merges within a namespace, and refuses an older object in another', async () => {
      const names = { [EXTERNAL]: 'shared.example.test' };
      const rival = await api.createWithStatus(service('blog', 'rival', {}, '192.0.2.66'));
      const first = await publish('shared', '192.0.2.6');
      const second = await api.createWithStatus(service('shop', 'shared', names, '192.0.2.7'));
      await answers('shared', ['A 192.0.2.6', 'A 192.0.2.7']);
      await api.patch(rival, { metadata: { annotations: names } });
      expect(await warning(rival, 'DnsNameTaken')).toContain('belongs to namespace shop');
      expect(await problems('dns-name-taken')).toBe(1);
      expect(await bind.query('shared.example.test')).toEqual(['A 192.0.2.6', 'A 192.0.2.7']);
      await Promise.all([api.remove(first), api.remove(second)]);
      await answers('shared', ['A 192.0.2.66']);
      expect(await problems('dns-name-taken')).toBe(0);
      await newestEvent(rival, 'DnsPublished: Published shared.example.test.');
      await api.patch(rival, { metadata: { annotations: null } });
      await newestEvent(rival, 'DnsNothingPublished');
    });

    test('leaves a foreign record alone, and publishes its neighbour', async () => {
      const clash = await api.createWithStatus(
        ingress('shop', 'clash', ['*.x.example.test', 'api.x.example.test'], 'lb.cloud.test'),
      );
      expect(await warning(clash, 'DnsForeignRecord')).toContain('*.x.example.test');
      await answers('api.x', ['CNAME lb.cloud.test']);
      await api.remove(clash);
      await answers('api.x', ['A 192.0.2.200']);
    });

    test('repairs outside edits to its own records, and spares what was added beside them', async () => {
      const object = await publish('drift', '192.0.2.8');
      await answers('drift', ['A 192.0.2.8']);
      await bind.edit(
        'delete drift.example.test A',
        'add drift.example.test 60 A 192.0.2.99',
        'add drift.example.test 60 AAAA 2001:db8::99',
      );
      await answers('drift', ['A 192.0.2.8']);
      await api.remove(object);
      await answers('drift', []);
      expect(await linesWith('drift')).toEqual(['drift.example.test AAAA 2001:db8::99']);
    });
  });

  describe('faults', () => {
    test('of one name or zone are reported, and hold up no other name', async () => {
      const names =
        'a..example.test, www.elsewhere.test, www.closed.test, un_der.example.test, Good.Example.TEST.,';
      const annotations = { [EXTERNAL]: names, 'external-dns.kubernetes.io/ttl': 'soon' };
      const object = await api.createWithStatus(service('shop', 'mixed', annotations, '192.0.2.9'));
      for (const [reason, code, text] of [
        ['DnsNameInvalid', 'dns-name-invalid', '"a..example.test" has an empty label'],
        ['DnsOutsideZones', 'dns-outside-zones', 'www.elsewhere.test'],
        ['DnsTtlInvalid', 'dns-ttl-invalid', '"soon"'],
        ['DnsChangeRejected', 'dns-change-rejected', 'un_der.example.test'],
        ['DnsZoneUnavailable', 'dns-zone-unavailable', 'REFUSED to a transfer of closed.test'],
      ]) {
        expect(await warning(object, reason)).toContain(text);
        expect(await problems(code)).toBe(1);
      }
      await eventually(async () => {
        const lease = await api.get({
          apiVersion: 'coordination.k8s.io/v1',
          kind: 'Lease',
          metadata: { namespace: 'berth', name: 'berth' },
        });
        expect(lease.metadata.annotations['berth.dev/health']).toContain(
          'REFUSED to a transfer of closed.test',
        );
      });
      await answers('good', ['A 192.0.2.9']);
      expect(await bind.query('www.closed.test')).toEqual([]);

      const other = await publish('other', '192.0.2.10');
      await answers('other', ['A 192.0.2.10']);
      await api.remove(other);
      await answers('other', []);
      await api.remove(object);
      await answers('good', []);
      await eventually(async () => expect(await problems('dns-change-rejected')).toBe(0));
    });

    test('are not made up: a settled zone gets no UPDATE', async () => {
      await publish('settled', '2001:db8:0:0:1::', '192.0.2.11');
      await answers('settled', ['A 192.0.2.11']);
      relay.updates = [];
      await fullPass();
      expect(relay.updates).toEqual([]);
    });

    test('never make a cut-off transfer pass for an empty zone', async () => {
      const healthy = () =>
        deployment.berth.metric('berth_dns_zone_healthy', { zone: 'example.test' });
      relay.transferLimit = 300;
      await until('the zone is unhealthy', async () => (await healthy()) === 0);
      relay.updates = [];
      const object = await publish('waiting', '192.0.2.12');
      expect(await warning(object, 'DnsZoneUnavailable')).toContain('cut off');
      expect(relay.updates).toEqual([]);
      relay.transferLimit = Infinity;
      await answers('waiting', ['A 192.0.2.12']);
    });

    test('name a wrong key, and end when the secret file is rotated', async () => {
      const [original, { root }] = [bind.secret, deployment.berth];
      root.write('etc/berth/tsig/secret', randomBytes(32).toString('base64'));
      const object = await publish('rotated', '192.0.2.13');
      expect(await warning(object, 'DnsKeyRejected')).toContain('BADSIG');
      root.write('etc/berth/tsig/secret', original);
      await answers('rotated', ['A 192.0.2.13']);
      expect(deployment.berth.stdout + deployment.berth.stderr).not.toContain(original);
    });
  });

  describe('restarts', () => {
    const hosts = Array.from({ length: 600 }, (_, index) => `n${index}.bulk.example.test`);
    let bulk;

    const bulkPointsAt = (value) =>
      eventually(async () => {
        const lines = await linesWith('.bulk.');
        expect(lines.filter((line) => line.endsWith(value))).toHaveLength(hosts.length);
        expect(lines).toHaveLength(2 * hosts.length);
      });
    /** Runs `blow` after the first of a change's messages has landed, and before Berth knows. */
    const midChange = (blow) =>
      new Promise((resolve) => {
        relay.afterUpdate = async () => {
          relay.afterUpdate = () => {};
          resolve(await blow());
        };
      });

    test('of BIND in the middle of a change end in the right zone', async () => {
      const killed = midChange(() => bind.process.kill());
      bulk = await api.createWithStatus(ingress('shop', 'bulk', hosts, '192.0.2.20'));
      await killed;
      await bind.launch();
      await bulkPointsAt('A 192.0.2.20');
    });

    test('of Berth in the middle of a change end in the right zone, with nothing written early', async () => {
      const [vanishing, blanked] = await Promise.all([
        publish('vanishing', '192.0.2.21'),
        publish('blanked', '192.0.2.22'),
      ]);
      await answers('vanishing', ['A 192.0.2.21']);
      await answers('blanked', ['A 192.0.2.22']);
      await fullPass();
      const killed = midChange(() => deployment.berth.kill());
      await api.patch(bulk, balancedTo('lb.cloud.test'), 'status');
      await killed;
      const moved = (await linesWith('CNAME lb.cloud.test')).length;
      expect(moved).toBeGreaterThan(0);
      expect(moved).toBeLessThan(hosts.length);
      await api.remove(vanishing);
      await api.patch(blanked, balancedTo(), 'status');

      proxy = await ApiProxy.start(plane);
      let refused = 0;
      proxy.intercept = ({ url }, response) =>
        url.includes('/ingresses') && ++refused > 0 && ApiProxy.refuse(response, 500);
      Object.assign(relay, { updates: [], transfers: 0 });
      await deployment.start({ server: proxy.server });
      await until('Ingresses have failed to list three times', () => refused >= 3);
      expect(relay).toMatchObject({ updates: [], transfers: 0 });
      proxy.intercept = () => false;

      await bulkPointsAt('CNAME lb.cloud.test.');
      expect(await linesWith('vanishing')).toEqual([]);
      expect(await bind.query('blanked.example.test')).toEqual(['A 192.0.2.22']);
    });

    test('of watches that have expired rewrite nothing, and miss nothing', async () => {
      await fullPass();
      relay.updates = [];
      let expired = 0;
      proxy.intercept = ({ url }, response) =>
        /ingresses.*watch=true/.test(url) && expired++ === 0 && ApiProxy.refuse(response, 410);
      proxy.cutWatches();
      await until('Ingresses are listed and watched again', () => expired > 1);
      await publish('relisted', '192.0.2.24');
      await answers('relisted', ['A 192.0.2.24']);
      expect(relay.updates).toHaveLength(1);
    });

    test('into a dry run report changes and make none', async () => {
      relay.updates = [];
      await restart({ dryRun: true });
      await api.remove(bulk);
      const object = await publish('dry', '192.0.2.23');
      expect(await warning(object, 'DnsDryRun')).toBe(
        'Would create dry.example.test: A 192.0.2.23 (TTL 60).',
      );
      await eventually(() => expect(deployment.berth.stdout).toContain('Would delete n0.bulk'));
      expect(relay.updates).toEqual([]);
    });

    test('into upsert-only create what is missing, and neither remove nor rewrite the rest', async () => {
      await restart({ policy: 'upsert-only' });
      await answers('dry', ['A 192.0.2.23']);
      await bulkPointsAt('CNAME lb.cloud.test.');
      await fullPass();
      expect(await deployment.berth.metric('berth_dns_changes_total')).toBe(1);
    });
  });

  test("needs nothing beyond the chart's RBAC", () => {
    expect(deployment.refusals()).toEqual([]);
  });
});
