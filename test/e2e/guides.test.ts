import { followGuide } from '../support/guides.js';
import { pod, workload } from '../support/objects.js';
import { RepairCluster, sized } from '../support/repair-cluster.js';
import { describeLive } from '../support/tools.js';
import { eventually, until } from '../support/wait.js';

// The first install and troubleshooting need a kubelet, so the node suite runs their commands.
describeLive('the guides', ['helm', 'kubectl', 'kube-controller-manager'], () => {
  let cluster;
  beforeAll(async () => {
    cluster = await RepairCluster.start();
    await cluster.running('shop', [workload('Deployment', 'shop', 'web')], 1);
  });
  afterAll(() => cluster?.plane.stop());

  test('onboarding restarts the pod for the join, the move and the leave', async () => {
    const output = await followGuide(cluster.plane, 'onboarding');
    expect(output.match(/^done +shop deployment\/web/gm)).toHaveLength(3);
  });

  test('removing leaves no key on any pod or template', async () => {
    await cluster.label('shop', 'kubeslice.io/slice=red');
    expect((await cluster.repair('shop')).exit).toBe(0);
    // Helm did not install this Berth. `berth-down.test.ts` runs that block.
    await followGuide(cluster.plane, 'removing', { skip: /^helm uninstall/ });
    const { stdout } = await cluster.plane.kubectl([
      'get',
      'pods,deployments',
      '-n',
      'shop',
      '-o',
      'json',
    ]);
    expect(JSON.parse(stdout).items).toHaveLength(2);
    expect(stdout).not.toMatch(/kubeslice|networkservicemesh/);
  });

  test('removing does not pass for done while a workload that has left is not ready', async () => {
    const db = sized('StatefulSet', 'left', 'db', 1);
    const join = () => cluster.label('left', 'kubeslice.io/slice=red');
    const pods = await cluster.running('left', [join, db], 1);
    pods.holds = () => true;
    await cluster.label('left', 'kubeslice.io/slice-');
    const repair = (timeout) => cluster.berth(['repair', '-A', '--yes', `--timeout=${timeout}`]);
    await repair('1s');
    await until('its pod is replaced', () => pods.created.length === 1);
    expect(await repair('1s')).toMatchObject({
      exit: 1,
      owners: [{ namespace: 'left', status: 'failed' }],
    });
    pods.release();
    expect((await repair('1m')).exit).toBe(0);
  });

  test('the gate in CI passes and fails as it says', async () => {
    expect(await followGuide(cluster.plane, 'ci-gate')).toMatch(
      /namespace-not-listed.*\+ +kubeslice.io\/slice: red/s,
    );
  });

  test('GitOps renders the chart and a workload', async () => {
    await followGuide(cluster.plane, 'gitops');
    const rendered = await cluster.shell(
      `cd ${cluster.plane.scratch.path}/gitops && kubectl apply --dry-run=client -f berth.yaml -f web.yaml`,
    );
    expect(rendered.stdout).toMatch(/deployment.apps\/berth .*deployment.apps\/web /s);
  });

  test('troubleshooting has the error that kubectl shows with Berth down', async () => {
    await cluster.label('shop', 'kubeslice.io/slice=red');
    await cluster.deployment.berth.stop();
    await cluster.deployment.forwarder.close();
    await eventually(() =>
      expect(cluster.api.create(pod('shop', 'late'), { dryRun: true })).rejects.toThrow(
        /failed calling webhook \\"slice-pods.berth.dev\\".*connection refused/,
      ),
    );
  });
});
