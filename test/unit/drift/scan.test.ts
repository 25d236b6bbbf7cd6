import { ForbiddenError } from '../../../src/cluster/api-errors.js';
import { InventoryReader } from '../../../src/cluster/inventory-reader.js';
import { Snapshot } from '../../../src/cluster/snapshot.js';
import { assemble } from '../../../src/config/assembly.js';
import { parseConfig } from '../../../src/config/load.js';
import { objectsOf, scanNamespace } from '../../../src/drift/scan.js';
import { systemClock } from '../../../src/runtime/clock.js';
import { merged, namespace, pod, sliceKeys, workload } from '../../support/objects.js';
import { entriesFromRules } from '../../support/registration.js';

const text = JSON.stringify({ slice: { slices: [{ name: 'red', namespaces: ['shop'] }] } });
const SHOP = namespace('shop', { 'kubeslice.io/slice': 'red', tier: 'free' });
const ownedBy = (kind, name) => ({
  ownerReferences: [{ apiVersion: 'apps/v1', kind, name, uid: name, controller: true }],
});

/** A Deployment, its ReplicaSet and one pod. `keys` go on the template and the pod. */
function application(name, keys = {}) {
  const metadata = merged(keys, { labels: { mesh: 'off', 'pod-template-hash': 'x' } });
  const spec = { template: { metadata } };
  return [
    workload('Deployment', 'shop', name, {
      metadata: { uid: name, labels: { mesh: 'off' } },
      spec,
    }),
    workload('ReplicaSet', 'shop', `${name}-x`, {
      metadata: { uid: `${name}-x`, ...ownedBy('Deployment', name) },
      spec,
    }),
    pod('shop', `${name}-x-1`, {
      metadata: { ...metadata, ...ownedBy('ReplicaSet', `${name}-x`) },
    }),
  ];
}

async function scan(objects, { entries = [], forbidden } = {}) {
  const [snapshot, requests] = [new Snapshot([SHOP, ...objects]), []];
  const note = (verb, { plural }) => {
    if (plural === forbidden) throw new ForbiddenError('forbidden');
    requests.push(`${verb} ${plural}`);
  };
  const inventory = {
    find: async (resource, key) => (note('get', resource), snapshot.find(resource, key)),
    pages: (query) => (note('list', query.resource), snapshot.pages(query)),
  };
  const config = parseConfig({ name: 'config', text });
  const { engine } = assemble(config, systemClock);
  const reader = new InventoryReader(inventory, { listFirst: true });
  const owners = await scanNamespace(
    { engine, inventory, reader, entries, config, clock: systemClock },
    undefined,
  );
  const findings = owners
    .flatMap(objectsOf)
    .flatMap((each) =>
      each.findings.map(({ reason, fix }) => [
        each.kind,
        reason.code,
        typeof fix === 'string' ? fix : 'edits',
      ]),
    );
  return { owners, findings, requests };
}

test('lists each kind once, and fetches nothing', async () => {
  const { owners, requests } = await scan(['a', 'b', 'c'].flatMap((name) => application(name)));
  expect(owners).toHaveLength(3);
  expect(requests.toSorted()).toEqual(
    [
      'daemonsets',
      'deployments',
      'mutatingwebhookconfigurations',
      'namespaces',
      'pods',
      'replicasets',
      'slices',
      'statefulsets',
    ].map((plural) => `list ${plural}`),
  );
});

test.each([undefined, 'replicasets'])(
  'keeps healthy pods under their workload (forbidden: %s)',
  async (forbidden) => {
    expect((await scan(application('web', sliceKeys('red')), { forbidden })).owners).toMatchObject([
      {
        owner: { kind: 'Deployment', uid: 'web' },
        workload: { metadata: { name: 'web' } },
        template: { findings: [] },
        pods: [{ name: 'web-x-1', findings: [] }],
      },
    ]);
  },
);

describe("the chart's selectors", () => {
  const narrowed = entriesFromRules({
    objectSelector: [{ key: 'mesh', operator: 'NotIn', values: ['off'] }],
  });
  const MISSED = [
    ['Deployment', 'slice-missing', 'reinject'],
    ['Pod', 'slice-missing', 'recreate'],
  ];
  const findingsUnder = async (entries, keys) =>
    (await scan(application('web', keys), { entries })).findings;

  test('leave an object out, by its own labels or by those of its namespace', async () => {
    const namespaceSelector = [{ key: 'tier', operator: 'In', values: ['gold'] }];
    expect(await findingsUnder(entriesFromRules())).toEqual(MISSED);
    expect(await findingsUnder(narrowed)).toEqual([]);
    expect(await findingsUnder(entriesFromRules({ namespaceSelector }))).toEqual([]);
  });

  test('are not a missing entry, or the emergency exit', async () => {
    const remaining = entriesFromRules().filter(
      ({ name }) => !/^slice-(pods|workloads)\./.test(name),
    );
    const matchConditions = [{ name: 'emergency-exit', expression: 'false' }];
    expect(await findingsUnder(remaining)).toEqual(MISSED);
    expect(
      await findingsUnder(entriesFromRules().map((entry) => ({ ...entry, matchConditions }))),
    ).toEqual(MISSED);
  });

  test('do not hide the keys of another slice', async () => {
    expect(await findingsUnder(narrowed, sliceKeys('blue'))).toEqual([
      ['Deployment', 'slice-changed', 'manual'],
      ['Pod', 'slice-changed', expect.any(String)],
    ]);
  });
});
