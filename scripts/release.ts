// Builds everything that a release needs into one folder. It publishes nothing.
import { copyFileSync, cpSync, mkdirSync, mkdtempSync, readdirSync } from 'node:fs';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Command } from 'commander';
import { parseDocument } from 'yaml';
import { packageVersion } from '../src/runtime/package.js';
import { locateTools } from '../test/support/install-tools.js';
import { tool } from '../test/support/tools.js';
import { buildExecutable, findNodeLicence } from './release/executable.js';
import { krewManifest } from './release/krew.js';
import { run, sha256 } from './release/programs.js';
import { buildSbom } from './release/sbom.js';

const command = new Command('npm run release --')
  .option('--out <folder>', 'a new or empty folder (default: release, which is emptied first)')
  .option('--url <url>', 'where the files will be served, for krew (default: the folder)')
  .option('--image <repository>', 'the image that the chart and the manifests name, without a tag')
  .parse();
const flags = command.opts<{ out?: string; url?: string; image?: string }>();
const out = resolve(flags.out ?? 'release');
const url = (flags.url ?? pathToFileURL(out).href).replace(/\/$/, '');
const version = packageVersion();
const arch = process.arch === 'x64' ? 'amd64' : process.arch;

if (process.platform !== 'linux') command.error('A release is built on Linux.');
if (!URL.canParse(url)) command.error('--url must be a whole URL, such as https://example.com/v1.');
if (flags.image !== undefined && !/^([\w.-]+(:\d+)?\/)?[a-z0-9][a-z0-9._/-]*$/.test(flags.image))
  command.error('--image must be a repository in lower case, such as registry.example/berth.');
if (flags.out === undefined) rmSync(out, { recursive: true, force: true });
mkdirSync(out, { recursive: true });
if (readdirSync(out).length > 0) command.error(`${out} is not empty.`);

locateTools();
const work = mkdtempSync(join(tmpdir(), 'berth-release-'));
try {
  await addExecutable();
  run('npm', ['pack', '--ignore-scripts', '--loglevel=error', '--pack-destination', out]);
  addChart();
  addManifests();
  writeFileSync(join(out, 'sbom.cdx.json'), buildSbom());
} finally {
  rmSync(work, { recursive: true, force: true });
}
const sums = readdirSync(out)
  .sort()
  .map((name) => `${sha256(join(out, name))}  ${name}\n`);
writeFileSync(join(out, 'SHA256SUMS'), sums.join(''));
console.log(`${out}:\n${sums.join('')}`);

/** In an archive, which keeps its mode and its licences with it, and which is what krew takes. */
async function addExecutable(): Promise<void> {
  const licences = {
    LICENSE: 'LICENSE',
    'LICENSE.node': findNodeLicence(),
    'LICENSE.libraries': 'dist/chunks/LICENSES.txt',
  };
  for (const [name, path] of Object.entries(licences)) copyFileSync(path, join(work, name));
  await buildExecutable(join(work, 'berth'), work);
  const name = `berth-${version}-linux-${arch}.tar.gz`;
  const files = ['berth', ...Object.keys(licences)];
  // gzip's default level takes twice as long, to save about 3%.
  const options = ['--use-compress-program=gzip -4', '--owner=0', '--group=0'];
  run('tar', ['-cf', join(out, name), ...options, '-C', work, ...files]);
  const archive = { uri: `${url}/${name}`, sha256: sha256(join(out, name)), arch };
  writeFileSync(join(out, 'krew.yaml'), krewManifest(version, archive));
}

function addChart(): void {
  const chart = join(work, 'chart');
  cpSync('helm/berth', chart, { recursive: true });
  if (flags.image) {
    const values = parseDocument(readFileSync(join(chart, 'values.yaml'), 'utf8'));
    values.setIn(['image', 'repository'], flags.image);
    writeFileSync(join(chart, 'values.yaml'), values.toString());
  }
  run(tool('helm'), ['package', chart, '--destination', out]);
}

function addManifests(): void {
  // The first line speaks of the checkout's kustomization.
  const text = readFileSync('manifests/install.yaml', 'utf8').replace(/^#.*\n/, '');
  const image = `${flags.image ?? 'berth'}:${version}`;
  writeFileSync(join(out, 'install.yaml'), text.replaceAll(`"berth:${version}"`, `"${image}"`));
}
