import { chmodSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname } from 'node:path';
import Ajv from 'ajv-draft-04';
import addFormats from 'ajv-formats';
import { runBerth } from '../support/berth.js';
import { merged, namespace, slice, workload } from '../support/objects.js';
import {
  deploymentYaml,
  namespaceYaml,
  SLICE_CONFIG,
  writeRepository,
} from '../support/repository.js';
import { Scratch } from '../support/scratch.js';
import { describeWith, tool } from '../support/tools.js';

const scratch = new Scratch();
afterAll(() => scratch.remove());

const ON_WATER = 'kubeslice.io/slice: water';
const forWorker = (name) => ['-f', 'hub', '-f', name, '--cluster', name];
const berth = (changes, args, { encode, ...options } = {}) =>
  runBerth([...args, '--offline'], { cwd: writeRepository(scratch, changes, encode), ...options });

/** The exit status, the count, and each finding as `file:line reason`. */
async function gate(changes, args, options) {
  const run = await berth(changes, ['explain', '--strict', '-o', 'json', ...args], options);
  if (run.status > 1) return { status: run.status, error: run.stderr };
  const { workloads, findings } = JSON.parse(run.stdout);
  const located = findings.map(({ file, line, reason }) => `${file}:${line} ${reason}`);
  return { status: run.status, workloads, findings: located };
}
const passed = (workloads) => ({ status: 0, workloads, findings: [] });
const failed = (workloads, ...findings) => ({ status: 1, workloads, findings });
const refused = (text) => ({ status: 2, error: expect.stringContaining(text) });
const sliceConfig = (from, to) => ({ 'hub/slice.yaml': SLICE_CONFIG.replace(from, to) });

describe('a repository with a SliceConfig and two workers', () => {
  test('passes for each of them', async () => {
    expect(await gate({}, forWorker('worker-1'))).toEqual(passed(2));
    const { status, stdout } = await berth({}, ['explain', '--strict', ...forWorker('worker-2')]);
    expect(status).toBe(0);
    expect(stdout).toContain('A new pod would get the keys and sidecar of slice water');
    expect(stdout).toMatch(/\nJudged 1 workload, with 0 findings.\n$/);
  });

  test.each([
    ['-f', 'hub'],
    ['--state', 'hub'],
  ])('fails for a misspelt namespace, given %s %s', async (...hub) => {
    const args = [...hub, '-f', 'worker-2', '--cluster', 'worker-2'];
    expect(await gate(sliceConfig('iperf', 'ipref'), args)).toEqual(
      failed(1, 'hub/slice.yaml:15 namespace-misspelt'),
    );
  });

  test("passes with another repository's namespace beside workloads that want no slice", async () => {
    const changes = sliceConfig('iperf', 'payments');
    const { status, stderr } = await berth(changes, [
      'explain',
      '--strict',
      ...forWorker('worker-2'),
    ]);
    expect(status).toBe(0);
    expect(stderr).toContain('named nowhere else: namespace payments');
  });

  test('fails for a namespace that is listed for the other cluster only, unless its pods are excluded', async () => {
    const ratings = `${namespaceYaml('bookinfo')}---\n${deploymentYaml('ratings', 'bookinfo')}`;
    expect(await gate({ 'worker-2/ratings.yaml': ratings }, forWorker('worker-2'))).toEqual(
      failed(2, 'hub/slice.yaml:19 listed-for-other-cluster'),
    );
    const excluded = ratings.replace(' labels: {', " labels: { kubeslice.io/exclude: 'true',");
    expect(await gate({ 'worker-2/ratings.yaml': excluded }, forWorker('worker-2'))).toEqual(
      passed(2),
    );
  });

  test("fails for a Namespace that has the slice's label without the mesh's, and passes with both", async () => {
    const labelled = (...labels) => ({
      'worker-2/namespace.yaml': namespaceYaml('iperf', ...labels),
    });
    expect(await gate(labelled(ON_WATER), forWorker('worker-2'))).toEqual(
      failed(
        1,
        'worker-2/namespace.yaml:6 mesh-skips-namespace',
        'worker-2/server.yaml:4 mesh-skips-namespace',
      ),
    );
    expect(
      await gate(labelled(ON_WATER, "kubeslice.io/inject: 'true'"), forWorker('worker-2')),
    ).toEqual(passed(1));
  });

  test('fails for a Namespace that is labelled for another slice', async () => {
    const changes = { 'worker-2/namespace.yaml': namespaceYaml('iperf', 'kubeslice.io/slice: x') };
    expect((await gate(changes, forWorker('worker-2'))).findings).toContain(
      'worker-2/namespace.yaml:6 slice-not-found',
    );
  });

  test('needs --cluster only where the clusters differ, and takes only one that is named', async () => {
    const files = ['-f', 'hub', '-f', 'worker-1'];
    expect(await gate({}, files)).toEqual(refused('--cluster with one of worker-1, worker-2'));
    expect(await gate(sliceConfig(/worker-1\n$/, "'*'\n"), files)).toEqual(passed(2));
    expect(await gate({}, [...files, '--cluster', 'worker1'])).toEqual(
      refused('no SliceConfig has "worker1"'),
    );
    expect(await gate({}, ['-f', 'worker-1', '--cluster', 'worker-1'])).toEqual(
      refused('there is none in the input'),
    );
  });

  test('names the line of what the hub would refuse', async () => {
    const changes = {
      ...sliceConfig(/worker-1\n$/, 'worker-3\n'),
      'hub/twin.yaml': SLICE_CONFIG.replace('water', 'fire').replace(/ +- namespace: book.*/s, ''),
    };
    expect((await gate(changes, forWorker('worker-2'))).findings).toEqual(
      expect.arrayContaining([
        'hub/slice.yaml:20 slice-config-refused',
        'hub/twin.yaml:15 slice-config-refused',
      ]),
    );
  });

  test.each([
    ['applicationNamespaces', 'applicationNamespace', 'hub/slice.yaml:14: '],
    [/:\n +- '\*'/, ": '*'", 'hub/slice.yaml:16: '],
    ['SliceConfig', 'Sliceconfig', 'hub/slice.yaml:2: kind: is spelt SliceConfig'],
    ['controller.', 'networking.', 'hub/slice.yaml:1: apiVersion'],
    ['IsolationProfile', 'IsolationProfle', 'belongs at spec.namespaceIsolationProfile.'],
    ['  namespaceIsolationProfile', 'namespaceIsolationProfile', 'hub/slice.yaml:14: '],
    ['- worker-1', "- '*'", 'is no wildcard here'],
    ['  clusters:', '  cluster:', 'spec.clusters: names no cluster'],
    ['iperf', '2024', 'must be a string'],
    ["'*'", '\u2018*\u2019', 'hub/slice.yaml:17: '],
  ])('refuses a SliceConfig with %s written as %s', async (from, to, message) => {
    expect(await gate(sliceConfig(from, to), forWorker('worker-2'))).toEqual(refused(message));
  });

  test('refuses two SliceConfigs of one name that differ, unless one is the state', async () => {
    const changes = { 'old.yaml': SLICE_CONFIG.replace('iperf', 'ipref') };
    expect(await gate(changes, ['-f', 'old.yaml', ...forWorker('worker-2')])).toEqual(
      refused('a different SliceConfig water is at old.yaml:4'),
    );
    expect(await gate(changes, ['--state', 'old.yaml', ...forWorker('worker-2')])).toEqual(
      passed(1),
    );
  });

  test('does not take one of a series of namespaces for a slip', async () => {
    const changes = {
      ...sliceConfig('iperf', 'team-a'),
      'worker-2/team.yaml': `${namespaceYaml('team-b')}---\n${deploymentYaml('web', 'team-b')}`,
    };
    expect(await gate(changes, forWorker('worker-2'))).toEqual(passed(2));
  });

  test.each([
    ['restricted', failed(1, 'worker-2/server.yaml:4 sidecar-not-allowed')],
    ['baseline', passed(1)],
  ])('knows whether Pod Security at %s lets the sidecar in', async (level, result) => {
    const space = namespaceYaml('iperf', `pod-security.kubernetes.io/enforce: ${level}`);
    expect(await gate({ 'worker-2/namespace.yaml': space }, forWorker('worker-2'))).toEqual(result);
  });

  test.each([
    ['apps/v1', 'app/v1'],
    ['Deployment', 'Deploymnet'],
    ['Deployment', 'Rollout'],
  ])('fails for a pod template under %s written as %s', async (from, to) => {
    const changes = { 'worker-2/web.yaml': deploymentYaml('web', 'iperf').replace(from, to) };
    expect(await gate(changes, forWorker('worker-2'))).toEqual(
      failed(1, 'worker-2/web.yaml:2 workloads-unseen'),
    );
  });

  test('gives the same findings for files in UTF-16 with Windows line ends', async () => {
    const encode = (text) => Buffer.from(`\ufeff${text.replaceAll('\n', '\r\n')}`, 'utf16le');
    expect(await gate(sliceConfig('iperf', 'ipref'), forWorker('worker-2'), { encode })).toEqual(
      failed(1, 'hub/slice.yaml:15 namespace-misspelt'),
    );
  });

  test('mutate injects the workloads, leaves the Namespace as it is, and is the same gate', async () => {
    const fine = await berth({}, ['mutate', '-o', 'json', ...forWorker('worker-2')]);
    const [, space, server] = JSON.parse(fine.stdout).items;
    expect(space.metadata).toEqual({ name: 'iperf' });
    expect(server.spec.template.metadata.labels['kubeslice.io/slice']).toBe('water');
    const args = ['mutate', '--strict', ...forWorker('worker-2')];
    const { status, stderr } = await berth(sliceConfig('iperf', 'ipref'), args);
    expect(status).toBe(1);
    expect(stderr).toMatch(/hub\/slice.yaml:15: .*Did you mean iperf\?.*Judged 1 workload/s);
  });
});

describe('workloads', () => {
  const state = [
    namespace('shop', { 'kubeslice.io/slice': 'red' }),
    namespace('lab', { 'kubeslice.io/slice': 'red' }),
    namespace('bare'),
    slice('red', ['shop', 'bare']),
  ];
  const judge = (...objects) => {
    const stream = (items) => items.map((each) => `${JSON.stringify(each)}\n`).join('');
    const files = { 'state.json': stream(state), 'in.json': stream(objects) };
    return gate(files, ['--state', 'state.json', '-f', 'in.json']);
  };
  const custom = (apiVersion, kind, space, spec) => ({
    apiVersion,
    kind,
    metadata: { name: 'web', namespace: space },
    spec,
  });
  const { spec } = workload('Deployment', 'shop', 'web');
  const { template } = spec;
  const excluded = merged(template, { metadata: { labels: { 'kubeslice.io/exclude': 'true' } } });

  test.each([
    ['argoproj.io/v1alpha1', 'Rollout', spec],
    ['apps.kruise.io/v1alpha1', 'CloneSet', spec],
    ['keda.sh/v1alpha1', 'ScaledJob', { jobTargetRef: { template } }],
    ['ray.io/v1', 'RayCluster', { headGroupSpec: { template: excluded }, groups: [{ template }] }],
  ])('the pod of a %s %s is judged', async (apiVersion, kind, own) => {
    expect(
      await judge(custom(apiVersion, kind, 'shop', own), custom(apiVersion, kind, 'lab', own)),
    ).toEqual(failed(2, 'state.json:2 namespace-not-listed', 'in.json:2 namespace-not-listed'));
  });

  test("a Rollout's selector is judged with it", async () => {
    const selector = {
      matchExpressions: [{ key: 'kubeslice.io/slice', operator: 'DoesNotExist' }],
    };
    expect(
      await judge(custom('argoproj.io/v1alpha1', 'Rollout', 'shop', { selector, template })),
    ).toEqual(failed(1, 'in.json:1 selector-conflict'));
  });

  test("a policy's pattern is no workload", async () => {
    const rules = [{ validate: { pattern: { spec } } }];
    expect(await judge(custom('kyverno.io/v1', 'Policy', 'lab', { rules }))).toEqual(passed(0));
  });

  test('a Namespace that a slice lists fails without the label, with or without workloads', async () => {
    expect(await judge(workload('Deployment', 'bare', 'web'))).toEqual(
      failed(1, 'state.json:3 namespace-not-labelled', 'in.json:1 namespace-not-labelled'),
    );
    expect(await judge(namespace('bare'))).toEqual(failed(0, 'in.json:1 namespace-not-labelled'));
  });

  test('objects that stand for unseen workloads do not pass', async () => {
    const workloadRef = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' };
    const borrower = custom('argoproj.io/v1alpha1', 'Rollout', 'shop', { workloadRef });
    const objects = [
      custom('argoproj.io/v1alpha1', 'Application', 'argocd', {}),
      custom('helm.toolkit.fluxcd.io/v2', 'HelmRelease', 'shop', { values: { template } }),
      custom('kustomize.toolkit.fluxcd.io/v1', 'Kustomization', 'flux-system', {}),
      custom('extensions/v1beta1', 'Deployment', 'shop', spec),
      borrower,
    ];
    expect((await judge(...objects)).findings).toEqual(
      objects.map((_, index) => `in.json:${index + 1} workloads-unseen`),
    );
    expect(await judge(borrower, workload('Deployment', 'shop', 'web'))).toEqual(passed(1));
  });

  test('a pipe that brings nothing does not pass', async () => {
    expect(await gate({}, [...forWorker('worker-2'), '-f', '-'], { input: '' })).toEqual(
      refused('standard input holds no objects'),
    );
  });

  test.each([
    ['json', (items) => `{"kind": "List", "items": [\n${items.join(',\n')}]}`],
    ['yaml', (items) => `items:\n- ${items.join('\n- ')}\nkind: List\n`],
  ])('each item of a List in %s has its own line', async (type, listOf) => {
    const names = Array.from({ length: 500 }, (_, index) => `web-${index}`);
    const items = names.map((name) => JSON.stringify(workload('Deployment', 'gone', name)));
    const file = `list.${type}`;
    expect((await gate({ [file]: listOf(items) }, ['-f', file])).findings).toEqual(
      names.map((_, index) => `${file}:${index + 2} namespace-not-found`),
    );
  });

  test('a chart does not pass unrendered', async () => {
    const chart = { 'chart/Chart.yaml': 'apiVersion: v2\nname: shop\nversion: 1.0.0\n' };
    expect(await gate(chart, ['-f', 'chart'])).toEqual(refused('helm template chart |'));
  });
});

describe('kustomizations', () => {
  const HEAD = 'apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n';
  const overlay = (space) => ({
    'base/kustomization.yaml': 'resources: [apps.yaml]\n',
    'base/apps.yaml': `${deploymentYaml('web')}---\n${deploymentYaml('web-cache')}`,
    'overlays/prod/kustomization.yaml': `${HEAD}namespace: ${space}\nnamePrefix: prod-\nresources: [../../base]\n`,
  });
  const RENDER = ['--state', 'hub', '-k', 'overlays/prod', '--cluster', 'worker-1'];

  test('one does not pass unrendered, whatever form it has', async () => {
    const args = ['-f', 'overlays/prod'];
    expect(await gate(overlay('iperf'), args)).toEqual(
      failed(0, 'overlays/prod/kustomization.yaml:2 workloads-unseen'),
    );
    const patch = { 'overlays/prod/a-patch.yaml': '- { op: remove, path: /spec/replicas }\n' };
    expect(await gate({ ...overlay('iperf'), ...patch }, args)).toEqual(
      refused('-k overlays/prod'),
    );
    expect(await gate({ 'worker-1/Kustomization': 'resources: []\n' }, ['-f', 'worker-1'])).toEqual(
      refused('-k worker-1'),
    );
  });

  test('-k says what it lacks', async () => {
    expect(await gate({}, ['-k', 'hub'])).toEqual(refused('holds a kustomization.yaml'));
    expect(await gate(overlay('iperf'), RENDER, { env: { PATH: scratch.path } })).toEqual(
      refused('needs kubectl or kustomize'),
    );
  });

  describeWith('with kubectl', ['kubectl'], () => {
    const withKubectl = () => ({ env: { PATH: dirname(tool('kubectl')) } });

    test('-k renders one, and a finding points into its base', async () => {
      expect(await gate(overlay('iperf'), RENDER, withKubectl())).toEqual(passed(2));
      expect(await gate(overlay('nowhere'), RENDER, withKubectl())).toEqual(
        failed(2, 'base/apps.yaml:4 namespace-not-found', 'base/apps.yaml:18 namespace-not-found'),
      );
    });

    test("a finding points at its own object when the prefix holds another's name", async () => {
      const files = overlay('nowhere');
      const top = 'overlays/prod/kustomization.yaml';
      files['base/apps.yaml'] = `${deploymentYaml('web')}---\n${deploymentYaml('db')}`;
      files[top] = files[top].replace('prod-', 'webshop-');
      expect((await gate(files, RENDER, withKubectl())).findings.sort()).toEqual([
        'base/apps.yaml:18 namespace-not-found',
        'base/apps.yaml:4 namespace-not-found',
      ]);
    });

    test('one that renders nothing does not pass', async () => {
      const files = { 'overlays/prod/kustomization.yaml': `${HEAD}resources: []\n` };
      expect(await gate(files, RENDER, withKubectl())).toEqual(refused('renders no objects'));
    });

    test('-k runs kustomize where there is no kubectl', async () => {
      // A double for the program, which hands its work to the kustomize inside kubectl.
      const script = `#!/bin/sh\n[ "$1" = build ] && exec '${tool('kubectl')}' kustomize "$2"\n`;
      const program = scratch.write('bin/kustomize', script);
      chmodSync(program, 0o755);
      expect(await gate(overlay('iperf'), RENDER, { env: { PATH: dirname(program) } })).toEqual(
        passed(2),
      );
    });

    test("-k passes on kustomize's own error", async () => {
      const broken = { ...overlay('iperf'), 'base/kustomization.yaml': 'resources: [gone.yaml]\n' };
      expect(await gate(broken, RENDER, withKubectl())).toEqual(refused('gone.yaml'));
    });
  });
});

describe('-o sarif', () => {
  const schemaFile = createRequire(import.meta.url).resolve(
    '@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json',
  );
  // One of the schema's patterns has a stray bracket, which a Unicode expression refuses.
  const ajv = addFormats(new Ajv({ strict: false, unicodeRegExp: false }));
  const validate = ajv.compile(JSON.parse(readFileSync(schemaFile, 'utf8')));

  async function sarif(changes) {
    const args = ['explain', '--strict', '-o', 'sarif', ...forWorker('worker-2')];
    const { status, stdout, stderr } = await berth(changes, args);
    const log = JSON.parse(stdout);
    validate(log);
    expect(validate.errors).toBeNull();
    return { status, stderr, run: log.runs[0] };
  }

  test('is valid with no findings, and the count is still said', async () => {
    expect(await sarif({})).toMatchObject({
      status: 0,
      stderr: expect.stringContaining('Judged 1 workload'),
      run: { results: [], automationDetails: { id: 'berth/worker-2/' } },
    });
  });

  test('gives a finding its rule, its line, and a URI from the root', async () => {
    const { status, run } = await sarif({ 'worker-2/my app#1.yaml': deploymentYaml('x', 'gone') });
    expect(status).toBe(1);
    const physicalLocation = {
      artifactLocation: { uri: 'worker-2/my%20app%231.yaml' },
      region: { startLine: 4 },
    };
    expect(run.results).toMatchObject([
      { ruleId: 'namespace-not-found', level: 'error', locations: [{ physicalLocation }] },
    ]);
    expect(run.tool.driver.rules[run.results[0].ruleIndex]).toMatchObject({
      id: 'namespace-not-found',
      shortDescription: { text: 'The namespace does not exist.' },
    });
  });
});
