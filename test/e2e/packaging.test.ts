import { readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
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

describeWith('the packed package, installed outside the checkout', ['kubectl', 'helm'], () => {
  const project = new Scratch();
  const cwd = project.path;
  const berth = join(cwd, 'node_modules', '.bin', 'berth');
  const items = [namespace('shop', { 'kubeslice.io/slice': 'red' }), slice('red', ['shop'])];
  const state = project.write('state.json', { apiVersion: 'v1', kind: 'List', items });

  beforeAll(async () => {
    const packed = await succeed('npm', ['pack', '--ignore-scripts', '--pack-destination', cwd], {
      cwd: ROOT,
    });
    project.write('package.json', { name: 'consumer', private: true, type: 'module' });
    const tarball = join(cwd, packed.stdout.trim().split('\n').at(-1));
    await succeed('npm', ['install', '--prefer-offline', '--no-audit', '--no-fund', tarball], {
      cwd,
      timeoutMs: 170_000,
    });
  });
  afterAll(() => project.remove());

  test('knows its version, and mutates', async () => {
    const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
    expect((await succeed(berth, ['--version'], { cwd })).stdout).toBe(`${version}\n`);
    const input = JSON.stringify(pod('shop', 'web'));
    const { stdout } = await succeed(berth, ['mutate', '-f', '-', '--state', state, '-o', 'json'], {
      cwd,
      input,
    });
    expect(JSON.parse(stdout).items[0].metadata).toMatchObject(sliceKeys('red'));
  });

  test('runs as a kubectl plugin, and has the chart and the schema that validate needs', async () => {
    const env = { PATH: `${join(berth, '..')}${delimiter}${process.env.PATH}` };
    const values = project.write('values.yaml', 'replicas: 3\n');
    expect(
      (await succeed(tool('kubectl'), ['berth', 'validate', '--values', values], { cwd, env }))
        .stderr,
    ).toContain('valid');
    const installed = join(cwd, 'node_modules', 'kube-berth');
    await succeed(tool('helm'), [
      'template',
      join(installed, 'helm', 'berth'),
      '--set=image.repository=berth',
    ]);
    expect(
      JSON.parse(readFileSync(join(installed, 'config.schema.json'), 'utf8')).properties,
    ).toHaveProperty('slice');
  });

  test("the manual's example of the library runs as shown", async () => {
    const manual = readFileSync(join(ROOT, 'docs', 'slice.md'), 'utf8').split('## As a library')[1];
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

  test('serves', async () => {
    const server = new BerthProcess(
      berth,
      ['serve', '--state', state, '--port=0', '--metrics-port=0'],
      { cwd },
    );
    try {
      await server.started();
      server.ca = readFileSync(join(cwd, 'certs', 'ca.crt'), 'utf8');
      expect((await server.review(review(pod('shop', 'web')))).object.metadata).toMatchObject(
        sliceKeys('red'),
      );
    } finally {
      await server.stop();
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
