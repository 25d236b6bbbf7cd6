import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { renderChart } from '../support/chart.js';
import { ControlPlane } from '../support/control-plane.js';
import { deployBerth } from '../support/deployment.js';
import { balancedTo, DNS_ALONE, EXTERNAL, ingress, service } from '../support/dns-objects.js';
import { crd } from '../support/objects.js';
import { describeLive } from '../support/tools.js';
import { eventually, until } from '../support/wait.js';

const API = 'externaldns.k8s.io/v1alpha1';
const DNS = { enabled: true, provider: 'dnsendpoint', ownerId: 'test', namespaceSelector: {} };
const CRD = crd({
  group: 'externaldns.k8s.io',
  version: 'v1alpha1',
  kind: 'DNSEndpoint',
  plural: 'dnsendpoints',
  namespaced: true,
});

// external-dns itself does not run here, so these tests end at the objects that it would read.
/** The tests run in order: each starts from the state that the one before it leaves. */
describeLive('DNS through DNSEndpoints', ['helm'], () => {
  let plane, api, deployment, web;
  let dnsName = 'www.example.com';

  const objects = () =>
    api.list(API, 'DNSEndpoint', 'berth', { labelSelector: 'berth.dev/dns-owner=test' });
  const endpointsAre = (...expected) =>
    eventually(async () =>
      expect((await objects()).flatMap(({ spec }) => spec.endpoints)).toEqual(expected),
    );
  const endpoint = (recordType, ...targets) => ({
    dnsName,
    recordType,
    recordTTL: 60,
    targets,
  });

  beforeAll(async () => {
    plane = await ControlPlane.start();
    api = plane.api;
    await plane.addNamespace('shop');
    const dns = { ...DNS, loadBalancerGraceSeconds: 1 };
    deployment = await deployBerth(plane, { config: { ...DNS_ALONE, dns } });
  });
  afterAll(() => plane?.stop());

  test('names the missing CRD, and starts when it appears', async () => {
    web = await api.createWithStatus(ingress('shop', 'web', 'www.example.com', '192.0.2.2'));
    const event = await until('there is an Event', async () => (await api.eventsFor(web))[0]);
    expect(event.message).toContain('dnsendpoints.externaldns.k8s.io');
    await plane.addCrd(CRD);
    await endpointsAre(endpoint('A', '192.0.2.2'));
  });

  test('merges objects into one DNSEndpoint, and follows their changes', async () => {
    const names = { [EXTERNAL]: 'WWW.example.com.' };
    const other = await api.createWithStatus(service('shop', 'web', names, '192.0.2.1', 'fd00::1'));
    await endpointsAre(endpoint('A', '192.0.2.1', '192.0.2.2'), endpoint('AAAA', 'fd00::1'));
    expect(await objects()).toHaveLength(1);
    await api.remove(other);
    await api.patch(web, balancedTo('lb.cloud.test'), 'status');
    await endpointsAre(endpoint('CNAME', 'lb.cloud.test'));
  });

  test('withdraws a name whose status stays empty, and says why', async () => {
    await api.patch(web, balancedTo(), 'status');
    await endpointsAre();
    await eventually(async () =>
      expect((await api.eventsFor(web)).map(({ reason }) => reason)).toContain('DnsNoTargets'),
    );
    await api.patch(web, balancedTo('lb.cloud.test'), 'status');
    await endpointsAre(endpoint('CNAME', 'lb.cloud.test'));
  });

  test('repairs an edit and a deletion', async () => {
    // A name of its own, since Berth slows down when it has written one object six times.
    dnsName = 'new.example.com';
    await api.patch(web, { spec: { rules: [{ host: dnsName }] } });
    await endpointsAre(endpoint('CNAME', 'lb.cloud.test'));
    const [object] = await objects();
    const stray = { ...endpoint('CNAME', 'lb.cloud.test'), dnsName: 'other.example.com' };
    await api.patch(object, { spec: { endpoints: [stray] } });
    await endpointsAre(endpoint('CNAME', 'lb.cloud.test'));
    await api.remove(object);
    await endpointsAre(endpoint('CNAME', 'lb.cloud.test'));
  });

  test("removes what was orphaned while it was down, and not somebody's copy", async () => {
    await deployment.berth.stop();
    const [{ metadata, spec }] = await objects();
    const { labels, annotations } = metadata;
    await api.create({
      apiVersion: API,
      kind: 'DNSEndpoint',
      metadata: { name: 'copy', namespace: 'berth', labels, annotations },
      spec,
    });
    await api.remove(web);
    await deployment.start();
    await eventually(async () =>
      expect((await objects()).map((object) => object.metadata.name)).toEqual(['copy']),
    );
    await eventually(async () =>
      expect((await deployment.berth.probe('/metrics')).text).toContain('dns_names{zone="."} 0\n'),
    );
    expect(deployment.refusals()).toEqual([]);
  });

  test.each([
    [{ enabled: true, ownerId: 'test' }, 'config.dns.provider is required'],
    [{ ...DNS, ownerId: '' }, 'config.dns.ownerId is required'],
    [{ ...DNS, provider: 'rfc2136' }, 'dns.tsigSecret.name is required'],
  ])('has a chart that refuses an incomplete configuration (%#)', async (dns, message) => {
    await expect(renderChart({ config: { dns } })).rejects.toThrow(message);
  });
});
