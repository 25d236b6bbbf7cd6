import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { refusalsOf, runBerth } from '../support/berth.js';
import { renderChart } from '../support/chart.js';
import { ControlPlane } from '../support/control-plane.js';
import { deployBerth } from '../support/deployment.js';
import { KubeApi, ref } from '../support/kube-api.js';
import { startPod } from '../support/kubelet.js';
import { pod, review, sliceKeys } from '../support/objects.js';
import { succeed } from '../support/processes.js';
import { CONFIGURATION } from '../support/release.js';
import { ROOT, Scratch } from '../support/scratch.js';
import { describeLive, describeWith } from '../support/tools.js';
import { eventually, until } from '../support/wait.js';

const LEASE = ref('coordination.k8s.io/v1', 'Lease', 'berth', 'berth');
const ON_LOOPBACK = ['--host=127.0.0.1', '--port=0', '--metrics-port=0'];
const RED = {
  slice: { slices: [{ name: 'red', namespaces: ['shop'] }] },
  leaderElection: { leaseSeconds: 2 },
};
const ENRICHED = {
  metadata: { labels: { 'enrichment.zncdata.dev/enable': 'true' } },
  spec: { nodeName: 'n1' },
};

describeLive('installations that differ from the usual one', ['linux', 'helm'], () => {
  let plane, api, deployment;
  const isLeading = (berth) => until('it leads', () => berth.metric('berth_leader'));
  const stopAll = () => Promise.all(deployment.replicas.map((berth) => berth.kill()));

  beforeAll(async () => {
    plane = await ControlPlane.start();
    api = plane.api;
    await plane.addNamespace('shop', {
      'kubeslice.io/slice': 'red',
      'berth.dev/enrichment': 'enabled',
    });
    await plane.addNode('n1', {
      status: {
        addresses: [
          { type: 'Hostname', address: 'n1' },
          { type: 'InternalIP', address: '192.0.2.1' },
        ],
      },
    });
    deployment = await deployBerth(plane, { config: RED, start: false });
  });
  afterEach(stopAll);
  afterAll(() => plane?.stop());

  test('with no Lease, as under Argo CD, Berth creates it and leads', async () => {
    await api.remove(LEASE);
    await isLeading(await deployment.start());
    expect(deployment.refusals()).toEqual([]);
  });

  test('a Lease that claims to last for decades is logged, and taken over', async () => {
    await api.patch(LEASE, { spec: { holderIdentity: 'gone', leaseDurationSeconds: 2 ** 31 - 1 } });
    const berth = await deployment.start();
    await isLeading(berth);
    await until('it is logged', () => berth.logs().some(({ claimed }) => claimed === 2 ** 31 - 1));
  });

  test('after an upgrade to a configuration that Berth refuses, the old ReplicaSet can still start pods', async () => {
    const old = deployment.workload;
    await deployment.configure({ config: { loadAware: { enabled: true, hysteresis: 90 } } });
    await expect(deployment.start()).rejects.toThrow(
      /ended with 2[^]*must be above loadAware.hysteresis/,
    );
    deployment.workload = old;
    const berth = await deployment.start();
    expect((await berth.review(review(pod('shop', 'web')))).object.metadata).toMatchObject(
      sliceKeys('red'),
    );
  });

  test('a ConfigMap that is edited by hand still counts', async () => {
    await deployment.configure({ config: RED });
    const configMap = await api.get(ref('v1', 'ConfigMap', 'berth', 'berth'));
    await api.patch(configMap, {
      data: { 'config.yaml': configMap.data['config.yaml'].replace('name: red', 'name: blue') },
    });
    const berth = await deployment.start();
    expect((await berth.review(review(pod('shop', 'web')))).warnings.join()).toContain(
      'slice-not-found',
    );
  });

  test('two releases that disagree about a pod back off, and say so', async () => {
    const replicas = [];
    for (const type of ['Hostname', 'InternalIP']) {
      await deployment.configure({ config: { ...RED, enrichment: { addressTypes: [type] } } });
      const env = { BERTH_LEASE_NAME: type.toLowerCase() };
      const kubeconfig = `--kubeconfig=${plane.kubeconfig}`;
      replicas.push(await deployment.start({ env, args: [kubeconfig] }));
      await isLeading(replicas.at(-1));
    }
    await api.create(pod('shop', 'contested', ENRICHED));
    const warned = (berth) =>
      berth.logs().some(({ error }) => error?.includes('keeps being changed back'));
    await until('one of them warns', () => replicas.some(warned));
    const patches = await Promise.all(
      replicas.map((berth) => berth.metric('berth_enrichment_refreshed_total')),
    );
    expect(patches[0] + patches[1]).toBeLessThan(20);
  });

  test("without enrichment's controller, the account may not patch pods, and drift offers a fix", async () => {
    await api.create(
      pod('shop', 'missed', {
        ...ENRICHED,
        metadata: { labels: { ...ENRICHED.metadata.labels, 'kubeslice.io/exclude': 'true' } },
      }),
    );
    // Helm would remove what the chart no longer renders.
    await api.remove(ref('rbac.authorization.k8s.io/v1', 'ClusterRole', 'berth-controllers'));
    await deployment.configure({ config: { ...RED, enrichment: { controller: false } } });
    await deployment.start();
    await eventually(() =>
      expect(
        plane.kubectl(['auth', 'can-i', 'patch', 'pods', '--as=system:serviceaccount:berth:berth']),
      ).rejects.toThrow('ended with 1'),
    );
    const { stdout } = await runBerth(['drift', '-n', 'shop', '--kubeconfig', plane.kubeconfig]);
    expect(stdout).toMatch(/enrichment-missing.*\n +fix: .*kubectl replace --force/);
  });

  test('the plain manifests work under an overlay with another namespace and a prefix', async () => {
    for (const name of ['berth', 'zz-berth'])
      await api.remove({ ...CONFIGURATION, metadata: { name } });
    cpSync(join(ROOT, 'manifests'), join(plane.scratch.path, 'base'), { recursive: true });
    plane.scratch.write('overlay/kustomization.yaml', {
      resources: ['../base'],
      namespace: 'platform',
      namePrefix: 'acme-',
    });
    const { stdout } = await plane.kubectl(['kustomize', join(plane.scratch.path, 'overlay')]);
    await plane.kubectl(['apply', '-f', '-'], stdout);
    const berth = await startPod(
      plane,
      await api.get(ref('apps/v1', 'Deployment', 'acme-berth', 'platform')),
      { args: ON_LOOPBACK },
    );
    await isLeading(berth);

    const entries = await until('every entry has its path', async () => {
      const all = (await api.list(CONFIGURATION.apiVersion, CONFIGURATION.kind)).flatMap(
        ({ webhooks }) => webhooks,
      );
      return all.every(({ clientConfig }) => clientConfig.service.path) && all;
    });
    expect(entries).toHaveLength(
      parseAllDocuments(stdout).flatMap((each) => each.toJS().webhooks ?? []).length,
    );
    for (const { clientConfig, namespaceSelector } of entries) {
      const { name, namespace, path } = clientConfig.service;
      const tls = { ca: atob(clientConfig.caBundle), servername: `${name}.${namespace}.svc` };
      expect((await berth.post(path, JSON.stringify(review(pod('shop', 'web'))), tls)).status).toBe(
        200,
      );
      expect(namespaceSelector.matchExpressions.at(-1).values).toContain('platform');
    }
    const { stderr } = await runBerth(['drift', '-n', 'default', '--kubeconfig', plane.kubeconfig]);
    expect(stderr).toContain('from ConfigMap platform/acme-berth');
    expect(stderr).not.toContain('more than once');

    const { stdout: report } = await runBerth([
      'check',
      '-o',
      'json',
      '--kubeconfig',
      plane.kubeconfig,
    ]);
    expect(JSON.parse(report).checks).toEqual(
      expect.arrayContaining(
        ['permissions', 'write-guard'].map((name) =>
          expect.objectContaining({ name, status: 'ok' }),
        ),
      ),
    );
    const [asBerth, asWildcard] = await Promise.all(
      ['acme-berth', 'berth-admin'].map(async (name) => {
        await api.apply(ref('v1', 'ServiceAccount', name, 'platform'));
        const client = new KubeApi(plane.server, plane.ca, await plane.tokenFor('platform', name));
        plane.defer(() => client.close());
        return client;
      }),
    );
    await plane.kubectl([
      'create',
      'clusterrolebinding',
      'wildcard',
      '--clusterrole=cluster-admin',
      '--serviceaccount=platform:berth-admin',
    ]);
    const target = await api.create(pod('default', 'guarded'));
    const image = [{ op: 'replace', path: '/spec/containers/0/image', value: 'other' }];
    await expect(asBerth.patch(target, image)).rejects.toThrow('Berth may change only');
    await expect(
      asBerth.create({ ...LEASE, metadata: { name: 'other', namespace: 'platform' } }),
    ).rejects.toThrow('only its own Lease');
    await eventually(() => asWildcard.patch(target, image));
    expect(refusalsOf([berth])).toEqual([]);
    await berth.kill();
  });
});

describeWith("the chart's values", ['helm', 'linux', 'unshare', 'curl', 'ip'], () => {
  const containerOf = async (values) =>
    (await renderChart(values)).find(({ kind }) => kind === 'Deployment').spec.template.spec
      .containers[0];

  test.each([20261225, '1.10', 0])('the image tag %j is kept as written', async (tag) => {
    expect((await containerOf({ image: { tag } })).image).toBe(`registry.example/berth:${tag}`);
  });

  test('probes take their timing from the values, or else from the defaults', async () => {
    expect(
      await containerOf({ probes: { liveness: { timeoutSeconds: 9 }, readiness: null } }),
    ).toMatchObject({
      livenessProbe: { timeoutSeconds: 9, periodSeconds: 10 },
      readinessProbe: { httpGet: { path: '/readyz' }, periodSeconds: 2 },
    });
  });

  test.each([
    [{ slice: { slices: [{ name: 'red' }, { name: 'red' }] } }, '"red" is listed twice'],
    [{ slice: { slices: [{ name: 'red', namespaces: ['Shop'] }] } }, 'namespaces'],
    [{ slice: { slices: [{ name: 'not a label' }] } }, 'name'],
    [{ excludeNamespaces: ['a_b'] }, 'excludeNamespaces'],
    [{ enrichment: { controller: false, allNamespaces: true } }, 'enrichment'],
    [
      { volumeTopology: { topologyKeys: ['failure-domain.beta.kubernetes.io/zone'] } },
      'topologyKeys',
    ],
  ])('Helm refuses the configuration %j, as Berth would', async (config, message) => {
    await expect(renderChart({ config })).rejects.toThrow(message);
  });

  test('the default address takes both IPv4 and IPv6', async () => {
    const host = (await containerOf({})).args.find((arg) => arg.startsWith('--host'));
    // In a network namespace of its own, where every address is loopback.
    const script = `ip link set lo up; "$0" dist/main.js serve --state manifests/examples --cert-dir "$2" "$1" >/dev/null &
      for address in 127.0.0.1 '[::1]'; do curl -s --noproxy '*' --retry 60 --retry-delay 1 --retry-connrefused "http://$address:8080/healthz"; done; kill $!; wait`;
    const scratch = new Scratch();
    const { stdout } = await succeed(
      'unshare',
      ['--map-root-user', '--net', 'sh', '-c', script, process.execPath, host, scratch.path],
      { cwd: ROOT },
    );
    scratch.remove();
    expect(stdout).toBe('ok\nok\n');
  });
});
