import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { runBerth } from '../support/berth.js';
import { ControlPlane } from '../support/control-plane.js';
import { deployBerth } from '../support/deployment.js';
import { ref } from '../support/kube-api.js';
import { Mesh } from '../support/mesh.js';
import { job, merged, pod, sliceKeys, workload } from '../support/objects.js';
import { ReadyPods } from '../support/ready-pods.js';
import { describeLive } from '../support/tools.js';
import { eventually, until } from '../support/wait.js';

const SLICE = 'kubeslice.io/slice';
const RBAC = 'rbac.authorization.k8s.io';
const VALUES = {
  webhooks: Object.fromEntries(
    ['slicePods', 'sliceWorkloads'].map((entry) => [
      entry,
      {
        objectSelector: [{ key: 'mesh', operator: 'NotIn', values: ['off'] }],
      },
    ]),
  ),
};

/**
 * Each namespace has two accounts, with the stock roles there and nothing else. The mesh, KubeSlice's
 * operator and the kubelet are stand-ins. The tests at the end change Berth itself, and run in order.
 */
describeLive('a tenant', ['helm', 'kube-controller-manager'], () => {
  let plane, api, mesh, deployment;

  beforeAll(async () => {
    plane = await ControlPlane.start({ controllerManager: true });
    api = plane.api;
    mesh = await Mesh.start(plane);
    deployment = await deployBerth(plane, { values: VALUES });
    await until('the stock roles are filled in', async () => {
      const { rules } = await api.get(ref(`${RBAC}/v1`, 'ClusterRole', 'edit'));
      return rules?.some(({ resources }) => resources.includes('namespaces'));
    });
  });
  afterAll(() => plane?.stop());

  function userWith(kubeconfig) {
    const berth = (args, input) =>
      runBerth([...args.split(' '), '--kubeconfig', kubeconfig], { input: JSON.stringify(input) });
    berth.json = async (args) => {
      const { status, stdout, stderr } = await berth(`${args} -o json`);
      if (stdout === '') throw new Error(`berth ${args}: ${stderr}`);
      return { exit: status, stderr, ...JSON.parse(stdout) };
    };
    return berth;
  }

  async function bind(namespace, role) {
    const metadata = { name: role, namespace };
    await api.create({ apiVersion: 'v1', kind: 'ServiceAccount', metadata });
    await api.create({
      apiVersion: `${RBAC}/v1`,
      kind: 'RoleBinding',
      metadata,
      roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: role },
      subjects: [{ kind: 'ServiceAccount', ...metadata }],
    });
    const path = plane.kubeconfigFor({ token: await plane.tokenFor(namespace, role) });
    const config = parse(readFileSync(path, 'utf8'));
    config.contexts[0].context.namespace = namespace;
    return userWith(plane.scratch.write(`${namespace}-${role}`, config));
  }

  const label = (name, labels) => api.patch(ref('v1', 'Namespace', name), { metadata: { labels } });
  const dryRun = (name) => api.create(pod(name, 'trial'), { dryRun: true });
  const untilRunning = (name, count = 1) =>
    until(`the pods of ${name} run`, async () => {
      const pods = await api.list('v1', 'Pod', name);
      return pods.filter(({ status }) => status.phase === 'Running').length === count && pods;
    });

  /** A slice of the same name, in which new pods get their sidecar. */
  async function join(name) {
    await mesh.setSlice(name, [name]);
    await until(`${name} has joined`, async () => (await dryRun(name)).spec.initContainers);
  }

  /** A namespace with one running Deployment, created after `prepare`. */
  async function namespaceWith(name, prepare = () => {}, labels = {}) {
    await plane.addNamespace(name, labels);
    await ReadyPods.start(plane, name);
    const [edit, view] = [await bind(name, 'edit'), await bind(name, 'view')];
    await prepare(name);
    await api.create(workload('Deployment', name, 'web'));
    const [running] = await untilRunning(name);
    return { edit, view, running };
  }

  const outline = ({ exit, namespaces }) => ({
    exit,
    rows: namespaces.map(({ problems, ...row }) => ({
      ...row,
      problems: problems.map(({ state, reason, pods }) => ({ state, reason, pods })),
    })),
  });

  /** The tenant's status is the administrator's, and explain and drift give the same cause. */
  async function expectTruth(edit, name, counts, reason) {
    const own = await edit.json('status');
    expect(outline(own)).toEqual(
      outline(await userWith(plane.kubeconfig).json(`status -n ${name}`)),
    );
    expect(own.stderr).toContain(`you may not list namespaces, so this is about ${name} alone`);
    expect(own.stderr).toContain('comes from a server-side dry run');
    expect(own.namespaces[0].counts).toEqual(counts);
    const exit = reason ? 1 : 0;
    const explained = await edit.json('explain deploy/web --strict');
    expect(explained.objects[0].chains[0].problem?.reason).toBe(reason);
    const drift = await edit.json('drift');
    expect(drift.groups.at(-1)?.findings.at(-1).reason).toBe(reason);
    expect([own.exit, explained.exit, drift.exit]).toEqual([exit, exit, exit]);
    return own;
  }

  test('sees a healthy namespace, a pod that is left out, and a lost address', async () => {
    const { edit, view } = await namespaceWith('shop', join);
    const [connected] = await mesh.untilConnected('shop', 1);
    await expectTruth(edit, 'shop', { joined: 1 });
    expect((await edit('status -o wide')).stdout).toContain(
      connected.metadata.labels['kubeslice.io/nsmIP'],
    );
    const mutated = await edit('mutate -f -', pod('shop', 'new'));
    expect(mutated.status).toBe(0);
    expect(parse(mutated.stdout).metadata).toMatchObject(sliceKeys('shop'));

    for (const command of [
      'status',
      'drift',
      'explain deploy/web',
      'repair -n shop',
      'mutate -f -',
    ]) {
      const { status, stdout, stderr } = await view(command, pod('shop', 'new'));
      expect({ command, status }).toEqual({ command, status: 4 });
      expect(stderr).toContain('incomplete: namespace shop: you may not create pods there');
      expect(stdout + stderr).not.toMatch(/lists namespace|no drift|would not join/);
    }
    expect((await view.json('status')).namespaces[0].counts).toEqual({ joined: 1 });

    const metadata = { labels: { mesh: 'off' } };
    await api.create(
      workload('Deployment', 'shop', 'aside', { metadata, spec: { template: { metadata } } }),
    );
    await untilRunning('shop', 2);
    await mesh.age(connected);
    await mesh.disconnect('shop');
    await expectTruth(edit, 'shop', { excluded: 1, 'no-address': 1 }, 'no-address');
  });

  test('is told that the slice does not list it, and with view by an Event', async () => {
    mesh.paused.add('full');
    await mesh.setSlice('full', ['other-tenant']);
    const { edit, view } = await namespaceWith('unlisted', undefined, { [SLICE]: 'full' });
    const own = await expectTruth(edit, 'unlisted', { missed: 1 }, 'namespace-not-listed');
    expect(JSON.stringify(own)).not.toContain('other-tenant');
    expect(await edit.json('repair -n unlisted --yes')).toMatchObject({ exit: 1, restarts: 0 });
    await eventually(async () => {
      const seen = await view.json('status');
      expect(seen.stderr).toContain("comes from Berth's Event of");
      expect(outline(seen)).toEqual(outline(own));
    });
  });

  test('is told that the slice does not exist', async () => {
    const { edit } = await namespaceWith('typo', undefined, { [SLICE]: 'rde' });
    await expectTruth(edit, 'typo', { missed: 1 }, 'slice-not-found');
  });

  test("is told that the mesh's injector skips it", async () => {
    const list = (name) => mesh.setSlice(name, [name]);
    const { edit } = await namespaceWith('skipped', list, { [SLICE]: 'skipped' });
    const own = await expectTruth(edit, 'skipped', { 'no-sidecar': 1 }, 'mesh-skips-namespace');
    expect(own.namespaces[0].problems[0].message).toContain('kubeslice.io/inject=true');
  });

  test('needs no keys on a slice without an overlay', async () => {
    const { edit } = await namespaceWith('flat', (name) =>
      mesh.setSlice(name, [name], { sliceOverlayNetworkDeploymentMode: 'no-network' }),
    );
    await expectTruth(edit, 'flat', { excluded: 1 });
  });

  test('repairs what has missed its slice, where a policy refuses the probe pod', async () => {
    const { edit } = await namespaceWith('late');
    await join('late');
    const policy = (kind, spec) => ({
      ...ref('admissionregistration.k8s.io/v1', kind, 'images'),
      spec,
    });
    const rule = {
      apiGroups: [''],
      apiVersions: ['v1'],
      operations: ['CREATE'],
      resources: ['pods'],
    };
    await api.create(
      policy('ValidatingAdmissionPolicy', {
        matchConstraints: {
          resourceRules: [rule],
          namespaceSelector: { matchLabels: { [SLICE]: 'late' } },
        },
        validations: [{ expression: "object.spec.containers[0].image.startsWith('registry.')" }],
      }),
    );
    await api.create(
      policy('ValidatingAdmissionPolicyBinding', {
        policyName: 'images',
        validationActions: ['Deny'],
      }),
    );
    const foreign = pod('late', 'foreign', { spec: { containers: [{ name: 'a', image: 'a' }] } });
    await eventually(() => expect(api.create(foreign, { dryRun: true })).rejects.toThrow('images'));

    await expectTruth(edit, 'late', { missed: 1 }, 'slice-missing');
    expect(await edit.json('repair -n late --yes')).toMatchObject({
      exit: 0,
      owners: [{ status: 'done', to: 'late' }],
    });
    await mesh.untilConnected('late', 1);
    expect((await edit.json('status')).namespaces[0].counts).toEqual({ joined: 1 });
  });

  test("is told that a workload's own pod is refused, where the probe pod is not", async () => {
    const { edit } = await namespaceWith('picky', join);
    const policy = (kind, spec) => ({
      ...ref('admissionregistration.k8s.io/v1', kind, 'picky'),
      spec,
    });
    await api.create(
      policy('ValidatingAdmissionPolicy', {
        matchConstraints: {
          resourceRules: [
            { apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] },
          ],
          namespaceSelector: { matchLabels: { [SLICE]: 'picky' } },
        },
        validations: [
          {
            expression: "object.spec.containers.all(c, c.image != 'banned')",
            message: 'no such image here',
          },
        ],
      }),
    );
    await api.create(
      policy('ValidatingAdmissionPolicyBinding', {
        policyName: 'picky',
        validationActions: ['Deny'],
      }),
    );
    const banned = { containers: [{ name: 'a', image: 'banned' }] };
    await eventually(() =>
      expect(api.create(pod('picky', 'a', { spec: banned }), { dryRun: true })).rejects.toThrow(
        'picky',
      ),
    );
    const deploymentWith = (name, spec) =>
      workload('Deployment', 'picky', name, { spec: { template: { spec } } });
    const explain = async (what, input) => {
      const { status, stdout } = await edit(`explain ${what} --strict -o json`, input);
      const chains = JSON.parse(stdout).objects.flatMap((each) => each.chains ?? []);
      return { status, problem: chains.at(-1).problem };
    };
    const refused = (text) => ({
      status: 1,
      problem: { reason: 'new-pod-refused', message: expect.stringContaining(text) },
    });

    await api.create(deploymentWith('img', banned));
    expect(await explain('deploy/img')).toMatchObject(refused('no such image here'));
    const needy = deploymentWith('needy', { serviceAccountName: 'absent' });
    expect(await explain('-f -', needy)).toMatchObject(refused('"absent" not found'));

    // An account that comes with it, an owner without a uid, and a name that is taken.
    const items = [
      {
        apiVersion: 'v1',
        kind: 'ServiceAccount',
        metadata: { name: 'absent', namespace: 'picky' },
      },
      needy,
    ];
    await api.create(pod('picky', 'db-0'));
    for (const input of [
      { apiVersion: 'v1', kind: 'List', items },
      deploymentWith('fresh', {}),
      workload('StatefulSet', 'picky', 'db'),
      job('picky', 'once', { spec: { template: { spec: { shareProcessNamespace: true } } } }),
      pod('picky', 'db-0'),
    ])
      expect({ kind: input.kind, ...(await explain('-f -', input)) }).toEqual({
        kind: input.kind,
        status: 0,
      });
  });

  test('restarts a pod once, where a quota refuses the dry-run Deployment', async () => {
    const { edit, running } = await namespaceWith('capped');
    await join('capped');
    const quota = (name, hard) =>
      api.create({ ...ref('v1', 'ResourceQuota', name, 'capped'), spec: { hard } });
    const untilTrial = (kind, isRefused) =>
      until(`the quota on each ${kind} has changed`, () =>
        api.create(workload(kind, 'capped', 'trial'), { dryRun: true }).then(
          () => !isRefused,
          ({ message }) => isRefused && message.includes('exceeded quota'),
        ),
      );
    await quota('deployments', { 'count/deployments.apps': '1' });
    await quota('others', { 'count/statefulsets.apps': '0', 'count/daemonsets.apps': '0' });
    for (const kind of ['Deployment', 'StatefulSet', 'DaemonSet']) await untilTrial(kind, true);
    const held = await edit.json('repair -n capped --yes');
    expect(held).toMatchObject({ exit: 1, restarts: 0 });
    expect(held.owners[0].notes.join()).toMatch(/could not be judged.*exceeded quota/);
    expect((await untilRunning('capped'))[0].metadata.uid).toBe(running.metadata.uid);

    await api.remove(ref('v1', 'ResourceQuota', 'others', 'capped'));
    await untilTrial('StatefulSet', false);
    expect(await edit.json('repair -n capped --yes')).toMatchObject({ exit: 0, restarts: 1 });
    const { spec } = await api.get(ref('apps/v1', 'Deployment', 'web', 'capped'));
    expect(spec.template.metadata).toMatchObject(sliceKeys('capped'));
    await api.remove(ref('v1', 'ResourceQuota', 'deployments', 'capped'));
    await mesh.untilConnected('capped', 1);
    expect(await edit.json('repair -n capped --yes')).toMatchObject({ exit: 0, restarts: 0 });
  });

  test('is told who refuses new pods, and takes no keys off when the label is lost', async () => {
    const { edit } = await namespaceWith('shaky', join);
    await mesh.untilConnected('shaky', 1);
    mesh.isDown = (name) => name === 'shaky';
    const refused = await edit('explain deploy/web');
    mesh.isDown = () => false;
    expect(refused.stdout).toMatch(/would not join[^]*was refused: .*networkservicemesh/);
    expect(refused.status).toBe(4);

    mesh.paused.add('shaky');
    await mesh.reconcile();
    await label('shaky', { [SLICE]: null });
    const config = plane.scratch.write('defaults.json', {});
    for (const option of ['', ` --config ${config}`])
      expect(await edit.json(`repair -n shaky --yes${option}`)).toMatchObject({
        exit: 1,
        owners: [{ status: 'manual', notes: [expect.stringContaining('an administrator')] }],
      });
  });

  test('learns nothing of another namespace', async () => {
    const { edit } = await namespaceWith('nosy');
    for (const command of ['status -A', 'status -n shop', 'drift -n shop', 'explain slice/shop'])
      expect({ command, ...(await edit(command)) }).toMatchObject({
        command,
        status: 3,
        stdout: '',
      });
    expect((await edit('explain -f -', pod('shop', 'new'))).status).toBe(4);
  });

  test('sees audit mode, and that templates are left alone', async () => {
    const { edit } = await namespaceWith('audited');
    await join('audited');
    const restartWith = async (slice) => {
      await deployment.berth.kill();
      await deployment.configure({ values: VALUES, config: { slice } });
      await deployment.start();
    };
    await restartWith({ mode: 'audit' });
    const own = await expectTruth(edit, 'audited', { missed: 1 }, 'slice-missing');
    expect(own.namespaces[0].mode).toBe('audit');
    await restartWith({ templates: false });
    expect((await edit.json('drift')).groups[0].findings).toMatchObject([{ kind: 'Pod' }]);
  });

  test('an administrator with an older command restarts nothing', async () => {
    const stored = await api.get(ref('v1', 'ConfigMap', 'berth', 'berth'));
    const later = merged(parse(stored.data['config.yaml']), { slice: { later: true } });
    await api.patch(stored, { data: { 'config.yaml': JSON.stringify(later) } });
    const before = await untilRunning('audited');
    const result = await userWith(plane.kubeconfig).json('repair -n audited --yes');
    expect(result).toMatchObject({ exit: 1, configuration: 'partial', restarts: 0 });
    expect(result.stderr).toMatch(/is installed, and this command is .*slice\.later/);
    expect(await untilRunning('audited')).toEqual(before);
  });

  test('is told when Berth is not called', async () => {
    const { edit } = await namespaceWith('unheard');
    await join('unheard');
    await api.remove(
      ref('admissionregistration.k8s.io/v1', 'MutatingWebhookConfiguration', 'berth'),
    );
    await plane.webhooksSettled();
    expect(outline(await edit.json('status'))).toMatchObject({
      exit: 1,
      rows: [{ problems: [{ state: 'missed', reason: 'no-answer' }] }],
    });
  });
});
