import { ControlPlane, POLICY_FLAGS } from '../support/control-plane.js';
import { followGuide } from '../support/guides.js';
import { ref } from '../support/kube-api.js';
import {
  job,
  operatorOwned,
  pod,
  POLICY_MARK,
  slice,
  SLICE_CRD,
  sliceKeys,
  workload,
} from '../support/objects.js';
import { PodStream } from '../support/pod-stream.js';
import { Release } from '../support/release.js';
import { describeLive } from '../support/tools.js';
import { eventually, until } from '../support/wait.js';

const KINDS = ['Deployment', 'StatefulSet', 'DaemonSet'];
/** Red is configured, and blue is KubeSlice's. */
const SLICE_OF = { shop: 'red', lab: 'blue' };
const NAMESPACES = Object.keys(SLICE_OF);
const TOOLS = ['linux', 'helm', 'kube-controller-manager'];

/** The tests are the stages of one outage, and run in order. */
describeLive('with every replica killed', TOOLS, () => {
  let plane, api, release;

  const podsOf = (namespace, app) =>
    api.list('v1', 'Pod', namespace, { labelSelector: `app=${app}` });
  const expectInjected = (namespace, app, count, gone = []) =>
    eventually(async () => {
      const pods = (await podsOf(namespace, app)).filter(
        ({ metadata }) => !gone.includes(metadata.uid),
      );
      expect(pods).toMatchObject(Array(count).fill({ metadata: sliceKeys(SLICE_OF[namespace]) }));
    });
  async function expectReplaced(namespace, app, count) {
    const old = await podsOf(namespace, app);
    for (const each of old) await api.remove(each);
    await expectInjected(
      namespace,
      app,
      count,
      old.map(({ metadata }) => metadata.uid),
    );
  }
  const tryPod = (namespace, metadata) =>
    api.create(pod(namespace, 'probe', { metadata }), { dryRun: true });
  const untilPolicyHandles = (namespace) =>
    eventually(
      async () =>
        expect((await tryPod(namespace)).metadata.labels[POLICY_MARK]).toBe(SLICE_OF[namespace]),
      { timeoutMs: 90_000 },
    );

  beforeAll(async () => {
    plane = await ControlPlane.start({ controllerManager: true, flags: POLICY_FLAGS });
    api = plane.api;
    await plane.addNode('n1');
    await plane.addCrd(SLICE_CRD);
    await plane.addNamespace('kubeslice-system');
    await api.createWithStatus(slice('blue', ['lab']));
    for (const namespace of NAMESPACES) {
      await plane.addNamespace(namespace, { 'kubeslice.io/slice': SLICE_OF[namespace] });
      await api.create(workload('Deployment', namespace, 'older'));
      await until('it has a pod', async () => (await podsOf(namespace, 'older')).length === 1);
    }
    release = await Release.install(plane, {
      config: { slice: { slices: [{ name: 'red', namespaces: ['shop'] }] } },
      admissionPolicy: { enabled: false },
    });
    const berth = await release.startReplica();
    await eventually(async () =>
      expect((await tryPod('shop')).metadata).toMatchObject(sliceKeys('red')),
    );
    for (const kind of KINDS) {
      const spec = kind === 'StatefulSet' ? { podManagementPolicy: 'Parallel' } : {};
      await api.create(workload(kind, 'shop', kind.toLowerCase(), { spec }));
      await expectInjected('shop', kind.toLowerCase(), 1);
    }
    await berth.kill();
  });
  afterAll(() => plane?.stop());

  describe('and no policy', () => {
    test.each(KINDS)('an injected %s scales, and replaces its pods', async (kind) => {
      const name = kind.toLowerCase();
      if (kind === 'DaemonSet') await plane.addNode('n2');
      else await api.patch(workload(kind, 'shop', name), { spec: { replicas: 2 } });
      await expectInjected('shop', name, 2);
      await expectReplaced('shop', name, 2);
    });

    test.each([
      ['a bare pod', {}],
      [
        'a bare pod that brings its own keys and a mark',
        { ...sliceKeys('blue'), labels: { ...sliceKeys('blue').labels, [POLICY_MARK]: 'blue' } },
      ],
      ["a controller's pod with no keys", operatorOwned.metadata],
    ])('%s is refused, and so never missed', async (_case, metadata) => {
      await expect(tryPod('shop', metadata)).rejects.toThrow('slice-pods.berth.dev');
    });
  });

  describe('and the policy, which Helm installs by default where it is served', () => {
    let streams;

    beforeAll(async () => {
      await release.upgrade({ admissionPolicy: { enabled: 'auto' } });
      for (const namespace of NAMESPACES) await untilPolicyHandles(namespace);
      streams = NAMESPACES.map((namespace) => new PodStream(api, namespace, SLICE_OF[namespace]));
    });
    afterAll(() => Promise.all(streams.map((stream) => stream.stop())));

    test.each(NAMESPACES)('every kind of pod in %s starts on its slice', async (namespace) => {
      const labelled = (app) => ({ spec: { template: { metadata: { labels: { app } } } } });
      await api.create(job(namespace, 'job', labelled('job')));
      const cronJob = await api.create({
        ...ref('batch/v1', 'CronJob', 'cron', namespace),
        spec: {
          schedule: '0 0 1 1 *',
          jobTemplate: { spec: job(namespace, 'cron', labelled('cron')).spec },
        },
      });
      // A run that is overdue starts at once.
      await api.patch(
        cronJob,
        { status: { lastScheduleTime: new Date(Date.now() - 400 * 86_400_000).toISOString() } },
        'status',
      );
      const owner = await api.create(ref('v1', 'ConfigMap', 'operator', namespace));
      const ownerReferences = [
        {
          apiVersion: 'v1',
          kind: 'ConfigMap',
          name: 'operator',
          uid: owner.metadata.uid,
          controller: true,
        },
      ];
      await api.create(
        workload('StatefulSet', namespace, 'operated', { metadata: { ownerReferences } }),
      );
      await api.create(workload('Deployment', namespace, 'new'));

      for (const app of ['job', 'cron', 'operated', 'new']) await expectInjected(namespace, app, 1);
      await expectReplaced(namespace, 'older', 1);
    });

    test.each(KINDS)('an injected %s still replaces its pods', (kind) =>
      expectReplaced('shop', kind.toLowerCase(), 2),
    );

    test("a pod that is restored into another slice's namespace is corrected", async () => {
      const { labels, annotations } = (await tryPod('shop')).metadata;
      expect((await tryPod('lab', { labels, annotations })).metadata).toMatchObject(
        sliceKeys('blue'),
      );
    });

    test('no pod of the steady streams was refused or missed', async () => {
      for (const stream of streams) await stream.more(20);
      expect(streams.flatMap(({ problems }) => problems)).toEqual([]);
    });

    test('after a restart of the API server none is missed, not even a marked copy from another slice', async () => {
      await Promise.all(streams.map((stream) => stream.stop()));
      const { labels, annotations } = (await tryPod('shop')).metadata;
      await plane.apiServer.kill();
      await plane.startApiServer();
      api = plane.api;
      expect((await tryPod('shop')).metadata).toMatchObject(sliceKeys('red'));
      const outcomes = [];
      await until(
        'the policy knows the Slices again',
        async () => {
          const round = [{}, { labels, annotations }].map((metadata) =>
            tryPod('lab', metadata).then(
              (created) => created.metadata.annotations?.['ns.networkservicemesh.io'],
              (error) =>
                error.message.includes('slice-pods.berth.dev') ? 'refused' : error.message,
            ),
          );
          outcomes.push(...(await Promise.all(round)));
          return outcomes.at(-1) === 'vl3-service-blue';
        },
        { timeoutMs: 90_000 },
      );
      expect(
        outcomes.filter((outcome) => !['refused', 'vl3-service-blue'].includes(outcome)),
      ).toEqual([]);
    });

    test('in audit mode there is no policy, and nothing is changed or refused', async () => {
      await release.upgrade({ config: { slice: { mode: 'audit' } } });
      await eventually(async () => expect((await tryPod('shop')).metadata.labels).toBeUndefined());
    });

    test("the guide's uninstall leaves no policy and no webhook configuration", async () => {
      await release.upgrade({ config: { slice: { mode: 'enforce' } } });
      const kinds =
        'mutatingadmissionpolicies,mutatingadmissionpolicybindings,mutatingwebhookconfigurations';
      const installed = async () =>
        (await plane.kubectl(['get', kinds, '-o', 'name'])).stdout.match(/.+/g) ?? [];
      expect(await installed()).toHaveLength(8);
      await followGuide(plane, 'removing', { skip: /^(?!helm uninstall)/ });
      expect(await installed()).toEqual([]);
      expect((await api.get(ref('v1', 'Namespace', 'berth')))?.status.phase).not.toBe('Active');
    });
  });
});
