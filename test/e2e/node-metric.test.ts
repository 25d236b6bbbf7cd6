import { ApiProxy } from '../support/api-proxy.js';
import { ControlPlane } from '../support/control-plane.js';
import { deployBerth } from '../support/deployment.js';
import { ref } from '../support/kube-api.js';
import { MetricsApi } from '../support/metrics-api.js';
import { node } from '../support/objects.js';
import { describeLive } from '../support/tools.js';
import { eventually, inParallel, until } from '../support/wait.js';

const API_VERSION = 'slo.koordinator.sh/v1alpha1';
const STRATEGY = 'node.koordinator.sh/colocation-strategy';
const CONFIG_MAP = ref('v1', 'ConfigMap', 'slo', 'tuning');

const config = {
  // Off, so that their RBAC cannot make up for a gap in this feature's.
  enrichment: { enabled: false },
  volumeTopology: { enabled: false },
  leaderElection: { leaseSeconds: 6 },
  nodeMetric: {
    enabled: true,
    sampleIntervalSeconds: 1,
    configMap: CONFIG_MAP.metadata,
    policy: { reportIntervalSeconds: 45 },
  },
};

const nodeRef = (name) => ref('v1', 'Node', name);
const metricRef = (name) => ref(API_VERSION, 'NodeMetric', name);

/** The tests run in order: each starts from the state that the one before it leaves. */
describeLive('NodeMetrics on a real API server', ['helm'], () => {
  let plane, api, proxy, deployment, berth;

  const start = () => deployment.start({ server: proxy.server });
  const policyOf = async (name) => (await api.get(metricRef(name)))?.spec.metricCollectPolicy;
  const statusOf = async (name) => (await api.get(metricRef(name)))?.status;
  const namesOf = async (apiVersion, kind) =>
    (await api.list(apiVersion, kind)).map(({ metadata }) => metadata.name);
  const untilInterval = (name, seconds) =>
    eventually(async () => expect((await policyOf(name)).reportIntervalSeconds).toBe(seconds));
  const untilOneForEachNode = () =>
    eventually(async () =>
      expect(await namesOf(API_VERSION, 'NodeMetric')).toEqual(await namesOf('v1', 'Node')),
    );
  const untilWarned = (object, reason, text) =>
    eventually(async () =>
      expect(await api.eventsFor(object)).toContainEqual(
        expect.objectContaining({
          type: 'Warning',
          reason,
          message: expect.stringContaining(text),
        }),
      ),
    );
  const untilMetric = (name, value) =>
    eventually(async () => expect(await berth.metric(name)).toBe(value));
  const configure = (value) =>
    api.apply({ ...CONFIG_MAP, data: { 'colocation-config': JSON.stringify(value) } });
  const annotate = (name, strategy) =>
    api.patch(nodeRef(name), {
      metadata: { annotations: { [STRATEGY]: strategy && JSON.stringify(strategy) } },
    });
  const editInterval = (name, reportIntervalSeconds) =>
    api.patch(metricRef(name), { spec: { metricCollectPolicy: { reportIntervalSeconds } } });
  const reconciles = () => berth.metric('berth_reconciles_total', { queue: 'node-metric' });
  const writesSince = (mark) =>
    proxy.requests
      .slice(mark)
      .filter(({ method, url }) => method !== 'GET' && url.includes('/nodemetrics'));
  const logged = (text) => berth.logs().filter(({ msg }) => msg.includes(text));

  beforeAll(async () => {
    plane = await ControlPlane.start();
    api = plane.api;
    proxy = await ApiProxy.start(plane);
    await plane.addNamespace('tuning');
    await api.create(node('plain'));
    await api.create(node('gpu', { metadata: { labels: { pool: 'gpu' } } }));
    deployment = await deployBerth(plane, { config, start: false });
    berth = await start();
  });
  afterEach(() => expect(deployment.refusals()).toEqual([]));
  afterAll(() => plane?.stop());

  describe('the controller', () => {
    test('waits quietly for the CRD, then gives each node its own policy', async () => {
      await until('the CRD is missed', () => logged('has no NodeMetric').length > 0);
      expect(writesSince(0)).toEqual([]);
      await deployment.configure({ config, values: { nodeMetricCRD: { install: true } } });
      await untilOneForEachNode();
      expect(await policyOf('plain')).toEqual({
        aggregateDurationSeconds: 300,
        reportIntervalSeconds: 45,
        nodeAggregatePolicy: { durations: ['5m0s', '10m0s', '30m0s'] },
        nodeMemoryCollectPolicy: 'usageWithoutPageCache',
      });
    });

    test('restores a deleted NodeMetric', async () => {
      await api.remove(metricRef('plain'));
      await untilInterval('plain', 45);
    });

    test('reverts an edit to its own fields, and leaves all others alone', async () => {
      const status = { podsMetric: [{ namespace: 'shop', name: 'web' }] };
      const others = { metadata: { labels: { team: 'x' } }, spec: { laterField: 1 } };
      await api.patch(metricRef('gpu'), { status }, 'status');
      await api.patch(metricRef('gpu'), others);
      await editInterval('gpu', 7);
      await untilInterval('gpu', 45);
      expect(await api.get(metricRef('gpu'))).toMatchObject({ ...others, status });
    });

    test('follows the ConfigMap, its enable gate, and a node’s labels and annotation', async () => {
      const settings = {
        metricReportIntervalSeconds: 30,
        nodeConfigs: [
          { nodeSelector: { matchLabels: { pool: 'gpu' } }, metricReportIntervalSeconds: 20 },
        ],
      };
      await configure(settings);
      await untilInterval('gpu', 60);
      await configure({ ...settings, enable: true });
      await untilInterval('plain', 30);
      await untilInterval('gpu', 20);

      await api.patch(nodeRef('gpu'), { metadata: { labels: { pool: null } } });
      await untilInterval('gpu', 30);
      // A node of its own, because Berth would hold back a seventh write to one object for 10 s.
      await api.create(node('annotated'));
      await untilInterval('annotated', 30);
      await annotate('annotated', { metricReportIntervalSeconds: 10 });
      await untilInterval('annotated', 10);
    });

    test('ignores a bad annotation, and names the field in an Event on the node', async () => {
      await annotate('annotated', { metricReportIntervalSeconds: 0 });
      await untilInterval('annotated', 30);
      const annotated = nodeRef('annotated');
      await untilWarned(annotated, 'ColocationStrategyInvalid', 'metricReportIntervalSeconds');
      await api.remove(annotated);
      await untilOneForEachNode();
    });

    test('does no work for heartbeats', async () => {
      const before = await reconciles();
      for (let beat = 0; beat < 30; beat++) {
        const lastHeartbeatTime = new Date(Date.now() + beat * 1000).toISOString();
        const conditions = [{ type: 'Ready', status: 'True', lastHeartbeatTime }];
        await api.patch(nodeRef('plain'), { status: { conditions } }, 'status');
      }
      // Watches keep order, so once this node has been seen, so have the heartbeats.
      await api.create(node('marker'));
      await untilInterval('marker', 30);
      expect((await reconciles()) - before).toBeLessThan(5);
    });

    test('keeps enforcing the last good configuration, and names the bad field', async () => {
      await configure({ enable: true, metricMemoryCollectPolicy: 'usageWithoutPagecache' });
      await untilWarned(CONFIG_MAP, 'ColocationCfgUnmarshalFailed', 'metricMemoryCollectPolicy');
      await untilMetric('berth_node_metric_config_invalid', 1);
      await api.create(node('late'));
      await editInterval('plain', 7);
      await untilInterval('late', 30);
      await untilInterval('plain', 30);
    });

    test('still creates and deletes, and spares existing specs, if it starts on a bad one', async () => {
      await berth.stop();
      await api.remove(nodeRef('marker'));
      await api.create(node('later'));
      berth = await start();
      await untilOneForEachNode();
      expect((await policyOf('later')).reportIntervalSeconds).toBe(45);
      expect((await policyOf('plain')).reportIntervalSeconds).toBe(30);
    });

    test('reconciles every node when the ConfigMap is fixed, and again when it is deleted', async () => {
      const names = await namesOf('v1', 'Node');
      await configure({ enable: true, metricReportIntervalSeconds: 25 });
      for (const name of names) await untilInterval(name, 25);
      await untilMetric('berth_node_metric_config_invalid', 0);
      await api.remove(CONFIG_MAP);
      for (const name of names) await untilInterval(name, 45);
    });
  });

  describe('the reporter, with a double for metrics-server', () => {
    let double;

    const untilListed = async (times) => {
      const wanted = double.lists + times;
      await until(`the metrics API is read ${times} more times`, () => double.lists >= wanted);
    };

    test('says once that the metrics API is missing, and writes nothing', async () => {
      await untilMetric('berth_node_metric_api_failing', 1);
      // On a starved machine the lease or a request can time out, and it is then rightly said again.
      const said = logged('the metrics API is missing').length;
      const breaks = logged('stopped leading').length + logged('the metrics API is failing').length;
      expect(said).toBeGreaterThan(0);
      expect(said).toBeLessThanOrEqual(1 + breaks);
      expect(await statusOf('plain')).toBeUndefined();
    });

    test('writes the average and percentiles of exactly read samples, each counted once', async () => {
      await annotate('plain', {
        metricReportIntervalSeconds: 1,
        metricAggregateDurationSeconds: 15,
        metricAggregatePolicy: { durations: ['2m', '1h'] },
      });
      await untilInterval('plain', 1);
      // In order, the CPU is 100, 200 ... 900 and 5,000 millicores, and the memory 1 to 10 GiB.
      const first = Math.floor(Date.now() / 1000) * 1000 - 90_000;
      const series = [
        ['300000000n', '3145728Ki'],
        ['5', '10Gi'],
        ['100000u', '1073741824'],
        ['9e-1', '9216Mi'],
        ['200m', '2.147483648e9'],
        ['0.8', '8Gi'],
        ['400000000n', '4194304Ki'],
        ['7E-1', '7168Mi'],
        ['500000u', '5Gi'],
        ['600m', '6291456Ki'],
      ].map(([cpu, memory], index) => ({ name: 'plain', cpu, memory, at: first + index * 10_000 }));
      const answers = series.toSpliced(1, 0, series[1]);
      double = await MetricsApi.start(plane, () => [answers.shift() ?? series.at(-1)]);

      const usage = (cpu, memory) => ({ resources: { cpu, memory } });
      const updateTime = new Date(first + 90_000).toISOString().replace('.000', '');
      await until(
        'all is reported',
        async () => (await statusOf('plain'))?.updateTime === updateTime,
      );
      expect((await statusOf('plain')).nodeMetric).toEqual({
        nodeUsage: usage('550m', '5632Mi'),
        aggregatedNodeUsages: [
          {
            duration: '2m0s',
            usage: {
              avg: usage('950m', '5632Mi'),
              p50: usage('500m', '5Gi'),
              p90: usage('900m', '9Gi'),
              p95: usage('5', '10Gi'),
              p99: usage('5', '10Gi'),
            },
          },
          { duration: '1h0m0s' },
        ],
      });
      expect(await berth.metric('berth_node_metric_api_failing')).toBe(0);
    });

    test('shows the usage in kubectl get', async () => {
      const { stdout } = await plane.kubectl(['get', 'nodemetrics', 'plain']);
      expect(stdout).toMatch(/^NAME +CPU +MEMORY +UPDATED +AGE\nplain +550m +5632Mi /);
    });

    test('neither refreshes a sample that stands still, nor reports a stale one', async () => {
      const [standing] = double.samples();
      const stale = { name: 'late', cpu: '1', memory: '1Gi', at: Date.now() - 180_000 };
      double.samples = () => [standing, stale, { name: 'later', cpu: 'lots', memory: '1Gi' }];
      const mark = proxy.requests.length;
      await untilListed(3);
      expect(writesSince(mark)).toEqual([]);
      expect(await berth.metric('berth_node_metric_unsampled_nodes')).toBe(3);
    });

    test('writes each node at its own interval, and keeps the rest of its status', async () => {
      await annotate('gpu', { metricReportIntervalSeconds: 86_400_000 });
      await untilInterval('gpu', 86_400_000);
      const mark = proxy.requests.length;
      const writesTo = (name) => writesSince(mark).filter(({ url }) => url.includes(`/${name}/`));
      double.samples = () => ['plain', 'gpu'].map((name) => ({ name, cpu: '1', memory: '1Gi' }));
      await until('the quick node is written often', () => writesTo('plain').length >= 3);
      expect(writesTo('gpu')).toHaveLength(1);
      expect(await statusOf('gpu')).toMatchObject({
        nodeMetric: { nodeUsage: { resources: { cpu: '1', memory: '1Gi' } } },
        podsMetric: [{ name: 'web' }],
      });
    });

    test("leaves a status that Koordinator's agent writes, and takes over once that has expired", async () => {
      const writeAsAgent = (age) => {
        const updateTime = new Date(Date.now() - age).toISOString();
        const status = { updateTime, nodeMetric: { nodeUsage: { resources: { cpu: '7' } } } };
        return api.patch(metricRef('plain'), { status }, 'status');
      };
      const cpu = async () => (await statusOf('plain')).nodeMetric.nodeUsage.resources.cpu;
      // A report that was already on its way may land after the agent's first one.
      await writeAsAgent(0);
      await untilListed(1);
      await writeAsAgent(0);
      await untilListed(3);
      expect(await cpu()).toBe('7');
      await writeAsAgent(200_000);
      await until('Berth reports again', async () => (await cpu()) !== '7');
    });

    test('writes nothing while the metrics API fails, and resumes afterwards', async () => {
      double.failing = true;
      await untilMetric('berth_node_metric_api_failing', 1);
      await untilListed(1);
      const before = await statusOf('plain');
      await untilListed(2);
      expect(await statusOf('plain')).toEqual(before);
      expect(logged('the metrics API is failing').at(-1).error).toContain('no metrics to serve');

      double.failing = false;
      await eventually(async () => expect(await statusOf('plain')).not.toEqual(before));
      double.samples = () => [];
    });
  });

  describe('with 1,000 nodes', () => {
    const names = (prefix, count) => Array.from({ length: count }, (_, n) => `${prefix}-${n}`);

    test('gives each its NodeMetric', async () => {
      await inParallel(names('bulk', 1000), 16, (name) => api.create(node(name)));
      await untilOneForEachNode();
      expect(await namesOf(API_VERSION, 'NodeMetric')).toHaveLength(1004);
    });

    test('writes nothing when it restarts in a settled cluster', async () => {
      await berth.stop();
      const mark = proxy.requests.length;
      berth = await start();
      await until('every node is reconciled', async () => (await reconciles()) >= 1004);
      expect(writesSince(mark)).toEqual([]);
    });

    test('catches up on nodes added and removed during a change of leader', async () => {
      const successor = await start();
      expect(await successor.metric('berth_leader')).toBe(0);
      await berth.kill();
      await inParallel(names('bulk', 20), 8, (name) => api.remove(nodeRef(name)));
      await inParallel(names('fresh', 30), 8, (name) => api.create(node(name)));
      await untilOneForEachNode();
      const writes = (operation) =>
        successor.metric('berth_node_metric_writes_total', { operation });
      await eventually(async () =>
        expect([await writes('create'), await writes('delete')]).toEqual([30, 20]),
      );
    });
  });

  test("yields to a manager that wants another spec, and names Koordinator's", async () => {
    const lease = ref('coordination.k8s.io/v1', 'Lease', 'berth', 'berth');
    await api.create(node('contested'));
    await untilInterval('contested', 45);
    await eventually(async () => {
      await editInterval('contested', 7);
      expect((await api.get(lease)).metadata.annotations['berth.dev/health']).toMatch(
        /contested: backing off.*Koordinator's manager/,
      );
    });
    expect(writesSince(0).filter(({ url }) => url.endsWith('/contested')).length).toBeLessThan(10);
  });
});
