// Installs and builds whatever is missing. Plain JavaScript, because on a fresh clone it runs first.
import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, rmSync, statSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

function run(command, args) {
  // npm is a batch file on Windows. Output goes to standard error, which `npm pack` does not parse.
  const shell = command === 'npm' && process.platform === 'win32';
  const { status } = spawnSync(command, args, { stdio: ['ignore', 2, 2], shell });
  if (status !== 0) process.exit(status ?? 1);
}

const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
/** The compiler rewrites its record whenever a source has changed. */
const BUNDLE_INPUTS = ['dist/.tsbuildinfo', 'scripts/bundle.js', 'package-lock.json'];
const compiler = 'node_modules/typescript/bin/tsc';
// During `prepare`, npm itself is in the middle of writing these two files.
const outdated =
  process.env.npm_lifecycle_event !== 'prepare' &&
  changedAt('package-lock.json') > changedAt('node_modules/.package-lock.json') + 5000;

if (outdated || !existsSync(compiler)) {
  console.error('Installing dependencies...');
  run('npm', [
    'ci',
    '--global=false',
    '--include=dev',
    '--ignore-scripts',
    '--dry-run=false',
    '--loglevel=error',
  ]);
}
run(process.execPath, [compiler]);
if (changedAt('dist/chunks/LICENSES.txt') < Math.max(...BUNDLE_INPUTS.map(changedAt)))
  run(process.execPath, ['scripts/bundle.js']);

// The compiler leaves the output of a deleted source file behind, and `npm pack` would ship it.
for (const file of readdirSync('dist', { recursive: true })) {
  const source = file.replace(/\.(d\.ts|js)$/, '.ts');
  if (source !== file && !file.startsWith('chunks') && !existsSync(`src/${source}`))
    rmSync(`dist/${file}`, { force: true });
}
