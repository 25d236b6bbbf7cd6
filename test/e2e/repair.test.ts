import { MAIN, runBerth } from '../support/berth.js';
import { job, merged, pod, sliceKeys, workload } from '../support/objects.js';
import { Child } from '../support/processes.js';
import { RepairCluster } from '../support/repair-cluster.js';
import { describeLive } from '../support/tools.js';
import { until } from '../support/wait.js';

const SLICE = 'kubeslice.io/slice';
const RED = `${SLICE}=red`;
const sized = (kind, namespace, name, replicas, spec) =>
  workload(kind, namespace, name, { spec: { replicas, ...spec } });
const budget = (namespace, app, minAvailable) => ({
  apiVersion: 'policy/v1',
  kind: 'PodDisruptionBudget',
  metadata: { namespace, name: app },
  spec: { minAvailable, selector: { matchLabels: { app } } },
});
/** Its template is left alone, so its pods are evicted. The owner is a real object, or the garbage collector would act. */
const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }) => ({
  metadata: { ownerReferences: [{ apiVersion, kind, name, uid, controller: true }] },
});
const statuses = ({ owners }) =>
  Object.fromEntries(owners.map(({ owner, status }) => [owner.name, status]));
const notesOf = ({ owners }, name) =>
  owners.find(({ owner }) => owner.name === name).notes.join(' ');

describeLive('berth repair', ['helm', 'kube-controller-manager'], () => {
  let cluster, api, operator;

  beforeAll(async () => {
    cluster = await RepairCluster.start();
    ({ api } = cluster);
    operator = ownedBy(await cluster.plane.addNamespace('operator'));
  });
  afterAll(() => cluster?.plane.stop());

  test('audit, join, move and leave each take one label, and restart each pod once', async () => {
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
    const previewed = await runBerth(
      ['mutate', '-f', '-', '--enforce', '--kubeconfig', cluster.plane.kubeconfig],
      { input: JSON.stringify(pod('shop', 'a')) },
    );
    expect(previewed.stdout).toContain('vl3-service-red');

    for (const [label, slice] of [
      ['berth.dev/mode-', 'red'],
      [`${SLICE}=blue`, 'blue'],
      [`${SLICE}-`, undefined],
    ]) {
      await cluster.label('shop', label);
      expect(await cluster.berth(['repair', '-n', 'shop'])).toMatchObject({ exit: 1, restarts: 8 });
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
  });

  test('rollout undo keeps a workload on its slice, and after leaving brings back keys that repair takes off', async () => {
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
  });

  test('a disruption budget holds, for evictions and for rollouts', async () => {
    const pods = await cluster.running(
      'careful',
      [
        sized('Deployment', 'careful', 'recreated', 2, { strategy: { type: 'Recreate' } }),
        sized('Deployment', 'careful', 'surging', 2),
        merged(sized('StatefulSet', 'careful', 'evicted', 3), operator),
        merged(sized('StatefulSet', 'careful', 'single', 1), operator),
        ...Object.entries({ recreated: 1, surging: 2, evicted: 2, single: 1 }).map((entry) =>
          budget('careful', ...entry),
        ),
      ],
      8,
    );
    await cluster.label('careful', RED);
    const finished = new Child(process.execPath, [MAIN, 'repair', '-n', 'careful', '--yes'], {
      env: { KUBECONFIG: cluster.plane.kubeconfig },
    });
    await until('the last eviction is refused', () =>
      finished.stderr.includes('a disruption budget to let pod/single-0 go'),
    );
    expect(pods.fewestReady).toEqual({ surging: 2, evicted: 2 });
    await api.remove(budget('careful', 'single'));
    expect(await finished.exited).toBe(1);
    expect(finished.stdout).toMatch(
      /skipped careful deployment\/recreated\n.*PodDisruptionBudget recreated allows 1/,
    );
    expect(finished.stdout.match(/^done/gm)).toHaveLength(3);
  });

  test('a Pending pod is evicted, since its StatefulSet would wait for it for ever', async () => {
    const pods = await cluster.running('stuck', [], 0);
    pods.holds = ({ metadata }) => metadata.labels[SLICE] === undefined;
    await api.create(sized('StatefulSet', 'stuck', 'db', 1));
    await until('its pod exists', () => pods.created.length === 1);
    await cluster.label('stuck', RED);
    expect(statuses(await cluster.repair('stuck'))).toEqual({ db: 'done' });
    expect(pods.created.map(({ metadata }) => metadata.labels[SLICE])).toEqual([undefined, 'red']);
  });

  test('a rollout that fails stops the run', async () => {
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
    const slow = await cluster.repair('failing', '--timeout=1s');
    expect(statuses(slow)).toEqual({ b: 'failed', c: 'planned' });
    expect(notesOf(slow, 'b')).toContain('Timed out after 1s');
  });

  test('a run that is killed in a rollout is finished by the next, which restarts nothing twice', async () => {
    const pods = await cluster.running(
      'killed',
      [sized('Deployment', 'killed', 'a', 3), sized('Deployment', 'killed', 'b', 1)],
      4,
    );
    pods.holds = () => pods.created.length > 1;
    await cluster.label('killed', RED);
    const start = () =>
      new Child(process.execPath, [MAIN, 'repair', '-n', 'killed', '--yes'], {
        env: { KUBECONFIG: cluster.plane.kubeconfig },
      });
    const first = start();
    await until('it is halfway', () => pods.created.length === 2);
    await first.kill();
    const second = start();
    await until('the next waits for that rollout', () =>
      second.stderr.includes('deployment/a: waiting for the rollout'),
    );
    pods.release();
    expect(await second.exited).toBe(0);
    expect(pods.created).toMatchObject(Array(4).fill({ metadata: sliceKeys('red') }));
  });

  test('what its owner holds back is listed, and not restarted', async () => {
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

  test('missing permissions are named before anything changes', async () => {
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
])('berth repair %j is refused', async (args, message) => {
  expect(await runBerth(['repair', ...args])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining(message),
  });
});
