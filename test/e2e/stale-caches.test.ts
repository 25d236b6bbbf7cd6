import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { parseQuantity, toUnits } from '../../src/kube/quantity.js';
import { peakMemory } from '../bench/servers.js';
import { ApiProxy } from '../support/api-proxy.js';
import { runBerth } from '../support/berth.js';
import { CHART } from '../support/chart.js';
import { ControlPlane } from '../support/control-plane.js';
import { deployBerth } from '../support/deployment.js';
import { ref } from '../support/kube-api.js';
import { pod, review } from '../support/objects.js';
import { describeLive } from '../support/tools.js';
import { eventually, inParallel, until } from '../support/wait.js';

const SLICE = 'kubeslice.io/slice';
const slices = ['red', 'blue'].map((name) => ({ name, namespaces: ['shop'] }));
const range = (length) => [...Array(length).keys()];

/** The tests run in order: each starts from the state that the one before it leaves. */
describeLive('caches and lists on a bad day', ['linux', 'helm', 'etcdctl'], () => {
  let plane, proxy, deployment, berth;

  const moveTo = (name) => plane.addNamespace('shop', { [SLICE]: name });
  const sliceNow = async () =>
    (await berth.review(review(pod('shop', 'web')), '/mutate/slice')).object.metadata.labels[SLICE];
  const isHealthy = () => berth.metric('berth_watch_healthy', { source: 'namespaces' });
  const isNamespaceWatch = (url) => url.startsWith('/api/v1/namespaces?watch');
  const drift = (server = proxy.server) =>
    runBerth([
      'drift',
      '-A',
      '-o',
      'json',
      '--kubeconfig',
      plane.kubeconfigFor({ token: plane.token }, server),
    ]);
  async function restart(config, server = proxy.server) {
    await berth?.kill();
    await deployment.configure({ config: { slice: { slices }, ...config } });
    berth = await deployment.start({ server });
  }

  beforeAll(async () => {
    plane = await ControlPlane.start();
    proxy = await ApiProxy.start(plane);
    await moveTo('red');
    deployment = await deployBerth(plane, { config: { slice: { slices } }, start: false });
  });
  afterEach(() => (proxy.intercept = () => false));
  afterAll(() => plane?.stop());

  /** `meanwhile` runs after the restore. `frozen` keeps Berth from seeing that the API server was away. */
  async function expectToFollowRestore({ frozen, meanwhile = async () => {} }) {
    await moveTo('red');
    const snapshot = await plane.snapshotEtcd();
    await inParallel(range(40), 4, (index) =>
      plane.api.create(ref('v1', 'ConfigMap', `lost-${index}`, 'default')),
    );
    await moveTo('blue');
    await until('Berth has seen the move', async () => (await sliceNow()) === 'blue');
    if (frozen) berth.signal('SIGSTOP');
    await plane.restoreEtcd(snapshot);
    await meanwhile();
    berth.signal('SIGCONT');
    await until(
      'Berth trusts its cache again',
      async () => (await isHealthy()) && (await sliceNow()) === 'red',
    );
    const lookups = await berth.metric('berth_lookups_total');
    expect([await sliceNow(), await berth.metric('berth_lookups_total')]).toEqual(['red', lookups]);
  }

  test('after an etcd restore that it slept through, the version that went back gives it away', async () => {
    await restart({}, plane.server);
    await expectToFollowRestore({ frozen: true });
    await until('the cause is logged', () =>
      berth.logs().some(({ error }) => error?.includes('resourceVersion went back')),
    );
  });

  test('after an etcd restore it lists again, even if the versions have passed its own by then', async () => {
    const meanwhile = () =>
      inParallel(range(100), 8, (index) =>
        plane.api.create(ref('v1', 'ConfigMap', `new-${index}`, 'default')),
      );
    await expectToFollowRestore({ frozen: false, meanwhile });
  });

  test('a watch whose events are held back is not healthy, however often it is reopened', async () => {
    await restart({ watchTimeoutSeconds: 2 });
    const release = proxy.holdWatches(/namespaces\?/);
    await until('the stall is noticed', async () => !(await isHealthy()));
    const watches = () => proxy.requests.filter(({ url }) => isNamespaceWatch(url)).length;
    for (const name of ['blue', 'red']) {
      const before = watches();
      await until('the watch is reopened', () => watches() > before);
      await moveTo(name);
      expect([await sliceNow(), await isHealthy()]).toEqual([name, 0]);
    }
    release();
    await until('it is healthy again', isHealthy);
  });

  test('a watch that ends on time and has lost its events is found out by a list', async () => {
    await restart({ watchTimeoutSeconds: 2 });
    const open = [];
    proxy.intercept = ({ url }, response) => {
      if (!isNamespaceWatch(url)) return false;
      response.writeHead(200).flushHeaders();
      return open.push(setTimeout(() => response.end(), 1500));
    };
    await until('only an empty watch is open', () => open.length > 0);
    await moveTo('blue');
    await until('it is found out', () =>
      berth.logs().some(({ error }) => error?.includes('stopped advancing')),
    );
    expect(await sliceNow()).toBe('blue');
    await moveTo('red');
  });

  test('a replica whose rights are withdrawn goes unready with the reason, and returns with them', async () => {
    proxy.intercept = (_request, response) => ApiProxy.refuse(response, 403);
    proxy.cutWatches();
    await until('the watch is broken', async () => !(await isHealthy()));
    expect((await berth.probe('/readyz')).status).toBe(200);
    await eventually(async () =>
      expect((await berth.probe('/readyz')).text).toMatch(/^not ready: API server \(.*403/),
    );
    proxy.intercept = () => false;
    await berth.ready();
  });

  describe('with many pages to list', () => {
    beforeAll(async () => {
      await berth.kill();
      await plane.addNamespace('crowd');
      await inParallel(range(500), 8, (index) => plane.api.create(pod('crowd', `p${index}`)));
    });

    test('a page that draws a 429 is asked for again, and the list does not start over', async () => {
      const pages = [];
      proxy.intercept = ({ url }, response) =>
        url.startsWith('/api/v1/pods?') &&
        pages.push(url) % 3 === 0 &&
        ApiProxy.refuse(response, 429, { 'retry-after': '1' });
      const { status, stdout } = await drift();
      expect([status, JSON.parse(stdout).checked]).toEqual([0, 500]);
      expect(pages.filter((url) => !url.includes('continue='))).toHaveLength(1);
    });

    test('after an expired continue token, drift still sees every pod once', async () => {
      let pages = 0;
      proxy.intercept = ({ url }, response) =>
        url.startsWith('/api/v1/pods?') && ++pages === 3 && ApiProxy.refuse(response, 410);
      expect(JSON.parse((await drift()).stdout).checked).toBe(500);
    });

    test('a server URL with a wrong path is a failure, and not a clean cluster', async () => {
      expect(await drift(`${plane.server}/wrong`)).toMatchObject({
        status: 3,
        stderr: expect.stringContaining('404'),
      });
    });
  });

  test("pods of several megabytes each are listed within the chart's memory limit", async () => {
    // Go escapes each of these as six bytes.
    const containers = [
      { name: 'app', image: 'app', env: [{ name: 'A', value: '<>'.repeat(500_000) }] },
    ];
    const labels = { 'enrichment.zncdata.dev/enable': 'true' };
    await inParallel(range(60), 2, (index) =>
      plane.api.create(
        pod('crowd', `large-${index}`, { metadata: { labels }, spec: { containers } }),
      ),
    );
    await restart({}, plane.server);
    await until(
      'all are cached',
      async () =>
        (await berth.metric('berth_cached_objects', { source: 'enrichment-zncdata-pods' })) === 60,
      { timeoutMs: 120_000 },
    );
    const { memory } = parse(readFileSync(`${CHART}/values.yaml`, 'utf8')).resources.limits;
    expect(peakMemory(berth) * 1e6).toBeLessThan(toUnits(parseQuantity(memory)) / 2);
  });
});
