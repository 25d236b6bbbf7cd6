import { mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { parse } from 'yaml';
import { BerthProcess } from '../support/berth.js';
import { namespace, pod, review, slice, sliceKeys } from '../support/objects.js';
import { Child, run, succeed } from '../support/processes.js';
import { ROOT, Scratch } from '../support/scratch.js';
import { describeWith, tool } from '../support/tools.js';
import { until } from '../support/wait.js';

const CONSUMER = `
import { mutatePod, mutationRequired, type PatchOperation, type SliceInfoProvider } from 'kube-berth';

const provider: SliceInfoProvider = {
  getNamespaceLabels: async () => ({ 'kubeslice.io/slice': 'red' }),
  getSliceOverlayNetworkType: async () => 'single-network',
  sliceAppNamespaceConfigured: async () => true,
};
const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'web', namespace: 'shop' } };
const decision = await mutationRequired(pod, provider);
const patch: PatchOperation[] = decision.required ? mutatePod(pod, decision.slice) : [];
console.log(patch.map(({ path }) => path).sort().join(' '));

// @ts-expect-error A slice is named by a string, so the types are not \`any\`.
export const wrong = () => mutatePod(pod, 1);
`;

const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
const [SITE, IMAGE] = ['https://files.example/v1', 'registry.example/team/berth'];

describeWith('the workflows', ['actionlint'], () => {
  test('pass actionlint', async () => {
    const folder = join(ROOT, '.github', 'workflows');
    const files = readdirSync(folder).map((name) => join(folder, name));
    const result = await run(tool('actionlint'), files, { cwd: ROOT });
    expect(result).toEqual({ status: 0, stdout: '', stderr: '' });
  });
});

describeWith('a release, installed outside the checkout', ['linux', 'kubectl', 'helm'], () => {
  const project = new Scratch();
  const cwd = project.path;
  const berth = join(cwd, 'node_modules', '.bin', 'berth');
  const items = [namespace('shop', { 'kubeslice.io/slice': 'red' }), slice('red', ['shop'])];
  const state = project.write('state.json', { apiVersion: 'v1', kind: 'List', items });

  const release = join(cwd, 'release');
  const released = (name) => readFileSync(join(release, name), 'utf8');
  /** All of the executable's PATH, so it finds no Node. */
  const bin = join(cwd, 'bin');
  let platform;

  beforeAll(async () => {
    const flags = ['--out', release, '--url', `${SITE}/`, '--image', IMAGE];
    await succeed(process.execPath, ['--import=tsx', 'scripts/release.ts', ...flags], {
      cwd: ROOT,
      timeoutMs: 170_000,
    });
    // As krew installs it.
    [platform] = parse(released('krew.yaml')).spec.platforms;
    mkdirSync(bin);
    await succeed('tar', ['-xzf', platform.uri.replace(SITE, release), '-C', bin]);
    for (const name of ['kubectl-berth', 'kubectl_complete-berth'])
      symlinkSync(platform.bin, join(bin, name));
  });
  beforeAll(async () => {
    project.write('package.json', { name: 'consumer', private: true, type: 'module' });
    const tarball = join(release, `kube-berth-${version}.tgz`);
    await succeed('npm', ['install', '--prefer-offline', '--no-audit', '--no-fund', tarball], {
      cwd,
      timeoutMs: 170_000,
    });
  });
  afterAll(() => project.remove());

  test("has a checksum for every file, and krew's is that of the archive", async () => {
    const { stdout } = await succeed('sha256sum', ['--check', 'SHA256SUMS'], { cwd: release });
    const files = readdirSync(release).filter((name) => name !== 'SHA256SUMS');
    expect(stdout).toBe(files.map((name) => `${name}: OK\n`).join(''));
    expect(released('SHA256SUMS')).toContain(
      platform.uri.replace(`${SITE}/`, `${platform.sha256}  `),
    );
  });

  test('has a chart and manifests that name the image', async () => {
    const chart = await succeed(tool('helm'), ['template', join(release, `berth-${version}.tgz`)]);
    for (const text of [chart.stdout, released('install.yaml')])
      expect(new Set(text.match(/(?<=^ +image: ).*/gm))).toEqual(
        new Set([`"${IMAGE}:${version}"`]),
      );
  });

  test('the SBOM names Node and each library in the executable, and the archive has their licences', () => {
    const { components } = JSON.parse(released('sbom.cdx.json'));
    const listed = components.map(({ name, version }) => `${name} ${version}`);
    const licences = readFileSync(join(bin, 'LICENSE.libraries'), 'utf8');
    const bundled = licences.match(/(?<=^|-{80}\n)\S+ \d\S+/g);
    expect(listed.filter((entry) => entry.startsWith('jest'))).toEqual([]);
    expect(bundled.length).toBeGreaterThan(20);
    expect(listed).toEqual(expect.arrayContaining([...bundled, `node ${process.versions.node}`]));
    expect(readFileSync(join(bin, 'LICENSE.node'), 'utf8')).toContain('Node.js');
  });

  describe.each([
    ['the package', berth, `${join(berth, '..')}${delimiter}${process.env.PATH}`],
    ['the executable', join(bin, 'berth'), bin],
  ])('%s', (_, command, PATH) => {
    const options = { cwd, env: { PATH } };

    test('mutates', async () => {
      const args = ['mutate', '-f', '-', '--state', state, '-o', 'json'];
      const input = JSON.stringify(pod('shop', 'web'));
      const { stdout } = await succeed(command, args, { ...options, input });
      expect(JSON.parse(stdout).items[0].metadata).toMatchObject(sliceKeys('red'));
    });

    test('shows the status, with its version', async () => {
      const { stdout } = await succeed(command, ['status', '--state', state, '-o=json'], options);
      expect(JSON.parse(stdout)).toMatchObject({
        version: { client: version },
        namespaces: [{ slice: 'red' }],
      });
    });

    test("is a kubectl plugin that completes, and has the chart's files that validate needs", async () => {
      const values = project.write('values.yaml', 'replicas: 3\n');
      const kubectl = (...args) => succeed(tool('kubectl'), args, options);
      expect((await kubectl('berth', 'validate', '--values', values)).stderr).toBe(
        'berth: valid\n',
      );
      expect((await kubectl('__complete', 'berth', 'vali')).stdout).toMatch(/^validate\t/);
    });

    test('serves', async () => {
      const args = ['serve', '--state', state, '--port=0', '--metrics-port=0'];
      const server = new BerthProcess(command, args, options);
      try {
        await server.started();
        server.ca = readFileSync(join(cwd, 'certs', 'ca.crt'), 'utf8');
        const { object } = await server.review(review(pod('shop', 'web')));
        expect(object.metadata).toMatchObject(sliceKeys('red'));
      } finally {
        await server.stop();
        rmSync(join(cwd, 'certs'), { recursive: true, force: true });
      }
    });
  });

  test('the package has the chart and the schema', async () => {
    const installed = join(cwd, 'node_modules', 'kube-berth');
    const chart = join(installed, 'helm', 'berth');
    await succeed(tool('helm'), ['template', chart, '--set=image.repository=berth']);
    expect(
      JSON.parse(readFileSync(join(installed, 'config.schema.json'), 'utf8')).properties,
    ).toHaveProperty('slice');
  });

  test("the manual's example of the library runs as shown", async () => {
    const manual = readFileSync(join(ROOT, 'docs/features/slice.md'), 'utf8').split(
      '## As a library',
    )[1];
    const [script, commands] = ['js', 'sh'].map(
      (language) => new RegExp(`\`\`\`${language}\n([^]*?)\`\`\``).exec(manual)[1],
    );
    project.write('webhook.mjs', script);
    const [prepare, start] = commands.trim().split(/(?<!\\)\n/);
    await succeed('sh', ['-c', prepare], { cwd });
    const child = new Child('sh', ['-c', `exec ${start}`], { cwd, env: { PORT: '0' } });
    try {
      const port = await until('it listens', () => /port (\d+)/.exec(child.stdout)?.[1]);
      const client = Object.assign(Object.create(BerthProcess.prototype), {
        host: '127.0.0.1',
        port,
        ca: readFileSync(join(cwd, 'tls.crt')),
      });
      expect((await client.review(review(pod('shop', 'web')))).object.metadata).toMatchObject(
        sliceKeys('red'),
      );
    } finally {
      await child.kill();
    }
  });

  test('gives a strict TypeScript program its types, with no other type package', async () => {
    project.write('consumer.ts', CONSUMER);
    project.write('tsconfig.json', {
      compilerOptions: { strict: true, module: 'nodenext', target: 'es2023', types: [] },
      files: ['consumer.ts'],
    });
    const compiler = join(ROOT, 'node_modules', 'typescript', 'bin', 'tsc');
    expect(await run(process.execPath, [compiler], { cwd })).toMatchObject({
      status: 0,
      stdout: '',
    });
    const { stdout } = await succeed(process.execPath, ['consumer.js'], { cwd });
    expect(stdout).toBe('/metadata/annotations /metadata/labels\n');
  });
});
