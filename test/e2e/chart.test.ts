import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { plainInstall } from '../../scripts/generate/files.js';
import { declaredMetrics } from '../../scripts/generate/reference.js';
import { parseConfig } from '../../src/config/load.js';
import { FEATURES } from '../../src/features/registry.js';
import { startBerth } from '../support/berth.js';
import { CHART, renderChart, renderChartText } from '../support/chart.js';
import { merged } from '../support/objects.js';
import { run, succeed } from '../support/processes.js';
import { ROOT } from '../support/scratch.js';
import { describeWith, tool } from '../support/tools.js';

const on = { enabled: true };
const everyFeature = (enabled) =>
  Object.fromEntries(FEATURES.map(({ configKey }) => [configKey, { enabled }]));
const DNS = { provider: 'dnsendpoint', ownerId: 'test', zones: ['example.test'] };
const EVERYTHING = {
  config: merged(everyFeature(true), { dns: DNS, drift: on }),
  alerts: on,
  dashboard: on,
  serviceMonitor: on,
};

const ofKind = (objects, kind) => objects.filter((object) => object.kind === kind);
const entriesOf = (objects) =>
  ofKind(objects, 'MutatingWebhookConfiguration').flatMap(({ webhooks = [] }) => webhooks);
const configOf = (objects) =>
  parseConfig({
    name: 'config.yaml',
    text: ofKind(objects, 'ConfigMap').find(({ data }) => data['config.yaml']).data['config.yaml'],
  });

function rulesFor(objects, account) {
  return objects
    .filter(({ subjects }) => subjects?.some(({ name }) => name === account))
    .flatMap(({ roleRef, metadata: { namespace } }) =>
      ofKind(objects, roleRef.kind)
        .find(({ metadata }) => metadata.name === roleRef.name && metadata.namespace === namespace)
        .rules.map((rule) => ({ ...rule, namespace })),
    );
}

describeWith('the chart', ['helm', 'kubectl'], () => {
  test('two renders are identical, and hold no caBundle or key material', async () => {
    const text = await renderChartText(EVERYTHING);
    expect(await renderChartText(EVERYTHING)).toBe(text);
    expect(text).not.toMatch(/caBundle:|BEGIN |LS0tLS1CRUdJTi/);
    expect(ofKind(await renderChart(), 'Secret')[0].data).toBeUndefined();
  });

  test('without an image it says how to build one', async () => {
    const { status, stderr } = await run(tool('helm'), [
      'template',
      CHART,
      '--kube-version=1.34.0',
    ]);
    expect([status, stderr]).toEqual([
      1,
      expect.stringMatching(/image.repository is required.*docker build/),
    ]);
  });

  test.each([
    [{ replica: 3 }, 'replica'],
    [{ config: { slice: { mdoe: 'audit' } } }, 'mdoe'],
    [{ config: { slice: { mode: 'dry-run' } } }, 'mode'],
    [{ webhooks: { slicePods: { failurePolicy: 'fail' } } }, 'failurePolicy'],
  ])('the schema refuses %j', async (values, key) => {
    await expect(renderChart(values)).rejects.toThrow(new RegExp(`schema[^]*${key}`));
  });

  test("whatever the release is called, the configuration sorts before NSM's and syncs late", async () => {
    const [{ metadata }] = ofKind(await renderChart({}, 'zulu'), 'MutatingWebhookConfiguration');
    expect(metadata.name < 'nsm-mutating-webhook-configuration').toBe(true);
    expect(Number(metadata.annotations['argocd.argoproj.io/sync-wave'])).toBeGreaterThan(0);
  });

  test("entries follow the features' order, spare the excluded namespaces, and fail closed only for a pod that would start wrong", async () => {
    const objects = await renderChart(
      merged(EVERYTHING, { config: { excludeNamespaces: ['infra'], openRoutes: true } }),
    );
    const entries = entriesOf(objects);
    expect([...new Set(entries.map(({ clientConfig }) => clientConfig.service.path))]).toEqual(
      FEATURES.flatMap(({ rule }) => rule?.routes[0] ?? []),
    );
    for (const { namespaceSelector } of entries) {
      expect(namespaceSelector.matchExpressions).toContainEqual({
        key: 'kubernetes.io/metadata.name',
        operator: 'NotIn',
        values: ['infra', 'berth'],
      });
    }
    expect(configOf(objects).excludeNamespaces).toEqual(['infra', 'berth']);
    expect(
      entries.filter(({ failurePolicy }) => failurePolicy === 'Fail').map(({ name }) => name),
    ).toEqual(['slice-pods.berth.dev', 'enrichment-variables.berth.dev']);
    expect(
      entries.flatMap(({ rules }) => rules.flatMap(({ resources }) => resources)),
    ).not.toContain('replicasets');
  });

  test('audit mode forces Ignore, and a change of configuration rolls the pods', async () => {
    const [enforcing, auditing] = await Promise.all([
      renderChart(),
      renderChart({ config: { slice: { mode: 'audit' }, enrichment: { mode: 'audit' } } }),
    ]);
    expect(new Set(entriesOf(auditing).map(({ failurePolicy }) => failurePolicy))).toEqual(
      new Set(['Ignore']),
    );
    expect(ofKind(auditing, 'Deployment')[0].spec.template).not.toEqual(
      ofKind(enforcing, 'Deployment')[0].spec.template,
    );
  });

  test('features that are off get no RBAC, and a webhook apart from its controllers writes only Events and its certificates', async () => {
    const resources = (rules) => [...new Set(rules.flatMap((rule) => rule.resources))].sort();
    const idle = rulesFor(await renderChart({ config: everyFeature(false) }), 'berth');
    expect(resources(idle)).toEqual([
      'deployments',
      'leases',
      'mutatingwebhookconfigurations',
      'namespaces',
      'secrets',
    ]);
    const apart = rulesFor(
      await renderChart({ ...EVERYTHING, controllers: { separate: true } }),
      'berth',
    );
    expect(
      resources(
        apart.filter(({ verbs }) => verbs.some((verb) => !['get', 'list', 'watch'].includes(verb))),
      ),
    ).toEqual(['events', 'mutatingwebhookconfigurations', 'secrets']);
  });

  test('with cert-manager, Berth mounts the Secret and has no right to it', async () => {
    const objects = await renderChart({ certs: { source: 'certManager' } });
    const leaf = ofKind(objects, 'Certificate').find(({ spec }) => spec.dnsNames);
    expect(leaf.spec.dnsNames).toEqual(['berth.berth.svc']);
    expect(
      ofKind(objects, 'MutatingWebhookConfiguration')[0].metadata.annotations[
        'cert-manager.io/inject-ca-from'
      ],
    ).toBe(`berth/${leaf.metadata.name}`);
    expect(ofKind(objects, 'Deployment')[0].spec.template.spec.volumes).toContainEqual({
      name: 'certs',
      secret: { secretName: leaf.spec.secretName },
    });
    expect(configOf(objects).certs.source).toBe('files');
    expect(JSON.stringify(rulesFor(objects, 'berth'))).not.toMatch(/secrets/);
  });

  test('every port is a value', async () => {
    const ports = { service: 1001, webhook: 1002, metrics: 1003, controllersMetrics: 1004 };
    const text = await renderChartText({
      ...EVERYTHING,
      ports,
      controllers: { separate: true },
      networkPolicy: on,
    });
    expect([...new Set(text.match(/(?<=port[:=] ?)\d+/gi))].sort()).toEqual([
      '1001',
      '1002',
      '1003',
      '1004',
    ]);
  });

  test('every metric that the dashboard and the alerts name exists', async () => {
    const objects = await renderChart(EVERYTHING);
    const { panels } = JSON.parse(
      ofKind(objects, 'ConfigMap').find(({ data }) => data['berth.json']).data['berth.json'],
    );
    const queries = [
      ...panels.flatMap(({ targets }) => targets),
      ...ofKind(objects, 'PrometheusRule')[0].spec.groups[0].rules,
    ];
    const named = queries
      .flatMap(({ expr }) => expr.match(/\bberth_\w+/g) ?? [])
      .map((name) => name.replace(/_bucket$/, ''));

    const berth = await startBerth({ state: [] });
    const served = (await berth.probe('/metrics').finally(() => berth.kill())).text.match(
      /(?<=^# TYPE )\w+/gm,
    );
    const known = new Set([...served, ...(await declaredMetrics()).map(({ name }) => name)]);
    expect(named.length).toBeGreaterThan(20);
    expect(named.filter((name) => !known.has(name))).toEqual([]);
  });

  test('manifests/install.yaml is current, and its kustomization sets the image', async () => {
    expect(readFileSync(join(ROOT, 'manifests', 'install.yaml'), 'utf8')).toBe(
      plainInstall(tool('helm')),
    );
    const { stdout } = await succeed(tool('kubectl'), ['kustomize', join(ROOT, 'manifests')]);
    expect(stdout).toMatch(/image: registry.example\/berth:\d/);
  });
});

describeWith('the second webhook configuration and the policy', ['helm'], () => {
  test("the features that write affinity come after other webhooks, with the first one's source of trust", async () => {
    const certs = { source: 'existingSecret', existingSecret: 'tls', caBundle: 'PEM' };
    const [first, late] = ofKind(
      await renderChart({ ...EVERYTHING, certs }),
      'MutatingWebhookConfiguration',
    );
    expect([late.metadata.name, ...late.webhooks.map(({ name }) => name)]).toEqual([
      'zz-berth',
      'volume-topology.berth.dev',
      'load-aware.berth.dev',
    ]);
    for (const { clientConfig } of [...first.webhooks, ...late.webhooks])
      expect(clientConfig.caBundle).toBe(btoa('PEM'));

    const managed = await renderChart({ certs: { source: 'certManager' } });
    expect(
      ofKind(managed, 'MutatingWebhookConfiguration').map(
        ({ metadata }) => metadata.annotations['cert-manager.io/inject-ca-from'],
      ),
    ).toEqual(['berth/berth', 'berth/berth']);
  });

  test.each([
    [true, { loadAware: { timeoutSeconds: 5 } }],
    [false, { loadAware: { timeoutSeconds: 5, reinvocationPolicy: 'IfNeeded' } }],
    [
      false,
      { loadAware: { timeoutSeconds: 5, objectSelector: [{ key: 'a', operator: 'Exists' }] } },
    ],
    [
      false,
      {
        loadAware: { timeoutSeconds: 5, failurePolicy: 'Fail' },
        volumeTopology: { failurePolicy: 'Fail' },
      },
    ],
  ])('the late features share an entry: %s, for %j', async (isShared, webhooks) => {
    const names = entriesOf(await renderChart({ ...EVERYTHING, webhooks })).map(({ name }) => name);
    expect(names.includes('late-features.berth.dev')).toBe(isShared);
  });

  test.each([
    [3, { admissionPolicy: { enabled: true } }],
    [0, {}],
    [0, { admissionPolicy: null }],
    [0, { admissionPolicy: { enabled: true }, webhookConfiguration: { enabled: false } }],
    [0, { admissionPolicy: { enabled: true }, config: { slice: { enabled: false } } }],
  ])('helm template gives %i policies for %j', async (count, values) => {
    const objects = await renderChart(values);
    expect(ofKind(objects, 'MutatingAdmissionPolicy')).toHaveLength(count);
    expect(JSON.stringify(objects).includes('berth.dev/slice-policy')).toBe(count > 0);
  });
});
