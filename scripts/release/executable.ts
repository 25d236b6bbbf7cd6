// A single executable application: a copy of the Node that runs this, with Berth inside it.
import { chmodSync, copyFileSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { build } from 'esbuild';
import { inject } from 'postject';
import { PACKAGED_FILES } from '../../src/runtime/package.js';
import { run } from './programs.js';

/** The marker in Node's binary that says whether it holds an application. From Node's manual. */
const FUSE = 'NODE_SEA_FUSE_fce680ab2cc467b6e072b8b5df1996b2';

export async function buildExecutable(path: string, workFolder: string): Promise<void> {
  // Node takes one CommonJS script. What the source imports late is still run only when needed.
  await build({
    entryPoints: ['src/main.ts'],
    outfile: join(workFolder, 'berth.cjs'),
    bundle: true,
    platform: 'node',
    target: `node${process.versions.node}`,
    format: 'cjs',
    // As in scripts/bundle.js, whose list of licences must hold for this bundle too.
    external: ['supports-color'],
    // `readPackagedFile` does not reach its `import.meta` here.
    logOverride: { 'empty-import-meta': 'silent' },
    logLevel: 'warning',
  });
  const config = {
    main: 'berth.cjs',
    output: 'berth.blob',
    assets: Object.fromEntries(PACKAGED_FILES.map((file) => [file, resolve(file)])),
    useCodeCache: true,
    disableExperimentalSEAWarning: true,
  };
  writeFileSync(join(workFolder, 'sea.json'), JSON.stringify(config));
  run(process.execPath, ['--experimental-sea-config', 'sea.json'], workFolder);
  copyFileSync(process.execPath, path);
  chmodSync(path, 0o755);
  const blob = readFileSync(join(workFolder, config.output));
  await inject(path, 'NODE_SEA_BLOB', blob, { sentinelFuse: FUSE });
}

/** Where Node's own archives and images put it, and where its Debian packages do. */
export function findNodeLicence(): string {
  const places = ['LICENSE', 'share/doc/nodejs/LICENSE', 'share/doc/nodejs/copyright'].map((path) =>
    resolve(process.execPath, '../..', path),
  );
  const found = places.find((path) => existsSync(path));
  if (found) return found;
  throw new Error(`Node's licence must go with its copy, and is not at ${places.join(' or ')}`);
}
