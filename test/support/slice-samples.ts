/** Seeded slices, namespaces and pods, for comparing the ways in which a pod is put on its slice. */
import fc from 'fast-check';
import { someOf } from './generators.js';
import { namespace, slice } from './objects.js';

export const SLICE = 'kubeslice.io/slice';
export const NETWORKS = 'networkservicemesh.io';
const POD_TYPE = 'kubeslice.io/pod-type';
const NAMES = ['red', 'blue', 'green', 'grey'];
const SPACES = Array.from({ length: 14 }, (_, index) => `n${index}`);
export const draw = (arbitrary, seed, numRuns) => fc.sample(arbitrary, { seed, numRuns });

const members = fc.subarray(SPACES, { minLength: 9 });
export const [CONFIGURED, OBJECTS] = [draw(members, 1, 2), draw(members, 2, 4)];
const GOLD = {
  matchLabels: { tier: 'a' },
  matchExpressions: [
    { key: 'zone', operator: 'In', values: ['x', 'y'] },
    { key: 'team', operator: 'NotIn', values: ['guests'] },
    { key: 'example.com/owner', operator: 'Exists' },
    { key: 'frozen', operator: 'DoesNotExist' },
  ],
};
const IN_GOLD = { [SLICE]: 'gold', tier: 'a', zone: 'y', 'example.com/owner': '' };
export const CONFIG = {
  slice: {
    slices: [
      ...CONFIGURED.map((namespaces, index) => ({ name: NAMES[index], namespaces })),
      { name: 'gold', namespaceSelector: GOLD },
      { name: 'open', namespaceSelector: {} },
    ],
  },
};
/** Blue is configured too, which wins. */
export const SLICES = [
  slice('blue', OBJECTS[0]),
  slice('green', OBJECTS[1], { sliceOverlayNetworkDeploymentMode: 'single-network' }),
  slice('grey', OBJECTS[2]),
  slice('multi', SPACES, { sliceOverlayNetworkDeploymentMode: 'multi-network' }),
  { ...slice('blank', []), status: {} },
];
const LABELS = [...NAMES, ...NAMES, 'blue', 'multi', 'blank', 'absent', '', undefined];
export const NAMESPACES = [
  ...SPACES.map((name, index) => namespace(name, { [SLICE]: LABELS[index] })),
  namespace('spire', { [SLICE]: 'red' }),
  namespace('selected', IN_GOLD),
  ...[
    { tier: 'b' },
    { zone: undefined },
    { team: 'guests' },
    { 'example.com/owner': undefined },
    { frozen: '' },
  ].map((flaw, index) =>
    namespace(`unselected${index}`, JSON.parse(JSON.stringify({ ...IN_GOLD, ...flaw }))),
  ),
  namespace('labelled', { [SLICE]: 'open' }),
  namespace('audited', { [SLICE]: 'open', 'berth.dev/mode': 'audit' }),
];

/** ReplicaSets that exist in every namespace, by name. */
export const SELECTORS = {
  plain: [],
  'no-type': [{ key: POD_TYPE, operator: 'DoesNotExist' }],
  'not-red': [{ key: SLICE, operator: 'NotIn', values: ['red'] }],
};

const url = fc.constantFrom(
  ...NAMES.map((name) => `kernel://vl3-service-${name}/nsm0`),
  'kernel://vl3-service-red/nsm1',
  'vfio://vl3-service-blue?a=b',
  'KERNEL://vl3-service-green#x',
  'kernel://vl3-service-redder/nsm0',
  'kernel://own/eth1',
  'kernel://it\'s\\ "odd"',
  'kernel://café',
  '\u0085',
  '',
);
const networks = fc
  .tuple(fc.array(url, { maxLength: 3 }), fc.constantFrom(',', ',', ', ', ' ,\n\t', ',\ufeff'))
  .map(([urls, separator]) => urls.join(separator));
const rarely = (arbitrary) => fc.oneof({ arbitrary: fc.constant({}), weight: 4 }, arbitrary);
export const sample = fc.record({
  space: fc.constantFrom(...NAMESPACES),
  carries: fc.constantFrom(undefined, undefined, 'own', 'own', ...NAMES),
  labels: rarely(
    someOf({
      [SLICE]: [...NAMES, ''],
      [POD_TYPE]: ['app', 'gateway'],
      'kubeslice.io/exclude': ['true', 'no'],
      'berth.dev/exclude': ['true', 'no'],
    }),
  ),
  annotations: rarely(
    someOf({
      'kubeslice.io/status': ['injected', 'no'],
      'ns.networkservicemesh.io': ['vl3-service-red', 'mine'],
    }),
  ),
  networks: fc.option(networks, { nil: undefined, freq: 2 }),
  isCopy: fc.boolean(),
  owner: fc.constantFrom(
    undefined,
    undefined,
    undefined,
    'custom',
    'not-controller',
    ...Object.keys(SELECTORS),
  ),
});
