import { ApiProxy } from '../support/api-proxy.js';
import { ControlPlane } from '../support/control-plane.js';
import { ref } from '../support/kube-api.js';
import { pod } from '../support/objects.js';
import { Release } from '../support/release.js';
import { describeLive } from '../support/tools.js';
import { eventually, until } from '../support/wait.js';
import { startPod } from '../support/kubelet.js';

const LEASE = ref('coordination.k8s.io/v1', 'Lease', 'berth', 'berth');
const ADDRESS = 'enrichment.zncdata.dev/node-address';
const LEASE_SECONDS = 6;

/** The enrichment controller is the work that is handed over: it follows a node's address. */
describeLive('leadership among separate controllers', ['linux', 'helm'], () => {
  let plane, release, target, node;
  const contenders = [];
  let moves = 0;

  async function contend() {
    const proxy = await ApiProxy.start(plane);
    const deployment = await plane.api.get(
      ref('apps/v1', 'Deployment', 'berth-controllers', 'berth'),
    );
    const berth = await startPod(plane, deployment, {
      server: proxy.server,
      args: ['--host=127.0.0.1', '--metrics-port=0'],
    });
    contenders.push(Object.assign(berth, { proxy }));
  }
  const lastEvent = (berth) =>
    berth.logs().findLast(({ msg }) => msg === 'became the leader' || msg === 'stopped leading');
  const leads = (berth) =>
    berth.status === undefined && lastEvent(berth)?.msg === 'became the leader';
  const leaderBesides = (old) =>
    until('a replica leads', () => contenders.find((berth) => berth !== old && leads(berth)));
  const podWrites = (berth) =>
    berth.proxy.requests.filter(({ method, url }) => method !== 'GET' && url.includes('/pods/'))
      .length;

  const moveNode = () =>
    plane.api.patch(
      node,
      { status: { addresses: [{ type: 'Hostname', address: `host-${++moves}` }] } },
      'status',
    );
  const untilPodFollows = () =>
    eventually(async () =>
      expect((await plane.api.get(target)).metadata.annotations?.[ADDRESS]).toBe(`host-${moves}`),
    );

  beforeAll(async () => {
    plane = await ControlPlane.start();
    node = await plane.addNode('node-a');
    const config = {
      enrichment: { allNamespaces: true },
      leaderElection: { leaseSeconds: LEASE_SECONDS },
      shutdownDelaySeconds: 0,
    };
    release = await Release.install(plane, { config, controllers: { separate: true } });
    target = await plane.api.create(
      pod('default', 'broker', {
        metadata: { labels: { 'enrichment.zncdata.dev/enable': 'true' } },
        spec: { nodeName: 'node-a' },
      }),
    );
    await Promise.all([release.startReplica(), contend(), contend()]);
  });
  afterAll(() => plane?.stop());

  test('one controller leads and writes, and the webhook replica never campaigns', async () => {
    const leader = await leaderBesides();
    await moveNode();
    await untilPodFollows();
    expect(contenders.filter(podWrites)).toEqual([leader]);
    expect(await leader.metric('berth_leader')).toBe(1);
    expect((await release.replicas[0].probe('/metrics')).text).not.toContain('berth_leader');
    expect(release.refusals()).toEqual([]);
  });

  test('a leader that cannot renew stops before its Lease runs out', async () => {
    const old = await leaderBesides();
    old.proxy.intercept = ({ url }) => url.includes('/leases/');
    const successor = await leaderBesides(old);
    expect(lastEvent(old).msg).toBe('stopped leading');
    expect(lastEvent(old).time).toBeLessThan(lastEvent(successor).time);
    old.proxy.intercept = () => false;
  });

  test('a frozen leader is replaced, and writes nothing when it thaws', async () => {
    const old = await leaderBesides();
    old.signal('SIGSTOP');
    const writes = podWrites(old);
    await moveNode();
    await leaderBesides(old);
    await moveNode();
    await untilPodFollows();
    old.signal('SIGCONT');
    await until('it has stepped down', () => !leads(old));
    expect(podWrites(old)).toBe(writes);
    await untilPodFollows();
  });

  test('a killed leader is replaced, and what changed meanwhile is caught up', async () => {
    await (await leaderBesides()).kill();
    await moveNode();
    await untilPodFollows();
  });

  test('on SIGTERM the leader releases the Lease, and exits 0', async () => {
    expect(await (await leaderBesides()).stop()).toBe(0);
    expect((await plane.api.get(LEASE)).spec.holderIdentity).toBeUndefined();
  });
});
