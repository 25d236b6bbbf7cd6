import { afterAll, beforeAll, expect, test } from '@jest/globals';
import type { JsonObject } from '../../src/kube/json.js';
import { ApiProxy } from '../support/api-proxy.js';
import { runBerth } from '../support/berth.js';
import { ControlPlane } from '../support/control-plane.js';
import { deployBerth } from '../support/deployment.js';
import { crd } from '../support/objects.js';
import {
  claim,
  expression,
  mounting,
  nodeAffinity,
  nodePool,
  pod,
  provisioner,
  requesting,
  volume,
  ZONE,
  zones,
} from '../support/selection-objects.js';
import { describeLive } from '../support/tools.js';
import { eventually, until } from '../support/wait.js';

const pools = [
  { name: 'east', weight: 2, requirements: [zones('a')], nodeSize: { cpu: 4, memory: '16Gi' } },
  { name: 'west', weight: 1, requirements: [zones('b', 'c')] },
  {
    name: 'ml',
    labels: { team: 'ml' },
    taints: [{ key: 'gpu', effect: 'NoSchedule' }],
    limits: { nodes: 1 },
  },
];

const karpenterCrd = (version: string, kind: string) =>
  crd({
    group: 'karpenter.sh',
    version,
    kind,
    plural: `${kind.toLowerCase()}s`,
    namespaced: false,
  });

/** The tests run in order: each starts from the state that the one before it leaves. */
describeLive('node-pool selection', ['helm', 'kube-scheduler'], () => {
  let plane, proxy, deployment;

  const create = (name: string, spec: JsonObject = {}, metadata: JsonObject = {}) =>
    plane.api.create(pod(name, spec, metadata));
  const poolOf = async (object) =>
    (await plane.api.get(object)).metadata.annotations?.['berth.dev/node-pool'];
  const expectPool = (object, name: string | undefined) =>
    eventually(async () => expect(await poolOf(object)).toBe(name));
  const ourEvents = async (object) =>
    (await plane.api.eventsFor(object)).filter(({ source }) => source.component === 'berth');
  const messageOf = async (object, reason: string): Promise<string> =>
    (
      await until(`there is a ${reason} Event`, async () =>
        (await ourEvents(object)).find((event) => event.reason === reason),
      )
    ).message;

  /** Binds by hand, as the controller-manager would. */
  async function addDisk(name: string, zone: string): Promise<void> {
    const { metadata } = await plane.api.create(claim(name, { volumeName: name }));
    const claimRef = { namespace: 'shop', name, uid: metadata.uid };
    await plane.api.create(volume(name, [[zones(zone)]], { claimRef }));
  }

  beforeAll(async () => {
    plane = await ControlPlane.start({ scheduler: true });
    await Promise.all(['shop', 'kube-system'].map((name) => plane.addNamespace(name)));
    await plane.addCrd(karpenterCrd('v1', 'NodePool'));
    proxy = await ApiProxy.start(plane);
    // The other features are off, so that every request and grant is this one's.
    deployment = await deployBerth(plane, {
      config: {
        selection: { enabled: true, pools },
        enrichment: { enabled: false },
        volumeTopology: { enabled: false },
      },
      server: proxy.server,
    });
  });
  afterAll(() => plane?.stop());

  test('a pod whose disk is in zone b gets the pool that offers b', async () => {
    await addDisk('data', 'b');
    const db = await create('db', {
      ...mounting('data'),
      ...requesting({ cpu: '1500m', memory: '1Gi' }),
    });
    await expectPool(db, 'west');
    expect(await messageOf(db, 'PoolSelected')).toContain(`Selected pool west, with ${ZONE}=b.`);
    const gauges = ['pods', 'cpu_cores', 'memory_bytes'].map((name) =>
      deployment.berth.metric(`berth_selection_pending_${name}`, { pool: 'west' }),
    );
    expect(await Promise.all(gauges)).toEqual([1, 1.5, 2 ** 30]);
  });

  test('a preference for a zone that nobody offers is relaxed and named, and stays in the pod', async () => {
    const web = await create('web', { affinity: nodeAffinity([], [[50, zones('z')]]) });
    await expectPool(web, 'east');
    expect(await messageOf(web, 'PoolSelected')).toContain(
      `Relaxed: preferred node affinity (weight 50) for ${ZONE}=z.`,
    );
    expect((await plane.api.get(web)).spec).toEqual(web.spec);
  });

  test.each([
    ['a Pending pod', ['pod/web']],
    ['a manifest that has not been applied', ['-f', '-']],
  ])('berth explain shows the trace for %s', async (_name, args) => {
    const input = JSON.stringify(pod('draft', { affinity: nodeAffinity([], [[50, zones('z')]]) }));
    const { status, stdout } = await runBerth(
      ['explain', '--verbose', '-n', 'shop', '--kubeconfig', plane.kubeconfig, ...args],
      { input },
    );
    expect(status).toBe(0);
    expect(stdout).toMatch(
      /pool ml has the untolerated taint.*pool west offers.*relaxing preferred node affinity.*Would select pool east\./s,
    );
  });

  test('an untolerated taint is named; tolerated, the pool is selected until it is full', async () => {
    const train = await create('train', { nodeSelector: { team: 'ml' } });
    const message = await messageOf(train, 'NoPoolFits');
    expect(message).toContain('pool ml has the untolerated taint gpu:NoSchedule');
    expect(message).toContain('each of pool east, pool west offers no team label');
    expect(
      await deployment.berth.metric('berth_selection_unplaced_pods', { reason: 'no-pool-fits' }),
    ).toBe(1);

    await plane.api.patch(train, [
      { op: 'add', path: '/spec/tolerations/-', value: { key: 'gpu', operator: 'Exists' } },
    ]);
    await expectPool(train, 'ml');
    await plane.addNode('cordoned', {
      metadata: { labels: { team: 'ml' } },
      spec: { unschedulable: true },
    });
    await expectPool(train, undefined);
  });

  test('adding a NodePool resolves a stuck pod, and deleting it removes the annotation', async () => {
    const far = await create('far', { nodeSelector: { [ZONE]: 'd' } });
    await messageOf(far, 'NoPoolFits');
    const pool = await plane.api.createWithStatus(nodePool('north', [zones('d')]));
    await expectPool(far, 'north');
    await plane.api.remove(pool);
    await expectPool(far, undefined);
  });

  test('Provisioners are picked up when their CRD appears, and an invalid one is reported', async () => {
    const old = await create('old', { nodeSelector: { generation: '5' } });
    await plane.addCrd(karpenterCrd('v1alpha5', 'Provisioner'));
    const requirements = (bound: string) => [expression('generation', 'Gt', bound)];
    const broken = await plane.api.create(
      provisioner('broken', { weight: 99, requirements: requirements('x') }),
    );
    await plane.api.create(provisioner('sound', { requirements: requirements('4') }));
    await expectPool(old, 'sound');
    expect(await messageOf(broken, 'InvalidPool')).toContain('Gt takes one non-negative integer');
  });

  test('a missing claim holds up its own pod alone, until the claim is there', async () => {
    const waiting = await create('waiting', mounting('late'));
    await expectPool(await create('plain'), 'east');
    expect(await messageOf(waiting, 'PoolNotJudged')).toContain('claim late does not exist');
    await addDisk('late', 'c');
    await expectPool(waiting, 'west');
  });

  test('excluded pods are left alone', async () => {
    const excluded = [
      await create('labelled', {}, { labels: { 'berth.dev/exclude': 'true' } }),
      await create('system', {}, { namespace: 'kube-system' }),
    ];
    for (const object of excluded)
      await until(
        'it is unschedulable',
        async () => (await plane.api.get(object)).status.conditions,
      );
    await messageOf(await create('later'), 'PoolSelected');
    for (const object of excluded)
      expect([await poolOf(object), await ourEvents(object)]).toEqual([undefined, []]);
  });

  test('a new leader patches no pod again and doubles no Event', async () => {
    const steady = await create('steady');
    await expectPool(steady, 'east');
    await messageOf(steady, 'PoolSelected');
    // The scheduler can fail on a claim that is new to it. A pod has no pool until it has been tried again.
    await eventually(async () =>
      expect(await plane.api.get(pod('waiting'))).toMatchObject({
        metadata: { annotations: { 'berth.dev/node-pool': 'west' } },
        status: { conditions: [{ message: expect.stringContaining('were unschedulable') }] },
      }),
    );
    await deployment.berth.stop();
    const from = proxy.requests.length;
    await deployment.start({ server: proxy.server });
    const marker = await create('marker');
    await expectPool(marker, 'east');
    await messageOf(marker, 'PoolSelected');
    const patches = proxy.requests
      .slice(from)
      .filter(({ method, url }) => method === 'PATCH' && url.includes('/pods/'));
    expect(patches.map(({ url }) => url.split('?')[0])).toEqual([
      '/api/v1/namespaces/shop/pods/marker',
    ]);
    expect(await ourEvents(steady)).toHaveLength(1);
  });

  test("it reads only unscheduled pods, and the chart's RBAC refuses it nothing", () => {
    const reads = proxy.requests.filter(
      ({ method, url }) => method === 'GET' && /\/pods\b/.test(url),
    );
    const selectors = reads.map(({ url }) =>
      new URL(url, plane.server).searchParams.get('fieldSelector'),
    );
    expect(new Set(selectors)).toEqual(new Set(['spec.nodeName=']));
    expect(deployment.refusals()).toEqual([]);
  });
});
