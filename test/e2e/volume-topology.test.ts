import { join } from 'node:path';
import { ApiProxy } from '../support/api-proxy.js';
import { ControlPlane } from '../support/control-plane.js';
import { deployBerth } from '../support/deployment.js';
import { engineOver } from '../support/engine.js';
import { ref } from '../support/kube-api.js';
import { merged, pod } from '../support/objects.js';
import { scheduled, turnedDown, watchBindings } from '../support/scheduling.js';
import { ROOT } from '../support/scratch.js';
import {
  addDisk,
  CLAIM_SPEC,
  HOST,
  inZones,
  isIn,
  mounting,
  REGION,
  requiring,
  spreadOver,
  storageClass,
  term,
  volume,
  ZONE,
} from '../support/storage.js';
import { startWebhook } from '../support/stand-in-webhook.js';
import { describeLive } from '../support/tools.js';
import { until } from '../support/wait.js';

const POLICY = 'berth.dev/volume-topology';
const ADDRESSES = { a: '192.0.2.11', b: '192.0.2.12', c: '192.0.2.13' };
const SPREAD_REFUSAL = /didn't match pod topology spread constraints/;
const TOOLS = ['helm', 'kube-scheduler', 'kube-controller-manager'];

const termsOf = ({ spec }) =>
  spec.affinity?.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms;

/** A container's variables as the kubelet would set them. */
function environmentOf({ metadata, spec }) {
  const variables = {};
  for (const { name, value, valueFrom } of spec.containers[0].env) {
    const [, map, key] = /^metadata\.(\w+)\['(.+)'\]$/.exec(valueFrom?.fieldRef.fieldPath) ?? [];
    variables[name] =
      value?.replace(/\$\((\w+)\)/g, (_, other) => variables[other]) ?? metadata[map]?.[key] ?? '';
  }
  return variables;
}

describeLive('volume topology with the real scheduler', TOOLS, () => {
  let plane, api, proxy, deployment;

  const db = (namespace, name, spec = {}) =>
    pod(namespace, name, { metadata: { labels: { app: 'db' } }, spec });
  const withDisk = async (namespace, name, terms, spec = {}) => {
    await addDisk(api, { namespace, name }, terms);
    return db(namespace, name, { ...mounting(name), ...spec });
  };
  const nodeOf = async (object) => (await scheduled(api, object)).spec.nodeName;

  /** Puts one running pod on each of `nodes`, and waits until the scheduler has counted them. */
  async function occupy(namespace, nodes) {
    for (const [index, node] of nodes.entries()) {
      const spec = { nodeSelector: { [HOST]: node } };
      await scheduled(api, await api.create(db(namespace, `running-${index}`, spec)));
    }
  }

  async function replaceDisk(namespace, name, terms) {
    const claim = ref('v1', 'PersistentVolumeClaim', name, namespace);
    await api.remove(claim);
    await until('the claim is gone', () =>
      api.patch(claim, { metadata: { finalizers: null } }).then(
        () => false,
        ({ status }) => status === 404,
      ),
    );
    await addDisk(api, { namespace, name, volumeName: `${namespace}-${name}-new` }, terms);
  }

  async function driftIn(namespace) {
    const state = [
      ...(await api.list('v1', 'Namespace')),
      ...(await api.list('v1', 'Node')),
      ...(await api.list('v1', 'PersistentVolume')),
      ...(await api.list('v1', 'PersistentVolumeClaim', namespace)),
      ...(await api.list('storage.k8s.io/v1', 'StorageClass')),
    ];
    const engine = engineOver(state);
    const found = [];
    for (const stored of await api.list('v1', 'Pod', namespace)) {
      for (const { reason } of await engine.drift(stored))
        found.push(`${stored.metadata.name}: ${reason.code}`);
    }
    return found;
  }

  beforeAll(async () => {
    plane = await ControlPlane.start({ scheduler: true, controllerManager: true });
    api = plane.api;
    for (const [name, address] of Object.entries(ADDRESSES)) {
      await plane.addNode(name, {
        metadata: { labels: { [ZONE]: name, [REGION]: 'west' } },
        status: { addresses: [{ type: 'InternalIP', address }] },
      });
    }
    for (const name of ['pins', 'deadlock', 'domains', 'recovery'])
      await plane.addNamespace(name, { [POLICY]: 'enabled' });
    for (const name of ['freed', 'rollout', 'domains-override'])
      await plane.addNamespace(name, { [POLICY]: 'override-spread' });
    await plane.addNamespace('stock');
    await plane.addNamespace('streaming', {
      [POLICY]: 'override-spread',
      'berth.dev/enrichment': 'enabled',
    });
    await api.create(storageClass('zonal', ['a', 'b', 'c']));
    await api.create(storageClass('narrow', ['a', 'b']));
    proxy = await ApiProxy.start(plane);
    deployment = await deployBerth(plane, {
      config: { volumeTopology: { classTopology: true } },
      server: proxy.server,
    });
  });
  afterEach(() => expect(deployment.refusals()).toEqual([]));
  afterAll(() => plane?.stop());

  test('a pod stuck between its spread and its disk is freed by override-spread alone', async () => {
    const returning = {};
    for (const namespace of ['stock', 'deadlock', 'freed']) {
      await occupy(namespace, ['a']);
      const object = await withDisk(namespace, 'returning', [inZones('a')], spreadOver(ZONE));
      returning[namespace] = await api.create(object);
    }
    expect(await nodeOf(returning.freed)).toBe('a');
    expect(returning.freed.metadata.annotations['berth.dev/spread-overridden']).toBe('true');
    for (const stuck of [returning.stock, returning.deadlock]) {
      await turnedDown(api, stuck, SPREAD_REFUSAL);
      expect(termsOf(stuck)).toBeUndefined();
    }
    expect(returning.deadlock.warnings).toEqual([
      expect.stringMatching(/hard-spread.*returning: zone in \(a\)/),
    ]);
  });

  test('old pods return to a zone that new replicas filled during a rollout', async () => {
    await occupy('rollout', ['a', 'a', 'b', 'b', 'c', 'c']);
    for (const name of ['old-0', 'old-1']) {
      const object = await withDisk('rollout', name, [inZones('a')], spreadOver(ZONE));
      expect(await nodeOf(await api.create(object))).toBe('a');
    }
  });

  test.each([
    ['domains', 'hard-spread'],
    ['domains-override', 'spread-unsafe'],
  ])('a pod with minDomains stays schedulable in %s', async (namespace, code) => {
    await occupy(namespace, ['a', 'b', 'b', 'c']);
    const spread = spreadOver(ZONE, { minDomains: 3 });
    const created = await api.create(await withDisk(namespace, 'back', [inZones('a')], spread));
    expect(created.warnings).toEqual([expect.stringContaining(code)]);
    expect(await nodeOf(created)).toBe('a');
  });

  test("the API server accepts terms that are extended and copied, and the pod runs in its disk's zone", async () => {
    const own = requiring(term(isIn('disk', 'none')), {
      matchFields: [{ key: 'metadata.name', operator: 'NotIn', values: ['a'] }],
    });
    const terms = [inZones('c'), term(isIn(REGION, 'east'))];
    const created = await api.create(await withDisk('pins', 'terms', terms, own));
    expect(termsOf(created)).toHaveLength(4);
    expect(await nodeOf(created)).toBe('c');
  });

  test('an ephemeral volume pins a pod that has no name yet to its class', async () => {
    const volumeClaimTemplate = { spec: { ...CLAIM_SPEC, storageClassName: 'narrow' } };
    const volumes = [{ name: 'scratch', ephemeral: { volumeClaimTemplate } }];
    const object = pod('pins', undefined, {
      metadata: { generateName: 'job-' },
      spec: { volumes },
    });
    expect(termsOf(await api.create(object, { dryRun: true }))).toEqual([inZones('a', 'b')]);
  });

  test('a pod with a missing claim is admitted with a warning, and holds up no other', async () => {
    const orphan = await api.create(pod('pins', 'orphan', { spec: mounting('absent') }));
    expect(orphan.warnings).toEqual([expect.stringContaining('claim absent does not exist')]);
    expect(termsOf(orphan)).toBeUndefined();
    expect(
      termsOf(await scheduled(api, await api.create(pod('pins', 'diskless')))),
    ).toBeUndefined();
  });

  test('a claim that was replaced behind the cache is pinned to where it is now', async () => {
    const object = await withDisk('pins', 'moved', [inZones('a')]);
    expect(termsOf(await api.create(object, { dryRun: true }))).toEqual([inZones('a')]);
    const release = proxy.holdWatches(/persistentvolume/);
    await replaceDisk('pins', 'moved', [inZones('b')]);
    expect(termsOf(await api.create(object).finally(release))).toEqual([inZones('b')]);
  });

  test('a pod follows its replaced local disk to another node, and a stale zone pin is drift', async () => {
    const gated = { schedulingGates: [{ name: 'example.com/hold' }] };
    const local = await api.create(
      await withDisk('recovery', 'local', [term(isIn(HOST, 'a'))], gated),
    );
    await api.create(await withDisk('recovery', 'zonal', [inZones('a')], gated));
    expect(await driftIn('recovery')).toEqual([]);
    await replaceDisk('recovery', 'local', [term(isIn(HOST, 'b'))]);
    await replaceDisk('recovery', 'zonal', [inZones('b')]);
    await api.patch(local, { spec: { schedulingGates: null } });
    expect(await nodeOf(local)).toBe('b');
    expect(await driftIn('recovery')).toEqual(['zonal: pin-stale']);
  });

  test("the Kafka example's brokers start with their address and rack, and return to their disks", async () => {
    const namespace = 'streaming';
    const storageClassName = 'zonal';
    await addDisk(api, { namespace, name: 'data-kafka-0', storageClassName }, [inZones('b')]);
    for (const zone of ['a', 'c'])
      await api.create(volume(`spare-${zone}`, [inZones(zone)], { spec: { storageClassName } }));
    const first = await watchBindings(plane, namespace);
    await plane.kubectl(['apply', '-f', join(ROOT, 'manifests/examples/workloads/kafka.yaml')]);
    await until('the brokers are scheduled', () => first.size === 3);

    for (const broker of first.values()) {
      expect(environmentOf(broker)).toMatchObject({
        KAFKA_ADVERTISED_LISTENERS: `PLAINTEXT://${ADDRESSES[broker.spec.nodeName]}:9092`,
        KAFKA_BROKER_RACK: broker.spec.nodeName,
      });
    }
    expect(termsOf(first.get('kafka-0'))).toEqual([inZones('b')]);
    expect(termsOf(first.get('kafka-1'))).toBeUndefined();
    expect(await driftIn(namespace)).toEqual([]);

    const { nodeName } = first.get('kafka-1').spec;
    await api.remove(pod(namespace, 'kafka-1'));
    const returned = await until('the broker is pinned on its return', async () => {
      const stored = await api.get(pod(namespace, 'kafka-1'));
      return stored && termsOf(stored) && stored;
    });
    expect(termsOf(returned)).toEqual([inZones(nodeName)]);
    expect(await nodeOf(returned)).toBe(nodeName);
    expect(await driftIn(namespace)).toEqual([]);
  });

  test('a webhook that gives pods without affinity a pool goes first, and both constraints hold', async () => {
    const pool = { key: REGION, operator: 'In', values: ['west'] };
    await plane.addNamespace('tenant', { [POLICY]: 'enabled', tenant: 'a' });
    await startWebhook(plane, {
      name: 'kyverno-resource-mutating-webhook-cfg',
      entry: { namespaceSelector: { matchLabels: { tenant: 'a' } } },
      mutate: (object) =>
        object.spec.affinity ? object : merged(object, { spec: requiring(term(pool)) }),
    });
    const created = await api.create(await withDisk('tenant', 'pooled', [inZones('b')]));
    expect(termsOf(created)).toEqual([term(pool, isIn(ZONE, 'b'))]);
  });

  test('a claim and its volume are confirmed at the same time', async () => {
    const object = await withDisk('pins', 'together', [inZones('a')]);
    const reads = () =>
      proxy.requests.filter(({ url }) => url.endsWith('/persistentvolumes/pins-together')).length;
    // The claim's lookup is never answered, so the volume's cannot be waiting for it.
    const held = [];
    proxy.intercept = ({ url }, response) => url.endsWith('claims/together') && held.push(response);
    const attempts = [];
    await until('the volume is read', () => {
      attempts.push(api.create(object, { dryRun: true }));
      return reads() > 0;
    });
    proxy.intercept = () => false;
    for (const response of held) response.destroy();
    await Promise.all(attempts);
    expect(held.length).toBeGreaterThan(0);
  });

  test('with Berth down a pod is admitted unpinned, and is drift while it waits', async () => {
    await deployment.berth.stop();
    const object = await withDisk('freed', 'missed', [inZones('a')], spreadOver(ZONE));
    await turnedDown(api, await api.create(object), SPREAD_REFUSAL);
    expect(await driftIn('freed')).toEqual(['missed: pin-missing']);
  });
});
