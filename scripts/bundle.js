// Bundles the command line into dist/main.js and dist/chunks/. Node then opens a few files in place of
// a thousand, and the image needs no node_modules. The library in dist/ stays as the compiler wrote it.
import { chmodSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { relative, resolve } from 'node:path';
import { build } from 'esbuild';

const PROGRAM = resolve('src/cli/program.js');

/**
 * esbuild makes a chunk for each set of late imports that share some code, which would cut what every command
 * loads into twenty files. Node 20 takes a tenth longer to start on those. If each late import needs all of
 * the program, that stays one chunk.
 */
const keepProgramWhole = {
  name: 'keep-program-whole',
  setup(bundler) {
    bundler.onResolve({ filter: /^\./ }, ({ kind, path, resolveDir }) => {
      const target = resolve(resolveDir, path);
      const isLate = kind === 'dynamic-import' && target !== PROGRAM;
      return isLate ? { path: relative('.', target), namespace: 'late' } : undefined;
    });
    bundler.onLoad({ filter: /./, namespace: 'late' }, ({ path }) => ({
      contents: `import ${JSON.stringify(PROGRAM)}; export * from ${JSON.stringify(resolve(path))};`,
      resolveDir: '.',
    }));
  },
};

rmSync('dist/chunks', { recursive: true, force: true });
const { metafile } = await build({
  entryPoints: ['src/main.ts'],
  outdir: 'dist',
  // Two folders deep, like the source of `readPackagedFile`.
  chunkNames: 'chunks/[name]-[hash]',
  bundle: true,
  // What the source imports late, such as the server, is then still loaded only when it is needed.
  splitting: true,
  plugins: [keepProgramWhole],
  platform: 'node',
  target: 'node20.19',
  format: 'esm',
  // Node parses less without comments and indentation. Names stay, so a stack still names its functions,
  // and `--enable-source-maps` adds the source's lines.
  minifyWhitespace: true,
  lineLimit: 200,
  sourcemap: true,
  sourcesContent: false,
  // The CommonJS dependencies call `require` for Node's own modules.
  banner: {
    js: "import { createRequire as requireFrom } from 'node:module'; const require = requireFrom(import.meta.url);",
  },
  // `debug` uses it if it is there, and only the development tools install it.
  external: ['supports-color'],
  metafile: true,
  logLevel: 'warning',
});
chmodSync('dist/main.js', 0o755);

const bundled = Object.values(metafile.outputs).flatMap(({ inputs }) => Object.keys(inputs));
if (bundled.some((path) => path.endsWith('/zod/v4/locales/fr.js')))
  throw new Error(
    "Using `z.core` as a value bundles all of Zod's locales, and slows every command's start. Import from 'zod/v4/core'.",
  );

// A bundle is a copy, and these licences ask that their text goes with every copy.
const packages = Object.keys(metafile.inputs).flatMap(
  (path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? [],
);
const notices = [...new Set(packages)].sort().map((folder) => {
  const { name, version, license } = JSON.parse(readFileSync(`${folder}/package.json`, 'utf8'));
  const texts = readdirSync(folder)
    .filter((file) => /^(licen[cs]e|notice)/i.test(file))
    .map((file) => readFileSync(`${folder}/${file}`, 'utf8'));
  return [`${name} ${version} (${license})`, ...texts].join('\n\n');
});
writeFileSync('dist/chunks/LICENSES.txt', notices.join(`\n${'-'.repeat(80)}\n`));
