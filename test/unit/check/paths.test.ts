import { Readable } from 'node:stream';
import { contextOf } from '../../../src/check/context.js';
import { checkPaths } from '../../../src/check/paths.js';
import { amountsWithin } from '../../../src/installation/probe-pod.js';
import { ApiError, ForbiddenError, TimeoutError } from '../../../src/cluster/api-errors.js';
import { Snapshot } from '../../../src/cluster/snapshot.js';
import { parseConfig } from '../../../src/config/load.js';
import { systemClock } from '../../../src/runtime/clock.js';
import { UnavailableError } from '../../../src/runtime/errors.js';
import { engineOver } from '../../support/engine.js';
import { INJECT, INJECTOR } from '../../support/mesh-objects.js';
import { withSidecar } from '../../support/mesh.js';
import { merged, namespace, slice, sliceKeys } from '../../support/objects.js';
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
    deadline = new AbortController().signal,
    mutate = (object) => object,
  } = {},
) {
  const engine = engineOver(state, config);
  const transport = {
    json: async () => ({ status: { allowed: mayCreate } }),
    async stream({ body: { value } }, consume) {
      const error = refusal?.(value.metadata.namespace, value);
      if (error) throw error;
      const { object, verdicts } = skipsBerth
        ? { object: value, verdicts: [] }
        : await engine.explain(value);
      const warning = verdicts.flatMap(({ warnings }) => warnings).join(', ');
      return consume(
        Object.assign(Readable.from([JSON.stringify(mutate(object))]), { headers: { warning } }),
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
          unknownKeys: [],
        },
        ...installation,
      },
    }),
    deadline,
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

test('a slice is proved only if every namespace is, but for those that the chart leaves out', async () => {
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
    status: 'unknown',
    message: expect.stringMatching(/^Not checked: a dry-run pod in full .* Proved in shop.$/),
  });
});

test('another feature moves on from a namespace that refuses the pod', async () => {
  const state = ['full', 'shop'].map((name) =>
    namespace(name, { 'berth.dev/enrichment': 'enabled' }),
  );
  const refusal = (name) => name === 'full' && new ForbiddenError('exceeded quota');
  expect((await paths(state, { refusal }))['path/enrichment']).toMatchObject({
    status: 'ok',
    message: expect.stringContaining('in shop'),
  });
});

test('a namespace that is being deleted is passed over', async () => {
  const going = merged(namespace('going', { [SLICE]: 'red' }), {
    metadata: { deletionTimestamp: '2020-01-01T00:00:00Z' },
  });
  const refusal = (name) => name === 'going' && new ForbiddenError('it is being terminated');
  expect(await paths([going, RED[0], slice('red', ['going', 'shop'])], { refusal })).toMatchObject({
    unproved: [],
    'path/slice/red': { status: 'ok' },
  });
});

test('when time runs out, every slice has had a turn, and what was not reached is said', async () => {
  const names = Array.from({ length: 500 }, (_, n) => `n${n}`);
  const state = [
    ...names.map((name) => namespace(name, { [SLICE]: 'large' })),
    slice('large', names),
    ...RED,
  ];
  const time = new AbortController();
  let sent = 0;
  const refusal = () => {
    if (++sent > 100) time.abort();
    return time.signal.aborted && new UnavailableError('aborted');
  };
  expect(await paths(state, { refusal, deadline: time.signal })).toMatchObject({
    unproved: ['path/slice/large'],
    'path/slice/red': { status: 'ok' },
    'path/slice/large': {
      message: expect.stringMatching(/^Not reached within the time limit: .* and 398 more. Proved/),
    },
  });
  expect(sent).toBeLessThan(120);
});

describe('with a mesh', () => {
  const MESHED = [namespace('shop', { [SLICE]: 'red', ...INJECT }), RED[1]];
  const asksForBlue = (pod) =>
    merged(pod, { spec: withSidecar(merged(pod, { metadata: sliceKeys('blue') })).spec });
  const choosy = {
    ...INJECTOR,
    webhooks: [{ ...INJECTOR.webhooks[0], objectSelector: { matchLabels: { mesh: 'on' } } }],
  };

  test.each([
    ['adds the sidecar', INJECTOR, withSidecar, 'ok', 'a sidecar for slice red'],
    ['adds nothing', INJECTOR, undefined, 'failed', 'no-sidecar'],
    ["adds another slice's", INJECTOR, asksForBlue, 'failed', 'slice blue instead of red'],
    ['selects only some pods', choosy, undefined, 'unknown', 'needs mesh=on'],
  ])('an injector that %s', async (_case, injector, mutate, status, text) => {
    expect((await paths([...MESHED, injector], { mutate }))['path/slice/red']).toMatchObject({
      status,
      message: expect.stringContaining(text),
    });
  });

  test("keys prove nothing while KubeSlice's webhook writes them too, unless Berth fails closed", async () => {
    const { rules } = INJECTOR.webhooks[0];
    const rival = {
      ...INJECTOR,
      metadata: { name: 'kubeslice' },
      webhooks: [{ name: 'webhook.kubeslice.io', rules }],
    };
    const entries = entriesFromRules().map((entry) => ({ ...entry, failurePolicy: 'Ignore' }));
    expect((await paths([...RED, rival])).unproved).toEqual([]);
    expect((await paths([...RED, rival], { entries })).unproved).toEqual(['path/slice/red']);
  });
});

test.each([
  [[], { cpu: '10m', memory: '16Mi' }],
  [
    [
      { type: 'Container', min: { cpu: '0.1' } },
      { type: 'Pod', min: { cpu: '1', memory: '1G' } },
    ],
    { cpu: '1', memory: '1000000000' },
  ],
  [
    [{ type: 'Container', min: { cpu: '1m' }, max: { cpu: '5m', memory: '1Gi' } }],
    { cpu: '5m', memory: '16Mi' },
  ],
  [
    [{ type: 'Pod', min: { 'ephemeral-storage': '1Gi' } }],
    { cpu: '10m', memory: '16Mi', 'ephemeral-storage': '1Gi' },
  ],
  [[{ type: 'PersistentVolumeClaim', min: { memory: '1Gi' } }], { cpu: '10m', memory: '16Mi' }],
])('within the limits %j, the pod asks for %j', (limits, amounts) => {
  expect(amountsWithin(limits.map((limit) => ({ spec: { limits: [limit] } })))).toEqual(amounts);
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

describe("a selector on enrichment's Bindings", () => {
  const optedIn = (name, labels) =>
    namespace(name, { 'berth.dev/enrichment': 'enabled', ...labels });
  const STATE = [optedIn('kafka', { tier: 'data' }), optedIn('shop')];
  const narrowed = (field, requirement, prefix = 'enrichment-bindings') =>
    paths(STATE, {
      entries: entriesFromRules().map((entry) => {
        const matchExpressions = [...(entry[field]?.matchExpressions ?? []), requirement];
        return entry.name.includes(prefix) ? { ...entry, [field]: { matchExpressions } } : entry;
      }),
    });
  const tier = (value) => ({ key: 'tier', operator: 'In', values: [value] });

  test.each(['objectSelector', 'namespaceSelector'])(
    'fails the path if nothing meets the %s',
    async (field) => {
      expect((await narrowed(field, tier('none')))['path/enrichment']).toMatchObject({
        status: 'failed',
        message: expect.stringMatching(`No Binding in kafka, shop .* ${field} .* needs tier in`),
        remedy: expect.stringContaining('webhooks.enrichmentBindings'),
      });
    },
  );

  test('warns of a namespace whose pods are sent, and whose Bindings are not', async () => {
    expect(await narrowed('namespaceSelector', tier('data'))).toMatchObject({
      'path/enrichment': { status: 'ok' },
      'path/enrichment/bindings': {
        status: 'warning',
        message: expect.stringContaining('in shop is'),
      },
    });
  });

  test.each([
    [
      'every Binding meets it',
      'objectSelector',
      { key: 'tier', operator: 'DoesNotExist' },
      undefined,
    ],
    [
      'the same namespaces are left out of every entry',
      'namespaceSelector',
      tier('data'),
      'enrichment',
    ],
  ])('is no fault if %s', async (_, field, requirement, prefix) => {
    const result = await narrowed(field, requirement, prefix);
    expect([result['path/enrichment'].status, result['path/enrichment/bindings']]).toEqual([
      'ok',
      undefined,
    ]);
  });
});
