import { readFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { ApiProxy } from '../support/api-proxy.js';
import { applyPatch, runBerth, startBerth } from '../support/berth.js';
import { ControlPlane } from '../support/control-plane.js';
import { deployBerth } from '../support/deployment.js';
import { writeBerthCommand } from '../support/guides.js';
import { ref } from '../support/kube-api.js';
import { job, pod, review, sliceKeys, workload } from '../support/objects.js';
import { succeed } from '../support/processes.js';
import { ReadyPods } from '../support/ready-pods.js';
import { freePort } from '../support/scratch.js';
import { describeLive, tool } from '../support/tools.js';
import { eventually, inParallel, until } from '../support/wait.js';

const SLICE = 'kubeslice.io/slice';
const members = ['shop', 'outage', 'crowd'];
// A namespace that a slice lists by name does not leave it by losing its label.
const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': 'moving' } };
const objectSelector = [{ key: 'mesh', operator: 'NotIn', values: ['off'] }];
const config = {
  slice: {
    slices: ['red', 'blue'].map((name) => ({ name, namespaces: members, namespaceSelector })),
  },
  drift: { enabled: true, intervalSeconds: 1 },
};

/** The tests run in order: each starts from the state that the one before it leaves. */
describeLive('the commands against a cluster', ['helm', 'kube-controller-manager'], () => {
  let plane, api, deployment, registration;

  beforeAll(async () => {
    plane = await ControlPlane.start({ controllerManager: true });
    ({ api } = plane);
    await plane.addNamespace('shop', { [SLICE]: 'red', 'berth.dev/enrichment': 'enabled' });
    await plane.addNamespace('outage', { [SLICE]: 'red' });
    await plane.addNamespace('moving');
    await plane.addNode('worker');
    deployment = await deployBerth(plane, {
      config,
      values: {
        webhooks: {
          slicePods: { failurePolicy: 'Ignore', objectSelector },
          sliceWorkloads: { objectSelector },
        },
      },
    });
    [registration] = await api.list(
      'admissionregistration.k8s.io/v1',
      'MutatingWebhookConfiguration',
    );
  });
  afterAll(() => plane?.stop());

  const berth = (args, { input, kubeconfig = plane.kubeconfig } = {}) =>
    runBerth(args, { env: { KUBECONFIG: kubeconfig }, input: input && JSON.stringify(input) });
  const json = async (args, options) => {
    const { stdout, stderr } = await berth([...args, '-o', 'json'], options);
    if (stdout === '') throw new Error(stderr);
    return JSON.parse(stdout);
  };
  const drift = async (namespace) => (await json(['drift', '-n', namespace])).groups;
  const podsIn = (namespace, labelSelector = '') =>
    api.list('v1', 'Pod', namespace, { labelSelector });

  /** Runs the printed commands as a user would, and waits for them to take effect. */
  async function fix(namespace, groups) {
    const env = {
      KUBECONFIG: plane.kubeconfig,
      KUBECACHEDIR: join(plane.scratch.path, 'cache'),
      PATH: [writeBerthCommand(plane), tool('kubectl')]
        .map(dirname)
        .concat(process.env.PATH)
        .join(delimiter),
    };
    await Promise.all(groups.map(({ command }) => succeed('sh', ['-c', command], { env })));
    await eventually(async () => expect(await drift(namespace)).toEqual([]));
  }

  test('mutate, explain, audit mode and the webhook agree', async () => {
    const enriched = {
      // Audited features do not see each other's changes, so without this both would create the map.
      metadata: { labels: { 'enrichment.kubedoop.dev/enable': 'true' }, annotations: { own: 'x' } },
      spec: { nodeName: 'worker' },
    };
    const objects = [
      pod('shop', 'bare'),
      pod('shop', 'placed', enriched),
      pod('shop', 'meshed', {
        metadata: { annotations: { 'networkservicemesh.io': 'kernel://own/nsm1' } },
      }),
      pod('shop', 'excluded', { metadata: { labels: { 'berth.dev/exclude': 'true' } } }),
      pod('default', 'elsewhere'),
      ...['Deployment', 'StatefulSet', 'DaemonSet'].map((kind) => workload(kind, 'shop', 'app')),
    ];
    const input = { apiVersion: 'v1', kind: 'List', items: objects };
    const mutated = (await json(['mutate', '-f', '-'], { input })).items;
    const explained = (await json(['explain', '-f', '-'], { input })).objects;
    const auditor = await startBerth({
      kubeconfig: plane.kubeconfig,
      args: ['--role=webhook'],
      config: { slice: { ...config.slice, mode: 'audit' }, enrichment: { mode: 'audit' } },
    });
    plane.defer(() => auditor.kill());
    const keysOf = ({ metadata, spec }) => {
      const { labels = {}, annotations = {} } = spec.template?.metadata ?? metadata;
      return { labels, annotations };
    };

    for (const [index, object] of objects.entries()) {
      const expected = keysOf(await api.create(object, { dryRun: true }));
      expect(keysOf(mutated[index])).toEqual(expected);
      expect(
        applyPatch(
          object,
          explained[index].features.flatMap(({ patch }) => patch),
        ),
      ).toEqual(mutated[index]);

      const { auditAnnotations, patch } = await auditor.review(review(object));
      const audited = ['slice', 'enrichment'].flatMap((name) =>
        JSON.parse(auditAnnotations[`${name}-patch`] ?? '[]'),
      );
      expect(patch).toEqual([]);
      expect(applyPatch(object, audited)).toEqual(mutated[index]);
    }
    expect(mutated[1].metadata).toMatchObject(sliceKeys('red'));
    expect(mutated[1].metadata.annotations['enrichment.kubedoop.dev/node-address']).toBe('worker');
    await auditor.stop();
  });

  test('mutate --node shows what a real binding gives', async () => {
    const input = pod('shop', 'bound', {
      metadata: { labels: { 'enrichment.kubedoop.dev/enable': 'true' } },
    });
    const [preview] = (await json(['mutate', '-f', '-', '--node', 'worker'], { input })).items;
    await api.create(input);
    await api.request('POST', '/api/v1/namespaces/shop/pods/bound/binding', {
      metadata: { name: 'bound' },
      target: { name: 'worker' },
    });
    expect(preview.metadata.annotations).toEqual((await api.get(input)).metadata.annotations);
    expect(preview.metadata.annotations['enrichment.kubedoop.dev/node-address']).toBe('worker');
  });

  test('explain names the context and configuration, and checks the webhook first', async () => {
    await api.create(workload('Deployment', 'shop', 'web'));
    const { stdout, stderr } = await berth([
      'explain',
      'deploy/web',
      '--verbose',
      '-n',
      'shop',
      '--context',
      'test',
    ]);
    expect(stderr).toMatch(
      /using context test .*\n.*using the installed configuration, from ConfigMap berth\/berth/,
    );
    expect(stdout).toMatch(
      /^Webhook\n +yes the webhook is registered, as berth and zz-berth\n +yes its CA is valid[^]*slice is in enforce mode/,
    );
    expect(stdout).toMatch(
      /As stored[^]*kubeslice.io\/slice=red[^]*If it were created now[^]*yes its namespaceSelector matches/,
    );
  });

  test('explain reports a bad CA, a Service without endpoints and a selector that does not match', async () => {
    const [entry] = registration.webhooks.filter(({ name }) => name.includes('slice-pods'));
    const broken = await api.create({
      ...registration,
      metadata: { ...registration.metadata, name: 'a-berth', resourceVersion: undefined },
      webhooks: [
        {
          ...entry,
          clientConfig: { service: { namespace: 'berth', name: 'other', path: '/mutate/slice' } },
          namespaceSelector: { matchLabels: { tier: 'gold' } },
        },
      ],
    });
    try {
      const explain = async () =>
        (await berth(['explain', '--verbose', '-f', '-'], { input: pod('shop', 'web') })).stdout;
      const text = await explain();
      expect(text).toContain(
        'no  its CA is valid: The caBundle of slice-pods.berth.dev holds no CA',
      );
      expect(text).toMatch(/no {2}its Service has ready endpoints: .*other has 0 of 0/);
      expect(text).toContain('no  its namespaceSelector matches (it needs tier in (gold))');
      expect(text).toContain('The API server would not send it to Berth');
      await api.create({
        apiVersion: 'discovery.k8s.io/v1',
        kind: 'EndpointSlice',
        metadata: {
          name: 'other',
          namespace: 'berth',
          labels: { 'kubernetes.io/service-name': 'other' },
        },
        addressType: 'IPv4',
        endpoints: [true, false].map((ready, n) => ({
          addresses: [`192.0.2.${n + 1}`],
          conditions: { ready },
        })),
      });
      expect(await explain()).toMatch(/yes its Service has ready endpoints: .*other has 1 of 2/);
    } finally {
      await api.remove(broken);
    }
  });

  test('a user who may not see the installation is told so, and still gets an answer', async () => {
    await plane.kubectl([
      'create',
      'clusterrole',
      'reader',
      '--verb=get,list',
      '--resource=namespaces,pods',
    ]);
    await plane.kubectl([
      'create',
      'clusterrolebinding',
      'reader',
      '--clusterrole=reader',
      '--serviceaccount=default:default',
    ]);
    const kubeconfig = plane.kubeconfigFor({ token: await plane.tokenFor('default', 'default') });
    const result = await berth(['explain', '-f', '-'], {
      kubeconfig,
      input: pod('default', 'web'),
    });
    expect(result).toEqual({
      status: 0,
      stderr: expect.stringContaining(
        'using the default configuration, because you may not list MutatingWebhookConfigurations',
      ),
      stdout: expect.stringMatching(/not checked: you may not list[^]*namespace-not-opted-in/),
    });
    expect(await berth(['drift', '-A'], { kubeconfig })).toEqual({
      status: 3,
      stdout: '',
      stderr: expect.stringContaining('cannot list resource "deployments"'),
    });
  });

  test('a cluster that does not answer is exit status 3', async () => {
    const kubeconfig = plane.kubeconfigFor(
      { token: 'unused' },
      `https://127.0.0.1:${await freePort()}`,
    );
    expect(await berth(['drift'], { kubeconfig })).toEqual({
      status: 3,
      stdout: '',
      stderr: expect.stringContaining('ECONNREFUSED'),
    });
  });

  // It stays, so the gauge below shows that it is not counted there either.
  test("a Deployment that the chart's selectors leave out is no drift", async () => {
    const metadata = { labels: { mesh: 'off' } };
    await api.create(
      workload('Deployment', 'shop', 'left-out', { metadata, spec: { template: { metadata } } }),
    );
    const created = await until('it has a pod', async () => (await podsIn('shop', 'mesh=off'))[0]);
    expect(created.metadata.labels[SLICE]).toBeUndefined();
    expect(await drift('shop')).toEqual([]);
  });

  test('drift and its gauge name exactly the pods that were created while Berth was down', async () => {
    const runJob = async (name) => {
      await api.create(job('outage', name));
      return until(
        'the Job has a pod',
        async () => (await podsIn('outage', `job-name=${name}`))[0],
      );
    };
    await api.create(pod('outage', 'before'));
    await runJob('early');
    await deployment.berth.stop();
    await api.create(pod('outage', 'missed'));
    await plane.kubectl(['apply', '-f', '-'], pod('outage', 'applied'));
    await api.createWithStatus(pod('outage', 'finished', { status: { phase: 'Succeeded' } }));
    const missedByJob = await runJob('late');
    await deployment.start();
    await api.create(pod('outage', 'after'));

    const groups = await drift('outage');
    expect(
      groups.flatMap(({ owner, findings }) =>
        findings.map(({ name, reason }) => [owner.kind, name, reason]),
      ),
    ).toEqual([
      ['Job', missedByJob.metadata.name, 'slice-missing'],
      ['Pod', 'applied', 'slice-missing'],
      ['Pod', 'missed', 'slice-missing'],
    ]);
    const gauge = () => deployment.berth.metric('berth_drift_pods', { feature: 'slice' });
    await eventually(async () => expect(await gauge()).toBe(3));

    await fix('outage', groups);
    expect((await api.get(ref('v1', 'Pod', 'missed', 'outage'))).metadata).toMatchObject(
      sliceKeys('red'),
    );
    await eventually(async () => expect(await gauge()).toBe(0));
    expect(deployment.refusals()).toEqual([]);
  });

  test('the printed commands clear workloads that missed, changed or left their slice', async () => {
    await ReadyPods.start(plane, 'moving');
    await api.create(workload('Deployment', 'moving', 'web'));
    await api.create(workload('StatefulSet', 'moving', 'db'));
    await api.create(pod('moving', 'bare'));
    for (const [slice, reason] of [
      ['red', 'slice-missing'],
      ['blue', 'slice-changed'],
      [null, 'slice-left'],
    ]) {
      await until('each has its pod', async () => (await podsIn('moving')).length === 3);
      await api.patch(ref('v1', 'Namespace', 'moving'), {
        metadata: { labels: { [SLICE]: slice } },
      });
      await eventually(async () => {
        const probe = await api.create(pod('moving', 'probe'), { dryRun: true });
        expect(probe.metadata.labels?.[SLICE] ?? null).toBe(slice);
      });
      const groups = await drift('moving');
      expect(
        groups.map(({ owner, findings }) => [
          owner.name,
          findings.map((finding) => finding.reason),
        ]),
      ).toEqual([
        ['web', [reason, reason]],
        ['bare', [reason]],
        ['db', [reason, reason]],
      ]);
      await fix('moving', groups);
    }
  });

  test('drift only reads, and in pages', async () => {
    await plane.addNamespace('crowd');
    await inParallel(Array.from({ length: 510 }), 8, (_, n) => api.create(pod('crowd', `p${n}`)));
    await api.patch(ref('v1', 'Namespace', 'crowd'), { metadata: { labels: { [SLICE]: 'red' } } });
    const proxy = await ApiProxy.start(plane);
    const { user } = JSON.parse(readFileSync(plane.kubeconfig, 'utf8')).users[0];
    const { groups } = await json(['drift', '-n', 'crowd'], {
      kubeconfig: plane.kubeconfigFor(user, proxy.server),
    });
    expect(groups).toHaveLength(510);
    expect(new Set(proxy.requests.map(({ method }) => method))).toEqual(new Set(['GET']));
    expect(proxy.requests.map(({ url }) => url)).toContainEqual(
      expect.stringMatching(/\/pods\?.*continue=/),
    );
    expect(proxy.requests.length).toBeLessThan(14);
  });
});
