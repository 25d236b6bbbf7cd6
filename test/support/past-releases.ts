import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { run } from './processes.js';
import { ROOT, Scratch } from './scratch.js';

const COMMITS = { '0.1.0': 'b1dcbdd', '0.2.0': 'f190bbb' };

/** `helm package` of that release. */
export const chartOf = (version) => join(ROOT, 'test', 'fixtures', `berth-${version}.tgz`);

/**
 * Stands in for a release's image: a folder with its `dist/main.js`, built from its commit with today's
 * dependencies. A checkout without that commit gets today's build, with a notice.
 */
export async function imageOf(version, plane) {
  const folder = new Scratch();
  plane.defer(() => folder.remove());
  const extract = 'git archive "$0" src package.json | tar -x -C "$1"';
  const { status } = await run('sh', ['-c', extract, COMMITS[version], folder.path], { cwd: ROOT });
  if (status !== 0) {
    process.stderr.write(
      `This checkout has no history, so today's build stands in for ${version}.\n`,
    );
    return ROOT;
  }
  symlinkSync(join(ROOT, 'node_modules'), join(folder.path, 'node_modules'));
  await build({
    absWorkingDir: folder.path,
    entryPoints: ['src/**/*.ts'],
    outdir: 'dist',
    platform: 'node',
    format: 'esm',
  });
  return folder.path;
}
