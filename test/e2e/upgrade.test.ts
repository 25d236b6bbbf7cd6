import { CHART, RELEASED_CHART } from '../support/chart.js';
import { ControlPlane } from '../support/control-plane.js';
import { pod, sliceKeys, workload } from '../support/objects.js';
import { Release, SECRET } from '../support/release.js';
import { addDisk, inZones, mounting } from '../support/storage.js';
import { describeLive } from '../support/tools.js';
import { eventually } from '../support/wait.js';

const OPTED_IN = { 'kubeslice.io/slice': 'red', 'berth.dev/volume-topology': 'enabled' };

/** The released chart is installed, but its replicas run this build, since the released image cannot be had here. */
/** The tests run in order: each starts from the state that the one before it leaves. */
describeLive('an upgrade from the released chart with --reuse-values', ['linux', 'helm'], () => {
  let plane, api, release, web, secret;

  const entries = async () =>
    (await api.list('admissionregistration.k8s.io/v1', 'MutatingWebhookConfiguration')).flatMap(
      ({ webhooks = [] }) => webhooks,
    );
  const expectEveryFeature = () =>
    eventually(async () => {
      const db = pod('shop', 'db', { spec: mounting('data') });
      const { metadata } = await api.create(db, { dryRun: true });
      expect(metadata).toMatchObject(sliceKeys('red'));
      expect(metadata.annotations).toHaveProperty(['berth.dev/pinned-claims']);
    });

  beforeAll(async () => {
    plane = await ControlPlane.start();
    api = plane.api;
    await plane.addNamespace('shop', OPTED_IN);
    await addDisk(api, { namespace: 'shop', name: 'data' }, [inZones('a')]);
    const values = {
      config: {
        slice: { slices: [{ name: 'red', namespaces: ['shop'] }] },
        shutdownDelaySeconds: 0,
      },
      webhooks: { slicePods: { timeoutSeconds: 7 }, volumeTopology: { timeoutSeconds: 9 } },
    };
    release = await Release.install(plane, values, RELEASED_CHART);
    await release.startReplica();
    await expectEveryFeature();
    web = await api.create(workload('Deployment', 'shop', 'web'));
    secret = await api.get(SECRET);
  });
  afterAll(() => plane?.stop());

  test("keeps every entry, the user's settings and the certificate", async () => {
    const settings = async () =>
      (await entries()).map(({ name, failurePolicy, timeoutSeconds, clientConfig }) => ({
        name,
        failurePolicy,
        timeoutSeconds,
        clientConfig,
      }));
    const before = await settings();
    await plane.helm(['upgrade', 'berth', CHART, '--namespace=berth', '--reuse-values']);
    expect(await settings()).toEqual(expect.arrayContaining(before));
    expect(await release.roll()).toEqual([0]);
    await expectEveryFeature();
    expect((await api.get(SECRET)).data).toEqual(secret.data);
  });

  test('restarts no workload when its manifest is applied again', async () => {
    const again = await api.replace(workload('Deployment', 'shop', 'web'));
    expect(again.spec.template).toEqual(web.spec.template);
    expect(again.spec.template.metadata).toMatchObject(sliceKeys('red'));
  });

  test('can be rolled back', async () => {
    await plane.helm(['rollback', 'berth', '--namespace=berth']);
    await plane.webhooksSettled();
    await expectEveryFeature();
  });
});
