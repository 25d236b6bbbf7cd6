import { runBerth } from '../support/berth.js';
import { ControlPlane } from '../support/control-plane.js';
import { deployBerth } from '../support/deployment.js';
import { MetricsApi } from '../support/metrics-api.js';
import { loadedNode } from '../support/node-load.js';
import { crd, pod, workload } from '../support/objects.js';
import { HOST, isIn, spreadOver, term, ZONE } from '../support/storage.js';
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

const preferring = (...zones) => ({
  affinity: {
    nodeAffinity: {
      preferredDuringSchedulingIgnoredDuringExecution: [
        { weight: 1, preference: term(isIn(ZONE, ...zones)) },
      ],
    },
  },
});
const SOFT_SPREAD = spreadOver(ZONE, { whenUnsatisfiable: 'ScheduleAnyway' });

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
  async function schedule(namespace, count, cpu, spec = {}) {
    for (let index = 0; index < count; index++)
      await api.create(
        pod(namespace, `pod-${index}`, {
          metadata: { labels: { app: 'db' } },
          spec: { ...requesting(cpu), ...spec },
        }),
      );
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
      const labels = { [HOST]: name.slice(0, 6), [ZONE]: name.slice(5, 6) };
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
    let cores = ['1', '9', '1'];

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
        NODES.map((name, index) => ({ name, cpu: cores[index], memory: '10Gi' })),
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

    test('keeps a soft zone spread, although one zone has only the hot node', async () => {
      const pods = await schedule('steered', 12, '100m', SOFT_SPREAD);
      expect(avoidedBy(pods[0])).toEqual(['node-b']);
      expect(NODES.map((name) => countOn(name, pods))).toEqual([4, 4, 4]);
    });

    test('obeys the pod’s own lightest preference, even for the hot node', async () => {
      const nodesFor = async (...zones) =>
        (await schedule('steered', 4, '100m', preferring(...zones))).map(
          ({ spec }) => spec.nodeName,
        );
      expect(new Set(await nodesFor('b'))).toEqual(new Set(['node-b']));
      expect(termsOf(await dryRun(preferring('a', 'b')))).toEqual(
        termsOf({ spec: preferring('a', 'b') }),
      );
    });

    test('adds no more to a pod that comes round again', async () => {
      const first = await dryRun();
      expect(avoidedBy(first)).toEqual(['node-b']);
      expect((await dryRun({ affinity: first.spec.affinity })).spec.affinity).toEqual(
        first.spec.affinity,
      );
    });

    test('leaves a pre-assigned pod alone', async () => {
      expect((await dryRun({ nodeName: 'node-b' })).spec.affinity).toBeUndefined();
    });

    test('names a node whose name is too long for a label', async () => {
      cores = ['1', '1', '9'];
      await untilAvoided([NODES[2]]);
    });

    test('spreads replicas as the stock scheduler does over nodes at 66%, 66% and 64%', async () => {
      cores = ['6600m', '6600m', '6400m'];
      await untilAvoided([]);
      await eventually(async () =>
        expect(await deployment.berth.metric('berth_load_aware_hot_nodes')).toBeGreaterThanOrEqual(
          2,
        ),
      );
      const pods = await schedule('steered', 9, '100m', SOFT_SPREAD);
      expect(pods.flatMap(termsOf)).toEqual([]);
      expect(NODES.map((name) => countOn(name, pods))).toEqual([3, 3, 3]);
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

    test('avoids a node short of memory, and one that has no NodeMetric', async () => {
      await untilGauges(2, 1);
      await untilAvoided(['node-b', NODES[2]]);
    });

    test('keeps a node hot that dips just below the threshold', async () => {
      await report('node-b', { memory: 93 });
      // Watches keep order, so once this report shows, the one above has been seen.
      await report('node-a', { cpu: 70 });
      await untilGauges(2, 2);
      await report('node-b', { memory: 90 });
      await untilGauges(2, 1);
    });

    test('follows a change in what a node can allocate', async () => {
      const [node] = loadedNode('node-a', { at: 0 });
      await api.patch(node, { status: { allocatable: { cpu: '20' } } }, 'status');
      await untilGauges(2, 0);
    });

    test('stops avoiding a node when its usage turns 180 s old, with no event to say so', async () => {
      const at = Date.now() - 176_000;
      await report('node-a', { at });
      await report('node-b', { cpu: 90, at });
      await untilAvoided(['node-b', NODES[2]]);
      await untilGauges(0, 0);
      expect((await dryRun()).warnings).toEqual([expect.stringContaining('no-fresh-metrics')]);
    });

    test('avoids the hot node of the pod’s own pool, beside ten hotter ones that it cannot run on', async () => {
      const others = Array.from({ length: 10 }, (_, index) => `gpu-${index}`);
      await inParallel(others, 5, async (name) => {
        await plane.addNode(name, { spec: { taints: [{ key: 'gpu', effect: 'NoSchedule' }] } });
        await api.createWithStatus(metricOf(name, { cpu: 79 }));
      });
      await api.createWithStatus(metricOf(NODES[2], { cpu: 10 }));
      await report('node-a', { cpu: 10 });
      await report('node-b', { cpu: 80 });
      await untilGauges(13, 11);
      await untilAvoided(['node-b']);
      expect(countOn('node-b', await schedule('steered', 6, '100m'))).toBe(0);
    });

    test('check proves that pods are steered, and fails beside a Karpenter that would ignore them', async () => {
      await plane.addCrd(
        crd({ group: 'karpenter.sh', version: 'v1', kind: 'NodePool', plural: 'nodepools' }),
      );
      const labels = {
        'app.kubernetes.io/name': 'karpenter',
        'app.kubernetes.io/version': '1.4.0',
      };
      await api.create(workload('Deployment', 'unsteered', 'karpenter', { metadata: { labels } }));
      const { stdout } = await runBerth(['check', '--kubeconfig', plane.kubeconfig]);
      expect(stdout).toMatch(
        /^failed +karpenter: Deployment unsteered\/karpenter is Karpenter 1\.4/m,
      );
      expect(stdout).toMatch(/^ok +path\/load-aware: .*avoids-hot-nodes/m);
    });
  });
});
