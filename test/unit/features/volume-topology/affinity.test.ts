import fc from 'fast-check';
import type { JsonObject } from '../../../../src/kube/json.js';
import {
  claim,
  disk,
  HOST,
  inZones,
  isIn,
  mounting,
  REGION,
  requiring,
  storageClass,
  term,
  ZONE,
  type Expression,
  type Term,
} from '../../../support/storage.js';
import { admit, pod } from './admit.js';

type Labels = Record<string, string | undefined>;

interface Volume {
  readonly terms: Term[];
  readonly objects: (name: string) => JsonObject[];
}

const VALUES = ['1', '2', '3', 'a'];
const RUNS = { seed: 4, numRuns: 500 };

/** Every combination of the values in use, of one that is not, and of having no such label. */
const NODES = [ZONE, REGION, HOST].reduce<Labels[]>(
  (nodes, key) =>
    nodes.flatMap((node) =>
      [...VALUES, '9', undefined].map((value) => ({ ...node, [key]: value })),
    ),
  [{}],
);

/** The scheduler's rules, written out again so that the product's algebra does not check itself. */
function holds({ operator, values = [] }: Expression, value: string | undefined): boolean {
  if (value === undefined) return operator === 'NotIn' || operator === 'DoesNotExist';
  if (operator === 'Gt') return Number(value) > Number(values[0]);
  if (operator === 'Lt') return Number(value) < Number(values[0]);
  if (operator === 'In' || operator === 'NotIn')
    return values.includes(value) === (operator === 'In');
  return operator === 'Exists';
}

function matches(terms: Term[] | undefined, node: Labels): boolean {
  const matchesTerm = ({ matchExpressions = [], matchFields = [] }: Term): boolean =>
    matchExpressions.length + matchFields.length > 0 &&
    matchExpressions.every((entry) => holds(entry, node[entry.key])) &&
    matchFields.every((entry) => holds(entry, node[HOST]));
  return terms?.some(matchesTerm) ?? true;
}

function expressionOn(...keys: string[]): fc.Arbitrary<Expression> {
  const on = (operators: string[], values: fc.Arbitrary<string[]>): fc.Arbitrary<Expression> =>
    fc.record({ key: fc.constantFrom(...keys), operator: fc.constantFrom(...operators), values });
  return fc.oneof(
    { weight: 6, arbitrary: on(['In', 'In', 'NotIn'], fc.subarray(VALUES, { minLength: 1 })) },
    { weight: 1, arbitrary: on(['Exists', 'DoesNotExist'], fc.constant([])) },
    { weight: 1, arbitrary: on(['Gt', 'Lt'], fc.constantFrom(['1'], ['2'], ['3'])) },
  );
}

function boundVolumeOn(...keys: string[]): fc.Arbitrary<Volume> {
  const matchExpressions = fc.array(expressionOn(...keys), { minLength: 1, maxLength: 2 });
  return fc
    .array(fc.record({ matchExpressions }), { minLength: 1, maxLength: 3 })
    .map((terms) => ({ terms, objects: (name) => disk(name, terms) }));
}

const unboundVolume: fc.Arbitrary<Volume> = fc.subarray(VALUES, { minLength: 1 }).map((zones) => ({
  terms: [{ matchExpressions: [{ key: ZONE, operator: 'In', values: zones }] }],
  objects: (name) => [claim(name, { spec: { storageClassName: name } }), storageClass(name, zones)],
}));

const podTerm: fc.Arbitrary<Term> = fc.record(
  {
    matchExpressions: fc.array(expressionOn(ZONE, REGION, HOST), { maxLength: 2 }),
    matchFields: fc.subarray([{ key: 'metadata.name', operator: 'NotIn', values: ['1'] }]),
  },
  { requiredKeys: [] },
);

const ownConstraints = fc.record({
  terms: fc.option(fc.array(podTerm, { minLength: 1, maxLength: 3 }), { nil: undefined, freq: 3 }),
  selectedZone: fc.constantFrom(undefined, undefined, undefined, '2'),
});

/** Checks `verify` for every node, and returns how often a pod was patched. */
async function forGeneratedPods(
  volume: fc.Arbitrary<Volume>,
  verify: (node: { byPod: boolean; byVolumes: boolean; after: boolean; code?: string }) => boolean,
): Promise<number> {
  let patched = 0;
  const volumeLists = fc.array(volume, { minLength: 1, maxLength: 3 });
  await fc.assert(
    fc.asyncProperty(ownConstraints, volumeLists, async ({ terms, selectedZone }, volumes) => {
      const state = volumes.flatMap(({ objects }, index) => objects(`c${index}`));
      const object = pod({
        ...mounting(...volumes.map((_, index) => `c${index}`)),
        ...(terms && requiring(...terms)),
        ...(selectedZone && { nodeSelector: { [ZONE]: selectedZone } }),
      });
      const result = await admit(object, state);
      const wrong = NODES.filter((node) => {
        const selected = selectedZone === undefined || node[ZONE] === selectedZone;
        return !verify({
          byPod: selected && matches(terms, node),
          byVolumes: volumes.every((entry) => matches(entry.terms, node)),
          after: selected && matches(result.terms, node),
          ...(result.code && { code: result.code }),
        });
      });
      expect(wrong).toEqual([]);
      expect(result.terms?.length ?? 0).toBeLessThanOrEqual(16);
      expect(JSON.stringify(result.terms ?? [])).not.toMatch(/"In"(,"values":\[\]|\})/);
      expect((await admit(result.pod, state)).changed).toBe(false);
      patched += Number(result.changed);
    }),
    RUNS,
  );
  return patched;
}

test('a pin admits no node that the pod ruled out, and keeps all that pod and volumes allow', async () => {
  const anyVolume = fc.oneof(
    boundVolumeOn(ZONE, REGION),
    boundVolumeOn(ZONE, REGION, HOST),
    unboundVolume,
  );
  const patched = await forGeneratedPods(anyVolume, ({ byPod, byVolumes, after }) =>
    after ? byPod : !(byPod && byVolumes),
  );
  expect(patched).toBeGreaterThan(RUNS.numRuns / 3);
});

test.each([[[ZONE]], [[ZONE, REGION]]])(
  'with bound volumes on %j it admits exactly those nodes, or reports that there are none',
  async (keys) => {
    const patched = await forGeneratedPods(
      boundVolumeOn(...keys),
      ({ byPod, byVolumes, after, code }) => {
        if (code === 'too-many-terms') return after === byPod;
        if (code === 'topology-conflict') return after === byPod && !(byPod && byVolumes);
        return after === (byPod && byVolumes);
      },
    );
    expect(patched).toBeGreaterThan(RUNS.numRuns / 3);
  },
);

test('a range whose only integer is ruled out matches no node, as it does for selection', async () => {
  const only7 = [
    { key: 'size', operator: 'Gt', values: ['6'] },
    { key: 'size', operator: 'Lt', values: ['8'] },
  ];
  const codeFor = async (...expressions) => {
    const spec = { ...mounting('data'), ...requiring(term(...expressions)) };
    return (await admit(pod(spec), disk('data', [inZones('a')]))).code;
  };
  expect(await codeFor(...only7)).toBe('pinned');
  expect(await codeFor(...only7, { key: 'size', operator: 'NotIn', values: ['7'] })).toBe(
    'topology-conflict',
  );
});

test('a large term is not copied for each alternative, which could take the pod past what etcd stores', async () => {
  const large = isIn(HOST, ...Array.from({ length: 20_000 }, (_, index) => `node-${index}`));
  const spec = { ...mounting('data'), ...requiring(term(large)) };
  const volumes = disk('data', [inZones('a'), term(isIn(REGION, 'west'))]);
  expect((await admit(pod(spec), volumes)).code).toBe('over-budget');
});
