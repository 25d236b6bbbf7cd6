import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { ApiProxy } from '../support/api-proxy.js';
import { runBerth } from '../support/berth.js';
import { Bind } from '../support/bind.js';
import { issueCertificate } from '../support/certificates.js';
import { ControlPlane, POLICY_FLAGS } from '../support/control-plane.js';
import { DNS_LABEL, EXTERNAL, service } from '../support/dns-objects.js';
import { ref } from '../support/kube-api.js';
import { startPod } from '../support/kubelet.js';
import { machineDeployment, machineDeploymentCrd, targetOf } from '../support/machines.js';
import { MetricsApi } from '../support/metrics-api.js';
import { pod, SLICE_CRD } from '../support/objects.js';
import { CONFIGURATION, LATE_CONFIGURATION, Release } from '../support/release.js';
import { ROOT } from '../support/scratch.js';
import { stuckPod } from '../support/selection-objects.js';
import { startWebhook } from '../support/stand-in-webhook.js';
import { describeLive } from '../support/tools.js';
import { eventually, until } from '../support/wait.js';

const RBAC = 'rbac.authorization.k8s.io/v1';
const EVERY_LABEL = {
  'kubeslice.io/slice': 'red',
  'berth.dev/enrichment': 'enabled',
  'berth.dev/volume-topology': 'enabled',
  'berth.dev/load-aware': 'enabled',
  'pod-security.kubernetes.io/enforce': 'restricted',
};

/** The tests run in order: each starts from the state that the one before it leaves. */
describeLive('berth check, with the chart installed by Helm', ['linux', 'helm'], () => {
  let plane, api, release, berth, own;

  async function check(kubeconfig = plane.kubeconfig) {
    const { status, stdout } = await runBerth(['check', '-o', 'json', '--kubeconfig', kubeconfig]);
    const { checks } = JSON.parse(stdout);
    return { status, checks, ...Object.fromEntries(checks.map((each) => [each.name, each])) };
  }
  const expectAllWell = () =>
    eventually(async () => {
      const { status, checks } = await check();
      expect([status, checks.filter((each) => each.status !== 'ok')]).toEqual([0, []]);
    });
  const failure = (cause) => ({
    status: 'failed',
    message: expect.stringMatching(cause),
    remedy: expect.any(String),
  });
  const expectFailure = (expected) =>
    eventually(async () => expect(await check()).toMatchObject({ status: 1, ...expected }));
  const storeCertificate = ({ cert, key }) =>
    api.apply({
      ...ref('v1', 'Secret', 'own', 'berth'),
      data: { 'tls.crt': btoa(cert), 'tls.key': btoa(key) },
    });

  /** What Koordinator's agent would write. The node is hot, so that load-aware placement has work. */
  async function reportUsage() {
    const metric = ref('slo.koordinator.sh/v1alpha1', 'NodeMetric', 'n1');
    await api.apply(metric);
    const nodeUsage = { resources: { cpu: '7', memory: '1Gi' } };
    const status = { updateTime: new Date().toISOString(), nodeMetric: { nodeUsage } };
    await api.patch(metric, { status }, 'status');
  }

  /** With no kubelet, the test keeps the objects that stand for a running replica. */
  async function showReplica({ ready, checksum }) {
    const { template } = (await api.get(ref('apps/v1', 'Deployment', 'berth', 'berth'))).spec;
    const annotations = {
      'checksum/config': checksum ?? template.metadata.annotations['checksum/config'],
    };
    await api.apply(
      pod('berth', 'replica', {
        metadata: { ...template.metadata, annotations },
        spec: { serviceAccountName: 'berth' },
      }),
    );
    await api.apply({
      apiVersion: 'discovery.k8s.io/v1',
      kind: 'EndpointSlice',
      metadata: {
        name: 'berth',
        namespace: 'berth',
        labels: { 'kubernetes.io/service-name': 'berth' },
      },
      addressType: 'IPv4',
      endpoints: [{ addresses: ['192.0.2.1'], conditions: { ready } }],
    });
  }

  beforeAll(async () => {
    plane = await ControlPlane.start({ flags: POLICY_FLAGS });
    api = plane.api;
    await plane.addNamespace('shop', EVERY_LABEL);
    await plane.addNamespace('berth');
    own = await issueCertificate({ hosts: ['berth.berth.svc'], lifetimeMs: 30 * 86_400_000 });
    await storeCertificate(own);
    release = await Release.install(plane, {
      config: {
        slice: { slices: [{ name: 'red', namespaces: ['shop'] }] },
        loadAware: { enabled: true, expirationSeconds: 3600 },
      },
      nodeMetricCRD: { install: true },
      // The same as volume topology's, so that the two are called through their joint entry.
      webhooks: { loadAware: { timeoutSeconds: 5 } },
      certs: { source: 'existingSecret', existingSecret: 'own', caBundle: own.ca },
    });
    await plane.addNode('n1', { metadata: { labels: { pool: 'general' } } });
    await eventually(reportUsage);
    berth = await release.startReplica();
    await showReplica({ ready: true });
  });
  afterAll(() => plane?.stop());

  test('when all is well it proves every feature, through the webhook and the policy, and stores nothing', async () => {
    await expectAllWell();
    expect(
      (await check()).checks.map(({ name }) => name).filter((name) => name.startsWith('path')),
    ).toEqual([
      'path/slice/red',
      'path/slice/red/policy',
      'path/enrichment',
      'path/volume-topology',
      'path/load-aware',
    ]);
    expect([await api.list('v1', 'Pod', 'shop'), await api.list('v1', 'Event', 'shop')]).toEqual([
      [],
      [],
    ]);
  });

  test('a label for a missing slice', async () => {
    await plane.addNamespace('typo', { 'kubeslice.io/slice': 'rde' });
    await expectFailure({ namespaces: failure(/typo \(slice-not-found\)\. Slice "rde"/) });
    await until('it has a metric', () => berth.metric('berth_slice_namespaces_without_slice'));
    await plane.addNamespace('typo');
  });

  test('the emergency exit left on, which its remedy turns off', async () => {
    const webhooks = [
      {
        name: 'slice-pods.berth.dev',
        matchConditions: [{ name: 'emergency-exit', expression: 'false' }],
      },
    ];
    await plane.kubectl([
      'patch',
      'mutatingwebhookconfiguration',
      'berth',
      '-p',
      JSON.stringify({ webhooks }),
    ]);
    await expectFailure({
      'emergency-exit': failure(/emergency exit is on/),
      'path/slice/red': failure(/was not called/),
    });
    const [, words, patch] = /^kubectl (.*) '(.*)'$/.exec((await check())['emergency-exit'].remedy);
    await plane.kubectl([...words.split(' '), patch]);
    await expectAllWell();
  });

  test.each(['audit-slice-pods', 'slice-policy-pods'])('the entry %s gone', async (name) => {
    const { webhooks } = await api.get(CONFIGURATION);
    const others = webhooks.filter((entry) => entry.name !== `${name}.berth.dev`);
    await api.patch(CONFIGURATION, { webhooks: others });
    await expectFailure({ registration: failure(`missing: ${name}.berth.dev.$`) });
    await api.patch(CONFIGURATION, { webhooks });
  });

  test('the slice guard unbound, and KubeSlice installed after the chart', async () => {
    const kind = 'ValidatingAdmissionPolicyBinding';
    const binding = await api.get(ref(CONFIGURATION.apiVersion, kind, 'berth-slice-guard'));
    await api.remove(binding);
    await plane.addCrd(SLICE_CRD);
    expect(await check()).toMatchObject({
      'slice-guard': { status: 'warning', message: expect.stringContaining('guard is missing') },
      policy: { status: 'warning', remedy: expect.stringContaining('helm upgrade') },
    });
    await api.create({ ...binding, metadata: { ...binding.metadata, resourceVersion: '' } });
    await api.remove(SLICE_CRD);
  });

  test("a selector that keeps enrichment's Bindings from Berth", async () => {
    const { webhooks } = await api.get(CONFIGURATION);
    const objectSelector = { matchLabels: { app: 'kafka' } };
    await api.patch(CONFIGURATION, {
      webhooks: webhooks.map((entry) =>
        entry.name.startsWith('enrichment-bindings') ? { ...entry, objectSelector } : entry,
      ),
    });
    await expectFailure({ 'path/enrichment': failure(/No Binding in shop .* needs app.*kafka/) });
    await api.patch(CONFIGURATION, { webhooks });
  });

  test('a wrong caBundle', async () => {
    const index = (await release.entries()).findIndex(
      ({ name }) => name === 'slice-pods.berth.dev',
    );
    const setBundle = (pem) =>
      api.patch(CONFIGURATION, [
        { op: 'add', path: `/webhooks/${index}/clientConfig/caBundle`, value: btoa(pem) },
      ]);
    await setBundle((await issueCertificate()).ca);
    await expectFailure({
      certificate: failure(/caBundle of slice-pods.berth.dev lacks the CA/),
      'path/slice/red': failure(/mutate\/slice\/\.\.\..*x509/),
    });
    await setBundle(own.ca);
  });

  test("check and explain date the CA by the API server's clock, when the user's is a year ahead", async () => {
    const env = {
      KUBECONFIG: plane.kubeconfig,
      NODE_OPTIONS: `--import=${join(ROOT, 'test/support/shifted-clock.js')}`,
      CLOCK_SHIFT_FILE: plane.scratch.write('shift', String(365 * 86_400_000)),
    };
    const input = JSON.stringify(pod('shop', 'web'));
    const explained = await runBerth(['explain', '--verbose', '-f', '-'], { env, input });
    expect(explained.stdout).toContain('yes its CA is valid');
    expect((await runBerth(['check'], { env })).stdout).toMatch(/^ok +certificate/m);
  });

  test('a certificate for another name', async () => {
    await storeCertificate(await issueCertificate({ hosts: ['other'], authority: own.authority }));
    await expectFailure({
      certificate: failure(/wrong name: it is for DNS:other, and not for berth.berth.svc/),
    });
    await storeCertificate(own);
  });

  test("Network Service Mesh's injector going first", async () => {
    const mesh = await startWebhook(plane, {
      name: 'a-mesh',
      entry: { name: 'admission.networkservicemesh.io' },
      mutate: (object) => object,
    });
    await expectFailure({ 'webhook-order': failure(/a-mesh is called before berth/) });
    await mesh.remove();
  });

  test('a replica with an earlier configuration', async () => {
    await showReplica({ ready: true, checksum: 'earlier' });
    await expectFailure({ replicas: failure(/1 of 1 replicas run an earlier configuration/) });
    await showReplica({ ready: true });
  });

  test('RBAC removed', async () => {
    const { roleRef, subjects } = await api.get(ref(RBAC, 'ClusterRoleBinding', 'berth'));
    await api.remove(ref(RBAC, 'ClusterRoleBinding', 'berth'));
    await expectFailure({ permissions: failure(/berth may not get namespaces/) });
    await api.create({ ...ref(RBAC, 'ClusterRoleBinding', 'berth'), roleRef, subjects });
    await expectAllWell();
  });

  test('what the caller may not read is unknown', async () => {
    const nobody = await check(
      plane.kubeconfigFor({ token: await plane.tokenFor('shop', 'default') }),
    );
    expect([nobody.status, ...new Set(nobody.checks.map(({ status }) => status))]).toEqual([
      4,
      'unknown',
    ]);
  });

  describe('with ready replicas that the API server cannot reach', () => {
    const inText = (kubeconfig) => runBerth(['check', '--kubeconfig', kubeconfig]);
    const asAccount = async (name) =>
      plane.kubeconfigFor({ token: await plane.tokenFor('shop', name) });
    beforeAll(async () => {
      release.forwarder.endpoints.delete(berth);
      release.forwarder.cut();
    });
    afterAll(async () => {
      release.forwarder.endpoints.add(berth);
      await plane.addNamespace('shop', EVERY_LABEL);
    });

    test('an administrator sees every path fail, though the endpoints are ready', () =>
      expectFailure({
        endpoints: { status: 'ok' },
        'path/slice/red': failure(/was refused.*slice-pods.berth.dev/),
        'path/enrichment': failure(/was not called|was refused/),
        'path/volume-topology': failure(/was not called|was refused/),
      }));

    test('a user with no rights gets status 4, and is told which are needed', async () => {
      expect(await inText(await asAccount('default'))).toMatchObject({
        status: 4,
        stdout: expect.stringMatching(
          /\nNot proved: path\/slice, .*\n.*right to list Namespaces.*\n$/,
        ),
      });
    });

    test('so does one who may read everything, and create no pod', async () => {
      await api.create(ref('v1', 'ServiceAccount', 'reader', 'shop'));
      await plane.kubectl(['create', 'clusterrole', 'all', '--verb=get,list', '--resource=*.*']);
      await plane.kubectl([
        'create',
        'clusterrolebinding',
        'all',
        '--clusterrole=all',
        '--serviceaccount=shop:reader',
      ]);
      const kubeconfig = await asAccount('reader');
      await eventually(async () =>
        expect(await inText(kubeconfig)).toMatchObject({
          status: 4,
          stdout: expect.stringMatching(/\nIt takes the right to create pods in shop.\n$/),
        }),
      );
    });

    test('in audit mode, where no pod is refused, the missing warning fails it', async () => {
      await plane.addNamespace('shop', { ...EVERY_LABEL, 'berth.dev/mode': 'audit' });
      await expectFailure({
        'path/slice/red': failure(/drew no warning from slice/),
        'path/enrichment': failure(/drew no warning from enrichment/),
        'path/volume-topology': failure(/drew no warning from volume-topology/),
        'path/load-aware': failure(/drew no warning from load-aware/),
      });
    });
  });

  test('a missing binding of the policy', async () => {
    await api.remove(
      ref('admissionregistration.k8s.io/v1beta1', 'MutatingAdmissionPolicyBinding', 'berth'),
    );
    await expectFailure({
      policy: failure(/binding is missing/),
      'path/slice/red/policy': failure(/not handled by the admission policy/),
    });
  });

  test('a Berth that hangs is named by the API server, before the command gives up', async () => {
    berth.signal('SIGSTOP');
    expect(await check()).toMatchObject({
      status: 1,
      'path/slice/red': failure(/slice-pods.berth.dev.*(deadline|timeout)/i),
    });
  });

  test('replicas down', async () => {
    await berth.kill();
    await showReplica({ ready: false });
    await api.patch(ref('coordination.k8s.io/v1', 'Lease', 'berth', 'berth'), {
      spec: { renewTime: '2020-01-01T00:00:00.000000Z' },
    });
    await expectFailure({
      endpoints: failure(/No replica is ready/),
      leader: failure(/Nobody is renewing/),
      'controller/enrichment': failure(/not running/),
      'path/slice/red': failure(/was refused/),
    });
    const { stdout } = await runBerth(['check', '--kubeconfig', plane.kubeconfig]);
    expect(stdout).toMatch(
      /^failed {2}endpoints: No replica is ready.*\n +fix: kubectl -n berth describe pods/m,
    );
  });

  test('no webhook configuration', async () => {
    for (const configuration of [CONFIGURATION, LATE_CONFIGURATION])
      await api.remove(configuration);
    await expectFailure({
      registration: failure(/no MutatingWebhookConfiguration/),
      configuration: { status: 'ok' },
    });
  });

  describeLive('with every controller on, in a Deployment of their own', ['named'], () => {
    const WITHIN_A_MINUTE = { timeoutMs: 60_000, intervalMs: 500 };
    const POOL = {
      name: 'general',
      labels: { pool: 'general' },
      nodeSize: { cpu: '4' },
      maxNodes: 1,
    };
    let bind, proxy, leader, values, taken, holder;

    const run = (...args) => runBerth([...args, '--kubeconfig', plane.kubeconfig]);
    const explains = (args, pattern) =>
      eventually(async () => expect((await run('explain', ...args)).stdout).toMatch(pattern));
    const named = (namespace, name, address) =>
      api.createWithStatus(
        service(namespace, name, { [EXTERNAL]: `${name}.example.test` }, address),
      );
    const setKey = (secret) => leader.root.write('etc/berth/tsig/secret', secret);

    /** What the API server would do if RBAC or a policy refused these. */
    function isRefused({ method, url }) {
      const { pathname, searchParams } = new URL(url, 'https://api');
      const isDriftScan = /^status.phase!=Succeeded,status.phase!=Failed$/.test(
        searchParams.get('fieldSelector'),
      );
      return (
        isDriftScan ||
        pathname.endsWith('/slices') ||
        (method === 'PATCH' && pathname.endsWith('/pods/broker'))
      );
    }

    beforeAll(async () => {
      [bind, proxy] = await Promise.all([
        Bind.start(),
        ApiProxy.start(plane),
        plane.addCrd(machineDeploymentCrd()),
      ]);
      plane.defer(() => bind.stop());
      await plane.addNamespace('machines');
      for (const name of ['apps', 'rival']) await plane.addNamespace(name, DNS_LABEL);
      await api.create(
        pod('apps', 'broker', {
          metadata: { labels: { 'enrichment.zncdata.dev/enable': 'true' } },
          spec: { nodeName: 'n1' },
        }),
      );
      holder = await named('rival', 'www', '192.0.2.1');
      const dns = await bind.chartSettings(plane);
      values = {
        ...dns.values,
        controllers: { separate: true },
        nodeMetricCRD: { install: false },
        config: {
          ...dns.config,
          enrichment: { allNamespaces: true },
          drift: { enabled: true },
          nodeMetric: { enabled: true },
          selection: { enabled: true, pools: [{ ...POOL, scaleTarget: targetOf('general') }] },
        },
      };
      // An earlier test made this one by hand, so Helm would find a conflict.
      await api.remove(ref(RBAC, 'ClusterRoleBinding', 'berth'));
      await release.upgrade(values);
      await api.patch(ref('v1', 'Secret', 'tsig', 'berth'), {
        stringData: { secret: randomBytes(32).toString('base64') },
      });
      await api.patch(ref('coordination.k8s.io/v1', 'Lease', 'berth', 'berth'), {
        spec: { holderIdentity: null },
      });
      proxy.intercept = (request, response) => isRefused(request) && ApiProxy.refuse(response, 403);
      const controllers = await api.get(ref('apps/v1', 'Deployment', 'berth-controllers', 'berth'));
      leader = await startPod(plane, controllers, {
        server: proxy.server,
        args: ['--host=127.0.0.1', '--metrics-port=0'],
      });
      await api.createWithStatus(stuckPod('waiting', {}, { namespace: 'apps', uid: undefined }));
    });

    test('each is failed with its cause, when what it depends on is broken', async () => {
      await eventually(
        async () =>
          expect(await check()).toMatchObject({
            leader: { status: 'ok' },
            'controller/dns': failure(/example\.test.*BADSIG/),
            'controller/selection': failure(/general.*MachineDeployment/),
            'controller/node-metric': failure(/no NodeMetric CRD/),
            'controller/node-metric-reporter': failure(/Install metrics-server/),
            'controller/load-aware': failure(/NodeMetric/),
            'controller/enrichment': failure(/apps\/broker: .*injected by the test/),
            'controller/drift': failure(/scan: .*injected by the test/),
            'controller/slice': failure(/watch of slices: .*injected by the test/),
          }),
        WITHIN_A_MINUTE,
      );
      const [status, explained] = await Promise.all([
        run('status'),
        run('explain', 'svc/www', '-n', 'rival'),
      ]);
      expect(status.stdout).toMatch(/^controller dns: Failing for .*BADSIG/m);
      expect(explained.stdout).toMatch(
        /What happened\n[^]*Controller dns: Failing.*BADSIG[^]*What would happen[^]*192\.0\.2\.1/,
      );
    });

    test('each is calm again once that is mended', async () => {
      proxy.intercept = () => false;
      setKey(bind.secret);
      await api.create(machineDeployment('general', 1));
      await MetricsApi.start(plane, () => [{ name: 'n1', cpu: '1', memory: '1Gi' }]);
      await release.upgrade({ nodeMetricCRD: { install: true } });
      await eventually(async () => {
        const lines = (await check()).checks.filter(({ name }) => name.startsWith('controller/'));
        expect([lines.length, lines.filter(({ status }) => status !== 'ok')]).toEqual([8, []]);
      }, WITHIN_A_MINUTE);
      expect(JSON.parse((await run('status', '-o', 'json')).stdout).controllers).toEqual([]);
    });

    test('explain says that a pool is full, before the pool that it would choose', () =>
      explains(
        ['pod/waiting', '-n', 'apps'],
        /What happened\n[^]*Warning NoPoolFits.*maxNodes[^]*What would happen/,
      ));

    test('explain says that a name is taken, for as long as it is', async () => {
      taken = await named('apps', 'www', '192.0.2.2');
      const args = ['svc/www', '-n', 'apps'];
      await explains(args, /What happened\n +Warning DnsNameTaken[^]*would publish no name/);
      await api.remove(holder);
      await explains(args, /What happened\n +Normal DnsPublished(?![^]*DnsNameTaken)/);
      await eventually(async () =>
        expect(await bind.query('www.example.test', 'A')).toEqual(['A 192.0.2.2']),
      );
    });

    test('explain says that it cannot tell, to a user who may not list Events', async () => {
      const kubectl = (text) => plane.kubectl(text.split(' '));
      await kubectl(
        'create clusterrole no-events --verb=get,list --resource=services,namespaces,configmaps,mutatingwebhookconfigurations',
      );
      await kubectl('create clusterrolebinding no-events --clusterrole=no-events --user=guest');
      await explains(
        [`svc/${taken.metadata.name}`, '-n', 'apps', '--as=guest'],
        /you may not list Events\.\n +Controller dns: .* you may not read Berth's Lease/,
      );
    });

    test('a DNS server that goes down is named', async () => {
      await bind.process.kill();
      await named('apps', 'late', '192.0.2.3');
      await expectFailure({ 'controller/dns': failure(/example\.test.*ECONNREFUSED/) });
    });
  });
});
