import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { CHART, IMAGE } from '../support/chart.js';
import { ControlPlane } from '../support/control-plane.js';
import { ref } from '../support/kube-api.js';
import { merged, pod, review, sliceKeys, workload } from '../support/objects.js';
import { PodStream } from '../support/pod-stream.js';
import { run, succeed } from '../support/processes.js';
import { CONFIGURATION, LATE_CONFIGURATION, Release, SECRET } from '../support/release.js';
import { ROOT } from '../support/scratch.js';
import { startStandInWebhook } from '../support/stand-in-webhook.js';
import { describeLive, tool } from '../support/tools.js';
import { eventually, until } from '../support/wait.js';

const SLICES = { slices: [{ name: 'red', namespaces: ['shop', 'kube-system', 'berth'] }] };
const ON_SLICE = { 'kubeslice.io/slice': 'red' };
const authoritiesIn = (base64) =>
  atob(base64 ?? '').match(/-----BEGIN[^]+?END CERTIFICATE-----/g) ?? [];

/** The tests of this suite are the stages of one installation's life, and run in order. */
describeLive('an installation made with Helm', ['linux', 'helm', 'kube-controller-manager'], () => {
  let plane, api, release, stream;

  const bundles = async () =>
    (await Promise.all([CONFIGURATION, LATE_CONFIGURATION].map((each) => api.get(each))))
      .flatMap(({ webhooks = [] }) => webhooks)
      .map(({ clientConfig }) => clientConfig.caBundle);
  const secretData = async () => (await api.get(SECRET)).data ?? {};
  const servedSerials = () =>
    Promise.all(
      release.replicas.map(
        async (berth) =>
          (await berth.post('/mutate', '{}', { rejectUnauthorized: false })).certificate
            .serialNumber,
      ),
    );
  const untilBundleMatchesSecret = () =>
    eventually(async () => {
      const { 'ca.crt': trusted } = await secretData();
      expect(trusted).toBeDefined();
      expect(new Set(await bundles())).toEqual(new Set([trusted]));
    });
  const revisionsOf = async (name) =>
    (await api.list('apps/v1', 'ReplicaSet', 'shop', { labelSelector: `app=${name}` })).length;

  async function editAndLetReplicasLook(patch) {
    const reconciles = () =>
      Promise.all(
        release.replicas.map((berth) =>
          berth.metric('berth_reconciles_total', { queue: 'certificates' }),
        ),
      );
    const before = await reconciles();
    const edited = await api.patch(CONFIGURATION, patch);
    await until('every replica has looked', async () =>
      (await reconciles()).every((count, index) => count > before[index]),
    );
    return edited;
  }

  async function mayI(action) {
    const question = [
      'auth',
      'can-i',
      '--as=system:serviceaccount:berth:berth',
      ...action.split(' '),
    ];
    const env = { KUBECONFIG: plane.kubeconfig, KUBECACHEDIR: plane.scratch.path };
    return (await run(tool('kubectl'), question, { env })).stdout.trim();
  }

  beforeAll(async () => {
    plane = await ControlPlane.start({ controllerManager: true });
    api = plane.api;
    await plane.addNamespace('kube-system');
    await plane.addNamespace('shop');
  });
  afterAll(async () => {
    await stream?.stop();
    await plane?.stop();
  });

  describe('on a bare cluster', () => {
    test('replicas that start together agree on one certificate, and a labelled namespace gets injected pods', async () => {
      release = await Release.install(plane, { config: { slice: SLICES } });
      await Promise.all([release.startReplica(), release.startReplica()]);
      await plane.kubectl(['label', 'namespace', 'shop', 'kubeslice.io/slice=red']);
      await eventually(async () =>
        expect((await api.create(pod('shop', 'web'), { dryRun: true })).metadata).toMatchObject(
          sliceKeys('red'),
        ),
      );

      expect(new Set(await servedSerials()).size).toBe(1);
      expect(authoritiesIn((await bundles())[0])).toHaveLength(1);
      const [berth] = release.replicas;
      const leaf = new X509Certificate(atob((await secretData())['tls.crt']));
      expect(
        await berth.metric('berth_certificate_expiry_timestamp_seconds', {
          certificate: 'serving',
        }),
      ).toBe(Date.parse(leaf.validTo) / 1000);
    });

    test('a caller that is not the API server learns nothing, and causes no write', async () => {
      await release.untilPathsAreSecret();
      const [berth] = release.replicas;
      const { path } = (await release.entries())[0].clientConfig.service;
      const body = JSON.stringify(review(pod('shop', 'web')));
      const post = (route) => berth.post(route, body, { rejectUnauthorized: false });
      await until(
        'no entry has lacked a path of late',
        async () => (await post('/')).status === 403,
      );
      const decisions = await berth.metric('berth_admission_decisions_total');
      const guessed = path.replace(/\w+$/, '0'.repeat(32));
      const swapped = path.replace('slice', 'enrichment');
      for (const route of ['/mutate', '/mutate/slice', '/mutate-webhook', guessed, swapped])
        expect(await post(route)).toMatchObject({
          status: 403,
          text: expect.stringContaining('openRoutes'),
        });
      expect(await berth.metric('berth_admission_decisions_total')).toBe(decisions);
      expect((await post(path)).status).toBe(200);
      const told = berth.stdout + (await berth.probe('/metrics')).text;
      expect(told).not.toContain(path.split('/').at(-1));
    });

    test('a registration that is applied after the replicas have started gets its paths at once', async () => {
      for (const configuration of [CONFIGURATION, LATE_CONFIGURATION])
        await api.remove(configuration);
      await release.roll();
      await release.upgrade({});
      await release.untilPathsAreSecret({ timeoutMs: 20_000 });
      await untilBundleMatchesSecret();
    });

    test('its pods meet the restricted Pod Security profile', async () => {
      await plane.addNamespace('strict', { 'pod-security.kubernetes.io/enforce': 'restricted' });
      const { spec } = (await api.get(ref('apps/v1', 'Deployment', 'berth', 'berth'))).spec
        .template;
      const own = {
        ...spec,
        serviceAccountName: 'default',
        serviceAccount: 'default',
        topologySpreadConstraints: [],
      };
      await expect(api.create(pod('strict', 'lax'), { dryRun: true })).rejects.toThrow(
        'violates PodSecurity',
      );
      await expect(
        api.create(pod('strict', 'berth', { spec: own }), { dryRun: true }),
      ).resolves.toBeDefined();
    });

    test.each([
      'get secret/other -n berth',
      'list secrets -n berth',
      'create secrets -n berth',
      'get secret/berth-certs -n shop',
      'patch mutatingwebhookconfiguration/other',
      'create mutatingwebhookconfigurations',
    ])('its account may not %s', async (action) => {
      expect([await mayI('get secret/berth-certs -n berth'), await mayI(action)]).toEqual([
        'yes',
        'no',
      ]);
    });

    // Before the upgrade, which takes a feature's RBAC away from replicas that still have it on.
    test('RBAC has refused nothing', () => {
      expect(release.refusals()).toEqual([]);
    });

    test('an upgrade needs no force flag and keeps the bundle, also when entries go and come', async () => {
      const [before] = await bundles();
      const secret = await secretData();
      await release.upgrade({ config: { slice: { mode: 'audit' } } });
      expect(new Set(await bundles())).toEqual(new Set([before]));

      const entries = (await bundles()).length;
      await release.upgrade({ config: { slice: { enabled: false } } });
      expect((await bundles()).length).toBeLessThan(entries);
      await release.upgrade({ config: { slice: { enabled: true, mode: 'enforce' } } });
      // One more than in audit mode: the entry for pods fails closed again, and so has its twin.
      await eventually(async () =>
        expect(await bundles()).toEqual(Array(entries + 1).fill(before)),
      );
      expect(await secretData()).toEqual(secret);
    });

    test("another manager's selector is left alone, and causes no write", async () => {
      await release.untilPathsAreSecret();
      await until('Berth owns no field', async () =>
        (await api.get(CONFIGURATION)).metadata.managedFields.every(
          ({ manager }) => manager !== 'berth',
        ),
      );
      const value = { key: 'control-plane', operator: 'DoesNotExist' };
      const edited = await editAndLetReplicasLook([
        { op: 'add', path: '/webhooks/0/namespaceSelector/matchExpressions/-', value },
      ]);

      const { metadata } = await api.get(CONFIGURATION);
      expect(metadata.resourceVersion).toBe(edited.metadata.resourceVersion);
    });

    test('a wiped bundle is restored, in either configuration', async () => {
      const before = await bundles();
      for (const configuration of [CONFIGURATION, LATE_CONFIGURATION]) {
        const { webhooks } = await api.get(configuration);
        await api.patch(
          configuration,
          webhooks.map((_entry, index) => ({
            op: 'remove',
            path: `/webhooks/${index}/clientConfig/caBundle`,
          })),
        );
        await eventually(async () => expect(await bundles()).toEqual(before));
      }
    });

    test('once an upgrade names another source of certificates, old replicas leave the bundle alone', async () => {
      const edited = await editAndLetReplicasLook([
        {
          op: 'add',
          path: '/metadata/annotations/berth.dev~1certs-source',
          value: 'existingSecret',
        },
        { op: 'remove', path: '/webhooks/0/clientConfig/caBundle' },
      ]);
      expect((await api.get(CONFIGURATION)).metadata.resourceVersion).toBe(
        edited.metadata.resourceVersion,
      );
    });

    test('uninstalling while it runs leaves nothing that blocks a pod', async () => {
      await plane.helm(['uninstall', 'berth', '--namespace=berth']);
      await Promise.all(release.replicas.map((berth) => release.stopReplica(berth)));
      await release.close();
      await plane.webhooksSettled();
      expect(await api.get(CONFIGURATION)).toBeUndefined();
      expect(
        (await api.create(pod('shop', 'web'), { dryRun: true })).metadata.labels,
      ).toBeUndefined();
    });
  });

  describe('under a steady stream of pods, with failurePolicy Fail', () => {
    let kubeSlice;

    // Each stage ends with more pods, so that its last state is exercised too.
    afterEach(async () => {
      await stream.more(10);
      expect(stream.problems).toEqual([]);
    });

    test("it installs in audit mode beside a stand-in for KubeSlice's webhook", async () => {
      kubeSlice = await startStandInWebhook(plane, 'red');
      await api.create(workload('Deployment', 'shop', 'web'));
      await eventually(async () => expect(await revisionsOf('web')).toBe(1));
      stream = new PodStream(api, 'shop', 'red');

      const certs = { leafLifetimeSeconds: 30, propagationSeconds: 3 };
      release = await Release.install(plane, {
        config: { slice: { ...SLICES, mode: 'audit' }, certs, shutdownDelaySeconds: 3 },
      });
      await plane.webhooksSettled();
      await stream.more(10);
      const [berth] = await Promise.all([release.startReplica(), release.startReplica()]);
      stream.beforeEach = () => release.forwarder.cut();
      await until('a pod is audited', () =>
        berth.metric('berth_admission_decisions_total', { result: 'audited' }),
      );
      stream.beforeEach = () => {};
    });

    test('it enforces, its replicas are replaced in turn, and it takes over with no new ReplicaSet', async () => {
      await release.upgrade({ config: { slice: { mode: 'enforce' } } });
      await plane.webhooksSettled();
      expect(await release.entries()).toContainEqual(
        expect.objectContaining({ name: 'slice-pods.berth.dev', failurePolicy: 'Fail' }),
      );
      expect(await release.roll(() => stream.more(5))).toEqual([0, 0]);
      await kubeSlice.remove();

      const web = await api.replace(
        workload('Deployment', 'shop', 'web', { spec: { replicas: 2 } }),
      );
      await until(
        'the write is observed',
        async () => (await api.get(web)).status.observedGeneration === web.metadata.generation,
      );
      expect(await revisionsOf('web')).toBe(1);
    });

    test('an emptied Secret is restored with the same CA', async () => {
      stream.beforeEach = () => release.forwarder.cut();
      const before = await secretData();
      await api.patch(SECRET, { data: null });
      await eventually(async () =>
        expect((await secretData())['signer.key']).toBe(before['signer.key']),
      );
    });

    test('the leaf is renewed before it expires, with no restart', async () => {
      const [before] = await servedSerials();
      const [bundle] = await bundles();
      await eventually(async () => expect(await servedSerials()).not.toContain(before));
      expect((await bundles())[0]).toBe(bundle);
    });

    test('the CA is rotated: both are published, the leaf switches, and the old one is retired', async () => {
      const [old] = authoritiesIn((await bundles())[0]);
      const seen = [];
      const stopWatching = await api.watch('v1', 'Secret', 'berth', (_type, { metadata, data }) => {
        if (metadata.name !== SECRET.metadata.name) return;
        const signer = new X509Certificate(atob(data['tls.crt'])).verify(
          new X509Certificate(old).publicKey,
        )
          ? 'old'
          : 'new';
        seen.push(`${authoritiesIn(data['ca.crt']).length} trusted, ${signer} signs`);
      });
      await plane.kubectl([
        '-n',
        'berth',
        'annotate',
        'secret',
        'berth-certs',
        'berth.dev/rotate-ca=now',
      ]);
      await until('the old CA is retired', () => seen.includes('1 trusted, new signs'));
      stopWatching();
      expect([...new Set(seen)]).toEqual([
        '1 trusted, old signs',
        '2 trusted, old signs',
        '2 trusted, new signs',
        '1 trusted, new signs',
      ]);
      await untilBundleMatchesSecret();
      await plane.webhooksSettled();
      expect(authoritiesIn((await bundles())[0])).not.toContain(old);
    });

    test('two replicas are replaced in turn over kept-alive connections, with their endpoints removed late', async () => {
      stream.beforeEach = () => {};
      await stream.more(10);
      expect(await release.roll(() => stream.more(5))).toEqual([0, 0]);
      expect(release.refusals()).toEqual([]);
    });
  });

  describe('with every replica down', () => {
    beforeAll(async () => {
      await stream.stop();
      const web = workload('Deployment', 'shop', 'web');
      await api.replace(
        merged(web, { spec: { template: { metadata: { annotations: { release: 'bad' } } } } }),
      );
      await eventually(async () => expect(await revisionsOf('web')).toBe(2));
      for (const namespace of ['kube-system', 'berth'])
        await plane.addNamespace(namespace, ON_SLICE);
      await Promise.all(release.replicas.splice(0).map((berth) => berth.kill()));
    });

    test('an ordinary pod is refused, so it is never missed', async () => {
      await expect(api.create(pod('shop', 'web'), { dryRun: true })).rejects.toThrow(
        /failed calling webhook .*slice-pods.berth.dev/,
      );
    });

    test.each([
      [
        'with berth.dev/exclude',
        pod('shop', 'web', { metadata: { labels: { 'berth.dev/exclude': 'true' } } }),
      ],
      [
        'with kubeslice.io/exclude',
        pod('shop', 'web', { metadata: { labels: { 'kubeslice.io/exclude': 'true' } } }),
      ],
      ['in kube-system', pod('kube-system', 'coredns')],
      ["in Berth's namespace", pod('berth', 'berth')],
    ])('a pod %s is admitted', async (_case, object) => {
      expect((await api.create(object, { dryRun: true })).metadata.annotations).toBeUndefined();
    });

    test('a Deployment can be rolled back', async () => {
      await plane.kubectl(['-n', 'shop', 'rollout', 'undo', 'deployment/web']);
      const { spec } = await api.get(workload('Deployment', 'shop', 'web'));
      expect(spec.template.metadata.annotations).toEqual(sliceKeys('red').annotations);
    });

    test('the emergency exit admits pods, and survives the chart being applied again', async () => {
      const page = readFileSync(join(ROOT, 'docs/operating/outages.md'), 'utf8');
      const [, exit] = /```sh\n(for configuration[^]*?)```/.exec(page);
      const env = {
        KUBECONFIG: plane.kubeconfig,
        KUBECACHEDIR: plane.scratch.path,
        PATH: dirname(tool('kubectl')),
      };
      const shell = (script) => succeed('/bin/sh', ['-e', '-c', script], { env });
      await shell(exit);
      // Flux takes over, and so undoes, what any of kubectl's own field managers has written.
      const { managedFields } = (await api.get(CONFIGURATION)).metadata;
      const writers = managedFields.filter((each) =>
        JSON.stringify(each).includes('emergency-exit'),
      );
      expect(writers).toMatchObject([{ manager: 'flux-client-side-apply' }]);
      await release.upgrade({});
      // Argo CD's self-heal is a `kubectl apply` of the rendered chart.
      const { stdout } = await plane.helm(['get', 'manifest', 'berth', '--namespace=berth']);
      await plane.kubectl(['apply', '-f', '-'], stdout);
      await plane.webhooksSettled();
      await expect(api.create(pod('shop', 'web'), { dryRun: true })).resolves.toBeDefined();

      await shell(exit.replace('"expression":"false"', () => '"$patch":"delete"'));
      await plane.webhooksSettled();
      await expect(api.create(pod('shop', 'web'), { dryRun: true })).rejects.toThrow(
        'failed calling webhook',
      );
    });

    test('deleting both configurations admits pods, and an upgrade brings them back', async () => {
      const { stdout } = await plane.helm(['get', 'notes', 'berth', '--namespace=berth']);
      await plane.kubectl(/blocks pods: +kubectl (.*)/.exec(stdout)[1].split(' '));
      await plane.webhooksSettled();
      expect(await api.list(CONFIGURATION.apiVersion, CONFIGURATION.kind)).toEqual([]);
      await expect(api.create(pod('shop', 'web'), { dryRun: true })).resolves.toBeDefined();
      await release.upgrade({});
      expect(await api.get(LATE_CONFIGURATION)).toBeDefined();
    });

    test('it comes back unaided, even to an emptied Secret', async () => {
      await api.patch(SECRET, { data: null });
      await release.startReplica();
      await untilBundleMatchesSecret();
      await eventually(async () =>
        expect((await api.create(pod('shop', 'web'), { dryRun: true })).metadata).toMatchObject(
          sliceKeys('red'),
        ),
      );
      await release.replicas.pop().kill();
    });

    test('uninstalling leaves nothing that blocks a pod', async () => {
      await plane.helm(['uninstall', 'berth', '--namespace=berth']);
      await plane.webhooksSettled();
      await expect(api.create(pod('shop', 'web'), { dryRun: true })).resolves.toBeDefined();
      const { stdout } = await plane.kubectl([
        'get',
        'clusterroles,clusterrolebindings,mutatingwebhookconfigurations,secrets,leases',
        '-A',
        '-l',
        'app.kubernetes.io/name=berth',
        '-o',
        'name',
      ]);
      expect(stdout).toBe('');
    });
  });

  test('the API server accepts the chart with every option on', async () => {
    const on = { enabled: true };
    const options = {
      controllers: { separate: true },
      hostNetwork: true,
      priorityClassName: 'system-cluster-critical',
      networkPolicy: on,
      flowSchema: on,
      dashboard: on,
    };
    const values = plane.scratch.write('options.json', { ...IMAGE, ...options });
    await plane.helm(['install', 'zulu', CHART, '--namespace=berth', `--values=${values}`]);
    expect(
      (await api.list('apps/v1', 'Deployment', 'berth')).map(({ metadata }) => metadata.name),
    ).toEqual(['berth-zulu', 'berth-zulu-controllers']);
    await eventually(async () => {
      const { status } = await api.get(
        ref('flowcontrol.apiserver.k8s.io/v1', 'FlowSchema', 'berth-zulu'),
      );
      expect(status.conditions).toMatchObject([{ type: 'Dangling', status: 'False' }]);
    });
    await plane.helm(['uninstall', 'zulu', '--namespace=berth']);
  });
});
