import fc from 'fast-check';
import { commandFor } from '../../../src/drift/commands.js';
import { nextStep } from '../../../src/drift/plan.js';
import { assign } from '../../../src/repair/task.js';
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
  pending: false,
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
});
const names = (objects) => objects.map(({ name }) => name);

test('a healthy owner needs nothing', () => {
  const healthy = ownerOf('Deployment', { template: [], pods: [object('Pod', 'a', [])] });
  expect(nextStep(healthy, INSTALLED)).toEqual({ type: 'none', notes: [] });
});

test('a wrong template restarts every replica, and wrong pods only themselves', () => {
  const shape = { spec: { replicas: 5 }, pods: [...pods(2), object('Pod', 'healthy', [])] };
  expect(nextStep(ownerOf('Deployment', shape), INSTALLED)).toMatchObject({ restarts: 5 });
  expect(nextStep(ownerOf('Deployment', { ...shape, template: [] }), INSTALLED)).toMatchObject({
    template: undefined,
    pods: [{ name: 'db-0' }, { name: 'db-1' }],
    restarts: 2,
  });
});

test('a partition counts from the first ordinal', () => {
  const spec = {
    replicas: 2,
    ordinals: { start: 1 },
    updateStrategy: { rollingUpdate: { partition: 1 } },
  };
  expect(
    nextStep(ownerOf('StatefulSet', { spec, pods: pods(3).slice(1) }), INSTALLED),
  ).toMatchObject({
    pods: [{ name: 'db-2' }],
    restarts: 1,
    notes: [expect.stringContaining('below partition 1: db-1.')],
  });
});

test('when only held pods are wrong there is no step, and the note names them', () => {
  const spec = { updateStrategy: { type: 'OnDelete' } };
  expect(
    nextStep(ownerOf('StatefulSet', { spec, template: [], pods: pods(2) }), INSTALLED),
  ).toEqual({
    type: 'none',
    notes: [expect.stringContaining('OnDelete: db-0, db-1.')],
  });
});

test.each([
  ['Deployment', []],
  ['StatefulSet', ['db-0']],
  ['DaemonSet', ['db-0']],
])("the Pending pods that a %s's rollout would wait for are %j", (kind, stuck) => {
  const step = nextStep(ownerOf(kind, { pods: pods(1, { pending: true }) }), INSTALLED);
  expect(names(step.stuck)).toEqual(stuck);
});

test.each([
  ['blocked', finding({ fix: 'blocked' }), 'Mend it by hand.', INSTALLED],
  ['guessed', finding({ removes: true }), 'Pass --config', { configuration: 'guessed' }],
])('one %s finding stops the whole owner', (_case, stopping, note, context) => {
  expect(nextStep(ownerOf('Deployment', { template: [stopping], pods: pods(1) }), context)).toEqual(
    {
      type: 'none',
      notes: [expect.stringContaining(note)],
    },
  );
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
  expect(nextStep(owner, INSTALLED)).toEqual({
    type: 'none',
    notes: [expect.stringContaining(note)],
  });
});

test("drift's command deletes no pod that repair would spare, and neither touches a held one", () => {
  const shapes = fc.record({
    partition: fc.nat(5),
    onDelete: fc.boolean(),
    wrongTemplate: fc.boolean(),
    states: fc.array(fc.record({ drifted: fc.boolean(), pending: fc.boolean() }), { maxLength: 5 }),
  });
  const holds = ({ partition, onDelete, wrongTemplate, states }) => {
    const updateStrategy = onDelete ? { type: 'OnDelete' } : { rollingUpdate: { partition } };
    const owner = ownerOf('StatefulSet', {
      spec: { replicas: states.length, updateStrategy },
      template: wrongTemplate ? undefined : [],
      pods: states.map(({ drifted, pending }, n) =>
        object('Pod', `db-${n}`, drifted ? undefined : [], { pending }),
      ),
    });
    const { command = '' } = commandFor(nextStep(owner, INSTALLED), owner.owner, []);
    const evictable = names(assign(INSTALLED, owner).task?.pods ?? []);
    expect(evictable).toEqual(
      states.flatMap(({ drifted }, n) => (drifted && !onDelete && n >= partition ? `db-${n}` : [])),
    );
    expect(evictable).toEqual(expect.arrayContaining(command.match(/db-\d/g) ?? []));
  };
  fc.assert(fc.property(shapes, holds), { seed: 1, numRuns: 500 });
});
