import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parse } from 'yaml';
import { derivedFiles } from '../../scripts/generate/files.js';
import { chartJsonSchema, configJsonSchema, keysOf } from '../../scripts/generate/schemas.js';
import { loadConfig, parseConfig } from '../../src/config/load.js';
import { EVENT_REASONS } from '../../src/controller/event-reasons.js';
import { BERTH_KEYS } from '../../src/kube/berth-keys.js';
import { anchorsIn, unknownFlagsIn } from '../support/manual.js';
import { ROOT } from '../support/scratch.js';

const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const inFolder = (folder, pattern) =>
  readdirSync(join(ROOT, folder), { recursive: true })
    .filter((name) => pattern.test(name))
    .map((name) => join(folder, name));
const PAGES = ['README.md', 'CONTRIBUTING.md', ...inFolder('docs', /\.md$/)];
const SOURCES = [...inFolder('src', /\.ts$/), ...inFolder('helm', /\.(yaml|tpl|txt|json)$/)];

const matches = (text, pattern) => [...new Set(text.match(pattern))];
/** What `find` returns for each file's text, as `path: item`. */
const inEach = (paths, find) =>
  paths.flatMap((path) => find(read(path), path).map((item) => `${path}: ${item}`));

function isBroken(target) {
  const [path, anchor] = target.split('#');
  if (!existsSync(join(ROOT, path))) return true;
  return anchor !== undefined && !anchorsIn(read(path)).includes(anchor);
}

test('the generated pages and files match the code (npm run generate)', async () => {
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

describe('flags', () => {
  test('each that the manual, the chart or a message shows belongs to its command', () => {
    expect(inEach([...PAGES, ...SOURCES], unknownFlagsIn)).toEqual([]);
  });

  test.each([
    ['Run `berth check --yes`.', ['check --yes']],
    ['berth repair -n shop --yes', []],
    ['berth check -n shop', ['check -n']],
    ['`drift --wait 5m`', ['drift --wait']],
    ['kubectl berth --context prod status --strict', ['status --strict']],
    ['berth -n shop check', ['check -n']],
    ['berth explain -f a.yaml \\\n  --undo', ['explain --undo']],
    ['`berth explain deploy/web\n--undo`', ['explain --undo']],
    ['`Run berth repair -n ${name} --force.`', ['repair --force']],
    ['berth drift -o=json --watch=true', ['drift --watch']],
    ['berth mutate -f - | kubectl apply --server-side -f -', []],
    ['Run berth check, and then helm upgrade --reuse-values.', []],
    ['helm status berth -n berth --show-resources', []],
  ])('in %j, the unknown ones are %j', (text, unknown) => {
    expect(unknownFlagsIn(text)).toEqual(unknown);
  });
});

describe('links', () => {
  test('each in the manual leads to a file, and to a heading if it names one', () => {
    const broken = inEach(PAGES, (text, page) =>
      matches(text, /(?<=\]\()(?!https?:)[^)\s]+/g).filter((link) =>
        isBroken(link.startsWith('#') ? page + link : join(dirname(page), link)),
      ),
    );
    expect(broken).toEqual([]);
  });

  test('each path that the manual names exists', () => {
    const path = /(?<=`)(src|test|helm|manifests|scripts|docs)\/[\w./-]+(?=`)/g;
    expect(inEach(PAGES, (text) => matches(text, path).filter(isBroken))).toEqual([]);
  });

  test('each page and heading that the code or the chart names exists', () => {
    const page = /(?<![\w/])docs\/[\w/-]+\.md(#[\w-]+)?/g;
    expect(inEach(SOURCES, (text) => matches(text, page).filter(isBroken))).toEqual([]);
  });

  test('the README lists every page', () => {
    expect(PAGES.slice(1).filter((page) => !read('README.md').includes(`(${page})`))).toEqual([]);
  });

  test('anchors are made as GitHub makes them', () => {
    const page = "# A `b`, and c's?\n```sh\n# comment\n```\n## [Twice](x.md)\n## Twice\n";
    expect(anchorsIn(page)).toEqual(['a-b-and-cs', 'twice', 'twice-1']);
  });
});

describe('declarations', () => {
  const keysIn = (text) => matches(text, /(?<![\w.-])berth\.dev\/(?!v1\b)[a-z][a-z-]*[a-z]/g);
  const sourcesBut = (path) =>
    SOURCES.filter((each) => each !== path)
      .map(read)
      .join('\n');

  test('every berth.dev key in the code, the chart and the manual is declared', () => {
    const undeclared = (text) => keysIn(text).filter((key) => !(key in BERTH_KEYS));
    expect(inEach([...SOURCES, ...PAGES], undeclared)).toEqual([]);
  });

  test('every declared key is used', () => {
    const used = keysIn(sourcesBut('src/kube/berth-keys.ts'));
    expect(Object.keys(BERTH_KEYS).filter((key) => !used.includes(key))).toEqual([]);
  });

  // The recorder's type refuses a reason that is not declared, but the tests run without a type check.
  test('every Event reason that the code spells out is declared', () => {
    const reason = /(?<=(\breason: |'(Normal|Warning)',\s+)')[A-Z]\w+(?=')/g;
    const recorders = SOURCES.filter((path) => /\bevents\.record\(/.test(read(path)));
    const undeclared = (text) => matches(text, reason).filter((name) => !(name in EVENT_REASONS));
    expect(recorders).not.toEqual([]);
    expect(inEach(recorders, undeclared)).toEqual([]);
  });

  test('every declared Event reason is used', () => {
    const text = sourcesBut('src/controller/event-reasons.ts');
    expect(Object.keys(EVENT_REASONS).filter((name) => !text.includes(`'${name}'`))).toEqual([]);
  });
});
