import { FakeClock } from '../../../support/fake-clock.js';
import { merged } from '../../../support/objects.js';
import { SelectionRig } from '../../../support/selection-controller.js';
import { UNSCHEDULABLE } from '../../../support/selection-objects.js';
import {
  canHold,
  Dice,
  guardedZonesOf,
  JOIN_TIMEOUT_SECONDS,
  nodeObject,
  podObject,
  residentObject,
  scenario,
  settingsOf,
  somePod,
  targetMetadataOf,
} from '../../../support/selection-scenario.js';

const FIRST_SEED = Number(process.env.SEED ?? 1);
const RUNS = Number(process.env.SCALING_RUNS ?? 20);
const TICK_SECONDS = 10;
const STORMY_TICKS = 30;
/** A batch, and the time that the scheduler gets to fill the Nodes, with some to spare. */
const MAX_IGNORED_TICKS = 4;
/** Room for a timeout and the longest backoff that the storm can have led to. */
const MAX_CALM_TICKS = 200;

/**
 * The real controller, between doubles of a cloud and a scheduler. While it storms, nodes join late or
 * never, drain, die and are replaced, pods come and go, and the leader changes.
 */
class Simulation {
  readonly faults: string[] = [];
  readonly happened = new Set<string>();
  readonly #clock = new FakeClock();
  readonly #objects = new Map();
  #machines = [];
  #pods = [];
  #ignoredTicks = new Map();
  #serial = 0;
  #isStormy = true;

  constructor(seed: number) {
    this.dice = new Dice(seed);
    const { pools, pods } = scenario('sim', this.dice);
    this.pools = pools;
    this.guarded = guardedZonesOf(pools);
    this.#elect();
    for (const pool of pools.filter(({ first }) => first)) {
      const machine = { name: `${pool.name}-first`, pool, isFirst: true, bornAt: 0, free: 0 };
      this.#machines.push(machine);
      this.rig.replicas.set(pool.name, 1);
      this.#setState(machine, pool.first);
      if (pool.first === 'serving') this.#put(residentObject(pool, machine.name));
    }
    for (const each of pods) this.#addPod(each);
  }

  async run() {
    for (let tick = 0; tick < STORMY_TICKS; tick++) {
      await this.#tick();
      await this.#storm();
    }
    this.#isStormy = false;
    for (let tick = 0; tick < MAX_CALM_TICKS && this.#stranded().length > 0; tick++)
      await this.#tick();
    for (const { name } of this.#stranded()) this.faults.push(`${name} never got a node`);
    await this.rig.stop();
  }

  get #now() {
    return this.#clock.monotonic() / 1000;
  }

  #waitingFor(pool) {
    return this.#pods.filter((each) => !each.machine && canHold(pool, each, this.guarded));
  }

  #stranded() {
    return this.pools
      .filter(
        ({ name, isForeign, maxNodes }) =>
          !isForeign && (this.rig.replicas.get(name) ?? 0) < maxNodes,
      )
      .flatMap((pool) => this.#waitingFor(pool));
  }

  /** Judges a purchase at the moment that it is made, and starts the machines. */
  #buy(name: string, replicas: number) {
    const pool = this.pools.find((each) => each.name === name);
    const own = this.#machines.filter((each) => each.pool === pool);
    const coming = own.filter(({ readyAt }) => readyAt > this.#now && readyAt < Infinity).length;
    const [bought, wanted] = [replicas - own.length, this.#waitingFor(pool).length];
    if (pool.isForeign || replicas > pool.maxNodes || bought < 1 || bought + coming > wanted)
      this.faults.push(
        `at ${this.#now} s, ${name} bought ${bought} with ${coming} coming, for ${wanted} pods`,
      );
    this.happened.add('a purchase');
    for (let count = 0; count < bought; count++) this.#boot(pool);
  }

  #boot(pool) {
    const late = JOIN_TIMEOUT_SECONDS + 60;
    const [fate, toRegister, toReady] = this.dice.pick([
      ...Array(5).fill(['a node on time', 10, 40]),
      ...(this.#isStormy
        ? [
            ['a late node', late, late + 20],
            ['a node that never registers', Infinity, Infinity],
            ['a node that is never Ready', 10, Infinity],
          ]
        : []),
    ]);
    this.happened.add(fate);
    const [registersAt, readyAt] = [this.#now + toRegister, this.#now + toReady];
    this.#machines.push({
      name: `node-${this.#serial++}`,
      pool,
      registersAt,
      readyAt,
      free: pool.cpu,
    });
  }

  async #tick() {
    await this.#clock.advance(TICK_SECONDS * 1000);
    for (const machine of this.#machines) {
      if (!machine.state && this.#now >= machine.registersAt) this.#setState(machine, 'booting');
      if (machine.state === 'booting' && this.#now >= machine.readyAt)
        this.#setState(machine, 'serving');
    }
    for (const each of this.#pods.filter(({ machine }) => !machine)) this.#schedule(each);
    this.#checkPromptness();
  }

  /** A pod may wait long only for a machine that was bought and has not come. */
  #checkPromptness() {
    const unjoined = this.#machines.filter(({ state = 'booting' }) => state === 'booting');
    const ignored = this.#stranded().filter(
      (each) => !unjoined.some(({ pool }) => canHold(pool, each, this.guarded)),
    );
    this.#ignoredTicks = new Map(
      ignored.map((each) => [each, (this.#ignoredTicks.get(each) ?? 0) + 1]),
    );
    for (const [{ name }, ticks] of this.#ignoredTicks)
      if (ticks === MAX_IGNORED_TICKS + 1)
        this.faults.push(`at ${this.#now} s, nothing is coming for ${name}`);
  }

  async #storm() {
    const { dice } = this;
    if (dice.percent(35)) this.#addPod(somePod(`pod-${this.#serial++}`, 'sim', dice));
    if (dice.percent(15) && this.#pods.length > 0) this.#removePod(dice.pick(this.#pods));
    const machine = dice.pick(this.#machines.filter(({ isFirst }) => !isFirst));
    if (machine?.state === 'serving' && dice.percent(20))
      this.#fail(machine, dice.pick(['drained', 'dead']));
    else if (machine?.state === 'dead' && dice.percent(40)) this.#replace(machine);
    if (dice.percent(10)) {
      this.happened.add('a new leader');
      await this.rig.stop();
      this.#elect();
    }
  }

  #elect() {
    const rig = new SelectionRig(this.#clock, this.pools.map(settingsOf));
    for (const [name, replicas] of this.rig?.replicas ?? []) rig.replicas.set(name, replicas);
    for (const pool of this.pools) rig.targets.set(pool.name, { metadata: targetMetadataOf(pool) });
    rig.beforeScale = (name, replicas, dryRun) => dryRun || this.#buy(name, replicas);
    rig.put(...this.#objects.values());
    this.rig = rig;
    this.#ignoredTicks.clear();
  }

  #fail(machine, state) {
    this.happened.add(`a ${state} node`);
    this.#setState(machine, state);
    for (const each of this.#pods.filter((other) => other.machine === machine)) {
      this.#removePod(each);
      this.#addPod({ ...each, name: `pod-${this.#serial++}`, machine: undefined });
    }
  }

  #replace(machine) {
    this.happened.add('a replaced node');
    this.#machines = this.#machines.filter((other) => other !== machine);
    this.#remove(machine.name);
    this.#boot(machine.pool);
  }

  #setState(machine, state) {
    machine.state = state;
    this.#put(nodeObject(machine.name, machine.pool, state));
  }

  #addPod(each) {
    this.#pods.push(each);
    const metadata = each.isDeleted ? { deletionTimestamp: this.#timestamp() } : {};
    if (!this.#schedule(each))
      this.#put(merged(podObject(each), { metadata, status: UNSCHEDULABLE }));
  }

  #removePod(each) {
    this.#pods = this.#pods.filter((other) => other !== each);
    if (each.machine) each.machine.free += each.cpu;
    this.#remove(each.name);
  }

  #schedule(each) {
    each.machine = this.#machines.find(
      ({ state, free, pool }) =>
        state === 'serving' && free >= each.cpu && canHold(pool, each, this.guarded),
    );
    if (!each.machine) return false;
    each.machine.free -= each.cpu;
    this.#put(merged(podObject(each), { spec: { nodeName: each.machine.name } }));
    return true;
  }

  #put(object) {
    const { name } = object.metadata;
    const { creationTimestamp = this.#timestamp() } = this.#objects.get(name)?.metadata ?? {};
    this.#objects.set(name, merged(object, { metadata: { uid: name, creationTimestamp } }));
    this.rig.put(this.#objects.get(name));
  }

  #remove(name: string) {
    this.rig.remove(this.#objects.get(name));
    this.#objects.delete(name);
  }

  /** The API server's clock is years from Berth's. */
  #timestamp() {
    return new Date(Date.UTC(2025, 0, 1) + this.#now * 1000).toISOString();
  }
}

test('every pod that a pool can hold gets a node, and no node is bought that no waiting pod could use', async () => {
  const [faults, happened] = [[], new Set()];
  for (let seed = FIRST_SEED; seed < FIRST_SEED + RUNS; seed++) {
    const simulation = new Simulation(seed);
    await simulation.run();
    faults.push(...simulation.faults.map((fault) => `seed ${seed}: ${fault}`));
    for (const what of simulation.happened) happened.add(what);
  }
  expect(faults).toEqual([]);
  expect([...happened].sort()).toEqual([
    'a dead node',
    'a drained node',
    'a late node',
    'a new leader',
    'a node on time',
    'a node that is never Ready',
    'a node that never registers',
    'a purchase',
    'a replaced node',
  ]);
}, 500_000);
