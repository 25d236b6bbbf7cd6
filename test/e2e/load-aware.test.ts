import { ControlPlane } from '../support/control-plane.js';
import { deployBerth } from '../support/deployment.js';
import { MetricsApi } from '../support/metrics-api.js';
import { loadedNode } from '../support/node-load.js';
import { pod } from '../support/objects.js';
import { describeLive } from '../support/tools.js';
import { eventually, inParallel, until } from '../support/wait.js';

// The last is too long to be a label value, so only a field requirement can name it.
const NODES = ['node-a', 'node-b', `node-c.${'long-'.repeat(12)}name.example`];
const values = {
  nodeMetricCRD: { install: true },
  // Off, so that their RBAC cannot make up for a gap in this feature's.
  config: { enrichment: { enabled: false }, volumeTopology: { enabled: false } },
};

const requesting = (cpu) => ({
  containers: [{ name: 'app', image: 'registry.example/app:1', resources: { requests: { cpu } } }],
});
const termsOf = ({ spec }) =>
  spec.affinity?.nodeAffinity?.preferredDuringSchedulingIgnoredDuringExecution ?? [];
const avoidedBy = (created) =>
  termsOf(created).flatMap(({ preference }) =>
    (preference.matchFields ?? []).flatMap((field) => field.values),
  );

/** The tests run in order: each starts from the state that the one before it leaves. */
describeLive('load-aware placement on the real scheduler', ['helm', 'kube-scheduler'], () => {
  let plane, api, deployment;

  const dryRun = (spec) => api.create(pod('steered', 'probe', { spec }), { dryRun: true });
  const untilAvoided = (names) =>
    eventually(async () => expect(avoidedBy(await dryRun())).toEqual(names));
  const untilGauges = (fresh, hot) =>
    eventually(async () => {
      expect(await deployment.berth.metric('berth_load_aware_fresh_nodes')).toBe(fresh);
      expect(await deployment.berth.metric('berth_load_aware_hot_nodes')).toBe(hot);
    });

  /** Resolves with the pods once they have nodes, and leaves the nodes empty again. */
  async function schedule(namespace, count, cpu) {
    for (let index = 0; index < count; index++)
      await api.create(pod(namespace, `pod-${index}`, { spec: requesting(cpu) }));
    const pods = await until('the pods are scheduled', async () => {
      const all = await api.list('v1', 'Pod', namespace);
      return all.every(({ spec }) => spec.nodeName) && all;
    });
    await inParallel(pods, 8, (each) => api.remove(each));
    return pods;
  }

  const countOn = (name, pods) => pods.filter(({ spec }) => spec.nodeName === name).length;

  beforeAll(async () => {
    plane = await ControlPlane.start({ scheduler: true });
    api = plane.api;
    for (const name of NODES) {
      const { status } = loadedNode(name, { at: 0 })[0];
      const labels = { 'kubernetes.io/hostname': name.slice(0, 6) };
      const { allocatable } = status;
      await plane.addNode(name, {
        metadata: { labels },
        status: { allocatable, capacity: allocatable },
      });
    }
    await plane.addNamespace('steered', { 'berth.dev/load-aware': 'enabled' });
    await plane.addNamespace('unsteered');
    const policy = { reportIntervalSeconds: 1, aggregateDurationSeconds: 1 };
    deployment = await deployBerth(plane, {
      values,
      config: {
        nodeMetric: { enabled: true, sampleIntervalSeconds: 1, policy },
        loadAware: { enabled: true },
      },
    });
  });
  afterEach(() => expect(deployment.refusals()).toEqual([]));
  afterAll(() => plane?.stop());

  describe('with usage from Berth’s reporter and a double for metrics-server', () => {
    let busy = ['node-b'];

    test('admits a pod unchanged, with a warning, while there is no data', async () => {
      const created = await dryRun();
      expect(created.spec.affinity).toBeUndefined();
      expect(created.warnings).toEqual([expect.stringContaining('no-fresh-metrics')]);
      await eventually(async () =>
        expect((await deployment.berth.probe('/metrics')).text).toContain(
          '\nberth_load_aware_fresh_nodes 0\n',
        ),
      );
    });

    test('puts at most 1 of 30 pods on a node at 90% CPU, which otherwise gets a third', async () => {
      await MetricsApi.start(plane, () =>
        NODES.map((name) => ({ name, cpu: busy.includes(name) ? '9' : '1', memory: '10Gi' })),
      );
      await untilGauges(3, 1);
      const unsteered = countOn('node-b', await schedule('unsteered', 30, '100m'));
      const steered = countOn('node-b', await schedule('steered', 30, '100m'));
      expect(Math.abs(unsteered - 10)).toBeLessThanOrEqual(3);
      expect(steered).toBeLessThanOrEqual(1);
    });

    test('still schedules a pod that fits only on the hot node', async () => {
      const pods = await schedule('steered', 3, '6');
      const last = pods.find(({ metadata }) => metadata.name === 'pod-2');
      expect(avoidedBy(last)).toEqual(['node-b']);
      expect(last.spec.nodeName).toBe('node-b');
    });

    test('keeps the user’s terms, and adds no second one to a pod that comes round again', async () => {
      const own = {
        weight: 7,
        preference: { matchExpressions: [{ key: 'a', operator: 'Exists' }] },
      };
      const nodeAffinity = { preferredDuringSchedulingIgnoredDuringExecution: [own] };
      const first = await dryRun({ affinity: { nodeAffinity } });
      expect(termsOf(first)).toEqual([own, expect.objectContaining({ weight: 100 })]);
      expect((await dryRun({ affinity: first.spec.affinity })).spec.affinity).toEqual(
        first.spec.affinity,
      );
    });

    test('leaves a pre-assigned pod alone', async () => {
      expect((await dryRun({ nodeName: 'node-b' })).spec.affinity).toBeUndefined();
    });

    test('has its term accepted, and the pod scheduled, when all three nodes are hot', async () => {
      busy = NODES;
      await untilGauges(3, 3);
      const [scheduled] = await schedule('steered', 1, '100m');
      expect(avoidedBy(scheduled)).toEqual(NODES);
    });
  });

  describe('with usage written as Koordinator’s agent would', () => {
    const metricOf = (name, load) => loadedNode(name, { at: Date.now(), ...load })[1];
    const report = (name, load) => {
      const metric = metricOf(name, load);
      return api.patch(metric, { status: metric.status }, 'status');
    };

    beforeAll(async () => {
      await deployment.berth.stop();
      await deployment.configure({ values, config: { loadAware: { enabled: true } } });
      await report('node-a', { cpu: 10 });
      await report('node-b', { memory: 97 });
      await api.remove(metricOf(NODES[2]));
      await deployment.start();
    });

    test('avoids a node short of memory, and not one that has no NodeMetric', async () => {
      await untilGauges(2, 1);
      await untilAvoided(['node-b']);
    });

    test('keeps avoiding a node that dips just below the threshold', async () => {
      await report('node-b', { memory: 93 });
      // Watches keep order, so once this report shows, the one above has been seen.
      await report('node-a', { cpu: 70 });
      await untilAvoided(['node-a', 'node-b']);
      await report('node-b', { memory: 90 });
      await untilAvoided(['node-a']);
    });

    test('follows a change in what a node can allocate', async () => {
      const [node] = loadedNode('node-a', { at: 0 });
      await api.patch(node, { status: { allocatable: { cpu: '20' } } }, 'status');
      await untilGauges(2, 0);
    });

    test('stops avoiding a node when its usage turns 180 s old, with no event to say so', async () => {
      await report('node-a', { at: Date.now() - 200_000 });
      await report('node-b', { cpu: 90, at: Date.now() - 175_000 });
      await untilAvoided(['node-b']);
      await untilGauges(0, 0);
      expect((await dryRun()).warnings).toEqual([expect.stringContaining('no-fresh-metrics')]);
    });
  });
});
