import { planOf } from '../../../src/drift/plan.js';
import { workload } from '../../support/objects.js';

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
