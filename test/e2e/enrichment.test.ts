import { ApiProxy } from '../support/api-proxy.js';
import { runBerth } from '../support/berth.js';
import { ControlPlane } from '../support/control-plane.js';
import { deployBerth } from '../support/deployment.js';
import { ref } from '../support/kube-api.js';
import { merged, pod } from '../support/objects.js';
import { scheduled, watchBindings } from '../support/scheduling.js';
import { REGION, ZONE } from '../support/storage.js';
import { describeLive } from '../support/tools.js';
import { eventually, until } from '../support/wait.js';

const ENABLE = 'enrichment.zncdata.dev/enable';
const ADDRESS = 'enrichment.zncdata.dev/node-address';
const OPT_IN = { 'berth.dev/enrichment': 'enabled' };
const POD_WATCH = /\/pods\?/;
/** These tests are about order, so a starved machine must not make the webhook fail open. */
const PATIENT = { webhooks: { enrichmentBindings: { timeoutSeconds: 30 } } };

const labelled = (namespace, name, overrides = {}) =>
  pod(namespace, name, merged({ metadata: { labels: { [ENABLE]: 'true' } } }, overrides));
const on = (nodeName) => ({ spec: { nodeName } });
const KUBEDOOP_ADDRESS = 'enrichment.kubedoop.dev/node-address';
const reading = (key, field = 'containers') => {
  const fieldRef = { fieldPath: `metadata.annotations['${key}']` };
  const env = [
    { name: 'PLAIN', value: 'text' },
    { name: 'FROM_NODE', valueFrom: { fieldRef } },
  ];
  return { spec: { [field]: [{ name: 'broker', image: 'broker', env }] } };
};
const FORMER = { [ADDRESS]: 'old', [KUBEDOOP_ADDRESS]: 'old', [ZONE]: 'old', [REGION]: 'old' };
const COPIED = { metadata: { annotations: FORMER } };
const annotationsFor = (nodeName) => ({
  [ADDRESS]: `${nodeName}.example`,
  [ZONE]: `zone-${nodeName}`,
  [REGION]: 'west',
});

/** The tests run in order: each starts from the state that the one before it leaves. */
describeLive('enrichment with the real scheduler', ['helm', 'kube-scheduler'], () => {
  let plane, api, proxy, deployment, firstScheduled;

  const addNode = (name, overrides = {}) => {
    const labels = { [ZONE]: `zone-${name}`, [REGION]: 'west' };
    const addresses = [
      { type: 'InternalIP', address: '192.0.2.1' },
      { type: 'Hostname', address: `${name}.example` },
    ];
    return plane.addNode(name, merged({ metadata: { labels }, status: { addresses } }, overrides));
  };
  const addReservedNode = (name, addresses) =>
    addNode(name, { spec: { unschedulable: true }, status: { addresses } });
  const setHostname = (node, address) =>
    api.patch(node, { status: { addresses: [{ type: 'Hostname', address }] } }, 'status');
  const annotationsOf = async (object) => (await api.get(object)).metadata.annotations;
  const untilAddress = (object, address) =>
    eventually(async () =>
      expect(await annotationsOf(object)).toMatchObject({ [ADDRESS]: address }),
    );
  const eventOf = (object, reason) =>
    until(`${object.metadata.name} has a ${reason} Event`, async () =>
      (await api.eventsFor(object)).find((event) => event.reason === reason),
    );
  const requests = (method, pattern) =>
    proxy.requests.filter((request) => request.method === method && pattern.test(request.url));
  const patchesOf = (prefix) => requests('PATCH', new RegExp(`/pods/${prefix}`));
  const parked = (name, overrides = {}) =>
    api.create(labelled('shop', name, merged({ spec: { schedulerName: 'manual' } }, overrides)));
  const bind = (name, node, path = `pods/${name}/binding`, namespace = 'shop') =>
    api.request('POST', `/api/v1/namespaces/${namespace}/${path}`, {
      apiVersion: 'v1',
      kind: 'Binding',
      metadata: { name },
      target: { kind: 'Node', name: node },
    });

  /** The queue is first in, first out, so a later pod's Event shows that earlier ones have had their turn. */
  let markers = 0;
  async function controllerCaughtUp() {
    const marker = await api.create(pod('shop', `marker-${markers++}`, on('a')));
    await api.patch(marker, { metadata: { labels: { [ENABLE]: 'true' } } });
    await eventOf(marker, 'EnrichedLate');
  }

  async function restart(config) {
    await deployment.berth.stop();
    await deployment.configure({ config, values: PATIENT });
    await deployment.start({ server: proxy.server });
  }

  beforeAll(async () => {
    plane = await ControlPlane.start({ scheduler: true });
    api = plane.api;
    for (const name of ['a', 'b', 'c']) await addNode(name);
    for (const name of ['shop', 'spire']) await plane.addNamespace(name, OPT_IN);
    for (const name of ['plain', 'latecomer']) await plane.addNamespace(name);
    proxy = await ApiProxy.start(plane);
    deployment = await deployBerth(plane, { server: proxy.server, values: PATIENT });
    firstScheduled = await watchBindings(plane, 'shop');
    await controllerCaughtUp();
  });
  afterEach(() => {
    proxy.intercept = () => false;
    expect(deployment.refusals()).toEqual([]);
  });
  afterAll(() => plane?.stop());

  async function expectBurstEnriched(prefix) {
    const names = Array.from({ length: 200 }, (_, index) => `${prefix}-${index}`);
    await Promise.all(names.map((name) => api.create(labelled('shop', name))));
    await until('all are scheduled', () => names.every((name) => firstScheduled.has(name)));
    for (const name of names) {
      const { metadata, spec } = firstScheduled.get(name);
      expect([name, metadata.annotations]).toEqual([name, annotationsFor(spec.nodeName)]);
    }
  }

  test('each of 200 pods has its address in the first version that has a node', async () => {
    await expectBurstEnriched('burst');
    await controllerCaughtUp();
    expect(patchesOf('burst')).toEqual([]);
  });

  test('the same holds when the scheduler outruns the pod watch', async () => {
    const release = proxy.holdWatches(POD_WATCH);
    await expectBurstEnriched('outrun').finally(release);
    expect(requests('GET', /\/pods\/outrun/)).toHaveLength(200);
  });

  test('unlabelled and excluded pods get nothing, and neither do other namespaces', async () => {
    const untouched = [
      pod('shop', 'unlabelled'),
      labelled('shop', 'excluded', { metadata: { labels: { 'berth.dev/exclude': 'true' } } }),
      labelled('plain', 'outsider'),
      labelled('spire', 'system'),
    ];
    for (const object of untouched) await scheduled(api, await api.create(object));
    await controllerCaughtUp();
    for (const object of untouched) expect(await annotationsOf(object)).toBeUndefined();
  });

  test('only labelled pods are watched', () => {
    const selectors = requests('GET', POD_WATCH).map(({ url }) =>
      new URLSearchParams(url.split('?')[1]).get('labelSelector'),
    );
    expect(new Set(selectors)).toEqual(
      new Set([`${ENABLE} in (true)`, 'enrichment.kubedoop.dev/enable in (true)']),
    );
  });

  test('a pod created with a node is enriched at once, under either domain', async () => {
    const created = await api.create(labelled('shop', 'placed', on('b')));
    expect(created.metadata.annotations).toEqual(annotationsFor('b'));
    const metadata = { labels: { 'enrichment.kubedoop.dev/enable': 'true' } };
    const renamed = await api.create(pod('shop', 'kubedoop', { metadata, ...on('b') }));
    expect(renamed.metadata.annotations['enrichment.kubedoop.dev/node-address']).toBe('b.example');
  });

  test('a hand-made Binding works by the subresource and by the legacy resource', async () => {
    for (const [name, path] of [['manual'], ['legacy', 'bindings']]) {
      await parked(name);
      await bind(name, 'c', path);
      const first = await until('it is bound', () => firstScheduled.get(name));
      expect(first.metadata.annotations).toEqual(annotationsFor('c'));
    }
  });

  test("with the chart's timeout, a lookup that hangs does not keep a pod from its node", async () => {
    await deployment.configure();
    const release = proxy.holdWatches(POD_WATCH);
    proxy.intercept = ({ url }) => url.endsWith('/pods/slow');
    const slow = await scheduled(api, await api.create(labelled('shop', 'slow')));
    expect(slow.metadata.annotations).toBeUndefined();
    proxy.intercept = () => false;
    release();
    await untilAddress(slow, `${slow.spec.nodeName}.example`);
    await deployment.configure({ values: PATIENT });
  });

  test("a node's new address reaches its pods in one patch that touches nothing else", async () => {
    const node = await addReservedNode('moving', [{ type: 'Hostname', address: 'old.example' }]);
    const metadata = {
      labels: { 'enrichment.kubedoop.dev/enable': 'true' },
      annotations: { note: 'kept' },
    };
    const created = await api.create(labelled('shop', 'mover', { metadata, ...on('moving') }));
    await setHostname(node, 'new.example');
    expect((await eventOf(created, 'EnrichmentRefreshed')).message).toContain('=new.example');
    await api.patch(node, { metadata: { labels: { unrelated: 'change' } } });
    await controllerCaughtUp();
    expect(await annotationsOf(created)).toEqual({
      ...created.metadata.annotations,
      [ADDRESS]: 'new.example',
      'enrichment.kubedoop.dev/node-address': 'new.example',
    });
    expect(patchesOf('mover')).toHaveLength(1);
    expect(await deployment.berth.metric('berth_enrichment_refreshed_total')).toBe(1);
  });

  test('a node with no address gives an Event, and its pods get the one that comes', async () => {
    const node = await addReservedNode('bare', []);
    const created = await api.create(labelled('shop', 'waiting', on('bare')));
    expect(created.warnings).toEqual([expect.stringContaining('node-has-no-address')]);
    expect((await eventOf(created, 'NoNodeAddress')).message).toContain('Node bare has no address');
    await setHostname(node, 'bare.example');
    await untilAddress(created, 'bare.example');
  });

  test('a misspelt address type gives an Event, and correcting it takes effect', async () => {
    const types = (value) => ({ metadata: { annotations: { 'berth.dev/address-types': value } } });
    const created = await api.create(labelled('shop', 'typo', types('InternalIp')));
    expect((await eventOf(created, 'InvalidAddressTypes')).message).toContain('"InternalIp"');
    await api.patch(created, types('InternalIP'));
    await untilAddress(created, '192.0.2.1');
  });

  test('a patch that is overtaken by a recreation does not hit the namesake', async () => {
    const first = await api.create(pod('shop', 'twin', on('a')));
    const inFlight = new Promise((resolve) => {
      proxy.intercept = (request, response) => {
        if (request.method !== 'PATCH' || !request.url.endsWith('/pods/twin')) return false;
        resolve({ request, response });
        return true;
      };
    });
    await api.patch(first, { metadata: { labels: { [ENABLE]: 'true' } } });
    const { request, response } = await inFlight;
    const patch = JSON.parse(Buffer.concat(await request.toArray()).toString());
    await api.remove(first);
    const second = await api.create(pod('shop', 'twin', on('b')));

    const refusal = await api.patch(second, patch).catch((error) => error);
    expect(refusal.message).toMatch(/uid/i);
    ApiProxy.refuse(response, refusal.status);
    await controllerCaughtUp();
    expect(await annotationsOf(second)).toBeUndefined();
    expect(patchesOf('twin')).toHaveLength(1);
  });

  test('opting a namespace in enriches the pods that it already has', async () => {
    const created = await api.create(labelled('latecomer', 'early', on('a')));
    await controllerCaughtUp();
    await api.patch(ref('v1', 'Namespace', 'latecomer'), { metadata: { labels: OPT_IN } });
    await untilAddress(created, 'a.example');
  });

  test('a pod with no room for more annotations gets a warning, and explain says why', async () => {
    const metadata = { annotations: { pad: 'x'.repeat(256 * 1024 - 10) } };
    const full = await api.create(pod('shop', 'full', { metadata, ...on('a') }));
    await api.patch(full, { metadata: { labels: { [ENABLE]: 'true' } } });
    expect((await eventOf(full, 'EnrichmentRefused')).message).toContain('Too long');
    const env = { KUBECONFIG: plane.kubeconfig };
    const { stdout } = await runBerth(['explain', 'pod/full', '-n', 'shop'], { env });
    expect(stdout).toContain("Shorten the pod's other annotations.");
    expect(stdout).not.toContain('will put this right');
    expect(patchesOf('full')).toHaveLength(1);
    await api.remove(full);
  });

  test('with Berth down pods are scheduled, and enriched once it is back', async () => {
    await deployment.berth.stop();
    const missed = await scheduled(api, await api.create(labelled('shop', 'missed')));
    expect(missed.metadata.annotations).toBeUndefined();
    await deployment.start({ server: proxy.server });
    expect((await eventOf(missed, 'EnrichedLate')).message).toContain('stays empty');
    expect(await annotationsOf(missed)).toEqual(annotationsFor(missed.spec.nodeName));
    expect(await deployment.berth.metric('berth_enrichment_late_total')).toBe(1);
  });

  describe("with the chart's defaults", () => {
    const REFUSED = /failed calling webhook ..enrichment-variables.berth.dev/;
    const drift = (namespace) =>
      runBerth(['drift', '-n', namespace], { env: { KUBECONFIG: plane.kubeconfig } });
    /** Stands in for the kubelet. */
    const start = (object, restartCount) => {
      const state = { running: { startedAt: new Date().toISOString() } };
      const status = { name: 'broker', image: 'broker', imageID: '', ready: true, restartCount };
      const containerStatuses = [{ ...status, state }];
      return api.patch(object, { status: { phase: 'Running', containerStatuses } }, 'status');
    };
    async function expectDriftUntilRestart(object, restartCount) {
      const { namespace } = object.metadata;
      expect(await drift(namespace)).toMatchObject({
        status: 1,
        stdout: expect.stringContaining('enrichment-variable-stale'),
      });
      await start(object, restartCount);
      expect(await drift(namespace)).toMatchObject({ status: 0 });
    }

    beforeAll(async () => {
      for (const name of ['brokers', 'busy']) await plane.addNamespace(name, OPT_IN);
      await plane.addNamespace('rehearsal', { ...OPT_IN, 'berth.dev/mode': 'audit' });
      await deployment.configure();
    });

    test('only a pod that reads a value into a variable waits while Berth is down', async () => {
      const kubedoop = { metadata: { labels: { 'enrichment.kubedoop.dev/enable': 'true' } } };
      const excluded = { metadata: { labels: { 'berth.dev/exclude': 'true' } } };
      const items = [{ path: 'a', fieldRef: { fieldPath: `metadata.annotations['${ADDRESS}']` } }];
      const waiting = [
        labelled('shop', 'reader', reading(ADDRESS)),
        labelled('shop', 'restored', merged(reading(ADDRESS), merged(COPIED, on('a')))),
        labelled('shop', 'init', reading(ZONE, 'initContainers')),
        labelled('shop', 'region', reading(REGION)),
        pod('shop', 'renamed', merged(kubedoop, reading(KUBEDOOP_ADDRESS))),
      ];
      const starting = [
        labelled('shop', 'no-variable', on('a')),
        labelled('shop', 'other-variable', reading('example.com/note')),
        labelled('shop', 'file', { spec: { volumes: [{ name: 'a', downwardAPI: { items } }] } }),
        labelled('shop', 'opted-out', merged(excluded, reading(ADDRESS))),
        pod('shop', 'no-label', reading(ADDRESS)),
        labelled('plain', 'reader', reading(ADDRESS)),
        labelled('rehearsal', 'reader', reading(ADDRESS)),
      ];
      await deployment.berth.stop();
      try {
        for (const object of waiting) await expect(api.create(object)).rejects.toThrow(REFUSED);
        for (const object of starting) await api.create(object, { dryRun: true });
      } finally {
        await deployment.start({ server: proxy.server });
      }
      for (const object of waiting) {
        const { metadata, spec } = await scheduled(api, await api.create(object));
        expect(Object.values(metadata.annotations)).toContain(`${spec.nodeName}.example`);
        expect(Object.values(metadata.annotations)).not.toContain('old');
      }
    });

    test('it also waits while Berth is over budget, and other pods are skipped', async () => {
      proxy.intercept = ({ url }, response) => {
        if (!url.endsWith('/nodes/uncached')) return false;
        response.writeHead(429, { 'retry-after': '30' }).end();
        return true;
      };
      const other = await api.create(labelled('busy', 'other', on('uncached')), { dryRun: true });
      expect(other.warnings).toEqual([expect.stringContaining('over-budget')]);
      const reader = labelled('busy', 'reader', merged(reading(ADDRESS), on('uncached')));
      await expect(api.create(reader)).rejects.toThrow(REFUSED);
    });

    test('a container that started with no address or an old one is drift until it restarts', async () => {
      const node = await addReservedNode('host', [{ type: 'Hostname', address: 'one.example' }]);
      const manual = { spec: { schedulerName: 'manual' } };
      const copy = labelled('brokers', 'broker', merged(reading(ADDRESS), merged(COPIED, manual)));
      const broker = await api.create(copy);
      await deployment.berth.stop();
      await bind('broker', 'host', undefined, 'brokers');
      expect(await annotationsOf(broker)).toBeUndefined();
      await start(broker, 0);
      await deployment.start({ server: proxy.server });
      await untilAddress(broker, 'one.example');
      await expectDriftUntilRestart(broker, 1);

      await setHostname(node, 'two.example');
      await untilAddress(broker, 'two.example');
      await expectDriftUntilRestart(broker, 2);
    });

    test("a copy never has its former node's values, whether it is placed or bound", async () => {
      await plane.addNode('blank', { spec: { unschedulable: true }, status: { addresses: [] } });
      const placed = await api.create(labelled('shop', 'copy-a', merged(COPIED, on('blank'))));
      expect(placed.metadata.annotations).toBeUndefined();

      const bound = await parked('copy-b', COPIED);
      await bind('copy-b', 'blank');
      const first = await until('it is bound', () => firstScheduled.get('copy-b'));
      expect(Object.values(first.metadata.annotations)).toEqual(['', '', '', '']);
      await eventually(async () => expect(await annotationsOf(bound)).toBeUndefined());
    });

    test('the controller removes what the node has lost, and all when the pod loses its label', async () => {
      const node = await addReservedNode('losing', [{ type: 'Hostname', address: 'gone.example' }]);
      const created = await api.create(labelled('shop', 'loser', on('losing')));
      await api.patch(node, { metadata: { labels: { [ZONE]: null } } });
      await api.patch(node, { status: { addresses: null } }, 'status');
      await eventually(async () =>
        expect(await annotationsOf(created)).toEqual({ [REGION]: 'west' }),
      );
      expect((await eventOf(created, 'EnrichmentRefreshed')).message).toContain('Removed ');
      await api.patch(created, { metadata: { labels: { [ENABLE]: null } } });
      await eventually(async () => expect(await annotationsOf(created)).toBeUndefined());
    });
  });

  test('in audit mode neither the hook nor the controller writes', async () => {
    await restart({ enrichment: { mode: 'audit' } });
    const audited = await scheduled(api, await api.create(labelled('shop', 'audited')));
    await until('the controller reports it', () =>
      deployment.berth.logs().some((line) => line.pod === 'shop/audited'),
    );
    expect(await annotationsOf(audited)).toBeUndefined();
    const labels = { feature: 'enrichment', result: 'audited' };
    expect(await deployment.berth.metric('berth_admission_decisions_total', labels)).toBe(1);
  });

  test("a namespace's audit label stops both, and the controller catches up when it goes", async () => {
    await restart({ enrichment: {} });
    const trial = await plane.addNamespace('trial', {
      'berth.dev/enrichment': 'enabled',
      'berth.dev/mode': 'audit',
    });
    const audited = await api.create(labelled('trial', 'audited', on('c')));
    await until('the controller reports it', () =>
      deployment.berth
        .logs()
        .some(({ pod, msg }) => pod === 'trial/audited' && msg.startsWith('audit mode')),
    );
    expect(await annotationsOf(audited)).toBeUndefined();
    await api.patch(trial, { metadata: { labels: { 'berth.dev/mode': null } } });
    await untilAddress(audited, 'c.example');
  });

  test('allNamespaces covers every namespace but the excluded ones', async () => {
    await restart({ enrichment: { allNamespaces: true } });
    await untilAddress(await api.create(labelled('plain', 'anywhere', on('c'))), 'c.example');
    const placed = await api.create(labelled('shop', 'still-on-time', on('c')));
    expect(placed.metadata.annotations).toEqual(annotationsFor('c'));
    await controllerCaughtUp();
    expect(await annotationsOf(pod('spire', 'system'))).toBeUndefined();
  });
});
