import assert from 'node:assert';
import fc from 'fast-check';
import { planOf } from '../../../src/drift/plan.js';
import { limitsOf, ownerCases } from '../../support/repair-cases.js';
import { Simulation } from '../../support/simulation.js';

const runs = fc.record({
  shapes: fc.array(ownerCases, { minLength: 1, maxLength: 3 }),
  seed: fc.integer({ min: 1, max: 1e6 }),
  failures: fc.constantFrom(0, 0, 10, 30),
  concurrency: fc.constantFrom(1, 2),
  killAfter: fc.option(fc.integer({ min: 1, max: 6 }), { nil: undefined, freq: 2 }),
  /** Between the kill and the next run. */
  pauseMs: fc.constantFrom(0, 250, 5000),
});
const scalings = fc.record({
  tick: fc.nat(20),
  owner: fc.nat(1),
  by: fc.constantFrom(-2, -1, 1, 3),
});
/** Owners that have a budget with room, and are scaled early in their own repair. */
const scaledUnderBudget = fc
  .tuple(runs, scalings, fc.integer({ min: 3, max: 5 }), fc.boolean())
  .map(([run, { tick, by }, replicas, isMinimum]) => {
    const [shape] = run.shapes;
    const kind = shape.kind === 'Custom' ? 'Deployment' : shape.kind;
    const budget =
      isMinimum || kind === 'DaemonSet' ? { minAvailable: replicas - 1 } : { maxUnavailable: 1 };
    const shapes = [{ ...shape, kind, replicas, budget, exclusive: false }];
    return { ...run, shapes, scaling: { tick: tick % 12, owner: 0, by } };
  });

/** Inside a property, `assert` stands in for `expect`, which takes a stack trace at every call. */
const holdsFor = (arbitrary, numRuns, check) =>
  fc.assert(fc.asyncProperty(arbitrary, check), { seed: 26, numRuns });

/** A run that may be killed, and then one that is not. Exit 0 is checked the moment that either ends. */
async function twoRuns({ shapes, seed, killAfter, pauseMs, concurrency, ...conditions }) {
  const world = Object.assign(new Simulation(shapes, seed), conditions);
  const plans = world.owners.map((owner) =>
    planOf(owner.observe(), { configuration: 'installed' }),
  );
  let statuses;
  for (const limit of [killAfter, undefined]) {
    statuses = await world.repair({ killAfter: limit, concurrency });
    const isCalm = statuses.every((status) => status === 'done');
    const unmended = world.owners.filter(
      (owner) => !owner.isMended && !owner.isChangedSinceLastLook,
    );
    assert(!isCalm || unmended.length === 0, 'exit 0, and an owner is not mended');
    world.advance(pauseMs);
  }
  world.advance(10_000);
  assert.equal(world.owners.flatMap(({ violations }) => violations).join(), '');
  return { world, statuses, plans };
}

test('the floor holds, no pod restarts twice, and a second run ends as an undisturbed one does', async () => {
  const seen = {};
  await holdsFor(runs, 600, async (run) => {
    const { world, statuses, plans } = await twoRuns(run);
    assert.deepEqual(statuses, await new Simulation(run.shapes).repair());
    world.owners.forEach((owner, index) => {
      const status = statuses[index];
      seen[status] = (seen[status] ?? 0) + 1;
      assert(owner.restarts <= plans[index].restarts, 'more restarts than planned');
      assert.equal(owner.isMended, status === 'done');
      assert(status === 'done' || world.notes[index], 'not mended, and not explained');
    });
  });
  // Nothing ever timed out, and nothing was begun that could not end.
  expect(Object.keys(seen).sort()).toEqual(['done', 'manual', 'skipped']);
  expect(seen.done).toBeGreaterThan(600);
});

test('an owner with room to restart and no obstacle is always mended', () =>
  holdsFor(ownerCases, 500, async (shape) => {
    const { floor, unavailable, budgetFloor } = limitsOf(shape);
    const hasRoom =
      shape.template === 'wrong'
        ? budgetFloor <= Math.max(shape.replicas - unavailable, 0)
        : floor < shape.replicas;
    fc.pre(hasRoom && shape.deadNode === undefined && !shape.partition && !shape.exclusive);
    expect(await new Simulation([shape]).repair()).toEqual(['done']);
  }));

test('the floor holds and no pod restarts twice while an autoscaler changes the size', () =>
  holdsFor(fc.tuple(runs, scalings), 300, async ([run, scaling]) => {
    const { world } = await twoRuns({ ...run, scaling });
    const statuses = await world.repair();
    for (const [index, { isMended, violations }] of world.owners.entries()) {
      assert(isMended || statuses[index] !== 'done', 'done, and not mended');
      // An ordered StatefulSet cannot grow past a pod on a node that is down, and the run rightly fails.
      if (run.shapes.every(({ deadNode }) => deadNode === undefined))
        assert.match(statuses[index], /done|manual|skipped/);
      assert.equal(violations.join(), '');
    }
  }));

test.each([undefined, 'given'])(
  'a rollout that is scaled out of its budget is held, and finished once there is room (addresses: %s)',
  async (addresses) => {
    let held = 0;
    await holdsFor(scaledUnderBudget, 200, async (run) => {
      const { world } = await twoRuns({ ...run, addresses });
      const [owner] = world.owners;
      if (!owner.isHeld) return;
      held++;
      expect(world.notes[0]).toMatch(/Relax the budget.*Its rollout is held/);
      owner.removeBudget();
      await world.repair();
      expect([owner.isHeld, owner.isTemplateWrong, owner.violations]).toEqual([false, false, []]);
    });
    expect(held).toBeGreaterThan(3);
  },
);

const upsets = fc.array(
  fc.record({ tick: fc.nat(24), pod: fc.option(fc.nat(4), { nil: undefined, freq: 3 }) }),
  { minLength: 1, maxLength: 2 },
);

test.each([
  ['any owner', {}],
  ['a Parallel StatefulSet', { kind: 'StatefulSet', parallel: true }],
  ['an ordered StatefulSet', { kind: 'StatefulSet', parallel: false }],
])('the floor holds and no pod restarts twice as pods fail and holds are lifted: %s', (_, fixed) =>
  holdsFor(
    fc.tuple(runs, upsets, fc.constantFrom(undefined, 'given')),
    200,
    async ([run, upsets, addresses]) => {
      const [shape] = run.shapes;
      fc.pre(shape.kind === (fixed.kind ?? shape.kind));
      const rolled = fixed.kind && { ...fixed, template: 'wrong', replicas: 5 };
      const shapes = [{ ...shape, ...rolled }];
      const { world } = await twoRuns({ ...run, shapes, upsets, addresses });
      const [status] = await world.repair();
      const [{ isMended, violations }] = world.owners;
      assert.match(status, isMended ? /done/ : /manual|skipped/);
      assert.equal(violations.join(), '');
    },
  ),
);

test.each(['Deployment', 'StatefulSet'])(
  'a %s whose hold is lifted before its first address is held again, and the run says so',
  async (kind) => {
    const shape = { kind, replicas: 5, template: 'wrong', partition: 0, unready: [] };
    const world = new Simulation([{ ...shape, maxSurge: 0, maxUnavailable: 1 }]);
    Object.assign(world, { addresses: 'withheld', upsets: [{ tick: 1 }] });
    expect(await world.repair()).toEqual(['failed']);
    world.advance(10_000);
    expect(world.owners[0].restarts).toBe(1);
    expect(world.notes[0]).toMatch(/Its rollout is held.*lifted its hold/);
  },
);

test('a run whose evictions are cut short by scaling leaves the surge to the next', async () => {
  const shape = {
    kind: 'Deployment',
    replicas: 4,
    maxSurge: '25%',
    maxUnavailable: '25%',
    template: 'left',
    unready: [],
  };
  const world = Object.assign(new Simulation([shape]), { scaling: { tick: 6, owner: 0, by: -1 } });
  expect(await world.repair()).toEqual(['skipped']);
  expect(world.notes[0]).toContain('would restart the new pods too');
  expect([await world.repair(), world.owners[0].violations]).toEqual([['done'], []]);
});

test('a Parallel StatefulSet with a partition is left while its rollout would pass an unready pod', async () => {
  const shape = {
    kind: 'StatefulSet',
    replicas: 3,
    parallel: true,
    partition: 1,
    template: 'wrong',
    unready: [1],
  };
  const world = new Simulation([shape]);
  expect([await world.repair(), world.owners[0].restarts]).toEqual([['skipped'], 0]);
  expect(world.notes[0]).toContain('while pod/app0-1 is not ready. Get that pod ready');
});

test.each([
  [
    { unready: [2, 1] },
    { seed: 17, killAfter: 1, pauseMs: 250, scaling: { tick: 8, owner: 0, by: -2 } },
  ],
  [
    { unready: [0], typeOnly: true },
    { seed: 1, pauseMs: 0, scaling: { tick: 0, owner: 0, by: -2 } },
  ],
])(
  'a pod that scaling will remove does not stand in for one that stays: %j',
  async (shape, run) => {
    const shapes = [
      { kind: 'StatefulSet', replicas: 3, partition: 0, template: 'wrong', ...shape },
    ];
    expect((await twoRuns({ shapes, ...run })).statuses).toEqual(['done']);
  },
);

test('a hold is released whenever the run is killed, and costs no restart', async () => {
  let holds = 0;
  await holdsFor(runs, 200, async (run) => {
    const { world, statuses } = await twoRuns({ ...run, addresses: 'given' });
    assert.deepEqual(statuses, await new Simulation(run.shapes).repair());
    for (const owner of world.owners) {
      holds += owner.holds;
      expect(owner.isHeld).toBe(false);
    }
  });
  expect(holds).toBeGreaterThan(20);
});

test('a hold is released although an autoscaler changes the size', () =>
  holdsFor(fc.tuple(runs, scalings), 150, async ([run, scaling]) => {
    const shapes = run.shapes.map((shape) => ({ ...shape, budget: undefined }));
    const { world } = await twoRuns({ ...run, shapes, scaling, addresses: 'given' });
    expect(world.owners.filter(({ isHeld }) => isHeld)).toEqual([]);
  }));

test('where pods are ready and get no address, a rollout goes no further than its first wave', () =>
  holdsFor(runs, 100, async (run) => {
    const kind = run.seed % 2 ? 'Deployment' : 'StatefulSet';
    const shape = { kind, replicas: 5, template: 'wrong', partition: 0, unready: [] };
    const { maxSurge, maxUnavailable, parallel } = run.shapes[0];
    const shapes = [
      { ...shape, kind: 'DaemonSet', maxSurge: 0, maxUnavailable: 1 },
      { ...shape, maxSurge, maxUnavailable, parallel: kind === 'StatefulSet' && parallel },
    ];
    const { world, statuses } = await twoRuns({
      ...run,
      shapes,
      concurrency: 1,
      addresses: 'withheld',
    });
    expect(statuses).toEqual(['planned', 'failed']);
    expect(world.owners.map(({ restarts }) => restarts)).toEqual([
      0,
      limitsOf(shapes[1]).unavailable,
    ]);
    expect(world.notes[1]).toContain('Its rollout is held');
  }));

test('where no new pod becomes ready, one owner at most loses pods, however often it is run', () =>
  holdsFor(runs, 100, async (run) => {
    const shapes = run.shapes.map((shape) => ({ ...shape, unready: [] }));
    const broken = { ...run, shapes, concurrency: 1, isSliceBroken: true };
    const { world, statuses } = await twoRuns(broken);
    expect(statuses).not.toContain('done');
    expect(world.owners.filter(({ restarts }) => restarts > 0).length).toBeLessThanOrEqual(1);
  }));
