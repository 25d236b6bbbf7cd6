import { disruptionBudgetOf } from '../../../src/drift/budgets.js';
import { planOf } from '../../../src/drift/plan.js';
import { sliceKeys, workload } from '../../support/objects.js';

const INSTALLED = { configuration: 'installed' };
const finding = (more = {}) => ({
  feature: 'slice',
  reason: { code: 'some-reason', summary: 'It is wrong.', remedy: 'Mend it by hand.' },
  fix: 'recreate',
  audited: false,
  ...more,
});
const object = (kind, name, findings = [finding()], more = {}) => ({
  kind,
  name,
  uid: name,
  findings,
  patch: [],
  labels: {},
  ready: true,
  ...more,
});
const pods = (count, more) =>
  Array.from({ length: count }, (_, n) => object('Pod', `db-${n}`, undefined, more));
const ownerOf = (
  kind,
  { spec = {}, template = [finding({ fix: 'reinject' })], pods = [] } = {},
) => ({
  namespace: 'shop',
  owner: { apiVersion: 'apps/v1', kind, name: 'db', uid: 'u' },
  workload: workload(kind, 'shop', 'db', { metadata: { uid: 'u' }, spec }),
  template: object(kind, 'db', template),
  pods,
  budgets: [],
  downNodes: [],
});
const names = (objects) => objects.map(({ name }) => name);

test('a healthy owner needs nothing', () => {
  const healthy = ownerOf('Deployment', { template: [], pods: [object('Pod', 'a', [])] });
  expect(planOf(healthy, INSTALLED)).toMatchObject({ method: 'none', notes: [] });
});

test('a wrong template restarts every replica, and wrong pods only themselves', () => {
  const shape = {
    spec: { replicas: 4 },
    pods: [...pods(2), object('Pod', 'a', []), object('Pod', 'b', [])],
  };
  expect(planOf(ownerOf('Deployment', shape), INSTALLED)).toMatchObject({
    method: 'roll',
    restarts: 4,
    fewestReady: 3,
  });
  expect(planOf(ownerOf('Deployment', { ...shape, template: [] }), INSTALLED)).toMatchObject({
    method: 'evict',
    evictions: [{ name: 'db-0' }, { name: 'db-1' }],
    restarts: 2,
  });
});

test('a partition counts from the first ordinal', () => {
  const spec = {
    replicas: 2,
    ordinals: { start: 1 },
    updateStrategy: { rollingUpdate: { partition: 1 } },
  };
  expect(planOf(ownerOf('StatefulSet', { spec, pods: pods(3).slice(1) }), INSTALLED)).toMatchObject(
    {
      restarts: 1,
      notes: [expect.stringContaining('below partition 1: db-1.')],
    },
  );
});

test('when only held pods are wrong there is no step, and the note names them', () => {
  const spec = { updateStrategy: { type: 'OnDelete' } };
  expect(
    planOf(ownerOf('StatefulSet', { spec, template: [], pods: pods(2) }), INSTALLED),
  ).toMatchObject({
    method: 'none',
    notes: [expect.stringContaining('OnDelete: db-0, db-1.')],
  });
});

test.each([
  ['Deployment', []],
  ['StatefulSet', ['db-0']],
  ['DaemonSet', []],
])("the unready pods that a %s's rollout would wait for are %j", (kind, stuck) => {
  const step = planOf(ownerOf(kind, { pods: pods(1, { ready: false }) }), INSTALLED);
  expect(names(step.evictions)).toEqual(stuck);
});

test.each([
  ['blocked', finding({ fix: 'blocked' }), 'Mend it by hand.', INSTALLED],
  ['guessed', finding({ removes: true }), 'Pass --config', { configuration: 'guessed' }],
])('one %s finding stops the whole owner', (_case, stopping, note, context) => {
  expect(
    planOf(ownerOf('Deployment', { template: [stopping], pods: pods(1) }), context),
  ).toMatchObject({
    method: 'none',
    notes: [expect.stringContaining(note)],
  });
});

test.each([
  [{ fix: 'manual' }, 'Mend it by hand.'],
  [{ fix: 'wait' }, 'controller will put this right'],
  [{ audited: true }, 'audit mode'],
])('a finding with %j restarts nothing', (more, note) => {
  const owner = ownerOf('Deployment', {
    template: [],
    pods: [object('Pod', 'a', [finding(more)])],
  });
  expect(planOf(owner, INSTALLED)).toMatchObject({
    method: 'none',
    notes: [expect.stringContaining(note)],
  });
});

test("a custom controller's pod that runs to completion is the user's, as a Job's is", () => {
  const owner = {
    ...ownerOf('Workflow', { pods: pods(1, { runsToCompletion: true }) }),
    workload: undefined,
    template: undefined,
  };
  expect(planOf(owner, INSTALLED)).toMatchObject({ method: 'interrupt', restarts: 0 });
});

const budgetOf = (spec, expectedPods, desiredHealthy, conditions) =>
  disruptionBudgetOf({
    metadata: { name: 'pdb' },
    spec: { ...spec, selector: {} },
    status: { expectedPods, desiredHealthy, currentHealthy: expectedPods, conditions },
  });

describe.each([
  ['a rollout', undefined],
  ['an eviction', []],
])('where a budget forbids %s', (_case, template) => {
  test.each([
    ['StatefulSet', { minAvailable: 2 }, 2, /Relax the budget, or add a replica\.$/],
    ['StatefulSet', { minAvailable: '60%' }, 2, /or add a replica\.$/],
    ['StatefulSet', { minAvailable: 3 }, 3, /Relax the budget\.$/],
    ['StatefulSet', { minAvailable: '100%' }, 2, /Relax the budget\.$/],
    ['StatefulSet', { maxUnavailable: 0 }, 2, /Relax the budget\.$/],
    ['DaemonSet', { minAvailable: 2 }, 2, /Relax the budget(\.|, or have its strategy)/],
    ['DaemonSet', { maxUnavailable: 1 }, undefined, /an integer minAvailable\.$/],
  ])('the advice for a %s under %j can help', (kind, spec, wanted, advice) => {
    const owner = ownerOf(kind, { spec: { replicas: 2 }, template, pods: pods(2) });
    owner.workload.status = { desiredNumberScheduled: 2, updatedNumberScheduled: 2 };
    owner.budgets = [budgetOf(spec, 2, wanted, wanted ? [] : [{ reason: 'SyncFailed' }])];
    expect(planOf(owner, INSTALLED).notes).toEqual([expect.stringMatching(advice)]);
  });
});

test.each([
  ['leaving', { removes: true }, 'old', 'lower the partition'],
  ['leaving, with no keys in its revision', { removes: true }, 'new', 'delete one at a time'],
  ['joining', {}, 'old', 'delete one at a time'],
])('the advice for a pod below a partition, on %s, can help', (_case, more, revision, advice) => {
  const owner = ownerOf('StatefulSet', {
    spec: { updateStrategy: { rollingUpdate: { partition: 2 } } },
    template: [],
    pods: [
      object('Pod', 'db-0', [finding(more)], { labels: { 'controller-revision-hash': revision } }),
    ],
  });
  owner.workload.status = { updateRevision: 'new' };
  expect(planOf(owner, INSTALLED).notes).toEqual([expect.stringContaining(advice)]);
});

test.each(['ReplicaSet', 'ReplicationController'])(
  'a %s whose own template has the keys is told so',
  (kind) => {
    const owner = ownerOf(kind, {
      spec: { template: { metadata: sliceKeys('red') } },
      pods: [object('Pod', 'a', [finding({ removes: true })])],
    });
    expect(planOf({ ...owner, template: undefined }, INSTALLED)).toMatchObject({
      method: 'unsafe',
      notes: [expect.stringContaining('Its own template has the keys of slice red')],
    });
  },
);

test('a paused Deployment is not to be resumed into a rollout that its budget forbids', () => {
  const spec = { replicas: 2, paused: true, strategy: { type: 'Recreate' } };
  const owner = ownerOf('Deployment', { spec, pods: pods(2) });
  expect(planOf(owner, INSTALLED).method).toBe('resume');
  expect(
    planOf({ ...owner, budgets: [budgetOf({ minAvailable: 1 }, 2, 1)] }, INSTALLED),
  ).toMatchObject({
    method: 'unsafe',
    notes: [expect.stringContaining('pdb allows 1'), expect.stringContaining('paused')],
  });
});
