import { isDaemonSetPod } from '../../../src/kube/pod.js';
import { isSpellingOf, plannedPods, POD_KINDS } from '../../../src/kube/workloads.js';
import { job, pod, workload } from '../../support/objects.js';

const plan = (object) => [...plannedPods(object, 'shop')];

test.each([
  ['deploy', 'Deployment'],
  ['Deployments.v1.apps', 'Deployment'],
  ['statefulset.apps', 'StatefulSet'],
  ['cj', 'CronJob'],
  ['po', 'Pod'],
  ['deploy.example.com', undefined],
  ['svc', undefined],
])('%s names the kind %s', (spelling, kind) => {
  expect(POD_KINDS.find((each) => isSpellingOf(each, spelling))?.resource.kind).toBe(kind);
});

test("each of a StatefulSet's pods has its own claims, which replace volumes of the same name", () => {
  const spec = {
    replicas: 2,
    ordinals: { start: 3 },
    volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: { storageClassName: 'fast' } }],
    template: {
      spec: {
        volumes: [
          { name: 'data', emptyDir: {} },
          { name: 'tmp', emptyDir: {} },
        ],
      },
    },
  };
  const planned = plan(workload('StatefulSet', 'shop', 'db', { spec }));
  expect(planned.map(({ pod }) => pod.metadata.name)).toEqual(['db-3', 'db-4']);
  expect(planned[1].pod.spec.volumes).toEqual([
    { name: 'data', persistentVolumeClaim: { claimName: 'data-db-4' } },
    { name: 'tmp', emptyDir: {} },
  ]);
  expect(planned[1].claims).toMatchObject([
    { metadata: { name: 'data-db-4', namespace: 'shop' }, spec: { storageClassName: 'fast' } },
  ]);
});

test('planned pods have the owner that their controller would give them', () => {
  const cronJob = {
    ...job('shop', 'nightly'),
    kind: 'CronJob',
    spec: { jobTemplate: job('shop', 'x') },
  };
  const ownerKind = (object) => plan(object)[0].pod.metadata.ownerReferences[0].kind;
  expect([workload('Deployment', 'shop', 'web'), cronJob].map(ownerKind)).toEqual([
    'ReplicaSet',
    'Job',
  ]);
  expect(isDaemonSetPod(plan(workload('DaemonSet', 'shop', 'agent'))[0].pod)).toBe(true);
  expect(plan(pod('shop', 'bare'))).toEqual([]);
});
