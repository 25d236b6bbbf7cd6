import { Readable } from 'node:stream';
import { contextOf } from '../../../src/check/context.js';
import { checkPaths } from '../../../src/check/paths.js';
import { ApiError, ForbiddenError, TimeoutError } from '../../../src/cluster/api-errors.js';
import { Snapshot } from '../../../src/cluster/snapshot.js';
import { parseConfig } from '../../../src/config/load.js';
import { systemClock } from '../../../src/runtime/clock.js';
import { UnavailableError } from '../../../src/runtime/errors.js';
import { engineOver } from '../../support/engine.js';
import { namespace, slice } from '../../support/objects.js';
import { entriesFromRules } from '../../support/registration.js';

const SLICE = 'kubeslice.io/slice';
const RED = [namespace('shop', { [SLICE]: 'red' }), slice('red', ['shop'])];
const NO_NETWORK = [
  namespace('flat', { [SLICE]: 'none' }),
  slice('none', ['flat'], { sliceOverlayNetworkDeploymentMode: 'no-network' }),
];

/**
 * A double stands in for the API server, so that each of its answers can be chosen. It calls the real
 * engine unless `skipsBerth`, and throws what `refusal` gives. The e2e suite has the real one.
 */
async function paths(
  state,
  {
    config = {},
    skipsBerth,
    refusal,
    mayCreate = true,
    entries = entriesFromRules(),
    installation,
  } = {},
) {
  const engine = engineOver(state, config);
  const transport = {
    json: async () => ({ status: { allowed: mayCreate } }),
    async stream({ body: { value } }, consume) {
      const error = refusal?.(value.metadata.namespace);
      if (error) throw error;
      const { object, verdicts } = skipsBerth
        ? { object: value, verdicts: [] }
        : await engine.explain(value);
      const warning = verdicts.flatMap(({ warnings }) => warnings).join(', ');
      return consume(
        Object.assign(Readable.from([JSON.stringify(object)]), { headers: { warning } }),
      );
    },
  };
  const { checks, unproved } = await checkPaths(
    contextOf({
      transport,
      inventory: new Snapshot(state),
      clock: systemClock,
      installation: {
        registrations: [{ webhooks: entries }],
        hasPolicy: false,
        configuration: {
          config: parseConfig({ name: 'config', text: JSON.stringify(config) }),
          configMap: { namespace: 'berth', name: 'berth' },
        },
        ...installation,
      },
    }),
  );
  return {
    unproved: unproved.map(({ name }) => name),
    ...Object.fromEntries(checks.map((each) => [each.name, each])),
  };
}

test('with no namespace opted in there is nothing to prove', async () => {
  expect(await paths([namespace('plain')])).toMatchObject({
    unproved: [],
    'path/slice': { status: 'unknown' },
  });
});

test.each([
  ['a slice', 'path/slice/red', RED, {}],
  ['a slice in audit mode', 'path/slice/red', RED, { slice: { mode: 'audit' } }],
  [
    'an audited namespace',
    'path/slice/red',
    [namespace('shop', { [SLICE]: 'red', 'berth.dev/mode': 'audit' }), RED[1]],
    {},
  ],
  [
    'a namespace that its slice does not list',
    'path/slice/red',
    [RED[0], slice('red', ['other'])],
    {},
  ],
  ['a slice that does not exist', 'path/slice/red', [RED[0]], {}],
  ['enrichment', 'path/enrichment', [namespace('a', { 'berth.dev/enrichment': 'enabled' })], {}],
  [
    'volume topology',
    'path/volume-topology',
    [namespace('a', { 'berth.dev/volume-topology': 'enabled' })],
    {},
  ],
  [
    'load-aware placement',
    'path/load-aware',
    [namespace('a', { 'berth.dev/load-aware': 'enabled' })],
    { loadAware: { enabled: true } },
  ],
])('the path of %s is ok only if Berth answered', async (_case, name, state, config) => {
  expect(await paths(state, { config })).toMatchObject({ unproved: [], [name]: { status: 'ok' } });
  expect(await paths(state, { config, skipsBerth: true })).toMatchObject({
    [name]: { status: 'failed' },
  });
  const refusal = () => new ForbiddenError('cannot create pods');
  expect(await paths(state, { config, refusal, mayCreate: false })).toMatchObject({
    unproved: [name],
    [name]: { status: 'unknown', remedy: expect.stringContaining('right to create pods') },
  });
});

test('every slice is probed, however many there are', async () => {
  const names = Array.from({ length: 80 }, (_, n) => `s${n}`);
  const state = names.flatMap((name) => [namespace(name, { [SLICE]: name }), slice(name, [name])]);
  const refusal = (name) => name === 's79' && new ForbiddenError('cannot create pods');
  expect((await paths(state, { refusal })).unproved).toEqual(['path/slice/s79']);
});

test.each([
  [new ApiError(500, 'failed calling webhook'), 'failed'],
  [new TimeoutError('no answer'), 'failed'],
  [new ForbiddenError('exceeded quota'), 'unknown'],
  [new ApiError(422, 'denied by a policy'), 'unknown'],
  [new UnavailableError('connection reset'), 'unknown'],
])('%s makes it %s, and blames no right', async (error, status) => {
  const result = await paths(RED, { refusal: () => error });
  expect(result['path/slice/red'].status).toBe(status);
  expect(result['path/slice/red'].remedy ?? '').not.toContain('right to');
  expect(result.unproved).toEqual(status === 'unknown' ? ['path/slice/red'] : []);
});

test('it moves on from a namespace that refuses the pod, or that the chart leaves out', async () => {
  const state = [
    namespace('left-out', { [SLICE]: 'red', tier: 'free' }),
    namespace('full', { [SLICE]: 'red' }),
    namespace('shop', { [SLICE]: 'red' }),
    slice('red', ['left-out', 'full', 'shop']),
  ];
  const entries = entriesFromRules({
    namespaceSelector: [{ key: 'tier', operator: 'DoesNotExist' }],
  });
  const refusal = (name) => name === 'full' && new ForbiddenError('exceeded quota');
  expect((await paths(state, { entries, refusal }))['path/slice/red']).toMatchObject({
    status: 'ok',
    message: expect.stringContaining('in shop'),
  });
});

test('where Berth changes nothing, only an entry that fails closed is proof, or another path', async () => {
  const entries = entriesFromRules().map((entry) => ({ ...entry, failurePolicy: 'Ignore' }));
  expect(await paths(NO_NETWORK)).toMatchObject({
    unproved: [],
    'path/slice/none': { status: 'ok' },
  });
  expect((await paths(NO_NETWORK, { entries })).unproved).toEqual(['path/slice/none']);
  expect((await paths([...NO_NETWORK, ...RED], { entries })).unproved).toEqual([]);
});

test('a user who may not read the installation proves nothing, which matters once a namespace opts in', async () => {
  const hidden = new ForbiddenError('forbidden');
  const installation = { registrations: hidden, configuration: hidden };
  expect((await paths([namespace('plain')], { installation })).unproved).toEqual([]);
  expect((await paths(RED, { installation })).unproved).toEqual(['path/slice']);
});
