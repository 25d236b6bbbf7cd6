import { InventoryReader } from '../../../src/cluster/inventory-reader.js';
import { afterApplying, listAll } from '../../../src/cluster/inventory.js';
import { namespaceSource } from '../../../src/cluster/namespaces.js';
import { Snapshot } from '../../../src/cluster/snapshot.js';
import { ForbiddenError } from '../../../src/cluster/api-errors.js';
import { hasLabel } from '../../../src/kube/label-selector.js';
import { namespaces, pods } from '../../../src/kube/resources.js';
import { namespace, pod } from '../../support/objects.js';

test('a snapshot fills in missing namespaces, and the later of two objects wins', async () => {
  const snapshot = new Snapshot(
    [pod('shop', 'a'), pod(undefined, 'a', { status: { phase: 'Running' } })],
    'shop',
  );
  expect(await listAll(snapshot, { resource: pods, namespace: 'shop' })).toMatchObject([
    { status: { phase: 'Running' } },
  ]);
});

test('applied manifests add to what is stored, and keep the fields that they leave out', async () => {
  const inventory = afterApplying(
    new Snapshot([namespace('a', { team: 'new' }), namespace('c', { team: 'old' })]),
    new Snapshot([namespace('a', { team: 'old', slice: 'red' }), namespace('b', { team: 'old' })]),
  );
  expect((await inventory.find(namespaces, { name: 'a' })).metadata.labels).toEqual({
    team: 'new',
    slice: 'red',
  });
  const old = await listAll(inventory, { resource: namespaces, labels: [hasLabel('team', 'old')] });
  expect(old.map(({ metadata }) => metadata.name)).toEqual(['b', 'c']);
});

describe('a reader over an inventory', () => {
  const names = Array.from({ length: 500 }, (_, index) => `team-${index}`);

  async function readAllTwice({ mayList, peek = undefined }) {
    const snapshot = new Snapshot(names.map((name) => namespace(name)));
    const calls = { find: 0, pages: 0 };
    const reader = new InventoryReader(
      {
        find(resource, key) {
          calls.find++;
          return snapshot.find(resource, key);
        },
        pages(query) {
          calls.pages++;
          if (!mayList) throw new ForbiddenError('forbidden');
          return snapshot.pages(query);
        },
      },
      { peek },
    );
    for (const name of [...names, ...names])
      expect(await reader.get(namespaceSource, { name })).toMatchObject({ name });
    return calls;
  }

  test('turns to one listing after many single reads', async () => {
    expect(await readAllTwice({ mayList: true })).toEqual({ find: 100, pages: 1 });
  });

  test('asks only for what no running cache holds', async () => {
    const peek = async (_source, { name }) => (name === 'team-7' ? undefined : { name });
    expect(await readAllTwice({ mayList: true, peek })).toEqual({ find: 1, pages: 0 });
  });

  test('goes on with single reads, once each, when it may not list', async () => {
    expect(await readAllTwice({ mayList: false })).toEqual({ find: 500, pages: 1 });
  });
});
