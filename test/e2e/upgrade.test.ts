import { CHART } from '../support/chart.js';
import { ControlPlane } from '../support/control-plane.js';
import { pod, review, sliceKeys, workload } from '../support/objects.js';
import { chartOf, imageOf } from '../support/past-releases.js';
import { PodStream } from '../support/pod-stream.js';
import { Release, SECRET } from '../support/release.js';
import { addDisk, inZones, mounting } from '../support/storage.js';
import { describeLive } from '../support/tools.js';
import { eventually, until } from '../support/wait.js';

const OPTED_IN = {
  'kubeslice.io/slice': 'red',
  'berth.dev/volume-topology': 'enabled',
  'berth.dev/enrichment': 'enabled',
};
const ADDRESS = "metadata.annotations['enrichment.zncdata.dev/node-address']";
const BROKER = {
  metadata: { labels: { 'enrichment.zncdata.dev/enable': 'true' } },
  spec: {
    containers: [
      {
        name: 'broker',
        image: 'registry.example/broker:1',
        env: [{ name: 'ADDRESS', valueFrom: { fieldRef: { fieldPath: ADDRESS } } }],
      },
    ],
  },
};

/** The tests are the stages of one installation's life, and run in order. Pods are created throughout. */
for (const [version, flags] of [
  ['0.1.0', ['--reuse-values']],
  ['0.2.0', ['--reset-then-reuse-values']],
]) {
  describeLive(`an upgrade from ${version} with ${flags}`, ['linux', 'helm'], () => {
    let plane, api, release, image, streams, web, secret;

    const helm = (...args) => plane.helm([...args, '--namespace=berth']);
    const expectEveryFeature = () =>
      eventually(async () => {
        const db = pod('shop', 'db', { spec: mounting('data') });
        const { metadata } = await api.create(db, { dryRun: true });
        expect(metadata).toMatchObject(sliceKeys('red'));
        expect(metadata.annotations).toHaveProperty(['berth.dev/pinned-claims']);
      });
    const morePods = () => Promise.all(streams.map((stream) => stream.more(5)));
    /** Both versions take calls for a while, as in a rolling update. */
    const roll = (options) => release.roll(morePods, { ...options, overlap: morePods });

    async function expectNoHarm() {
      await expectEveryFeature();
      await morePods();
      expect(streams.flatMap(({ problems }) => problems)).toEqual([]);
      expect((await api.get(SECRET)).data).toEqual(secret.data);
      const again = await api.replace(workload('Deployment', 'shop', 'web'));
      expect(again.spec.template).toEqual(web.spec.template);
    }

    beforeAll(async () => {
      plane = await ControlPlane.start();
      api = plane.api;
      await plane.addNamespace('shop', OPTED_IN);
      await addDisk(api, { namespace: 'shop', name: 'data' }, [inZones('a')]);
      const values = {
        config: {
          slice: { slices: [{ name: 'red', namespaces: ['shop'] }] },
          shutdownDelaySeconds: 1,
        },
        webhooks: { slicePods: { timeoutSeconds: 17 }, volumeTopology: { timeoutSeconds: 9 } },
      };
      image = await imageOf(version, plane);
      release = await Release.install(plane, values, chartOf(version));
      await release.startReplica({ image });
      await expectEveryFeature();
      web = await api.create(workload('Deployment', 'shop', 'web'));
      expect(web.spec.template.metadata).toMatchObject(sliceKeys('red'));
      secret = await api.get(SECRET);
      streams = [new PodStream(api, 'shop', 'red'), new PodStream(api, 'shop', 'red', BROKER)];
    });
    afterAll(async () => {
      for (const stream of streams ?? []) await stream.stop();
      await plane?.stop();
    });

    test("refuses and misses no pod, and keeps the user's settings, workloads and CA", async () => {
      await helm('upgrade', 'berth', CHART, ...flags);
      await morePods();
      expect(await roll()).toEqual([0]);
      await release.untilPathsAreSecret();
      await expectNoHarm();
      expect(await release.entries()).toEqual(
        expect.arrayContaining([
          expect.objectContaining({ name: 'slice-pods.berth.dev', timeoutSeconds: 17 }),
          expect.objectContaining({ name: 'volume-topology.berth.dev', timeoutSeconds: 9 }),
        ]),
      );
    });

    test('closes the open routes once the old replicas are gone', async () => {
      const body = JSON.stringify(review(pod('shop', 'web')));
      const post = () =>
        release.replicas[0].post('/mutate/slice', body, { rejectUnauthorized: false });
      await until('the route is closed', async () => (await post()).status === 403);
    });

    if (version !== '0.2.0') return;

    test('a second upgrade leaves the paths and the CA of every entry alone', async () => {
      const before = await release.entries();
      await helm('upgrade', 'berth', CHART, ...flags);
      expect(await release.entries()).toEqual(before);
      await expectNoHarm();
    });

    test('a rollback does no harm either', async () => {
      await helm('rollback', 'berth', '1');
      await morePods();
      expect(await roll({ image })).toEqual([0]);
      await expectNoHarm();
    });

    test('nor does a rollback of the Deployment alone, which is how Argo CD begins one', async () => {
      const { template } = (await api.get(release.deployment)).spec;
      await helm('upgrade', 'berth', CHART, ...flags);
      await roll();
      await release.untilPathsAreSecret();
      await api.patch(release.deployment, [
        { op: 'replace', path: '/spec/template', value: template },
      ]);
      await roll({ image });
      await expectNoHarm();
    });
  });
}
