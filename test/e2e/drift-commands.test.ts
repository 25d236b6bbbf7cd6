import { pod, sliceKeys, workload } from '../support/objects.js';
import { RepairCluster } from '../support/repair-cluster.js';
import { describeLive } from '../support/tools.js';

const RED = 'kubeslice.io/slice=red';

/** The tests run in order: each starts from the state that the one before it leaves. */
describeLive("drift's commands do no harm", ['helm', 'kube-controller-manager'], () => {
  let cluster, api, plane;
  const commandFor = async (namespace, name) =>
    (await cluster.berth(['drift', '-n', namespace])).groups.find(
      ({ owner }) => owner.name === name,
    ).command;

  beforeAll(async () => {
    cluster = await RepairCluster.start();
    ({ api, plane } = cluster);
  });
  afterAll(() => plane?.stop());

  test('a bare pod with an ephemeral container exists afterwards', async () => {
    await cluster.running('debugged', [pod('debugged', 'web')], 1);
    await plane.kubectl(['debug', '-n', 'debugged', 'web', '--image=tools', '--profile=general']);
    await cluster.label('debugged', RED);
    expect(await cluster.shell(await commandFor('debugged', 'web'))).toMatchObject({ status: 0 });
    expect((await api.get(pod('debugged', 'web'))).metadata).toMatchObject(sliceKeys('red'));
  });

  test("the fix for a pod's debugging copy touches only the copy", async () => {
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
    await cluster.label('copied', RED);
    expect(await cluster.shell(await commandFor('copied', 'copy'))).toMatchObject({ status: 0 });
    expect((await api.get(pod('copied', 'copy'))).metadata).toMatchObject(sliceKeys('red'));
    expect((await api.get(original)).metadata.uid).toBe(original.metadata.uid);
  });

  test('a guessed configuration is declared, and offers no removal', async () => {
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
    expect(await commandFor('left', 'web')).toContain('kubectl patch');
  });

  test('with Berth down, a bare pod is not deleted, and an audited namespace is not blocked', async () => {
    await cluster.running('outage', [pod('outage', 'web')], 1);
    const before = await api.get(pod('outage', 'web'));
    await cluster.label('outage', RED);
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
