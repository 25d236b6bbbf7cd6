import { expect, test } from '@jest/globals';
import { nodeSource, type NodeFacts } from '../../../../src/cluster/nodes.js';
import { Store } from '../../../../src/cluster/store.js';
import { NodeController, nodePortAlias } from '../../../../src/features/dns/watchers/node.js';
import { addressed } from '../../../support/dns-objects.js';
import { merged, node } from '../../../support/objects.js';

const EXCLUDE = 'node.kubernetes.io/exclude-from-external-load-balancers';
const WORKERS = nodePortAlias('internal');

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
    put(address: string, labels = {}, overrides = {}) {
      const raw = node(address, { metadata: { labels }, ...addressed([address]) });
      store.set(address, nodeSource.trim(merged(raw, overrides)));
    },
  };
}

test.each([
  [{}, {}, true],
  [{ 'kubernetes.io/role': 'worker' }, {}, true],
  [{ 'node-role.kubernetes.io/control-plane': '' }, {}, true],
  [{ [EXCLUDE]: '' }, {}, false],
  [{ [EXCLUDE]: 'true' }, {}, false],
  [{ [EXCLUDE]: 'karpenter' }, {}, false],
  [{ [EXCLUDE]: 'false' }, {}, true],
  [{}, { spec: { unschedulable: true } }, true],
  [
    {},
    { spec: { taints: [{ key: 'ToBeDeletedByClusterAutoscaler', effect: 'NoSchedule' }] } },
    false,
  ],
  [{}, { metadata: { deletionTimestamp: '2026-01-01T00:00:00Z' } }, false],
])('a NodePort points at a node with %j and %j: %s', async (labels, overrides, isUsed) => {
  const { put, workers } = await watchNodes();
  put('10.0.0.1', labels, overrides);
  expect(workers()).toEqual(isUsed ? ['10.0.0.1'] : []);
});

test('a change that moves no address touches no name', async () => {
  const { put, changed } = await watchNodes();
  put('10.0.0.1');
  put('10.0.0.1', { rack: '7' });
  expect(changed).toEqual([WORKERS]);
});

test('a large cluster gives its first addresses, and one more than a set may hold', async () => {
  const { put, workers } = await watchNodes();
  for (const last of [5, 4, 3, 2]) put(`10.0.0.${last}`);
  expect(workers()).toEqual(['10.0.0.2', '10.0.0.3', '10.0.0.4']);
  put('10.0.0.1');
  expect(workers()).toEqual(['10.0.0.1', '10.0.0.2', '10.0.0.3']);
});
