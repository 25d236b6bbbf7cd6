import { readFileSync } from 'node:fs';
import { Bind } from '../support/bind.js';
import { ControlPlane } from '../support/control-plane.js';
import { deployBerth } from '../support/deployment.js';
import {
  addressed,
  DNS_LABEL,
  EXTERNAL,
  hostPod,
  ingress,
  INTERNAL,
  service,
} from '../support/dns-objects.js';
import { DnsRelay } from '../support/dns-relay.js';
import { gateway, gatewayCrd, listener, route } from '../support/gateways.js';
import { merged } from '../support/objects.js';
import { ROOT } from '../support/scratch.js';
import { describeLive } from '../support/tools.js';
import { until } from '../support/wait.js';

/** What version 0.1.0 wrote into BIND for the objects below. */
const RELEASED_ZONE = `${ROOT}/test/fixtures/released-zone.txt`;
const LONGEST = `${'abcdefghi.'.repeat(23)}abcdefghij.example.test`;

const OBJECTS = [
  ingress(
    'shop',
    'web',
    ['example.test', '*.apps.example.test', LONGEST],
    '192.0.2.1',
    '2001:db8::1',
  ),
  merged(ingress('shop', 'office', 'office.example.test', 'lb.elsewhere.test'), {
    spec: { ingressClassName: 'internal' },
  }),
  service(
    'shop',
    'lb',
    { [EXTERNAL]: 'LB.example.test., lb.example.test', 'external-dns.kubernetes.io/ttl': '5m' },
    '192.0.2.2',
  ),
  service('shop', 'ports', { [EXTERNAL]: 'ports.example.test' }),
  hostPod('shop', 'agent', { [INTERNAL]: 'agent.example.test' }, 'a', '10.0.0.1'),
  gateway('edge', [listener('web')], '192.0.2.10'),
  route('HTTPRoute', 'unread', ['unread.example.test'], 'edge'),
];

describeLive('DNS after an upgrade', ['helm', 'named', 'dig'], () => {
  let plane;
  afterAll(() => plane?.stop());

  test("the release's zone is taken over with no UPDATE, and no new name is published", async () => {
    plane = await ControlPlane.start();
    const records = readFileSync(RELEASED_ZONE, 'utf8').trim().split('\n');
    const bind = await Bind.start({ 'example.test': { records } });
    plane.defer(() => bind.stop());
    const relay = await DnsRelay.start(bind);
    plane.defer(() => relay.close());
    await plane.addNamespace('shop', DNS_LABEL);
    await plane.addNamespace('infra');
    await plane.addNode('a', addressed(['10.0.0.1'], ['198.51.100.1']));
    for (const kind of ['Gateway', 'HTTPRoute']) await plane.addCrd(gatewayCrd(kind));
    for (const object of OBJECTS) await plane.api.createWithStatus(object);

    const settings = merged(await bind.chartSettings(plane, relay.port), {
      config: { dns: { intervalSeconds: 1 } },
    });
    const { berth } = await deployBerth(plane, settings);
    await until('the zone has been read three times', () => relay.transfers >= 3);
    expect(await berth.metric('berth_dns_names')).toBe(7);
    expect(relay.updates).toEqual([]);
  });
});
