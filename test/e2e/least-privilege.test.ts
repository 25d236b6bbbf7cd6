import { cpSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { runBerth } from '../support/berth.js';
import { IMAGE } from '../support/chart.js';
import { ControlPlane } from '../support/control-plane.js';
import { send } from '../support/http.js';
import { KubeApi, ref } from '../support/kube-api.js';
import { machineDeployment, machineDeploymentCrd, targetOf } from '../support/machines.js';
import { crd, merged, pod } from '../support/objects.js';
import { run, succeed } from '../support/processes.js';
import { CONFIGURATION, Release, SECRET } from '../support/release.js';
import { ROOT } from '../support/scratch.js';
import { describeLive } from '../support/tools.js';
import { eventually, until } from '../support/wait.js';

const RBAC = 'rbac.authorization.k8s.io/v1';
const ADMISSION = 'admissionregistration.k8s.io/v1';
const FLOW_CONTROL = 'flowcontrol.apiserver.k8s.io/v1';
const ADDRESS = 'enrichment.zncdata.dev/node-address';
const WEB = pod('shop', 'web', { metadata: { labels: { app: 'web' }, annotations: { a: 'b' } } });
const GUARD = /denied request: Berth may/;
const RBAC_REFUSAL = /is forbidden: User/;

const event = (name, component) => ({
  ...ref('v1', 'Event', name, 'shop'),
  involvedObject: { kind: 'Pod', namespace: 'shop', name: 'web' },
  source: { component },
  reportingComponent: component,
});
const lease = (name, namespace = 'berth') =>
  ref('coordination.k8s.io/v1', 'Lease', name, namespace);
const set = (path, value) => [{ op: 'add', path, value }];
const metadata = (fields) => ({ metadata: fields });

describeLive('the rights that the chart gives', ['linux', 'helm'], () => {
  let plane, api, release, berth, asBerth;

  async function clientOf(namespace, account) {
    const client = new KubeApi(plane.server, plane.ca, await plane.tokenFor(namespace, account));
    plane.defer(() => client.close());
    return client;
  }
  const byName = (stdout) =>
    Object.fromEntries(JSON.parse(stdout).checks.map((each) => [each.name, each]));
  const CHECK = ['check', '-o', 'json', '--kubeconfig'];
  const check = async () => byName((await runBerth([...CHECK, plane.kubeconfig])).stdout);

  beforeAll(async () => {
    plane = await ControlPlane.start();
    api = plane.api;
    await plane.addNamespace('shop', { 'kubeslice.io/slice': 'red' });
    await plane.addNamespace('kube-system');
    await api.apply(WEB, 'owner');
    await api.create(pod('kube-system', 'dns'));
    await api.create(event('theirs', 'kubelet'));
    release = await Release.install(plane, {
      config: { slice: { slices: [{ name: 'red', namespaces: ['shop'] }] } },
    });
    await api.create(lease('theirs'));
    berth = await release.startReplica();
    asBerth = await clientOf('berth', 'berth');
    await eventually(() =>
      expect(asBerth.create(lease('new'), { dryRun: true })).rejects.toThrow(GUARD),
    );
  });
  afterAll(() => plane?.stop());

  describe("with no values, Berth's account", () => {
    const owner = { apiVersion: 'v1', kind: 'Node', name: 'gone', uid: 'gone' };

    test.each([
      ["a pod's image", WEB, set('/spec/containers/0/image', 'other')],
      ["a pod's deadline", WEB, set('/spec/activeDeadlineSeconds', 1)],
      ["a pod's tolerations", WEB, set('/spec/tolerations/-', { operator: 'Exists' })],
      ["a pod's labels", WEB, metadata({ labels: { app: null } })],
      ["a pod's annotations, by adding", WEB, metadata({ annotations: { c: 'd' } })],
      ["a pod's annotations, by removing", WEB, metadata({ annotations: null })],
      [
        'the annotation of a feature that is off',
        WEB,
        metadata({ annotations: { 'berth.dev/node-pool': 'a' } }),
      ],
      ["a pod's finalizers", WEB, metadata({ finalizers: ['example.test/hold'] })],
      ["a pod's owners", WEB, metadata({ ownerReferences: [owner] })],
      ["a pod's generateName", WEB, metadata({ generateName: 'other-' })],
      ['who has applied a pod', WEB, metadata({ managedFields: [{}] })],
      [
        'a pod in kube-system',
        pod('kube-system', 'dns'),
        metadata({ annotations: { [ADDRESS]: 'a' } }),
      ],
      ["an entry's rules", CONFIGURATION, set('/webhooks/0/rules/0/resources', ['secrets'])],
      ["an entry's selector", CONFIGURATION, set('/webhooks/0/namespaceSelector', {})],
      [
        "an entry's conditions",
        CONFIGURATION,
        set('/webhooks/0/matchConditions', [{ name: 'a', expression: 'false' }]),
      ],
      ["an entry's timeout", CONFIGURATION, set('/webhooks/0/timeoutSeconds', 30)],
      ["an entry's Service", CONFIGURATION, set('/webhooks/0/clientConfig/service/name', 'other')],
      [
        "an entry's namespace",
        CONFIGURATION,
        set('/webhooks/0/clientConfig/service/namespace', 'shop'),
      ],
      ["an entry's port", CONFIGURATION, set('/webhooks/0/clientConfig/service/port', 1)],
      [
        'an entry to a URL',
        CONFIGURATION,
        set('/webhooks/0/clientConfig', { url: 'https://webhook.invalid/' }),
      ],
      ['the list of entries', CONFIGURATION, [{ op: 'remove', path: '/webhooks/0' }]],
      ["its configuration's annotations", CONFIGURATION, metadata({ annotations: { a: 'b' } })],
      ["its Secret's annotations", SECRET, metadata({ annotations: { a: 'b' } })],
      ["its Secret's labels", SECRET, metadata({ labels: { a: 'b' } })],
      ['whether its Secret is immutable', SECRET, { immutable: true }],
      ["another's Event", event('theirs'), { message: 'other' }],
      ["another's Event into its own", event('theirs'), event('theirs', 'berth')],
    ])('cannot change %s', (_what, object, patch) =>
      expect(asBerth.patch(object, patch)).rejects.toThrow(GUARD),
    );

    test.each([
      ["an Event in another's name", event('forged', 'kubelet'), GUARD],
      [
        'an Event with a finalizer',
        merged(event('held', 'berth'), metadata({ finalizers: ['example.test/hold'] })),
        GUARD,
      ],
      ['another Lease', lease('other'), GUARD],
      [
        'a Lease with a generated name',
        merged(lease(), metadata({ generateName: 'berth' })),
        GUARD,
      ],
      ['a Lease in another namespace', lease('berth', 'shop'), RBAC_REFUSAL],
      ['an Event of the newer API', ref('events.k8s.io/v1', 'Event', 'new', 'shop'), RBAC_REFUSAL],
      ['a pod', pod('shop', 'new'), RBAC_REFUSAL],
    ])('cannot create %s', (_what, object, refusal) =>
      expect(asBerth.create(object)).rejects.toThrow(refusal),
    );

    test("cannot reach a pod's subresources, or another's Lease", async () => {
      for (const subresource of ['status', 'ephemeralcontainers'])
        await expect(asBerth.patch(WEB, {}, subresource)).rejects.toThrow(RBAC_REFUSAL);
      await expect(asBerth.patch(lease('theirs'), {})).rejects.toThrow(RBAC_REFUSAL);
    });

    test('can write what Berth writes', async () => {
      const annotations = { [ADDRESS]: '192.0.2.1', 'topology.kubernetes.io/zone': 'a' };
      expect(await asBerth.patch(WEB, metadata({ annotations }))).toMatchObject(
        metadata({ annotations }),
      );
      await asBerth.patch(WEB, metadata({ annotations: { [ADDRESS]: null } }));
      await asBerth.create(event('ours', 'berth'));
      await asBerth.patch(event('ours'), { lastTimestamp: '2030-01-01T00:00:00Z' });
      await asBerth.request(
        'PATCH',
        `/apis/${ADMISSION}/mutatingwebhookconfigurations/berth?dryRun=All`,
        [
          ...set('/webhooks/0/clientConfig/service/path', '/other'),
          ...set('/webhooks/0/clientConfig/caBundle', btoa('new')),
        ],
        'application/json-patch+json',
      );
      await api.remove(lease('berth'));
      await until('Berth has created its Lease', () => api.get(lease('berth')));
      expect(release.refusals()).toEqual([]);
    });

    test('has a priority level of its own for lookups, which lends most of its seats', async () => {
      const { metadata: level } = await api.get(
        ref(FLOW_CONTROL, 'PriorityLevelConfiguration', 'berth'),
      );
      const { headers } = await send(`${plane.server}/api/v1/namespaces/shop/pods/web`, {
        ca: plane.ca,
        headers: { authorization: `Bearer ${await plane.tokenFor('berth', 'berth')}` },
      });
      expect(headers['x-kubernetes-pf-prioritylevel-uid']).toBe(level.uid);
      const metrics = await api.request('GET', '/metrics');
      const kept = /^apiserver_flowcontrol_lower_limit_seats{priority_level="berth"} (\d+)$/m.exec(
        metrics,
      );
      // Of the API server's 600.
      expect(Number(kept[1])).toBeLessThanOrEqual(6);
    });
  });

  test("the guard leaves other accounts' writes alone", async () => {
    await plane.kubectl([
      'create',
      'clusterrolebinding',
      'other',
      '--clusterrole=cluster-admin',
      '--serviceaccount=shop:default',
    ]);
    const other = await clientOf('shop', 'default');
    await eventually(() => other.patch(WEB, set('/spec/containers/0/image', 'other')));
    await other.create(lease('others'));
    expect(await other.create(event('others', 'kubelet'))).toMatchObject({ kind: 'Event' });
  });

  test('no role is aggregated, and nobody but Berth is bound', async () => {
    const ours = ({ metadata: { labels } }) => labels?.['app.kubernetes.io/name'] === 'berth';
    const roles = (await api.list(RBAC, 'ClusterRole')).filter(ours);
    expect(roles.map((role) => role.metadata.name)).toContain('berth-reader');
    expect(JSON.stringify(roles)).not.toContain('aggregate-to');
    const bindings = (await api.list(RBAC, 'ClusterRoleBinding')).filter(({ roleRef }) =>
      roleRef.name.startsWith('berth'),
    );
    expect(new Set(bindings.flatMap(({ subjects }) => subjects.map(({ name }) => name)))).toEqual(
      new Set(['berth']),
    );
  });

  test('check names the rights of the certificate rotator when they are gone', async () => {
    expect(await check()).toMatchObject({
      permissions: { status: 'ok' },
      'write-guard': { status: 'ok' },
    });
    for (const [binding, right] of [
      [ref(RBAC, 'RoleBinding', 'berth-certs', 'berth'), 'secrets berth-certs in berth'],
      [ref(RBAC, 'ClusterRoleBinding', 'berth-certs'), 'mutatingwebhookconfigurations'],
    ]) {
      const { roleRef, subjects } = await api.get(binding);
      await api.remove(binding);
      await eventually(async () =>
        expect((await check()).permissions).toMatchObject({
          status: 'failed',
          message: expect.stringContaining(`berth may not get ${right}`),
        }),
      );
      await api.create({ ...binding, roleRef, subjects });
    }
  });

  test("a new feature's permission reaches the chart, check and the manual with no second edit", async () => {
    const copy = join(plane.scratch.path, 'copy');
    for (const path of [
      'src',
      'scripts',
      'helm',
      'docs',
      'manifests',
      'test/support',
      'package.json',
    ])
      cpSync(join(ROOT, path), join(copy, path), { recursive: true });
    symlinkSync(join(ROOT, 'node_modules'), join(copy, 'node_modules'));
    const read = (path) => readFileSync(join(copy, path), 'utf8');
    plane.scratch.write(
      'copy/src/features/widgets/feature.ts',
      `import * as z from 'zod';
      import { namespacedResource } from '../../kube/resources.js';
      export const widgets = {
        name: 'widgets',
        configKey: 'widgets',
        schema: z.strictObject({ enabled: z.boolean().default(true), polish: z.boolean().default(true) }),
        reasons: {},
        permissions: [{
          account: 'controllers',
          verbs: ['patch'],
          resources: [namespacedResource('example.test/v1', 'Widget', 'widgets')],
          when: [{ settings: ['widgets.polish'], is: true }],
        }],
        create: () => ({}),
      };`,
    );
    plane.scratch.write(
      'copy/src/features/registry.ts',
      `import { widgets } from './widgets/feature.js';\n${read('src/features/registry.ts').replace('REGISTERED = [', '$&widgets, ')}`,
    );
    const tsx = (...args) => [process.execPath, ['--import=tsx', ...args], { cwd: copy }];
    await succeed(...tsx('scripts/generate.ts'));

    expect(read('docs/operating/security.md')).toContain(
      '| widgets | controllers | patch widgets (example.test) | `widgets.polish` is `true` |',
    );
    const values = plane.scratch.write('image.json', IMAGE);
    const render = async (...args) =>
      (
        await plane.helm([
          'template',
          'berth',
          join(copy, 'helm/berth'),
          '--kube-version=1.34.0',
          `--values=${values}`,
          ...args,
        ])
      ).stdout;
    expect(await render()).toMatch(
      /- example.test\n +resources:\n +- widgets\n +verbs:\n +- patch[^]*policyName: berth-widgets/,
    );
    expect(await render('--set=config.widgets.polish=false')).not.toContain('example.test');
    const { stdout } = await run(...tsx('src/main.ts', ...CHECK, plane.kubeconfig));
    expect(byName(stdout).permissions.message).toContain(
      'berth may not patch widgets.example.test',
    );
  });

  describe('helm test', () => {
    const TEST_POD = ref('v1', 'Pod', 'berth-test', 'berth');

    /** Stands in for the kubelet: runs the pod's command as its account, and reports how it ended. */
    async function helmTest(meanwhile = async () => {}) {
      await api.remove(TEST_POD);
      const passed = plane.helm(['test', 'berth', '--namespace=berth', '--timeout=60s']).then(
        () => true,
        () => false,
      );
      const { spec } = await until('Helm has created the pod', () => api.get(TEST_POD));
      await meanwhile(await clientOf('berth', spec.serviceAccountName));
      const token = await plane.tokenFor('berth', spec.serviceAccountName);
      const [{ command, args }] = spec.containers;
      const { status, stdout } = await run(
        process.execPath,
        [...command.slice(1), ...args, `--kubeconfig=${plane.kubeconfigFor({ token })}`],
        { cwd: ROOT },
      );
      await api.patch(
        TEST_POD,
        { status: { phase: status === 0 ? 'Succeeded' : 'Failed' } },
        'status',
      );
      return { passed: await passed, stdout };
    }

    beforeAll(async () => {
      const labels = { 'kubernetes.io/service-name': 'berth' };
      await api.create({
        apiVersion: 'discovery.k8s.io/v1',
        kind: 'EndpointSlice',
        metadata: { name: 'berth', namespace: 'berth', labels },
        addressType: 'IPv4',
        endpoints: [{ addresses: ['192.0.2.1'], conditions: { ready: true } }],
      });
      const hard = { 'requests.cpu': '1', 'limits.memory': '4Gi' };
      const used = { 'requests.cpu': '0', 'limits.memory': '0' };
      await api.createWithStatus({
        ...ref('v1', 'ResourceQuota', 'quota', 'berth'),
        spec: { hard },
        status: { hard, used },
      });
      await plane.addNamespace('data', {
        'berth.dev/enrichment': 'enabled',
        'berth.dev/volume-topology': 'enabled',
      });
      await until('Berth leads', () => berth.metric('berth_leader'));
    });

    test('starts under a quota and proves the path, with an account that cannot create a pod', async () => {
      const { passed, stdout } = await helmTest(async (asTest) => {
        for (const namespace of ['shop', 'kube-system'])
          await eventually(() =>
            expect(asTest.create(pod(namespace, 'real'))).rejects.toThrow('only as a dry run'),
          );
      });
      for (const path of ['slice/red', 'enrichment', 'volume-topology'])
        expect(stdout).toMatch(new RegExp(`^ok +path/${path}:`, 'm'));
      expect(stdout).toMatch(/^ok +write-guard/m);
      expect({ passed, stdout }).toMatchObject({ passed: true });
      expect(await api.get(ref(RBAC, 'ClusterRoleBinding', 'berth-helm-test'))).toBeUndefined();
    });

    test('fails when the API server cannot reach ready replicas', async () => {
      await release.close();
      const { passed, stdout } = await helmTest();
      expect(stdout).toMatch(/^ok +endpoints[^]*^failed +path\/slice\/red/m);
      expect(passed).toBe(false);
    });
  });

  test('the controllers may only raise a scale target, and write only their own DNSEndpoints', async () => {
    await berth.kill();
    await plane.addNamespace('machines');
    await plane.addCrd(machineDeploymentCrd());
    await plane.addCrd(
      crd({
        group: 'externaldns.k8s.io',
        version: 'v1alpha1',
        kind: 'DNSEndpoint',
        plural: 'dnsendpoints',
        namespaced: true,
      }),
    );
    const target = await api.create(machineDeployment('workers', 2));
    const endpoint = (name, owner) =>
      merged(
        ref('externaldns.k8s.io/v1alpha1', 'DNSEndpoint', name, 'berth'),
        metadata({ labels: { 'berth.dev/dns-owner': owner } }),
      );
    await api.create(endpoint('theirs'));
    const pools = [
      { name: 'workers', labels: { a: 'b' }, scaleTarget: targetOf('workers'), maxNodes: 5 },
    ];
    await release.upgrade({
      controllers: { separate: true },
      config: {
        selection: { enabled: true, pools },
        dns: { enabled: true, provider: 'dnsendpoint', ownerId: 'ours', zones: ['example.test'] },
      },
    });
    const client = await clientOf('berth', 'berth-controllers');
    await eventually(() =>
      expect(client.create(endpoint('new', 'other'), { dryRun: true })).rejects.toThrow(GUARD),
    );
    const scale = (replicas) => client.patch(target, { spec: { replicas } }, 'scale');
    for (const replicas of [0, 1, 6]) await expect(scale(replicas)).rejects.toThrow(GUARD);
    expect((await scale(5)).spec.replicas).toBe(5);

    await expect(client.patch(endpoint('theirs'), endpoint('theirs', 'ours'))).rejects.toThrow(
      GUARD,
    );
    await expect(client.remove(endpoint('theirs'))).rejects.toThrow(GUARD);
    await client.remove(await client.create(endpoint('ours', 'ours')));
    expect(await check()).toMatchObject({
      permissions: { status: 'ok' },
      'write-guard': { status: 'ok' },
    });
  });

  test('check warns of a guard that is not bound, or is off', async () => {
    const warning = (resources) => ({
      status: 'warning',
      message: expect.stringMatching(resources),
    });
    await api.remove(ref(ADMISSION, 'ValidatingAdmissionPolicyBinding', 'berth-pods'));
    expect((await check())['write-guard']).toMatchObject(warning(/write in pods\.$/));
    await release.upgrade({ writeGuard: { enabled: false } });
    expect((await check())['write-guard']).toMatchObject(warning(/mutatingwebhookconfigurations/));
    expect(
      await api.get(ref(ADMISSION, 'ValidatingAdmissionPolicyBinding', 'berth-helm-test')),
    ).toBeDefined();
  });

  test('an uninstall after a failed test leaves no role', async () => {
    await plane.helm(['uninstall', 'berth', '--namespace=berth']);
    const roles = [
      ...(await api.list(RBAC, 'ClusterRole')),
      ...(await api.list(RBAC, 'Role', 'berth')),
    ];
    expect(
      roles.map((role) => role.metadata.name).filter((name) => name.includes('berth')),
    ).toEqual([]);
  });
});
