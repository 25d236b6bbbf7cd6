import { rollingNeighbourOf } from '../../../src/repair/neighbours.js';
import { operatorOwned, merged, workload } from '../../support/objects.js';

const observed = {
  owner: { kind: 'Deployment', name: 'own' },
  budgets: [{ name: 'shared', selects: ({ app }) => app !== 'apart' }],
};
const HALFWAY = { replicas: 3, updatedReplicas: 1 };
const partition = (value) => ({ updateStrategy: { rollingUpdate: { partition: value } } });

test.each([
  ['Deployment', 'other', {}, HALFWAY, true],
  ['Deployment', 'other', {}, { replicas: 2, updatedReplicas: 2 }, true],
  ['Deployment', 'other', {}, { replicas: 3, updatedReplicas: 3 }, false],
  ['Deployment', 'other', { paused: true }, HALFWAY, false],
  ['Deployment', 'own', {}, HALFWAY, false],
  ['Deployment', 'apart', {}, HALFWAY, false],
  ['StatefulSet', 'own', partition(1), HALFWAY, true],
  ['StatefulSet', 'other', partition(2), HALFWAY, false],
  ['StatefulSet', 'other', { updateStrategy: { type: 'OnDelete' } }, HALFWAY, false],
  ['DaemonSet', 'other', {}, { currentNumberScheduled: 3, updatedNumberScheduled: 2 }, true],
  ['DaemonSet', 'other', {}, { currentNumberScheduled: 3, updatedNumberScheduled: 3 }, false],
])('%s %s with %j and %j is waited for: %s', (kind, name, spec, status, expected) => {
  const other = workload(kind, 'shop', name, { spec: { replicas: 3, ...spec }, status });
  expect(rollingNeighbourOf(observed, [other]) !== undefined).toBe(expected);
});

test.each([
  [1, true],
  [0, false],
])('a custom controller whose old ReplicaSet wants %i pods is waited for: %s', (old, expected) => {
  const sets = [old, 2].map((replicas) =>
    merged(
      workload('ReplicaSet', 'shop', `set-${replicas}`, { spec: { replicas } }),
      operatorOwned,
    ),
  );
  expect(rollingNeighbourOf(observed, sets) !== undefined).toBe(expected);
});
