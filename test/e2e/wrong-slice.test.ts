import { ControlPlane, POLICY_FLAGS } from '../support/control-plane.js';
import { deployBerth } from '../support/deployment.js';
import { ref } from '../support/kube-api.js';
import {
  crd,
  job,
  merged,
  operatorOwned,
  pod,
  POLICY_MARK,
  slice,
  SLICE_CRD,
  sliceKeys,
  workload,
} from '../support/objects.js';
import { serveWebhook } from '../support/stand-in-webhook.js';
import { describeLive } from '../support/tools.js';
import { eventually, until } from '../support/wait.js';

const NETWORKS = 'networkservicemesh.io';
const SLICE = 'kubeslice.io/slice';
const RED = sliceKeys('red');
const REFUSAL =
  /asks for the network of a slice other than blue.*Berth corrects.*take the other slice/;
const FORBIDS = { matchExpressions: [{ key: 'kubeslice.io/pod-type', operator: 'DoesNotExist' }] };
/** Red and blue are configured, and green is KubeSlice's. */
const config = {
  slice: { slices: ['red', 'blue'].map((name) => ({ name, namespaceSelector: {} })) },
};
const FLEET = crd({
  group: 'example.com',
  version: 'v1',
  kind: 'Fleet',
  plural: 'fleets',
  namespaced: true,
});
FLEET.spec.versions[0].subresources.scale = {
  specReplicasPath: '.spec.replicas',
  statusReplicasPath: '.status.replicas',
  labelSelectorPath: '.status.selector',
};

const template = (app, metadata = {}) => ({
  spec: { template: { metadata: merged(metadata, { labels: { app } }) } },
});

/** The policy's note stays where Berth cannot read the controller's selector. */
const withoutNote = (annotations) =>
  annotations && { ...annotations, 'berth.dev/controller-labels': undefined };

function copyOfMarkedPod(kind, name) {
  const labels = { ...RED.labels, [POLICY_MARK]: 'red', app: name };
  const copy = workload(kind, 'shop', name, template(name, { ...RED, labels }));
  if (kind === 'ReplicaSet') return merged(copy, { spec: { selector: { matchLabels: labels } } });
  return { ...copy, apiVersion: 'v1', spec: { template: copy.spec.template } };
}

/** The tests run in order: Berth is up for the first, and then down. */
for (const policy of [false, true]) {
  const title = `a pod that asks for another slice, ${policy ? 'with' : 'without'} the policy`;
  describeLive(title, ['helm', 'kube-controller-manager'], () => {
    let plane, api, deployment;

    const podsOf = (namespace, app) =>
      api.list('v1', 'Pod', namespace, { labelSelector: `app=${app}` });
    const onlyPodOf = async (namespace, app) =>
      (await until(`${app} has a pod`, async () => (await podsOf(namespace, app))[0])).metadata;
    const tryPod = async (namespace, overrides) =>
      api.create(pod(namespace, 'probe', overrides), { dryRun: true });
    const calls = () => deployment.berth.metric('berth_admission_decisions_total');

    beforeAll(async () => {
      plane = await ControlPlane.start({
        controllerManager: true,
        flags: policy ? POLICY_FLAGS : [],
      });
      api = plane.api;
      await plane.addNode('n1');
      for (const each of [SLICE_CRD, FLEET]) await plane.addCrd(each);
      await plane.addNamespace('kubeslice-system');
      await api.createWithStatus(slice('green', ['lab']));
      const slices = { shop: 'blue', lab: 'green', stray: 'green', moving: 'red' };
      for (const [name, value] of Object.entries(slices))
        await plane.addNamespace(name, { [SLICE]: value });
      await plane.addNamespace('audited', { [SLICE]: 'blue', 'berth.dev/mode': 'audit' });
      const values = { admissionPolicy: { enabled: policy } };
      deployment = await deployBerth(plane, { config, values });
      await eventually(async () => {
        const { labels } = (await tryPod('shop')).metadata;
        expect([labels[SLICE], POLICY_MARK in labels]).toEqual(['blue', policy]);
      });
    });
    afterAll(() => plane?.stop());

    test.each([
      ['shop', 'blue'],
      ['lab', 'green'],
    ])("a copied Job in %s starts on its namespace's slice", async (namespace, name) => {
      await api.create(job(namespace, 'copied', template('copied', RED)));
      const metadata = await onlyPodOf(namespace, 'copied');
      expect(metadata).toMatchObject(sliceKeys(name));
      expect(metadata.annotations).toEqual(sliceKeys(name).annotations);
    });

    test('a Deployment that scales up after its namespace has moved gets pods on the new slice', async () => {
      const web = await api.create(
        workload('Deployment', 'moving', 'web', { spec: { replicas: 0 } }),
      );
      expect(web.spec.template.metadata).toMatchObject(RED);
      await plane.addNamespace('moving', { [SLICE]: 'blue' });
      await api.patch(web, { spec: { replicas: 1 } }, 'scale');
      expect(await onlyPodOf('moving', 'web')).toMatchObject(sliceKeys('blue'));
    });

    test('where a selector holds the old label, the network alone is corrected', async () => {
      const selector = { matchLabels: RED.labels };
      await api.create(
        workload(
          'ReplicaSet',
          'shop',
          'held',
          merged(template('held', RED), { spec: { selector } }),
        ),
      );
      const { labels, annotations } = await onlyPodOf('shop', 'held');
      expect(labels).toEqual({ ...RED.labels, app: 'held' });
      expect(annotations).toEqual(sliceKeys('blue').annotations);
    });

    test.each([
      ['publishes no selector', undefined, RED, { labels: RED.labels }],
      ['selects on other labels', 'app=a', RED, sliceKeys('blue')],
      ['selects on the old label', `app=a,${SLICE} in (red)`, RED, { labels: RED.labels }],
      ['forbids a label', '!kubeslice.io/pod-type', {}, undefined],
    ])('a custom controller that %s keeps its pod', async (name, selector, keys, expected) => {
      const { metadata: owner } = await api.createWithStatus({
        ...ref('example.com/v1', 'Fleet', name.replaceAll(' ', '-'), 'shop'),
        spec: { replicas: 1 },
        status: { replicas: 0, selector },
      });
      const reference = { apiVersion: 'example.com/v1', kind: 'Fleet', controller: true };
      const ownerReferences = [{ ...reference, name: owner.name, uid: owner.uid }];
      const { metadata } = await tryPod('shop', { metadata: { ...keys, ownerReferences } });
      const annotations = expected && sliceKeys('blue').annotations;
      expect(withoutNote(metadata.annotations)).toEqual(annotations);
      expect(metadata.labels?.[SLICE]).toEqual(expected?.labels[SLICE]);
    });

    test.each([
      ['kubeslice.io/exclude', 'shop', { labels: { 'kubeslice.io/exclude': 'true' } }],
      ['berth.dev/exclude', 'shop', { labels: { 'berth.dev/exclude': 'true' } }],
      ['a slice that does not list it', 'stray', operatorOwned.metadata],
    ])('a pod left out by %s loses that network, and keeps its own', async (_case, space, own) => {
      const annotations = { [NETWORKS]: 'kernel://own/eth1, KERNEL://vl3-service-red/nsm0' };
      const created = await tryPod(space, { metadata: merged(merged(RED, { annotations }), own) });
      expect(withoutNote(created.metadata.annotations)).toEqual({
        [NETWORKS]: 'kernel://own/eth1',
      });
      expect(created.warnings.join()).toContain('asked for the network of slice red');
    });

    test.each(['ReplicaSet', 'ReplicationController'])(
      'a %s that selects on every label of a copied pod keeps its pod, on the right network',
      async (kind) => {
        const owner = await api.create(copyOfMarkedPod(kind, kind.toLowerCase()));
        const { labels, annotations } = await onlyPodOf('shop', owner.metadata.name);
        expect(labels).toEqual(owner.spec.template.metadata.labels);
        expect(annotations).toEqual(sliceKeys('blue').annotations);
      },
    );

    test('a pod whose keys are right needs no call', async () => {
      const before = await calls();
      await tryPod('shop', { metadata: merged(sliceKeys('blue'), operatorOwned.metadata) });
      if (policy)
        await tryPod('lab', { metadata: merged(sliceKeys('green'), operatorOwned.metadata) });
      expect(await calls()).toBe(before);
    });

    test("a copy of a pod with another slice's sidecar is refused, with the remedy", async () => {
      const env = [{ name: 'NSM_NETWORK_SERVICES', value: RED.annotations[NETWORKS] }];
      const spec = { initContainers: [{ name: 'cmd-nsc-init', image: 'nsc', env }] };
      await expect(tryPod('shop', { spec })).rejects.toThrow(/NSM_NETWORK_SERVICES.*Remove the/);
    });

    test('keys that a later webhook writes are refused', async () => {
      const clientConfigFor = await serveWebhook(plane, (object) =>
        merged(object, { metadata: RED }),
      );
      const rule = { apiGroups: [''], apiVersions: ['v1'], resources: ['pods'] };
      await api.create({
        ...ref('admissionregistration.k8s.io/v1', 'MutatingWebhookConfiguration', 'later'),
        webhooks: [
          {
            name: 'later.test.example',
            admissionReviewVersions: ['v1'],
            sideEffects: 'None',
            clientConfig: clientConfigFor('later'),
            objectSelector: { matchLabels: { later: 'true' } },
            rules: [{ ...rule, operations: ['CREATE'] }],
          },
        ],
      });
      await plane.webhooksSettled();
      const metadata = { labels: { later: 'true' } };
      await expect(tryPod('shop', { metadata })).rejects.toThrow(REFUSAL);
    });

    describe('while Berth is down', () => {
      beforeAll(async () => {
        expect(deployment.refusals()).toEqual([]);
        await deployment.berth.kill();
      });

      test(`a copied Job's pod is ${policy ? 'corrected' : 'refused'}`, async () => {
        const created = await api.create(job('shop', 'outage', template('outage', RED)));
        if (policy) expect(await onlyPodOf('shop', 'outage')).toMatchObject(sliceKeys('blue'));
        else
          await eventually(async () =>
            expect(JSON.stringify(await api.eventsFor(created))).toMatch(REFUSAL),
          );
      });

      test('an excluded pod is refused, and one in an audited namespace is not', async () => {
        const metadata = merged(RED, { labels: { 'berth.dev/exclude': 'true' } });
        await expect(tryPod('shop', { metadata })).rejects.toThrow(REFUSAL);
        expect((await tryPod('audited', { metadata })).metadata).toMatchObject(RED);
      });

      if (!policy) return;

      /** A controller that makes pods without end never comes to count one as its own. */
      async function expectToSettle(owner) {
        const { name } = owner.metadata;
        const created = new Set();
        const stop = await api.watch('v1', 'Pod', 'shop', (_type, { metadata }) => {
          if (metadata.labels?.app === name) created.add(metadata.uid);
        });
        await api.create(owner);
        await eventually(async () => {
          const { status } = await api.get(owner);
          const pods = (await podsOf('shop', name)).filter(
            (each) => !each.metadata.deletionTimestamp,
          );
          expect(status.replicas ?? status.active ?? status.currentNumberScheduled).toBe(1);
          expect(pods).toMatchObject([{ metadata: { ownerReferences: [{ controller: true }] } }]);
          expect(pods[0].metadata.labels).toEqual(
            expect.objectContaining(owner.spec.template.metadata.labels),
          );
          expect(pods[0].metadata.annotations).not.toHaveProperty(['berth.dev/controller-labels']);
        }).finally(stop);
        expect(created.size).toBeLessThanOrEqual(2);
      }

      test.each(['Deployment', 'StatefulSet', 'DaemonSet', 'Job'])(
        'a %s whose selector forbids a label ends with one pod',
        (kind) => {
          const app = kind.toLowerCase();
          const selector = { matchLabels: { app }, ...FORBIDS };
          return expectToSettle(
            kind === 'Job'
              ? job(
                  'shop',
                  app,
                  merged(template(app), { spec: { manualSelector: true, selector } }),
                )
              : workload(kind, 'shop', app, { spec: { selector } }),
          );
        },
      );

      test.each(['ReplicaSet', 'ReplicationController'])(
        'so does a %s that selects on every label of a copied pod',
        async (kind) => {
          const owner = copyOfMarkedPod(kind, `down-${kind.toLowerCase()}`);
          if (kind === 'ReplicaSet') return expectToSettle(owner);
          const created = await api.create(owner);
          await eventually(async () =>
            expect(JSON.stringify(await api.eventsFor(created))).toMatch(REFUSAL),
          );
        },
      );

      test('so does one that selects on the old slice, after the emergency exit too', async () => {
        await plane.kubectl([
          'delete',
          'mutatingwebhookconfigurations',
          '--selector=app.kubernetes.io/name=berth',
        ]);
        await plane.webhooksSettled();
        const spec = { selector: { matchLabels: RED.labels } };
        await expectToSettle(
          workload('Deployment', 'shop', 'old', merged(template('old', RED), { spec })),
        );
        expect((await onlyPodOf('shop', 'old')).annotations).toEqual(sliceKeys('blue').annotations);
      });
    });
  });
}
