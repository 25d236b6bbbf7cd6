import https from 'node:https';
import { ApiProxy } from '../support/api-proxy.js';
import { ControlPlane } from '../support/control-plane.js';
import { deployBerth } from '../support/deployment.js';
import { pod, review, slice, SLICE_CRD, sliceKeys } from '../support/objects.js';
import { addDisk, inZones, isIn, mounting, requiring, term, ZONE } from '../support/storage.js';
import { describeLive } from '../support/tools.js';
import { until } from '../support/wait.js';

const OPTED_IN = { 'kubeslice.io/slice': 'red', 'berth.dev/volume-topology': 'enabled' };
const VOLUMES = '/mutate/volume-topology';
const range = (length, item) => Array.from({ length }, (_, index) => item(index));
const codeOf = ({ auditAnnotations }) => auditAnnotations['volume-topology-skipped'];

describeLive('one careless tenant', ['helm'], () => {
  let plane, api, proxy, deployment, berth;
  const members = ['tenant', 'shop'];

  const withClaims = (namespace, name, count) =>
    pod(namespace, name, { spec: mounting(...range(count, (index) => `${name}-${index}`)) });
  const interceptClaimsOf = (namespace, action) => {
    proxy.intercept = ({ url }, response) =>
      url.includes(`/namespaces/${namespace}/persistentvolumeclaims/`) && action(response);
  };

  /** The watches are held, so Berth can place a new namespace only by lookups of its own. */
  async function joinNewNamespace() {
    const name = `new-${members.length}`;
    members.push(name);
    await api.patch(slice('red', []), slice('red', members), 'status');
    await plane.addNamespace(name, OPTED_IN);
    return name;
  }

  async function expectOthersServed() {
    const joined = await api.create(pod(await joinNewNamespace(), 'web'), { dryRun: true });
    expect(joined.metadata).toMatchObject(sliceKeys('red'));
    const pinned = await berth.review(
      review(pod('shop', 'db', { spec: mounting('data') })),
      VOLUMES,
    );
    expect(pinned.auditAnnotations).toEqual({ 'volume-topology-patched': 'pinned' });
  }

  beforeAll(async () => {
    plane = await ControlPlane.start();
    api = plane.api;
    await plane.addCrd(SLICE_CRD);
    await plane.addNamespace('kubeslice-system');
    await api.createWithStatus(slice('red', members));
    for (const namespace of members) {
      await plane.addNamespace(namespace, OPTED_IN);
      await addDisk(api, { namespace, name: 'data' }, [inZones('a')]);
    }
    proxy = await ApiProxy.start(plane);
    deployment = await deployBerth(plane, { server: proxy.server });
    berth = deployment.berth;
    await until(
      'every cache has loaded',
      async () => !/^berth_watch_healthy.* 0$/m.test((await berth.probe('/metrics')).text),
    );
    proxy.holdWatches(/namespaces\?|slices\?/);
  });
  afterEach(() => (proxy.intercept = () => false));
  afterAll(() => plane?.stop());

  test('a pod with hundreds of claims is skipped with a reason, and costs no lookup', async () => {
    const lookups = await berth.metric('berth_lookups_total');
    const created = await api.create(withClaims('tenant', 'many', 300), { dryRun: true });
    expect(created.metadata).toMatchObject(sliceKeys('red'));
    expect(created.warnings.join()).toContain('(over-budget): Not pinned: the pod has 300 claims');
    expect(await berth.metric('berth_lookups_total')).toBe(lookups);
  });

  test('lookups that fill its queue skip its own pods, and nobody else waits for them', async () => {
    const hanging = [];
    interceptClaimsOf('tenant', (response) => hanging.push(response));
    const flood = range(30, (index) =>
      berth.review(review(withClaims('tenant', `p${index}`, 60)), `${VOLUMES}?timeout=30s`),
    );
    const first = await Promise.any(flood);
    expect(first.warnings).toEqual([expect.stringContaining('too many lookups are waiting')]);
    await expectOthersServed();

    proxy.intercept = () => false;
    for (const response of hanging) ApiProxy.refuse(response, 404);
    await Promise.allSettled(flood);
  });

  test("a 429 on one claim holds back that namespace's volume lookups alone", async () => {
    await plane.addNamespace('throttled', { 'berth.dev/volume-topology': 'enabled' });
    interceptClaimsOf('throttled', (response) =>
      ApiProxy.refuse(response, 429, { 'retry-after': '30' }),
    );
    const ask = (name) =>
      berth.review(review(withClaims('throttled', name, 1)), `${VOLUMES}?timeout=5s`);
    expect(codeOf(await ask('first'))).toBe('over-budget');
    expect((await ask('second')).warnings.join()).toContain('asked Berth to slow down');
    await expectOthersServed();
  });

  test('a flood of large pods that wait for lookups is held to its share of memory', async () => {
    const hanging = [];
    const annotations = { filler: 'x'.repeat(230_000) };
    const large = (namespace) => review(pod(namespace, 'large', { metadata: { annotations } }));
    await plane.addNamespace('uncached', OPTED_IN);
    proxy.intercept = ({ url }, response) =>
      url.endsWith('/namespaces/uncached') && hanging.push(response);
    const agent = new https.Agent({ keepAlive: true });
    const body = JSON.stringify(large('uncached'));
    const flood = range(200, () => berth.post('/mutate/slice?timeout=30s', body, { agent }));

    expect((await Promise.any(flood)).text).toContain('too many bytes are in flight');
    for (let round = 0; round < 10; round++)
      expect((await berth.review(large('shop'), '/mutate/slice')).object.metadata).toMatchObject(
        sliceKeys('red'),
      );
    await expectOthersServed();

    proxy.intercept = () => false;
    for (const response of hanging) ApiProxy.refuse(response, 404);
    await Promise.all(flood);
    agent.destroy();
    expect(await berth.metric('berth_request_bytes_in_flight')).toBe(0);
  });

  test("pods with an enormous affinity are pinned within the entry's timeout", async () => {
    const many = isIn(ZONE, 'a', ...range(45_000, (index) => `z${index}`));
    const exceptions = range(9000, (index) => ({
      key: ZONE,
      operator: 'NotIn',
      values: [`n${index}`],
    }));
    const spec = { ...mounting('data'), ...requiring(term(many, ...exceptions)) };
    const [created] = await Promise.all([
      api.create(pod('tenant', 'picky', { spec }), { dryRun: true }),
      expectOthersServed(),
    ]);
    expect(created.metadata.annotations).toHaveProperty(['berth.dev/pinned-claims']);
  });

  test('on /mutate, a namespace that was just labelled counts, and a failed lookup costs one feature', async () => {
    const fresh = await joinNewNamespace();
    interceptClaimsOf(fresh, (response) => ApiProxy.refuse(response, 500));
    const { object, auditAnnotations } = await berth.review(review(withClaims(fresh, 'db', 1)));
    expect(object.metadata).toMatchObject(sliceKeys('red'));
    expect(auditAnnotations).toMatchObject({ 'volume-topology-skipped': 'feature-failed' });
    await expect(berth.review(review(withClaims(fresh, 'db', 1)), VOLUMES)).rejects.toThrow('503');
  });

  test('a feature whose entry is set to Fail answers with an error past a limit, and does not skip', async () => {
    await deployment.configure({
      values: { webhooks: { volumeTopology: { failurePolicy: 'Fail' } } },
    });
    const strict = await deployment.start({ server: proxy.server });
    interceptClaimsOf('shop', (response) => ApiProxy.refuse(response, 429));
    await expect(strict.review(review(withClaims('shop', 'db', 1)), VOLUMES)).rejects.toThrow(
      '503',
    );
  });
});
