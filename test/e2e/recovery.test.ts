import { readFileSync, writeFileSync } from 'node:fs';
import { ApiProxy } from '../support/api-proxy.js';
import { startBerth } from '../support/berth.js';
import { ControlPlane } from '../support/control-plane.js';
import { Forwarder } from '../support/forwarder.js';
import { ref } from '../support/kube-api.js';
import { pod, review, slice, SLICE_CRD, sliceKeys } from '../support/objects.js';
import { describeLive } from '../support/tools.js';
import { eventually, until } from '../support/wait.js';

const ON_SLICE = { 'kubeslice.io/slice': 'red' };
const CONFIG = {
  watchTimeoutSeconds: 2,
  limits: { maxConcurrentLookups: 4, maxQueuedLookups: 8 },
  enrichment: { enabled: false },
  volumeTopology: { enabled: false },
};
const RBAC = 'rbac.authorization.k8s.io';
const ACCOUNT = ref('v1', 'ServiceAccount', 'berth', 'default');
const ROLE = {
  ...ref(`${RBAC}/v1`, 'ClusterRole', 'reader'),
  rules: [
    { apiGroups: ['*'], resources: ['namespaces', 'slices'], verbs: ['get', 'list', 'watch'] },
  ],
};
const BINDING = {
  ...ref(`${RBAC}/v1`, 'ClusterRoleBinding', 'reader'),
  roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: 'reader' },
  subjects: [{ kind: 'ServiceAccount', ...ACCOUNT.metadata }],
};

/** The tests run in order: each starts from the state that the one before it leaves. */
describeLive('when the API server misbehaves', [], () => {
  let plane, proxy, network, berth, tokenFile;
  let changes = 0;

  const admit = (namespace, query = '') =>
    berth.review(review(pod(namespace, 'web')), `/mutate/slice${query}`);
  const cached = (source) => berth.metric('berth_cached_objects', { source });
  const healthy = () => berth.metric('berth_watch_healthy');
  const isLookup = ({ url }) => !url.includes('?');

  /** A new namespace reaches the cache by its watch, and a warm injection needs no lookup. */
  async function expectCachesToFollow() {
    await plane.addNamespace(`change-${changes++}`);
    const { length } = await plane.api.list('v1', 'Namespace');
    await eventually(async () => {
      expect([await cached('namespaces'), await healthy()]).toEqual([length, 2]);
      const lookups = await berth.metric('berth_lookups_total');
      expect((await admit('shop')).object.metadata).toMatchObject(sliceKeys('red'));
      expect(await berth.metric('berth_lookups_total')).toBe(lookups);
    });
  }

  beforeAll(async () => {
    plane = await ControlPlane.start();
    for (const object of [ACCOUNT, ROLE, BINDING]) await plane.api.create(object);
    await plane.addNamespace('kubeslice-system');
    await plane.addNamespace('shop', ON_SLICE);
    proxy = await ApiProxy.start(plane);
    network = await Forwarder.start();
    network.endpoints.add({ host: '127.0.0.1', port: new URL(proxy.server).port });
    plane.defer(() => network.close());
    tokenFile = plane.scratch.write('token', await plane.tokenFor('default', 'berth'));

    proxy.intercept = (_request, response) => ApiProxy.refuse(response, 503);
    berth = await startBerth({
      config: CONFIG,
      kubeconfig: plane.kubeconfigFor({ tokenFile }, `https://127.0.0.1:${network.port}`),
      ready: false,
    });
    plane.defer(() => berth.kill());
  });
  afterEach(() => (proxy.intercept = () => false));
  afterAll(() => plane?.stop());

  test('until the first list, Berth is alive, is not ready, and does not guess', async () => {
    expect((await berth.probe('/healthz')).status).toBe(200);
    expect(await berth.probe('/readyz')).toMatchObject({
      status: 503,
      text: 'not ready: namespaces, slices\n',
    });
    await expect(admit('shop')).rejects.toMatchObject({ status: 503 });
  });

  test('a missing CRD is one log line and a warning, and is picked up when it arrives', async () => {
    await berth.ready();
    expect((await admit('shop')).warnings).toEqual([expect.stringContaining('slice-not-found')]);
    const attempts = () => proxy.requests.filter(({ url }) => url.includes('/slices?limit')).length;
    const before = attempts();
    await until('Berth has looked again', () => attempts() > before);

    await plane.addCrd(SLICE_CRD);
    await plane.api.createWithStatus(slice('red', ['shop']));
    expect((await admit('shop')).object.metadata).toMatchObject(sliceKeys('red'));
    await expectCachesToFollow();
    expect(
      berth.logs().filter(({ msg }) => msg.includes('this cluster has no Slice')),
    ).toHaveLength(1);
  });

  test('after 410 Gone it lists again, in pages, and forgets what was deleted meanwhile', async () => {
    const doomed = await plane.api.createWithStatus(slice('doomed', []));
    await eventually(async () => expect(await cached('slices')).toBe(2));
    const release = proxy.holdWatches();
    await plane.api.remove(doomed);
    await Promise.all(
      Array.from({ length: 260 }, (_, index) =>
        plane.api.create(ref('v1', 'Namespace', `many-${index}`)),
      ),
    );

    const expired = new Set();
    proxy.intercept = ({ url }, response) => {
      const [path] = url.split('?');
      if (!url.includes('watch=true') || expired.has(path)) return false;
      expired.add(path);
      response.end(
        `${JSON.stringify({ type: 'ERROR', object: { kind: 'Status', code: 410, message: 'too old resource version' } })}\n`,
      );
      return true;
    };
    proxy.cutWatches();
    await eventually(async () => expect(await cached('slices')).toBe(1));
    release();
    await expectCachesToFollow();
    expect(proxy.requests.some(({ url }) => url.includes('continue='))).toBe(true);
  });

  test('a 404 for a built-in kind is a fault, and does not empty its cache', async () => {
    const before = await cached('namespaces');
    let lists = 0;
    proxy.intercept = ({ url }, response) => {
      if (url.startsWith('/api/v1/namespaces?limit')) lists++;
      return url.startsWith('/api/v1/namespaces?') && ApiProxy.refuse(response, 404);
    };
    await until('two lists are refused', () => lists >= 2);
    expect([await cached('namespaces'), await healthy()]).toEqual([before, 1]);
    proxy.intercept = () => false;
    await expectCachesToFollow();
  });

  test('silently stalled connections are noticed and replaced', async () => {
    network.stall();
    await until('the stall is noticed', () =>
      berth.logs().some(({ error }) => error?.includes('no answer within')),
    );
    await expectCachesToFollow();
  });

  test('a rotated token is read when the old one is refused', async () => {
    const old = await plane.api.get(ACCOUNT);
    const stale = `Bearer ${readFileSync(tokenFile, 'utf8')}`;
    await plane.api.remove(old);
    await plane.api.create(ACCOUNT);
    writeFileSync(tokenFile, await plane.tokenFor('default', 'berth'));
    const used = [];
    proxy.intercept = ({ headers }) => void used.push(headers.authorization);
    await until('the new token is in use', () => used.some((header) => header !== stale));
    await expectCachesToFollow();
  });

  test('when it hangs, a warm review is answered and a cold one fails before its deadline', async () => {
    proxy.intercept = isLookup;
    const cold = admit('unknown', '?timeout=2s').catch((error) => error);
    expect((await admit('shop')).patch).not.toEqual([]);
    expect(await cold).toMatchObject({
      status: 503,
      message: expect.stringContaining('did not answer in time'),
    });
  });

  test('a burst of misses keeps to the limits on lookups, and the excess is refused without waiting', async () => {
    const held = [];
    proxy.intercept = ({ url }, response) => /\/miss-\d+$/.test(url) && held.push(response);
    const outcomes = [];
    const burst = Array.from({ length: 30 }, (_, index) =>
      admit(`miss-${index}`, '?timeout=30s')
        .catch((error) => error)
        .then((outcome) => outcomes.push(outcome)),
    );
    await until('the excess is refused', () => outcomes.length === 30 - 4 - 8);
    expect(outcomes.map(({ message }) => message)).toEqual(
      Array(18).fill(expect.stringMatching(/^503 .*too many lookups/)),
    );
    // Not `expect(held)`: printing a response takes Jest seconds, in which the lookups would time out.
    await eventually(() => expect(held.length).toBe(4));

    proxy.intercept = () => false;
    for (const response of held) ApiProxy.refuse(response, 404);
    await Promise.all(burst);
    expect(outcomes.filter(({ allowed }) => allowed)).toHaveLength(12);
  });

  test('429 is a 5xx, and Retry-After is honoured by lookups and watches', async () => {
    const watches = [];
    proxy.intercept = (request, response) => {
      if (request.url.startsWith('/api/v1/namespaces?')) watches.push(performance.now());
      return ApiProxy.refuse(response, 429, { 'retry-after': '3' });
    };
    await expect(admit('unknown')).rejects.toThrow(/^503 .*429/);
    await expect(admit('unknown', '?timeout=1s')).rejects.toThrow('asked Berth to slow down');
    await until('the watch has been retried', () => watches.length >= 2);
    expect(watches[1] - watches[0]).toBeGreaterThan(2900);
    proxy.intercept = () => false;
    await expectCachesToFollow();
  });

  test('a withdrawn permission shows in the metric, and gives errors in place of stale answers', async () => {
    await plane.api.remove(BINDING);
    await eventually(async () => expect(await healthy()).toBe(0));
    await expect(admit('shop')).rejects.toThrow(/^503 .*forbidden/);
    await plane.api.create(BINDING);
    await expectCachesToFollow();
  });

  test('when it is killed, Berth stays up, and follows it again after the restart', async () => {
    await plane.apiServer.kill();
    await eventually(async () => expect(await healthy()).toBe(0));
    await expect(admit('shop')).rejects.toMatchObject({ status: 503 });
    expect((await berth.probe('/readyz')).status).toBe(200);
    await plane.startApiServer();
    await expectCachesToFollow();
  });

  test('it shuts down cleanly even while the API server hangs', async () => {
    proxy.intercept = () => true;
    expect(await berth.stop()).toBe(0);
  });
});
