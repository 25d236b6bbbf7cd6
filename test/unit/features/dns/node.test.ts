import { expect, test } from '@jest/globals';
import { nodeSource, type NodeFacts } from '../../../../src/cluster/nodes.js';
import { Store } from '../../../../src/cluster/store.js';
import { NodeController, workersAlias } from '../../../../src/features/dns/watchers/node.js';
import { addressed } from '../../../support/dns-objects.js';
import { node } from '../../../support/objects.js';

const WORKERS = workersAlias('internal');

async function watchNodes() {
  const store = new Store<NodeFacts>();
  const changed: string[] = [];
  const cache = Object.assign(store, {
    onChange: (listener) => store.subscribe(listener, new AbortController().signal),
  });
  const controller = new NodeController(cache, 2);
  await controller.start((alias) => changed.push(alias));
  return {
    changed,
    workers: () => controller.resolve(WORKERS).map(({ value }) => value),
    put(address: string, labels = {}) {
      const raw = node(address, { metadata: { labels }, ...addressed([address]) });
      store.set(address, nodeSource.trim(raw));
    },
  };
}

test.each([
  [{}, true],
  [{ 'node-role.kubernetes.io/worker': '' }, true],
  [{ 'node-role.kubernetes.io/node': '', 'node-role.kubernetes.io/api-server': '' }, true],
  [{ 'node-role.kubernetes.io/node': '', 'node-role.kubernetes.io/master': 'false' }, false],
  [{ 'node-role.kubernetes.io/api-server': '', 'kubernetes.io/role': 'node' }, false],
  [{ 'kubernetes.io/role': 'worker' }, false],
  [{ 'kubernetes.io/role': '' }, true],
])('a node labelled %j is a worker: %s', async (labels, isWorker) => {
  const { put, workers } = await watchNodes();
  put('10.0.0.1', labels);
  expect(workers()).toEqual(isWorker ? ['10.0.0.1'] : []);
});

test('a change that moves no address touches no name', async () => {
  const { put, changed } = await watchNodes();
  put('10.0.0.1');
  put('10.0.0.1', { rack: '7' });
  expect(changed).toEqual([WORKERS]);
});

test('a large role gives its first addresses, and one more than a set may hold', async () => {
  const { put, workers } = await watchNodes();
  for (const last of [5, 4, 3, 2]) put(`10.0.0.${last}`);
  expect(workers()).toEqual(['10.0.0.2', '10.0.0.3', '10.0.0.4']);
  put('10.0.0.1');
  expect(workers()).toEqual(['10.0.0.1', '10.0.0.2', '10.0.0.3']);
});
