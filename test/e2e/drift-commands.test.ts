import { job, merged, operatorOwned, pod, sliceKeys, workload } from '../support/objects.js';
import { budget, notesOf, RepairCluster, sized, statuses } from '../support/repair-cluster.js';
import { describeLive } from '../support/tools.js';
import { until } from '../support/wait.js';

const RED = 'kubeslice.io/slice=red';
const INJECT = 'kubeslice.io/inject=true';
const NETWORKS = 'networkservicemesh.io';
const networksOfSidecars = ({ spec }) =>
  [...(spec.initContainers ?? []), ...spec.containers].flatMap(({ env = [] }) =>
    env.map(({ value }) => value),
  );

describeLive('drift and repair, with a mesh', ['helm', 'kube-controller-manager'], () => {
  let cluster, api, plane, mesh;
  const commandFor = async (namespace, name) =>
    (await cluster.berth(['drift', '-n', namespace])).groups.find(
      ({ owner }) => owner.name === name,
    ).command;

  beforeAll(async () => {
    cluster = await RepairCluster.start({ mesh: true });
    ({ api, plane, mesh } = cluster);
  });
  afterAll(() => plane?.stop());

  test.concurrent('a bare pod with an ephemeral container exists afterwards', async () => {
    await cluster.running('debugged', [pod('debugged', 'web')], 1);
    await plane.kubectl(['debug', '-n', 'debugged', 'web', '--image=tools', '--profile=general']);
    await cluster.label('debugged', RED, INJECT);
    expect(await cluster.shell(await commandFor('debugged', 'web'))).toMatchObject({ status: 0 });
    expect((await api.get(pod('debugged', 'web'))).metadata).toMatchObject(sliceKeys('red'));
  });

  test.concurrent("the fix for a pod's debugging copy touches only the copy", async () => {
    await plane.addNamespace('copied');
    await plane.kubectl(['apply', '-f', '-'], pod('copied', 'web'));
    await plane.kubectl([
      'debug',
      '-n',
      'copied',
      'web',
      '--image=tools',
      '--profile=general',
      '--copy-to=copy',
      '--keep-annotations',
    ]);
    const original = await api.get(pod('copied', 'web'));
    await cluster.label('copied', RED, INJECT);
    expect(await cluster.shell(await commandFor('copied', 'copy'))).toMatchObject({ status: 0 });
    expect((await api.get(pod('copied', 'copy'))).metadata).toMatchObject(sliceKeys('red'));
    expect((await api.get(original)).metadata.uid).toBe(original.metadata.uid);
  });

  test.concurrent('a guessed configuration is declared, and offers no removal', async () => {
    const injected = workload('Deployment', 'left', 'web', {
      spec: { template: { metadata: sliceKeys('red') } },
    });
    await cluster.running('left', [injected], 1);
    const kubeconfig = await cluster.userWith('tenant', [
      { apiGroups: ['apps'], resources: ['*'], verbs: ['get', 'list'] },
      { apiGroups: [''], resources: ['pods', 'namespaces'], verbs: ['get', 'list'] },
    ]);
    const guessed = await cluster.berth(['drift', '-n', 'left'], kubeconfig);
    expect(guessed).toMatchObject({
      configuration: 'guessed',
      groups: [{ notes: [expect.stringContaining('--config')] }],
    });
    expect(guessed.groups[0].command).toBeUndefined();
    expect(await commandFor('left', 'web')).toBe('berth repair deployment/web -n left --yes');
  });

  test.concurrent(
    'join, move and leave each take one label and one repair, and status then exits with 0',
    async () => {
      const ns = 'shop';
      const objects = [
        sized('Deployment', ns, 'web', 2),
        merged(sized('StatefulSet', ns, 'db', 2), operatorOwned),
      ];
      const pods = await cluster.running(ns, objects, 4);
      await cluster.label(ns, INJECT);
      for (const [label, networks] of [
        [RED, Array(2).fill('kernel://vl3-service-red/nsm0')],
        ['kubeslice.io/slice=blue', Array(2).fill('kernel://vl3-service-blue/nsm0')],
        ['kubeslice.io/slice-', []],
      ]) {
        await cluster.label(ns, label);
        expect((await cluster.repair(ns)).exit).toBe(0);
        expect(pods.created.map(networksOfSidecars)).toEqual(Array(4).fill(networks));
        expect(await cluster.shell(`berth status -n ${ns}`)).toMatchObject({ status: 0 });
        pods.reset();
      }
    },
  );

  test.concurrent(
    'a slice that gives no addresses stops the run after one pod, and it goes on once there are some',
    async () => {
      const ns = 'silent';
      const objects = [
        merged(sized('StatefulSet', ns, 'a', 3), operatorOwned),
        sized('StatefulSet', ns, 'b', 1),
      ];
      const pods = await cluster.running(ns, objects, 4);
      await mesh.disconnect('green');
      await mesh.setSlice('green', [ns]);
      // As on a new slice, the operator has reported nothing yet.
      mesh.paused.add('green');
      const first = cluster.startRepair(ns);
      await until('it waits for the address', () =>
        first.stderr.includes('pod/a-2 to get an address on slice green'),
      );
      mesh.paused.delete('green');
      await mesh.age(pod(ns, 'a-2'));
      expect(await first.exited).toBe(1);
      const second = await cluster.repair(ns);
      expect([statuses(second), pods.created.length]).toEqual([{ a: 'failed', b: 'planned' }, 1]);
      expect(notesOf(second, 'a')).toContain('pod/a-2 has no address on slice green');

      await mesh.reconnect('green');
      expect([(await cluster.repair(ns)).exit, pods.created.length]).toEqual([0, 4]);
      expect((await cluster.berth(['status', '-n', ns])).namespaces).toMatchObject([
        { counts: { joined: 4 } },
      ]);
    },
  );

  test.concurrent.each([
    ['Deployment', 'teal', { minReadySeconds: 0, progressDeadlineSeconds: 90 }],
    ['StatefulSet', 'plum', {}],
  ])(
    "a %s's rollout is held at a pod without an address, through a kill and Ctrl-C, and nothing of that remains",
    async (kind, ns, spec) => {
      const app = sized(kind, ns, 'app', 3, spec);
      const apply = () => plane.kubectl(['apply', '--server-side', '-f', '-'], app);
      const pods = await cluster.running(ns, [apply], 3);
      const settingsOf = ({ metadata, spec: own }) => [
        { ...own, template: undefined },
        metadata.labels?.['berth.dev/repair-hold'],
        metadata.managedFields.map(({ manager }) => manager).sort(),
      ];
      const before = settingsOf(await api.get(app));
      await mesh.disconnect(ns);
      await mesh.setSlice(ns, [ns]);
      const startWaiting = async () => {
        const run = cluster.startRepair(ns);
        await until('it waits for the address', () => run.stderr.includes('to get an address'));
        return run;
      };
      await (await startWaiting()).kill();
      const second = await startWaiting();
      second.signal('SIGINT');
      expect([await second.exited, second.stdout]).toEqual([
        1,
        expect.stringContaining('Its rollout is held'),
      ]);
      await mesh.age(pods.created[0]);
      expect(notesOf(await cluster.repair(ns), 'app')).toMatch(/has no address.*rollout is held/);
      expect(pods.created).toHaveLength(1);

      await mesh.reconnect(ns);
      expect([(await cluster.repair(ns)).exit, pods.created.length]).toEqual([0, 3]);
      expect(settingsOf(await api.get(app))).toEqual(before);
      const revisions = ['ReplicaSet', 'ControllerRevision'].map((each) =>
        api.list('apps/v1', each, ns),
      );
      expect(JSON.stringify(await Promise.all(revisions))).not.toMatch(/repair-hold|31536000/);
    },
  );

  test.concurrent(
    "after KubeSlice's offboarding, the slice is taken out of a template's own list of networks",
    async () => {
      const ns = 'offboarded';
      await plane.addNamespace(ns);
      await mesh.setSlice('amber', [ns]);
      const web = sized('Deployment', ns, 'web', 1, {
        template: { metadata: { annotations: { [NETWORKS]: 'kernel://own/eth1' } } },
      });
      await cluster.running(ns, [web], 1);
      await mesh.untilConnected(ns, 1);
      await mesh.setSlice('amber', []);
      expect((await api.get(web)).spec.template.metadata.annotations[NETWORKS]).toContain('amber');
      expect((await cluster.repair(ns)).exit).toBe(0);
      expect(await api.list('v1', 'Pod', ns)).toMatchObject([
        { metadata: { annotations: { [NETWORKS]: 'kernel://own/eth1' } } },
      ]);
      expect(await cluster.shell(`berth status -n ${ns}`)).toMatchObject({ status: 0 });
    },
  );

  test.concurrent(
    'a bare pod with a sidecar comes back with that of its new slice, or with none',
    async () => {
      const bare = pod('sidecar', 'web');
      await cluster.running('sidecar', [() => cluster.label('sidecar', RED, INJECT), bare], 1);
      for (const [label, networks, volumes] of [
        ['kubeslice.io/slice=blue', Array(2).fill('kernel://vl3-service-blue/nsm0'), 3],
        ['kubeslice.io/slice-', [], 1],
      ]) {
        await cluster.label('sidecar', label);
        expect(await cluster.shell(await commandFor('sidecar', 'web'))).toMatchObject({
          status: 0,
        });
        const after = await api.get(bare);
        expect([networksOfSidecars(after), after.spec.volumes.length]).toEqual([networks, volumes]);
      }
    },
  );

  test.concurrent('the commands for a Job and for a bare pod keep to their budgets', async () => {
    const ns = 'guarded';
    const labelled = (app) => ({ metadata: { labels: { app } } });
    const budgets = [
      budget(ns, 'batch', { minAvailable: 1 }),
      budget(ns, 'bare', { minAvailable: 1 }),
    ];
    const batch = job(ns, 'batch', { spec: { parallelism: 2, template: labelled('batch') } });
    const pods = await cluster.running(
      ns,
      [batch, pod(ns, 'bare', labelled('bare')), ...budgets],
      3,
    );
    pods.holds = () => true;
    await until(
      'the budgets are counted',
      async () =>
        (await api.get(budgets[0])).status.disruptionsAllowed === 1 &&
        (await api.get(budgets[1])).status.currentHealthy === 1,
    );
    await cluster.label(ns, RED, INJECT);
    for (const name of ['batch', 'bare'])
      expect(await cluster.shell(await commandFor(ns, name))).toMatchObject({
        status: 1,
        stderr: expect.stringContaining('disruption budget'),
      });
    expect(pods.fewestReady).toEqual({ batch: 1 });
  });

  // These two change the installation, and so run in order.
  test('with Berth down, a bare pod is not deleted, and an audited namespace is not blocked', async () => {
    await cluster.running('outage', [pod('outage', 'web')], 1);
    const before = await api.get(pod('outage', 'web'));
    await cluster.label('outage', RED, INJECT);
    await plane.addNamespace('trial', { 'kubeslice.io/slice': 'red', 'berth.dev/mode': 'audit' });
    expect((await api.create(pod('trial', 'up'))).warnings).toEqual([
      expect.stringContaining('audit mode'),
    ]);
    await cluster.deployment.berth.kill();
    expect(await cluster.shell(await commandFor('outage', 'web'))).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('slice-pods.berth.dev'),
    });
    expect((await api.get(before)).metadata.uid).toBe(before.metadata.uid);
    expect((await api.create(pod('trial', 'down'))).metadata.labels).toBeUndefined();
  });

  test('without the webhook configuration, the installed configuration still names the missed pod', async () => {
    await plane.kubectl(['delete', 'mutatingwebhookconfiguration', 'berth']);
    expect(await cluster.berth(['drift', '-n', 'outage'])).toMatchObject({
      configuration: 'installed',
      groups: [{ findings: [{ reason: 'slice-missing' }] }],
    });
  });
});
