import fc from 'fast-check';
import { planOf } from '../../../src/drift/plan.js';
import { limitsOf, ownerCases } from '../../support/repair-cases.js';
import { Simulation } from '../../support/simulated-owner.js';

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
    const unmended = world.owners.filter((owner) => !owner.isMended && !owner.isScaled);
    expect(isCalm ? unmended.map(({ name }) => name) : []).toEqual([]);
    world.advance(pauseMs);
  }
  world.advance(10_000);
  expect(world.owners.flatMap(({ violations }) => violations)).toEqual([]);
  return { world, statuses, plans };
}

/** The one exception to "once": see `overtaken` in the plan. */
const allowanceOf = ({ shape, places }) => places + (shape.parallel ? shape.unready.length : 0);

test('the floor holds, no pod restarts twice, and a second run ends as an undisturbed one does', async () => {
  const seen = {};
  await holdsFor(runs, 600, async (run) => {
    const { world, statuses, plans } = await twoRuns(run);
    expect(statuses).toEqual(await new Simulation(run.shapes).repair());
    world.owners.forEach((owner, index) => {
      const status = statuses[index];
      seen[status] = (seen[status] ?? 0) + 1;
      expect(owner.restarts).toBeLessThanOrEqual(
        Math.min(allowanceOf(owner), plans[index].restarts),
      );
      expect(owner.isMended).toBe(status === 'done');
      // What is not mended is explained.
      expect(status === 'done' || world.notes[index] !== '').toBe(true);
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

test('the floor holds while an autoscaler changes the size', () =>
  holdsFor(fc.tuple(runs, scalings), 300, async ([run, scaling]) => {
    const { world } = await twoRuns({ ...run, scaling });
    const statuses = await world.repair();
    world.advance(5000);
    world.owners.forEach((owner, index) => {
      if (statuses[index] === 'done') expect(owner.isMended).toBe(true);
      if (!owner.isScaled) expect(owner.restarts).toBeLessThanOrEqual(allowanceOf(owner));
    });
  }));

test('a hold is released whenever the run is killed, and costs no restart', async () => {
  let holds = 0;
  await holdsFor(runs, 200, async (run) => {
    const { world, statuses } = await twoRuns({ ...run, addresses: 'given' });
    expect(statuses).toEqual(await new Simulation(run.shapes).repair());
    for (const owner of world.owners) {
      holds += owner.holds;
      expect(owner.isHeld).toBe(false);
      expect(owner.restarts).toBeLessThanOrEqual(allowanceOf(owner));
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
