import { ControlPlane } from '../support/control-plane.js';
import { deployBerth } from '../support/deployment.js';
import { ref } from '../support/kube-api.js';
import { job, merged, pod, slice, SLICE_CRD, sliceKeys, workload } from '../support/objects.js';
import { describeLive } from '../support/tools.js';
import { ApiProxy } from '../support/api-proxy.js';
import { eventually, until } from '../support/wait.js';

const SLICE_LABEL = 'kubeslice.io/slice';

describeLive(
  'the slice webhook behind a real API server',
  ['helm', 'kube-controller-manager'],
  () => {
    let plane, api, deployment, proxy;
    const members = new Set(['shop']);
    const red = slice('red', ['shop']);

    const listMembers = () => api.patch(red, slice('red', [...members]), 'status');
    const label = (namespace, value) =>
      api.patch(ref('v1', 'Namespace', namespace), {
        metadata: { labels: { [SLICE_LABEL]: value } },
      });
    const podsOf = (namespace, labelSelector) =>
      until(`${labelSelector} has a pod`, async () => {
        const pods = await api.list('v1', 'Pod', namespace, { labelSelector });
        return pods.length > 0 && pods;
      });

    /** The API server picks webhooks by its own cache of namespaces, which lags as ours does. */
    const untilRouted = (namespace, routed = true) =>
      until(`admission sees the label of ${namespace}`, async () => {
        const probe = await api.create(pod(namespace, 'probe'), { dryRun: true });
        return (probe.warnings.length > 0 || probe.metadata.labels !== undefined) === routed;
      });

    async function join(namespace) {
      members.add(namespace);
      await listMembers();
      await label(namespace, 'red');
      await untilRouted(namespace);
    }

    /** Once the controller has seen the latest write, any new ReplicaSet exists. */
    async function replicaSetsOf(object) {
      await until('the Deployment is observed', async () => {
        const { metadata, status } = await api.get(object);
        return status.observedGeneration === metadata.generation;
      });
      return api.list('apps/v1', 'ReplicaSet', object.metadata.namespace, {
        labelSelector: `app=${object.metadata.name}`,
      });
    }

    beforeAll(async () => {
      plane = await ControlPlane.start({ controllerManager: true });
      api = plane.api;
      await plane.addNode('node-a');
      await plane.addCrd(SLICE_CRD);
      await plane.addNamespace('kubeslice-system');
      await plane.addNamespace('shop', { [SLICE_LABEL]: 'red' });
      await api.createWithStatus(red);
      proxy = await ApiProxy.start(plane);
      deployment = await deployBerth(plane, { server: proxy.server });
    });
    afterAll(() => plane?.stop());

    test.each(['Deployment', 'StatefulSet', 'DaemonSet'])(
      'a %s ends with injected pods',
      async (kind) => {
        const name = kind.toLowerCase();
        const created = await api.create(workload(kind, 'shop', name));
        expect(created.metadata.labels).toEqual({ [SLICE_LABEL]: 'red' });
        expect(created.spec.template.metadata).toMatchObject(sliceKeys('red'));
        expect((await podsOf('shop', `app=${name}`))[0].metadata).toMatchObject(sliceKeys('red'));
      },
    );

    test('a Job is left alone, and its pods are injected', async () => {
      const created = await api.create(job('shop', 'batch'));
      expect(created.spec.template.metadata.annotations).toBeUndefined();
      expect((await podsOf('shop', 'job-name=batch'))[0].metadata).toMatchObject(sliceKeys('red'));
    });

    test('a bare Pod is injected with no call to the API server, and keeps its large integers', async () => {
      const lookups = await deployment.berth.metric('berth_lookups_total');
      const text = JSON.stringify(
        pod('shop', 'bare', { spec: { terminationGracePeriodSeconds: 'BIG' } }),
      );
      const { stdout } = await plane.kubectl(
        ['create', '--raw=/api/v1/namespaces/shop/pods', '-f', '-'],
        text.replace('"BIG"', '9007199254740993'),
      );
      expect(JSON.parse(stdout).metadata).toMatchObject(sliceKeys('red'));
      expect(stdout).toContain('9007199254740993');
      expect(await deployment.berth.metric('berth_lookups_total')).toBe(lookups);
    });

    test('an unlabelled namespace is untouched', async () => {
      await plane.addNamespace('plain');
      expect((await api.create(pod('plain', 'web'))).metadata.labels).toBeUndefined();
      expect(
        (await api.create(workload('Deployment', 'plain', 'web'))).spec.template.metadata
          .annotations,
      ).toBeUndefined();
    });

    test("a pod created the instant after its namespace joins is injected, however far Berth's caches lag", async () => {
      const release = proxy.holdWatches();
      try {
        for (let round = 0; round < 5; round++) {
          members.add(`instant-${round}`);
          await listMembers();
          await plane.addNamespace(`instant-${round}`, { [SLICE_LABEL]: 'red' });
          expect((await api.create(pod(`instant-${round}`, 'first'))).metadata).toMatchObject(
            sliceKeys('red'),
          );
        }
      } finally {
        release();
      }
    });

    test('a cached namespace that lacks the label, or names its last slice, is confirmed', async () => {
      await api.createWithStatus(slice('blue', []));
      const cached = await deployment.berth.metric('berth_cached_objects', {
        source: 'namespaces',
      });
      await plane.addNamespace('late');
      await plane.addNamespace('moving', { [SLICE_LABEL]: 'blue' });
      await eventually(async () => {
        const count = (await api.list('v1', 'Namespace')).length;
        expect(count).toBeGreaterThan(cached);
        expect(
          await deployment.berth.metric('berth_cached_objects', { source: 'namespaces' }),
        ).toBe(count);
      });
      const release = proxy.holdWatches();
      try {
        for (const namespace of ['late', 'moving']) {
          await join(namespace);
          expect((await api.create(pod(namespace, 'first'))).metadata).toMatchObject(
            sliceKeys('red'),
          );
        }
      } finally {
        release();
      }
    });

    test('scaling an older Deployment starts no rollout, and the command in the warning injects it', async () => {
      await plane.addNamespace('older');
      const older = await api.create(workload('Deployment', 'older', 'web'));
      await podsOf('older', 'app=web');
      await join('older');

      const { stderr } = await plane.kubectl([
        '-n',
        'older',
        'patch',
        'deployment/web',
        '-p',
        '{"spec":{"replicas":2}}',
      ]);
      expect(await replicaSetsOf(older)).toHaveLength(1);
      expect((await api.get(older)).metadata.labels).toBeUndefined();

      const [, command] = /Warning: berth slice \(template-unchanged\).*run: kubectl (.*)/.exec(
        stderr,
      );
      await plane.kubectl(command.split(' '));
      expect((await api.get(older)).spec.template.metadata).toMatchObject(sliceKeys('red'));
    });

    test.each(['apply', 'apply --server-side', 'replace'])(
      'kubectl %s of the original manifest leaves one ReplicaSet',
      async (command) => {
        const verb = command.split(' ');
        const manifest = workload('Deployment', 'shop', verb.join(''));
        await plane.kubectl([...(verb[0] === 'replace' ? ['create'] : verb), '-f', '-'], manifest);
        await replicaSetsOf(manifest);
        await plane.kubectl([...verb, '-f', '-'], merged(manifest, { spec: { replicas: 2 } }));
        await plane.kubectl([...verb, '-f', '-'], manifest);
        const replicaSets = await replicaSetsOf(manifest);
        expect(replicaSets).toHaveLength(1);
        expect(replicaSets[0].spec.template.metadata).toMatchObject(sliceKeys('red'));
      },
    );

    test('a pod from before the opt-in can lose its finalizer and go away', async () => {
      await plane.addNamespace('finalized');
      const held = await api.create(
        pod('finalized', 'held', { metadata: { finalizers: ['example.com/hold'] } }),
      );
      await join('finalized');
      await api.remove(held);
      const released = await api.patch(held, { metadata: { finalizers: null } });
      expect(released.metadata.labels).toBeUndefined();
      expect(await api.get(held)).toBeUndefined();
    });

    test("keys that KubeSlice's operator removes are not put back, even by a lagging cache", async () => {
      await plane.addNamespace('leaving');
      await join('leaving');
      const objects = [await api.create(pod('leaving', 'bare'))];
      for (const kind of ['Deployment', 'StatefulSet', 'DaemonSet'])
        objects.push(await api.create(workload(kind, 'leaving', kind.toLowerCase())));
      await eventually(async () => {
        const lookups = await deployment.berth.metric('berth_lookups_total');
        await api.create(pod('leaving', 'probe'), { dryRun: true });
        expect(await deployment.berth.metric('berth_lookups_total')).toBe(lookups);
      });

      const release = proxy.holdWatches();
      try {
        members.delete('leaving');
        await listMembers();
        const metadata = JSON.parse(
          JSON.stringify(sliceKeys('red'), (_key, value) =>
            typeof value === 'string' ? null : value,
          ),
        );
        for (const object of objects) {
          const updated = await api.patch(
            object,
            object.kind === 'Pod' ? { metadata } : { spec: { template: { metadata } } },
          );
          expect(
            JSON.stringify((updated.spec.template ?? updated).metadata.annotations ?? {}),
          ).not.toMatch(/slice|mesh/);
        }
      } finally {
        release();
      }
      await eventually(async () =>
        expect(
          (await api.create(pod('leaving', 'probe'), { dryRun: true })).metadata.labels,
        ).toBeUndefined(),
      );
      for (const stale of await api.list('v1', 'Pod', 'leaving')) await api.remove(stale);
      await podsOf('leaving', `app=deployment,!${SLICE_LABEL}`);
    });

    test('kubectl shows why a labelled namespace was skipped', async () => {
      await plane.addNamespace('unlisted', { [SLICE_LABEL]: 'red' });
      const { stderr } = await plane.kubectl(['create', '-f', '-'], pod('unlisted', 'web'));
      expect(stderr).toBe(
        'Warning: berth slice (namespace-not-listed): Slice red does not list namespace unlisted.\n',
      );
    });

    test("the chart's RBAC refused nothing", () => {
      expect(deployment.refusals()).toEqual([]);
    });
  },
);
