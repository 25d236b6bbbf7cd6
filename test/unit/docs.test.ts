import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parse } from 'yaml';
import { derivedFiles } from '../../scripts/generate/files.js';
import { chartJsonSchema, configJsonSchema, keysOf } from '../../scripts/generate/schemas.js';
import { loadConfig, parseConfig } from '../../src/config/load.js';
import { runBerth } from '../support/berth.js';
import { ROOT } from '../support/scratch.js';

const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const inFolder = (folder, pattern) =>
  readdirSync(join(ROOT, folder))
    .filter((name) => pattern.test(name))
    .map((name) => join(folder, name));
const PAGES = [
  'README.md',
  'CONTRIBUTING.md',
  ...['', 'guides', 'features', 'operating', 'reference'].flatMap((folder) =>
    inFolder(join('docs', folder), /\.md$/),
  ),
];

test('the tables of reasons, metrics, configuration keys and chart values match the code (npm run generate)', async () => {
  for (const [path, text] of Object.entries(await derivedFiles()))
    expect({ path, text: read(path) }).toEqual({ path, text });
});

test('every configuration key and chart value is described', () => {
  const keys = [...keysOf(configJsonSchema()), ...keysOf(chartJsonSchema())];
  expect(
    keys.filter(({ schema }) => !schema.description).map(({ path }) => path.join('.')),
  ).toEqual([]);
});

test("the chart's defaults are Berth's own, and its version is the package's", async () => {
  const { config } = parse(read('helm/berth/values.yaml'));
  expect(parseConfig({ name: 'values.yaml', text: JSON.stringify(config) })).toEqual({
    ...(await loadConfig()),
    shutdownDelaySeconds: 5,
  });
  expect(parse(read('helm/berth/Chart.yaml')).appVersion).toBe(
    JSON.parse(read('package.json')).version,
  );
});

test.each(inFolder('manifests/config', /\.yaml$/))('%s is a valid configuration', async (path) => {
  expect(await loadConfig(join(ROOT, path))).not.toEqual(await loadConfig());
});

test.each(['serve', 'check', 'validate', 'mutate', 'explain', 'drift', 'repair'])(
  'every flag of berth %s is in the manual',
  async (command) => {
    const flags = (await runBerth([command, '--help'])).stdout.match(
      /(?<=^ {2}(-\w, )?)--(?!help)[\w-]+/gm,
    );
    expect(
      flags.filter(
        (flag) =>
          !(read('docs/reference/cli.md') + read('docs/reference/repair.md')).includes(flag),
      ),
    ).toEqual([]);
  },
);

test('every link and every source path in the manual leads somewhere, and the README lists every page', () => {
  const broken = PAGES.flatMap((page) => {
    const links = read(page).match(/(?<=\]\()(?!https?:)[^)#]+/g) ?? [];
    const paths = read(page).match(/(?<=`)(src|test|helm|manifests)\/[\w./-]+(?=`)/g) ?? [];
    return [...links.map((link) => join(dirname(page), link)), ...paths]
      .filter((path) => !existsSync(join(ROOT, path)))
      .map((path) => `${page}: ${path}`);
  });
  expect(broken).toEqual([]);
  expect(PAGES.slice(1).filter((page) => !read('README.md').includes(`(${page})`))).toEqual([]);
});

test("the manual's flags for external-dns keep tenants out, and an apex's marker in its zone", () => {
  const text = read('docs/features/dns.md');
  expect(text).toMatch(/--namespace=berth.*--txt-owner-id=.*--txt-prefix=\S*%\{record_type\}\. /s);
});
