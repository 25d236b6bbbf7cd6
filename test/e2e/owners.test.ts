import { ApiProxy } from '../support/api-proxy.js';
import { runBerth } from '../support/berth.js';
import { ControlPlane, POLICY_FLAGS } from '../support/control-plane.js';
import { deployBerth } from '../support/deployment.js';
import { ref } from '../support/kube-api.js';
import { job, merged, pod, POLICY_MARK, sliceKeys, workload } from '../support/objects.js';
import { describeLive } from '../support/tools.js';
import { eventually, until } from '../support/wait.js';

const FORBIDS = { matchExpressions: [{ key: 'kubeslice.io/pod-type', operator: 'DoesNotExist' }] };
const KINDS = ['Deployment', 'ReplicaSet', 'StatefulSet', 'DaemonSet', 'Job'];

function picky(kind, namespace) {
  const app = kind.toLowerCase();
  if (kind !== 'Job') return workload(kind, namespace, app, { spec: { selector: FORBIDS } });
  const selector = { matchLabels: { app }, ...FORBIDS };
  const template = { metadata: { labels: { app } } };
  return job(namespace, app, { spec: { manualSelector: true, selector, template } });
}

for (const policy of [false, true]) {
  describeLive(
    `pods' owners, ${policy ? 'with' : 'without'} the policy`,
    ['helm', 'kube-controller-manager'],
    () => {
      let plane, api, proxy, deployment;
      const config = { slice: { slices: [{ name: 'red', namespaces: ['shop', 'older'] }] } };
      const podsOf = (namespace, app) =>
        api.list('v1', 'Pod', namespace, { labelSelector: `app=${app}` });
      const berth = (...args) =>
        runBerth([...args, '-o', 'json', '--kubeconfig', plane.kubeconfig]);
      const ownerReads = () =>
        proxy.requests.filter(({ url }) => /\/(apps|batch)\/v1\//.test(url)).length;

      beforeAll(async () => {
        plane = await ControlPlane.start({
          controllerManager: true,
          flags: policy ? POLICY_FLAGS : [],
        });
        api = plane.api;
        await plane.addNode('n1');
        await plane.addNamespace('shop', { 'kubeslice.io/slice': 'red' });
        await plane.addNamespace('older');
        for (const kind of KINDS.slice(0, -1)) await api.create(picky(kind, 'older'));
        await until(
          'they have pods',
          async () => (await api.list('v1', 'Pod', 'older')).length === 4,
        );
        proxy = await ApiProxy.start(plane);
        const values = { admissionPolicy: { enabled: policy } };
        deployment = await deployBerth(plane, { config, values, server: proxy.server });
        await plane.addNamespace('older', { 'kubeslice.io/slice': 'red' });
        await eventually(async () => {
          const { labels } = (await api.create(pod('older', 'probe'), { dryRun: true })).metadata;
          expect([labels['kubeslice.io/slice'], POLICY_MARK in labels]).toEqual(['red', policy]);
        });
      });
      afterAll(() => plane?.stop());

      test.each(KINDS)(
        'a %s whose selector forbids a label gets one pod, which is not injected',
        async (kind) => {
          const app = kind.toLowerCase();
          const [old] = await podsOf('older', app);
          // A Job waits before it replaces a pod, so this one is new.
          await (old ? api.remove(old) : api.create(picky(kind, 'older')));
          const pods = await until('it has a new pod', async () => {
            const current = await podsOf('older', app);
            return current.some(({ metadata }) => metadata.uid !== old?.metadata.uid) && current;
          });
          expect(pods).toMatchObject([{ metadata: { ownerReferences: [{ controller: true }] } }]);
          expect(
            JSON.stringify(pods[0].metadata.labels) + JSON.stringify(pods[0].metadata.annotations),
          ).not.toMatch(/slice|mesh/);
        },
      );

      test('drift and explain report it, with the remedy and no restart', async () => {
        const drift = await berth('drift', '-n', 'older');
        expect(drift.status).toBe(1);
        const { groups } = JSON.parse(drift.stdout);
        expect(groups.map(({ owner }) => owner.kind).sort()).toEqual(KINDS.toSorted());
        for (const group of groups) {
          expect(new Set(group.findings.map(({ reason }) => reason))).toEqual(
            new Set(['selector-conflict']),
          );
          expect([group.command, group.notes]).toEqual([
            undefined,
            [expect.stringContaining('Recreate the workload')],
          ]);
        }
        const [report] = JSON.parse(
          (await berth('explain', '-n', 'older', 'deploy/deployment')).stdout,
        ).objects;
        expect(report.pods[0].features[0].reason).toBe('selector-conflict');
      });

      test('an owner is read once, and not at all for pods from an injected template', async () => {
        const before = ownerReads();
        await api.create(workload('Deployment', 'shop', 'templated', { spec: { replicas: 3 } }));
        await until(
          'it has its pods',
          async () => (await podsOf('shop', 'templated')).length === 3,
        );
        expect(ownerReads()).toBe(before);
        await api.create(workload('ReplicaSet', 'shop', 'bare-set', { spec: { replicas: 5 } }));
        await until('it has its pods', async () => (await podsOf('shop', 'bare-set')).length === 5);
        expect(ownerReads()).toBe(before + 1);
      });

      test("an operator's template is left as it wrote it, its pods are injected, and that is no drift", async () => {
        const { metadata } = await api.create(ref('v1', 'ConfigMap', 'operator', 'shop'));
        const ownerReferences = [
          {
            apiVersion: 'v1',
            kind: 'ConfigMap',
            name: 'operator',
            uid: metadata.uid,
            controller: true,
          },
        ];
        const wanted = workload('Deployment', 'shop', 'operated', {
          metadata: { ownerReferences },
        });
        const changed = merged(wanted, {
          spec: { template: { metadata: { labels: { version: '2' } } } },
        });
        expect((await api.create(wanted)).spec.template.metadata).toEqual(
          wanted.spec.template.metadata,
        );
        expect((await api.replace(changed)).spec.template.metadata).toEqual(
          changed.spec.template.metadata,
        );
        await eventually(async () =>
          expect(await podsOf('shop', 'operated')).toMatchObject(
            Array(2).fill({ metadata: sliceKeys('red') }),
          ),
        );
        expect((await berth('drift', '-n', 'shop')).status).toBe(0);
      });

      test("the chart's RBAC refused nothing, and without it pods are injected with a warning", async () => {
        expect(deployment.refusals()).toEqual([]);
        proxy.intercept = ({ url }, response) =>
          url.includes('/replicasets/') && ApiProxy.refuse(response, 403);
        const ownerReferences = [
          { apiVersion: 'apps/v1', kind: 'ReplicaSet', name: 'hidden', uid: 'u', controller: true },
        ];
        const created = await api.create(pod('shop', 'web', { metadata: { ownerReferences } }), {
          dryRun: true,
        });
        expect(created.metadata).toMatchObject(sliceKeys('red'));
        expect(created.warnings.join()).toContain('owner-unreadable');
      });
    },
  );
}
