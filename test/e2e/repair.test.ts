import fc from 'fast-check';
import { ApiProxy } from '../support/api-proxy.js';
import { runBerth } from '../support/berth.js';
import { job, merged, pod, sliceKeys, workload } from '../support/objects.js';
import { isReady } from '../support/ready-pods.js';
import { limitsOf, ownerCases, workloadOf } from '../support/repair-cases.js';
import {
  budget,
  CONFIG,
  notesOf,
  RepairCluster,
  reportOn,
  sized,
  statuses,
} from '../support/repair-cluster.js';
import { Simulation } from '../support/simulation.js';
import { describeLive } from '../support/tools.js';
import { eventually, until } from '../support/wait.js';

const SLICE = 'kubeslice.io/slice';
const RED = `${SLICE}=red`;
const NETWORKS = 'networkservicemesh.io';
const WITHOUT_TEMPLATES = merged(CONFIG, { slice: { templates: false } });
/** Its template is left alone, so its pods are evicted. The owner is a real object, or the garbage collector would act. */
const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }) => ({
  metadata: { ownerReferences: [{ apiVersion, kind, name, uid, controller: true }] },
});
const onNodes = (values) => ({
  tolerations: [{ operator: 'Exists' }],
  affinity: {
    nodeAffinity: {
      requiredDuringSchedulingIgnoredDuringExecution: {
        nodeSelectorTerms: [
          { matchExpressions: [{ key: 'kubernetes.io/hostname', operator: 'In', values }] },
        ],
      },
    },
  },
});
const nodeOf = ({ spec }) =>
  spec.affinity?.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms[0]
    .matchFields?.[0].values[0];
const exclusiveClaim = (namespace) => ({
  apiVersion: 'v1',
  kind: 'PersistentVolumeClaim',
  metadata: { namespace, name: 'data' },
  spec: { accessModes: ['ReadWriteOncePod'], resources: { requests: { storage: '1Gi' } } },
});
const WITH_CLAIM = { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] };

const UNREADY = { replicas: 3, template: 'wrong', partition: 0, unready: [0] };
/** Those whose unready pod is replaced under `OnDelete`. */
const UNREADY_FIRST = [
  { ...UNREADY, kind: 'StatefulSet', parallel: true },
  { ...UNREADY, kind: 'StatefulSet', typeOnly: true },
  { ...UNREADY, kind: 'DaemonSet', maxSurge: 1, maxUnavailable: 0 },
];
/** One generated case for each kind and state of template or, with REPAIR_SAMPLE=N, the last N. */
const generated = fc.sample(ownerCases, { seed: 26, numRuns: 500 });
const SAMPLE = process.env.REPAIR_SAMPLE
  ? generated.slice(-Number(process.env.REPAIR_SAMPLE))
  : [...new Map(generated.map((shape) => [`${shape.kind} ${shape.template}`, shape])).values()];

describeLive('berth repair', ['helm', 'kube-controller-manager'], () => {
  let cluster, api, operator;

  beforeAll(async () => {
    cluster = await RepairCluster.start();
    ({ api } = cluster);
    operator = ownedBy(await cluster.plane.addNamespace('operator'));
    const spec = { taints: [{ key: 'on-request', effect: 'NoSchedule' }] };
    for (const name of ['n0', 'n1', 'n2', 'n3', 'n4']) await cluster.plane.addNode(name, { spec });
    const status = { conditions: [{ type: 'Ready', status: 'Unknown' }] };
    await cluster.plane.addNode('dead', { spec, status });
  });
  afterAll(() => cluster?.plane.stop());

  const podsOf = (namespace, app) =>
    api.list('v1', 'Pod', namespace, { labelSelector: `app=${app}` });
  const bind = async ({ metadata: { namespace, name } }, node) =>
    api.request('POST', `/api/v1/namespaces/${namespace}/pods/${name}/binding`, {
      metadata: { name },
      target: { name: node },
    });
  /** Runs `repair --yes` through a proxy. */
  const repairThrough = async (namespace, intercept) => {
    const proxy = Object.assign(await ApiProxy.start(cluster.plane), { intercept });
    const kubeconfig = cluster.plane.kubeconfigFor({ token: cluster.plane.token }, proxy.server);
    return cluster.berth(['repair', '-n', namespace, '--yes'], kubeconfig);
  };

  test.concurrent(
    'audit, join, move and leave each take one label, and restart each pod once',
    async () => {
      const objects = [
        sized('Deployment', 'shop', 'web', 3),
        sized('StatefulSet', 'shop', 'db', 2),
        workload('DaemonSet', 'shop', 'agent'),
        merged(sized('StatefulSet', 'shop', 'broker', 2), operator),
      ];
      const pods = await cluster.running('shop', objects, 8);

      await cluster.label('shop', RED, 'berth.dev/mode=audit');
      const { groups } = await cluster.berth(['drift', '-n', 'shop']);
      expect(
        groups.map(({ command, findings }) => [command, findings.every(({ audited }) => audited)]),
      ).toEqual(Array(4).fill([undefined, true]));
      expect(await cluster.repair('shop')).toMatchObject({ exit: 1, restarts: 0 });
      expect(await cluster.berth(['repair', '-n', 'shop', '--enforce'])).toMatchObject({
        restarts: 8,
      });
      const previewed = await runBerth(
        ['mutate', '-f', '-', '--enforce', '--kubeconfig', cluster.plane.kubeconfig],
        { input: JSON.stringify(pod('shop', 'a')) },
      );
      expect(previewed.stdout).toContain('vl3-service-red');

      for (const [label, slice, move] of [
        ['berth.dev/mode-', 'red', 'onto slice red'],
        [`${SLICE}=blue`, 'blue', 'from slice red to slice blue'],
        [`${SLICE}-`, undefined, 'off slice blue'],
      ]) {
        await cluster.label('shop', label);
        const plan = await cluster.shell('berth repair -n shop');
        expect(plan).toMatchObject({
          status: 1,
          stderr: expect.stringContaining('pods to restart: 8'),
        });
        expect(plan.stdout.split(move)).toHaveLength(5);
        expect(plan.stdout).toMatch(
          /deployment\/web\n.*\n.*\n +pods to restart: 3; fewest ready: 3 of 3/,
        );
        expect(pods.created).toEqual([]);
        expect(await cluster.repair('shop', '--concurrency=2')).toMatchObject({
          exit: 0,
          owners: Array(4).fill({ status: 'done' }),
        });
        expect(pods.created.map(({ metadata }) => metadata.labels[SLICE])).toEqual(
          Array(8).fill(slice),
        );
        expect(await cluster.berth(['drift', '-n', 'shop'])).toMatchObject({ exit: 0, groups: [] });
        pods.reset();
      }
      expect(await cluster.repair('shop')).toMatchObject({ exit: 0, owners: [] });
    },
  );

  test.concurrent(
    'rollout undo keeps a workload on its slice, and after leaving brings back keys that repair takes off',
    async () => {
      await cluster.running('undone', [sized('Deployment', 'undone', 'web', 1)], 1);
      const undoAfter = async (label) => {
        await cluster.label('undone', label);
        expect((await cluster.repair('undone')).exit).toBe(0);
        await cluster.plane.kubectl(['rollout', 'undo', '-n', 'undone', 'deployment/web']);
        await cluster.plane.kubectl(['rollout', 'status', '-n', 'undone', 'deployment/web']);
        return (await api.get(workload('Deployment', 'undone', 'web'))).spec.template.metadata;
      };
      expect(await undoAfter(RED)).toMatchObject(sliceKeys('red'));
      expect(await undoAfter(`${SLICE}-`)).toMatchObject(sliceKeys('red'));
      expect(await cluster.repair('undone')).toMatchObject({ exit: 0, restarts: 1 });
    },
  );

  test.concurrent('a disruption budget holds, for evictions and for rollouts', async () => {
    const pods = await cluster.running(
      'careful',
      [
        sized('Deployment', 'careful', 'recreated', 2, { strategy: { type: 'Recreate' } }),
        sized('Deployment', 'careful', 'surging', 2),
        merged(sized('StatefulSet', 'careful', 'evicted', 3), operator),
        merged(sized('StatefulSet', 'careful', 'single', 1), operator),
        ...Object.entries({ recreated: 1, surging: 2, evicted: 2, single: 1 }).map((entry) =>
          budget('careful', entry[0], { minAvailable: entry[1] }),
        ),
      ],
      8,
    );
    await cluster.label('careful', RED);
    const result = await cluster.repair('careful');
    expect(statuses(result)).toEqual({
      recreated: 'skipped',
      surging: 'done',
      evicted: 'done',
      single: 'skipped',
    });
    expect(pods.fewestReady).toEqual({ surging: 2, evicted: 2 });
    expect(notesOf(result, 'recreated')).toContain('PodDisruptionBudget recreated allows 1');
    expect(notesOf(result, 'single')).toContain('Relax the budget, or add a replica');
  });

  test.concurrent(
    'a Pending pod is evicted, since its StatefulSet would wait for it for ever',
    async () => {
      const pods = await cluster.running('stuck', [], 0);
      pods.holds = ({ metadata }) => metadata.labels[SLICE] === undefined;
      await api.create(sized('StatefulSet', 'stuck', 'db', 1));
      await until('its pod exists', () => pods.created.length === 1);
      await cluster.label('stuck', RED);
      expect(statuses(await cluster.repair('stuck'))).toEqual({ db: 'done' });
      expect(pods.created.map(({ metadata }) => metadata.labels[SLICE])).toEqual([
        undefined,
        'red',
      ]);
    },
  );

  test.concurrent('a rollout that fails stops the run', async () => {
    const objects = [
      sized('Deployment', 'failing', 'a', 1, { progressDeadlineSeconds: 1 }),
      sized('StatefulSet', 'failing', 'b', 1),
      sized('StatefulSet', 'failing', 'c', 1),
    ];
    const pods = await cluster.running('failing', objects, 3);
    pods.holds = () => true;
    await cluster.label('failing', RED);
    const stuck = await cluster.repair('failing');
    expect([stuck.exit, statuses(stuck)]).toEqual([1, { a: 'failed', b: 'planned', c: 'planned' }]);
    expect(notesOf(stuck, 'a')).toContain('timed out progressing');

    await api.remove(objects[0]);
    await until(
      'its pods are gone',
      async () => (await api.list('v1', 'Pod', 'failing')).length === 2,
    );
    const slow = await cluster.repair('failing', '--timeout=5s');
    expect(statuses(slow)).toEqual({ b: 'failed', c: 'planned' });
    expect(notesOf(slow, 'b')).toContain('Timed out after 5s, waiting for pod/b-0 to be ready');
  });

  test.concurrent(
    'a run that is killed in a rollout is finished by the next, which restarts nothing twice',
    async () => {
      const pods = await cluster.running(
        'killed',
        [sized('Deployment', 'killed', 'a', 3), sized('Deployment', 'killed', 'b', 1)],
        4,
      );
      pods.holds = () => pods.created.length > 1;
      await cluster.label('killed', RED);
      const first = cluster.startRepair('killed');
      await until('it is halfway', () => pods.created.length === 2);
      await first.kill();
      const second = cluster.startRepair('killed');
      await until('the next waits for that rollout', () =>
        second.stderr.includes('deployment/a: waiting for pod/'),
      );
      pods.release();
      expect(await second.exited).toBe(0);
      expect(pods.created).toMatchObject(Array(4).fill({ metadata: sliceKeys('red') }));
    },
  );

  test.concurrent('what its owner holds back is listed, and not restarted', async () => {
    const pods = await cluster.running(
      'held',
      [
        sized('Deployment', 'held', 'paused', 1),
        sized('StatefulSet', 'held', 'by-hand', 1, { updateStrategy: { type: 'OnDelete' } }),
        sized('StatefulSet', 'held', 'canary', 3, {
          updateStrategy: { rollingUpdate: { partition: 2 } },
        }),
        job('held', 'batch'),
        pod('held', 'bare'),
      ],
      7,
    );
    await api.patch(workload('Deployment', 'held', 'paused'), { spec: { paused: true } });
    await cluster.label('held', RED);
    for (const restarts of [1, 0]) {
      const result = await cluster.repair('held');
      expect(result).toMatchObject({
        exit: 1,
        restarts,
        owners: Array(5).fill({ status: 'manual' }),
      });
      // No command deletes a pod that its update strategy holds back.
      expect(
        result.owners.filter(({ command }) => !command).map(({ owner }) => owner.name),
      ).toEqual(['by-hand', 'canary']);
      expect(notesOf(result, 'canary')).toContain('below partition 2: canary-0, canary-1');
      expect(pods.created.map(({ metadata }) => metadata.name)).toEqual(['canary-2']);
    }
  });

  test.concurrent('missing permissions are named before anything changes', async () => {
    const pods = await cluster.running('denied', [sized('Deployment', 'denied', 'web', 1)], 1);
    await cluster.label('denied', RED);
    const kubeconfig = await cluster.userWith('no-evictions', [
      { apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list', 'patch'] },
      { apiGroups: [''], resources: ['pods'], verbs: ['create'] },
    ]);
    expect(await cluster.berth(['repair', '-n', 'denied', '--yes'], kubeconfig)).toMatchObject({
      exit: 1,
      missingPermissions: ['create pods --subresource=eviction -n denied'],
      owners: [{ status: 'planned' }],
    });
    expect([
      (await api.get(workload('Deployment', 'denied', 'web'))).metadata.generation,
      pods.created,
    ]).toEqual([1, []]);
  });

  test.concurrent(
    'after Ctrl-C it says what is in flight, and the next run goes no further than a pod that is not ready',
    async () => {
      const objects = ['a', 'b'].map((name) => sized('StatefulSet', 'interrupted', name, 1));
      const pods = await cluster.running('interrupted', objects, 2);
      pods.holds = () => true;
      await cluster.label('interrupted', RED);
      const first = cluster.startRepair('interrupted');
      await until('it waits for the new pod', () => first.stderr.includes('waiting for pod/a-0'));
      first.signal('SIGINT');
      expect(await first.exited).toBe(1);
      expect(first.stdout).toMatch(
        /^interrupted .*statefulset\/a\n.*0 of 1 pods ready, 1 starting.*\nplanned .*statefulset\/b/,
      );

      const { managedFields } = (await api.get(objects[0])).metadata;
      expect(managedFields.map(({ manager }) => manager)).not.toContain('berth-repair');

      const second = await cluster.repair('interrupted', '--timeout=1s');
      expect([second.exit, statuses(second)]).toEqual([1, { a: 'failed', b: 'planned' }]);
      expect(notesOf(second, 'b')).toContain('statefulset/a is unfinished');
      expect(pods.created).toHaveLength(1);
    },
  );

  test.concurrent(
    "a StatefulSet whose pods are not ready for want of the slice is mended by drift's command, despite its budget",
    async () => {
      const objects = [
        sized('StatefulSet', 'unready', 'db', 3),
        budget('unready', 'db', { minAvailable: 2 }),
      ];
      const pods = await cluster.running('unready', objects, 3);
      for (const each of await podsOf('unready', 'db')) await pods.makeUnready(each);
      await cluster.label('unready', RED);
      const { groups } = await cluster.berth(['drift', '-n', 'unready']);
      expect(await cluster.shell(groups[0].command)).toMatchObject({ status: 0 });
      expect(pods.created).toMatchObject(Array(3).fill({ metadata: sliceKeys('red') }));
    },
  );

  test.concurrent(
    'an owner that nothing can restart safely is left with the reason, and the others are mended',
    async () => {
      const ns = 'obstacles';
      const pods = await cluster.running(
        ns,
        [
          workload('DaemonSet', ns, 'agent', {
            spec: { template: { spec: onNodes(['n0', 'dead']) } },
          }),
          exclusiveClaim(ns),
          sized('Deployment', ns, 'disk', 1, { template: { spec: WITH_CLAIM } }),
          sized('Deployment', ns, 'port', 1, {
            template: {
              spec: {
                nodeName: 'worker',
                containers: [
                  { name: 'app', image: 'app', ports: [{ containerPort: 80, hostPort: 80 }] },
                ],
              },
            },
          }),
          merged(sized('Deployment', ns, 'operated', 1), operator),
          merged(sized('StatefulSet', ns, 'twice', 2), operator),
          ...['one', 'two'].map((name) => budget(ns, 'twice', { maxUnavailable: 1 }, name)),
          sized('StatefulSet', ns, 'zebra', 1),
        ],
        8,
      );
      await bind(
        (await podsOf(ns, 'agent')).find((each) => nodeOf(each) === 'dead'),
        'dead',
      );
      await cluster.label(ns, RED);
      const [drift, result] = [await cluster.berth(['drift', '-n', ns]), await cluster.repair(ns)];
      const reasons = {
        agent: 'node dead is down',
        disk: 'claim data is ReadWriteOncePod',
        port: 'host port 80',
        operated: 'Namespace operator owns it, and would undo a rollout',
        twice: 'more than one PodDisruptionBudget selects it: one, two',
      };
      for (const [name, reason] of Object.entries(reasons)) {
        expect([name, statuses(result)[name], notesOf(result, name)]).toEqual([
          name,
          'skipped',
          expect.stringContaining(reason),
        ]);
        const group = reportOn({ owners: drift.groups }, name);
        expect([group.command, group.notes]).toEqual([undefined, reportOn(result, name).notes]);
      }
      expect([result.exit, statuses(result).zebra]).toEqual([1, 'done']);
      expect(pods.created.map(({ metadata }) => metadata.name)).toEqual(['zebra-0']);
    },
  );

  test.concurrent.each([
    ['full', { pods: 2 }, {}, /surge of 1.*maxSurge to 0 and its maxUnavailable to 1/],
    ['no-surge', { pods: 2 }, { maxUnavailable: 1 }, /surge of 1.*maxSurge to 0\.$/],
    ['half-surge', { pods: 3 }, { maxSurge: 2 }, /surge of 2.*maxSurge to 0/],
    ['no-revision', { 'count/replicasets.apps': 1 }, {}, /Raise its count\/replicasets.apps/],
  ])('a quota with no room is foreseen by the plan: %s', async (ns, hard, rollingUpdate, note) => {
    const web = sized('Deployment', ns, 'web', 2, { strategy: { rollingUpdate } });
    await cluster.running(ns, [web], 2);
    await api.createWithStatus({
      apiVersion: 'v1',
      kind: 'ResourceQuota',
      metadata: { namespace: ns, name: 'pods' },
      spec: { hard },
      status: { hard, used: hard.pods ? { pods: 2 } : hard },
    });
    await cluster.label(ns, RED);
    for (const flags of ns === 'full' ? [[], ['--yes']] : [['--yes']])
      expect(await cluster.berth(['repair', '-n', ns, ...flags])).toMatchObject({
        owners: [{ status: 'skipped', notes: [expect.stringMatching(note)] }],
      });
    expect((await api.get(web)).metadata.generation).toBe(1);
  });

  test.concurrent(
    "a later run holds a Parallel StatefulSet's rollout when a lower pod fails",
    async () => {
      const ns = 'flapping';
      const app = sized('StatefulSet', ns, 'app', 3, { podManagementPolicy: 'Parallel' });
      const pods = await cluster.running(ns, [app], 3);
      const before = (await api.get(app)).spec.updateStrategy;
      pods.holds = () => true;
      await cluster.label(ns, RED);
      const first = cluster.startRepair(ns);
      await until('its first new pod is starting', () => pods.created.length === 1);
      await first.kill();
      await pods.makeUnready(await api.get(pod(ns, 'app-0')));

      const second = cluster.startRepair(ns);
      await until('the failed pod is replaced', () => pods.created.length === 2);
      expect((await api.get(app)).spec.updateStrategy).toEqual({ type: 'OnDelete' });
      pods.release();
      expect(await second.exited).toBe(0);
      expect(pods.created.map(({ metadata }) => metadata.name)).toEqual([
        'app-2',
        'app-0',
        'app-1',
      ]);
      const { metadata, spec } = await api.get(app);
      expect(spec.updateStrategy).toEqual(before);
      expect(metadata.labels?.['berth.dev/repair-hold']).toBeUndefined();
    },
  );

  test.concurrent.each([
    ['tight', { pods: '2' }],
    ['tight-cpu', { 'requests.cpu': '200m' }],
  ])('a full quota does not stop a restart that frees its own room: %s', async (ns, hard) => {
    const containers = [{ name: 'app', image: 'app', resources: { requests: { cpu: '100m' } } }];
    const template = { spec: { containers } };
    const objects = [
      sized('StatefulSet', ns, 'rolled', 1, { template }),
      merged(sized('StatefulSet', ns, 'evicted', 1, { template }), operator),
    ];
    const pods = await cluster.running(ns, objects, 2);
    await api.createWithStatus({
      apiVersion: 'v1',
      kind: 'ResourceQuota',
      metadata: { namespace: ns, name: 'pods' },
      spec: { hard },
      status: { hard, used: hard },
    });
    await cluster.label(ns, RED);
    expect(await cluster.repair(ns)).toMatchObject({
      exit: 0,
      owners: Array(2).fill({ warnings: [expect.stringContaining('ResourceQuota pods is full')] }),
    });
    expect(pods.created).toMatchObject(Array(2).fill({ metadata: sliceKeys('red') }));
  });

  test.concurrent('a full quota hides no other refusal', async () => {
    const ns = 'hidden';
    const account = {
      apiVersion: 'v1',
      kind: 'ServiceAccount',
      metadata: { namespace: ns, name: 'gone' },
    };
    const template = { spec: { serviceAccountName: 'gone' } };
    const objects = [
      account,
      sized('StatefulSet', ns, 'orphan', 1, { template }),
      sized('StatefulSet', ns, 'banned', 1),
    ];
    const pods = await cluster.running(ns, objects, 2);
    const policy = (kind, spec) =>
      api.create({
        apiVersion: 'admissionregistration.k8s.io/v1',
        kind,
        metadata: { name: ns },
        spec,
      });
    await policy('ValidatingAdmissionPolicy', {
      matchConstraints: {
        objectSelector: { matchLabels: { app: 'banned' } },
        resourceRules: [
          { apiGroups: [''], apiVersions: ['v1'], resources: ['pods'], operations: ['CREATE'] },
        ],
      },
      validations: [{ expression: 'false', reason: 'Forbidden', message: 'banned here' }],
    });
    await policy('ValidatingAdmissionPolicyBinding', {
      policyName: ns,
      validationActions: ['Deny'],
    });
    await api.remove(account);
    const hard = { pods: '2' };
    await api.createWithStatus({
      ...account,
      kind: 'ResourceQuota',
      spec: { hard },
      status: { hard, used: hard },
    });
    const trial = pod(ns, 'trial', { metadata: { labels: { app: 'banned' } } });
    await eventually(() =>
      expect(api.create(trial, { dryRun: true })).rejects.toThrow('banned here'),
    );
    await cluster.label(ns, RED);
    const result = await cluster.repair(ns);
    expect(notesOf(result, 'orphan')).toMatch(/would be refused.*"gone" not found/);
    expect(notesOf(result, 'banned')).toMatch(/would be refused.*banned here/);
    expect(pods.created).toEqual([]);
  });

  test.concurrent(
    'nothing starts beside a rollout under the same budget, although that one is not named',
    async () => {
      const ns = 'shared';
      const template = { metadata: { labels: { tier: 'web' } } };
      const strategy = { rollingUpdate: { maxUnavailable: 1, maxSurge: 0 } };
      const [a, b] = ['a', 'b'].map((name) =>
        sized('Deployment', ns, name, 2, { template, strategy }),
      );
      const evicted = merged(sized('StatefulSet', ns, 'c', 1, { template }), operator);
      const shared = budget(ns, 'web', { maxUnavailable: 1 });
      shared.spec.selector = { matchLabels: template.metadata.labels };
      const pods = await cluster.running(ns, [a, b, evicted, shared], 5);
      await cluster.label(ns, RED);
      // Its first new pod is ready and not yet available, so the budget has room between two waves.
      const annotations = { changed: 'yes' };
      await api.patch(a, {
        spec: { minReadySeconds: 300, template: { metadata: { annotations } } },
      });
      await until(
        'it is between two waves',
        async () => pods.created.length === 1 && (await api.get(shared)).status.disruptionsAllowed,
      );
      for (const name of ['deploy/b', 'sts/c'])
        expect((await cluster.repair(ns, name, '--timeout=1s')).owners).toMatchObject([
          { status: 'failed', notes: [expect.stringContaining('the rollout of deployment/a')] },
        ]);
      expect(pods.created).toHaveLength(1);
      await api.patch(a, { spec: { minReadySeconds: 0 } });
      expect([(await cluster.repair(ns)).exit, pods.created.length]).toEqual([0, 5]);
    },
  );

  test.concurrent("a ReplicationController's minReadySeconds holds", async () => {
    const legacy = merged(sized('ReplicationController', 'slow', 'legacy', 2), {
      apiVersion: 'v1',
      spec: { minReadySeconds: 300 },
    });
    legacy.spec.selector = { app: 'legacy' };
    const pods = await cluster.running('slow', [legacy], 2);
    const conditions = [
      { type: 'Ready', status: 'True', lastTransitionTime: '2020-01-01T00:00:00Z' },
    ];
    for (const each of await podsOf('slow', 'legacy'))
      await api.patch(each, { status: { conditions } }, 'status');
    await until(
      'they are available',
      async () => (await api.get(legacy)).status.availableReplicas === 2,
    );
    await cluster.label('slow', RED);
    const repair = cluster.startRepair('slow');
    await until('it waits', () => repair.stderr.includes('to pass minReadySeconds'));
    expect(pods.created).toHaveLength(1);
    await api.patch(legacy, { spec: { minReadySeconds: 0 } });
    expect([await repair.exited, pods.created.length]).toEqual([0, 2]);
  });

  test.concurrent(
    "a template's own restartedAt is left, so applying it again rolls nothing",
    async () => {
      const annotations = { 'kubectl.kubernetes.io/restartedAt': '2020-01-01T00:00:00Z' };
      const web = sized('Deployment', 'stamped', 'web', 1, {
        template: { metadata: { annotations } },
      });
      const apply = () => cluster.plane.kubectl(['apply', '-f', '-'], web);
      await cluster.running('stamped', [apply], 1);
      await cluster.label('stamped', RED);
      expect((await cluster.repair('stamped')).exit).toBe(0);
      const { template } = (await api.get(web)).spec;
      expect(template.metadata.annotations).toEqual({
        ...annotations,
        ...sliceKeys('red').annotations,
      });
      await apply();
      expect((await api.get(web)).spec.template).toEqual(template);
    },
  );

  test.concurrent(
    'it finishes although an autoscaler scales the workload between the dry run and the write',
    async () => {
      const web = sized('Deployment', 'scaled', 'web', 2);
      await cluster.running('scaled', [web], 2);
      await cluster.label('scaled', RED);
      let scaling;
      const result = await repairThrough('scaled', function (request, response) {
        if (request.method !== 'PATCH' || request.url.includes('dryRun') || scaling) return false;
        scaling = api.patch(web, { spec: { replicas: 3 } }, 'scale');
        void scaling.then(() => this.forward(request, response));
        return true;
      });
      expect(result).toMatchObject({ exit: 0, stderr: expect.stringContaining('422') });
      expect(await podsOf('scaled', 'web')).toMatchObject(
        Array(3).fill({ metadata: sliceKeys('red') }),
      );
    },
  );

  test.concurrent(
    'no pod is evicted by the floor of a size that has changed during the dry run',
    async () => {
      const db = merged(sized('StatefulSet', 'grown', 'db', 2), operator);
      const pods = await cluster.running('grown', [db], 2);
      await cluster.label('grown', RED);
      let scaling;
      const result = await repairThrough('grown', function (request, response) {
        if (!/\/pods\?.*berth-repair/.test(request.url) || scaling) return false;
        scaling = api.patch(db, { spec: { replicas: 3 } }, 'scale');
        void scaling.then(() => this.forward(request, response));
        return true;
      });
      expect(result).toMatchObject({
        exit: 0,
        stderr: expect.stringContaining('has changed since'),
      });
      expect(pods.fewestReady).toEqual({ db: 2 });
    },
  );

  test.concurrent.each([
    ['Deployment', { strategy: { rollingUpdate: { maxUnavailable: 1, maxSurge: 0 } } }],
    ['StatefulSet', {}],
  ])('the rollout of a %s that is scaled down to its budget is held', async (kind, spec) => {
    const ns = `shrunk-${kind.toLowerCase()}`;
    const [app, limit] = [sized(kind, ns, 'app', 5, spec), budget(ns, 'app', { minAvailable: 4 })];
    const pods = await cluster.running(ns, [app, limit], 5);
    const before = (await api.get(app)).spec;
    pods.holds = () => pods.created.length > 1;
    await cluster.label(ns, RED);
    const repair = cluster.startRepair(ns);
    await until('its second new pod is starting', () => pods.created.length === 2);
    await api.patch(app, { spec: { replicas: 4 } }, 'scale');
    await until('it is held', () => repair.stderr.includes('rollout held'));
    pods.release();
    expect(await repair.exited).toBe(1);
    expect(repair.stdout).toMatch(/PodDisruptionBudget app allows 0.*Its rollout is held/s);
    expect(pods.created).toHaveLength(2);

    await api.remove(limit);
    expect((await cluster.repair(ns)).exit).toBe(0);
    const { metadata, spec: after } = await api.get(app);
    expect(after).toEqual({ ...before, replicas: 4, template: after.template });
    expect(metadata.labels?.['berth.dev/repair-hold']).toBeUndefined();
  });

  test.concurrent(
    'it finishes although the API server is away for three seconds, just after a write',
    async () => {
      const pods = await cluster.running('away', [sized('Deployment', 'away', 'web', 2)], 2);
      await cluster.label('away', RED);
      let [backAt, dropped] = [undefined, 0];
      const result = await repairThrough('away', (request, response) => {
        if (Date.now() < backAt) return response.destroy() && ++dropped > 0;
        if (request.method === 'PATCH' && !request.url.includes('dryRun'))
          backAt ??= Date.now() + 3000;
        return false;
      });
      expect([result.exit, dropped > 1]).toEqual([0, true]);
      expect(pods.created).toHaveLength(2);
      const { managedFields } = (await api.get(workload('Deployment', 'away', 'web'))).metadata;
      expect(managedFields.map(({ manager }) => manager)).not.toContain('berth-repair');
    },
  );

  test.concurrent.each([
    ['helm', (file) => cluster.plane.helm(['upgrade', '--install', '-n', 'helm', 'web', file])],
    [
      'server-side',
      (file) => cluster.plane.kubectl(['apply', '--server-side', '-f', `${file}/templates`]),
    ],
    ['client-side', (file) => cluster.plane.kubectl(['apply', '-f', `${file}/templates`])],
  ])(
    'afterwards, %s can add a network, keep it through a move, and take it away',
    async (ns, apply) => {
      const { scratch } = cluster.plane;
      const web = workload('Deployment', ns, 'web');
      scratch.write(`${ns}/Chart.yaml`, { apiVersion: 'v2', name: 'web', version: '1.0.0' });
      const deploy = async (annotations) => {
        scratch.write(
          `${ns}/templates/web.yaml`,
          merged(web, { spec: { template: { metadata: { annotations } } } }),
        );
        await apply(`${scratch.path}/${ns}`);
        return (await api.get(web)).spec.template.metadata.annotations?.[NETWORKS];
      };
      await cluster.running(ns, [deploy], 1);
      await cluster.label(ns, RED);
      expect((await cluster.repair(ns)).exit).toBe(0);
      expect(await deploy({ [NETWORKS]: 'kernel://own/eth1' })).toBe(
        'kernel://own/eth1,kernel://vl3-service-red/nsm0',
      );
      await cluster.label(ns, `${SLICE}=blue`);
      expect((await cluster.repair(ns)).exit).toBe(0);
      expect(await deploy({ other: 'kept' })).toBe('kernel://vl3-service-blue/nsm0');
    },
  );

  test.concurrent(
    "drift's commands reach the pods of operators and other controllers, within their budgets",
    async () => {
      const ns = 'controllers';
      const db = merged(sized('StatefulSet', ns, 'db', 2), operator);
      const legacy = merged(sized('ReplicationController', ns, 'legacy', 2), { apiVersion: 'v1' });
      legacy.spec.selector = { app: 'legacy' };
      const pods = await cluster.running(
        ns,
        [
          () => cluster.startCustomController(ns, 'custom', 3),
          budget(ns, 'custom', { minAvailable: 2 }),
          db,
          legacy,
          merged(
            sized('StatefulSet', ns, 'timed', 1, { updateStrategy: { type: 'OnDelete' } }),
            operator,
          ),
        ],
        8,
      );
      await cluster.label(ns, RED);
      const { groups } = await cluster.berth(['drift', '-n', ns]);
      const runs = await Promise.all(groups.map(({ command }) => cluster.shell(command)));
      expect(runs).toMatchObject(Array(4).fill({ status: 0 }));
      expect(pods.created).toMatchObject(Array(8).fill({ metadata: sliceKeys('red') }));
      expect(pods.fewestReady).toEqual({ custom: 2, db: 1, legacy: 1, timed: 0 });
      // There is nothing for its operator to revert.
      expect((await api.get(db)).metadata.generation).toBe(1);
    },
  );

  test.concurrent(
    "the plan has Berth's warnings and the API server's, and -l leaves a workload out",
    async () => {
      const ns = 'warned';
      const agent = workload('DaemonSet', ns, 'agent', {
        spec: { template: { spec: { hostNetwork: true } } },
      });
      const pods = await cluster.running(ns, [agent, sized('Deployment', ns, 'web', 1)], 2);
      await cluster.label(ns, RED, 'pod-security.kubernetes.io/warn=baseline');
      const { stdout } = await cluster.shell(`berth repair -n ${ns}`);
      expect(stdout.match(/warning: berth slice \(host-network\)/g)).toHaveLength(1);
      expect(stdout).toMatch(/warning: would violate PodSecurity "baseline:latest"/);
      expect(statuses(await cluster.repair(ns, '-l', 'app!=agent'))).toEqual({ web: 'done' });
      expect(pods.created).toHaveLength(1);
      expect((await cluster.repair(ns, 'ds/agent')).stderr).toContain('host-network');
    },
  );

  test.concurrent.each([...SAMPLE, ...UNREADY_FIRST].map((shape, index) => [index, shape]))(
    'the real controllers agree with the simulation on case %i: %j',
    async (index, shape) => {
      const ns = `sample-${index}`;
      const { kind, replicas, deadNode, exclusive } = shape;
      const nodes = Array.from({ length: replicas }, (_, slot) =>
        slot === deadNode ? 'dead' : `n${slot}`,
      );
      const spec = { ...(kind === 'DaemonSet' && onNodes(nodes)), ...(exclusive && WITH_CLAIM) };
      const object = merged(
        merged(workloadOf(shape, ns, 'app'), { spec: { template: { spec } } }),
        shape.template === 'operator' ? operator : {},
      );
      const owner =
        kind === 'Custom' ? () => cluster.startCustomController(ns, 'app', replicas) : object;
      const others = [
        ...(shape.budget ? [budget(ns, 'app', shape.budget)] : []),
        ...(exclusive ? [exclusiveClaim(ns)] : []),
      ];
      const pods = await cluster.running(ns, [owner, ...others], replicas);
      pods.holds = (each) => nodeOf(each) === 'dead';
      for (const [position, each] of (await podsOf(ns, 'app')).entries()) {
        const slot = kind === 'DaemonSet' ? nodes.indexOf(nodeOf(each)) : position;
        // A ReplicaSet removes a pod without a node before one that is not ready, and no real pod is ready without one.
        if (deadNode !== undefined) await bind(each, nodes[slot]);
        if (slot === deadNode || shape.unready.includes(slot)) await pods.makeUnready(each);
      }
      await cluster.label(ns, RED);
      const config =
        shape.template === 'left'
          ? ['--config', cluster.plane.scratch.write(`${ns}.json`, WITHOUT_TEMPLATES)]
          : [];
      const result = await cluster.repair(ns, '--timeout=90s', ...config);

      const simulated = new Simulation([shape]);
      const [status] = await simulated.repair();
      const [{ restarts, readyCount }] = simulated.owners;
      const after = await podsOf(ns, 'app');
      expect({
        status: statuses(result).app,
        restarts: pods.created.filter((each) => nodeOf(each) !== 'dead').length,
        ready: after.filter((each) => isReady(each) && !each.metadata.deletionTimestamp).length,
      }).toEqual({
        status,
        restarts:
          restarts -
          (kind === 'DaemonSet' && deadNode !== undefined && restarts === replicas ? 1 : 0),
        ready: readyCount,
      });
      if (kind === 'StatefulSet' || kind === 'DaemonSet')
        expect((await api.get(object)).spec.updateStrategy).toMatchObject(
          object.spec.updateStrategy,
        );
      expect(pods.fewestReady.app ?? Infinity).toBeGreaterThanOrEqual(
        Math.min(limitsOf(shape).floor, readyCount),
      );
    },
  );

  // Those from here on change the installation, and so run in order.
  test('with templates off, the only pod of a Deployment is replaced by a surge', async () => {
    const pods = await cluster.running('surge', [sized('Deployment', 'surge', 'web', 1)], 1);
    await cluster.deployment.berth.kill();
    await cluster.deployment.configure({ config: WITHOUT_TEMPLATES });
    await cluster.deployment.start();
    await cluster.label('surge', RED);
    expect((await cluster.repair('surge')).exit).toBe(0);
    expect([pods.fewestReady, pods.created]).toMatchObject([
      { web: 1 },
      [{ metadata: sliceKeys('red') }],
    ]);
    const { template } = (await api.get(workload('Deployment', 'surge', 'web'))).spec;
    expect(template.metadata.labels).toEqual({ app: 'web' });
    expect(Object.keys(template.metadata.annotations)).toEqual(['berth.dev/restarted-at']);
    await cluster.deployment.configure({ config: CONFIG });
  });

  test('pods that fail open are not restarted while they would come back without their address', async () => {
    const template = {
      metadata: { labels: { 'enrichment.kubedoop.dev/enable': 'true' } },
      spec: { nodeName: 'worker' },
    };
    const injected = merged(template, { metadata: sliceKeys('red') });
    const pods = await cluster.running(
      'enriched',
      [sized('Deployment', 'enriched', 'web', 1, { template: injected })],
      1,
    );
    await cluster.label('enriched', 'berth.dev/enrichment=enabled');
    await cluster.deployment.berth.kill();
    expect(notesOf(await cluster.repair('enriched'), 'web')).toContain(
      'would come back wrong (enrichment-missing)',
    );
    expect(pods.created).toEqual([]);
    await cluster.deployment.start();
  });

  test('with Berth down, and then the emergency exit on, nothing is restarted', async () => {
    const objects = [
      sized('Deployment', 'outage', 'web', 1),
      merged(sized('StatefulSet', 'outage', 'broker', 1), operator),
    ];
    const pods = await cluster.running('outage', objects, 2);
    await cluster.label('outage', RED);
    await cluster.deployment.berth.kill();
    const down = await cluster.repair('outage');
    expect(statuses(down)).toEqual({ web: 'skipped', broker: 'skipped' });
    expect(notesOf(down, 'web')).toContain('would come back wrong (slice-missing)');
    expect(notesOf(down, 'broker')).toMatch(/would be refused.*slice-pods.berth.dev/);

    await cluster.plane.kubectl([
      'delete',
      'mutatingwebhookconfiguration',
      '--ignore-not-found',
      'berth',
      'zz-berth',
    ]);
    await cluster.plane.webhooksSettled();
    const exited = await cluster.repair('outage');
    expect([exited.configuration, statuses(exited)]).toEqual([
      'installed',
      { web: 'skipped', broker: 'skipped' },
    ]);
    expect(notesOf(exited, 'broker')).toContain('would come back wrong');
    expect(pods.created).toEqual([]);
  });
});

test.each([
  [[], 'needs -n NAMESPACE, or -A'],
  [['-A', '--timeout=10'], 'such as 90s or 10m'],
  [['-A', '--concurrency=0'], '1 or more'],
  [['-A', '--enforce', '--yes'], 'cannot be used with'],
  [['-A', '-l', 'a b'], 'must be a label selector'],
])('berth repair %j is refused', async (args, message) => {
  expect(await runBerth(['repair', ...args])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining(message),
  });
});
