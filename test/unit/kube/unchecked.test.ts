import fc from 'fast-check';
import ts from 'typescript';
import { engineOver } from '../../support/engine.js';
import { hotNode } from '../../support/generators.js';
import { namespace, pod, slice, sliceKeys, workload } from '../../support/objects.js';
import { ROOT } from '../../support/scratch.js';
import {
  disk,
  inZones,
  mounting,
  requiring,
  spreadOver,
  storageClass,
  ZONE,
} from '../../support/storage.js';

test('a misspelt field, edit path, reason code, feature name or configuration key does not compile', () => {
  const imports = `
    import { set } from './admission/patch.js';
    import type { Config } from './config/schema.js';
    import type { FeatureName } from './features/registry.js';
    import { reasons } from './features/slice/reasons.js';
    import type { Pod } from './kube/objects.js';
    declare const pod: Pod, config: Config;`.replaceAll('\n', '');
  const rightAndWrong = [
    ['pod.spec?.nodeName;', 'pod.spec?.nodename;'],
    ["set(['metadata', 'labels', 'a'], 'b');", "set(['metadata', 'label', 'a'], 'b');"],
    ['reasons.injected;', "reasons['injceted'];"],
    ["'load-aware' satisfies FeatureName;", "'loadaware' satisfies FeatureName;"],
    ['config.volumeTopology.maxTerms;', 'config.volumeTopolgy;'],
  ];
  const file = `${ROOT}/src/spelling.ts`.replace('//', '/');
  const { config } = ts.readConfigFile(`${ROOT}/tsconfig.json`, ts.sys.readFile);
  const { options } = ts.parseJsonConfigFileContent(config, ts.sys, ROOT);
  const host = ts.createCompilerHost(options);
  host.readFile = (name) =>
    name === file ? [imports, ...rightAndWrong.flat()].join('\n') : ts.sys.readFile(name);
  const program = ts.createProgram([file], options, host);
  const source = program.getSourceFile(file);
  const failing = program
    .getSemanticDiagnostics(source)
    .map(({ start }) => source.text.split('\n')[source.getLineAndCharacterOfPosition(start).line]);
  expect(failing).toEqual(rightAndWrong.map(([, wrong]) => wrong));
});

function pathsIn(value, path = []) {
  const children = typeof value === 'object' ? Object.entries(value ?? {}) : [];
  return [path, ...children.flatMap(([key, child]) => pathsIn(child, [...path, key]))];
}

function replacing(value, [step, ...rest], junk) {
  if (step === undefined) return junk;
  return Object.assign(Array.isArray(value) ? [...value] : { ...value }, {
    [step]: replacing(value[step], rest, junk),
  });
}

test('a value of the wrong type, anywhere in an object or in the state, crashes no feature', async () => {
  const metadata = {
    labels: { 'enrichment.zncdata.dev/enable': 'true' },
    annotations: sliceKeys('blue').annotations,
    ownerReferences: [{ apiVersion: 'apps/v1', kind: 'ReplicaSet', name: 'web', controller: true }],
  };
  const spec = {
    ...mounting('data'),
    ...requiring(inZones('a', 'b')),
    ...spreadOver(ZONE),
    nodeSelector: { disk: 'ssd' },
    tolerations: [{ key: 'a', operator: 'Exists' }],
    initContainers: [{ name: 'init', resources: { requests: { cpu: '1' } } }],
  };
  const world = {
    objects: [pod('default', 'web', { metadata, spec }), workload('StatefulSet', 'default', 'web')],
    state: [
      namespace('default', {
        'kubeslice.io/slice': 'red',
        'berth.dev/enrichment': 'enabled',
        'berth.dev/volume-topology': 'override-spread',
        'berth.dev/load-aware': 'enabled',
      }),
      slice('red', ['default']),
      workload('ReplicaSet', 'default', 'web'),
      storageClass('fast', ['a']),
      ...disk('data', [inZones('a')]),
      ...hotNode('hot'),
    ],
  };
  const config = {
    loadAware: { enabled: true },
    selection: { enabled: true, pools: [{ name: 'a' }] },
  };
  const fields = pathsIn(world).filter((path) => path.length > 2 && path[2] !== 'apiVersion');
  const junk = fc.constantFrom(null, 7, 'text', true, [], [null], [[]], {}, { length: 3 });
  await fc.assert(
    fc.asyncProperty(fc.constantFrom(...fields), junk, async (path, value) => {
      const { objects, state } = replacing(world, path, value);
      const engine = engineOver(state, config);
      for (const [index, object] of objects.entries()) {
        const { verdicts } = await engine.explain(world.objects[index], { object });
        expect(verdicts.filter(({ error }) => error !== undefined)).toEqual([]);
      }
    }),
    { seed: 5, numRuns: 1500 },
  );
});
