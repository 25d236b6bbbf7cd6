// The certificate Secret is in e2e/upgrade.test.ts, and DNS markers are in e2e/dns-upgrade.test.ts.
import { readFileSync } from 'node:fs';
import { parse, parseAllDocuments } from 'yaml';
import { declaredMetrics } from '../../scripts/generate/reference.js';
import { loadValues } from '../../src/config/values.js';
import * as library from '../../src/index.js';
import { runBerth, startBerth } from '../support/berth.js';
import { engineOver } from '../support/engine.js';
import { hotNode } from '../support/generators.js';
import { namespace, pod, review } from '../support/objects.js';
import { ROOT, Scratch } from '../support/scratch.js';
import { disk, inZones } from '../support/storage.js';

describe('what the manual of 0.2.0 shows', () => {
  const manual = parse(readFileSync(`${ROOT}/test/fixtures/manual-0.2.0.yaml`, 'utf8'));
  const scratch = new Scratch();
  afterAll(() => scratch.remove());

  test.each(Object.entries(manual.flags))('berth %s has its flags', async (command, flags) => {
    const { stdout } = await runBerth([command, '--help']);
    const known = stdout
      .match(/^ {2}(-\w, )?--[\w-]+/gm)
      .flatMap((line) => line.trim().split(', '));
    expect(known).toEqual(expect.arrayContaining(flags.split(' ')));
  });

  test.each(manual.values)('the values in $page are accepted', async ({ text }) => {
    const { config } = await loadValues([scratch.write('values.yaml', text)]);
    expect(config).not.toEqual((await loadValues([])).config);
  });

  test('the library has its exports, and the metrics exist', async () => {
    expect(Object.keys(library)).toEqual(expect.arrayContaining(manual.exports));
    const metrics = (await declaredMetrics()).map(({ name }) => name);
    expect(metrics).toEqual(expect.arrayContaining(manual.metrics));
  });

  test('the routes answer', async () => {
    const berth = await startBerth({ state: [] });
    try {
      for (const route of manual.routes)
        expect((await berth.review(review(pod('shop', 'web')), route)).allowed).toBe(true);
      for (const route of ['/healthz', '/readyz', '/metrics'])
        expect((await berth.probe(route)).status).toBe(200);
    } finally {
      await berth.kill();
    }
  });
});

describe('what 0.2.0 stored on objects', () => {
  const path = `${ROOT}/test/fixtures/stored-0.2.0.yaml`;
  const stored = parseAllDocuments(readFileSync(path, 'utf8')).map((each) => each.toJSON());
  const named = (name) => stored.find(({ metadata }) => metadata.name === name);

  test('is left as it is, so an upgrade restarts no workload', async () => {
    const { status, stdout } = await runBerth([
      'mutate',
      `--filename=${path}`,
      `--state=${ROOT}/manifests/examples/cluster`,
      '--node=node-b',
      '--output=diff',
    ]);
    expect({ status, stdout }).toEqual({ status: 0, stdout: '' });
  });

  test("a pin is known as Berth's own, and follows its disk", async () => {
    const engine = engineOver([
      namespace('streaming', { 'berth.dev/volume-topology': 'enabled' }),
      ...disk('data-kafka-0', [inZones('zone-c')], {
        claim: { metadata: { namespace: 'streaming' } },
      }),
    ]);
    const { object } = await engine.admit('volume-topology', named('kafka-0'));
    expect(object.spec.affinity.nodeAffinity).toEqual({
      requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [inZones('zone-c')] },
    });
  });

  test('a load-aware term is no drift, and only a new copy of its pod gets other weights', async () => {
    const state = [
      namespace('render', { 'berth.dev/load-aware': 'enabled' }),
      ...hotNode('node-b'),
    ];
    const engine = engineOver(state, { loadAware: { enabled: true } });
    expect(await engine.drift(named('encoder'))).toEqual([]);
    const { object } = await engine.admit('load-aware', named('encoder'));
    const terms = object.spec.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution;
    expect(terms.map(({ weight }) => weight)).toEqual([32, 68]);
  });

  test("a load-aware term is known as Berth's own, and goes when no node is hot", async () => {
    const engine = engineOver([namespace('render', { 'berth.dev/load-aware': 'enabled' })], {
      loadAware: { enabled: true },
    });
    const { object } = await engine.admit('load-aware', named('encoder'));
    expect(JSON.stringify(object)).not.toContain('node-b');
  });
});
