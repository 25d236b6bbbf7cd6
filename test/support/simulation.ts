/** Runs the real loop of `repair` over simulated owners, with a clock of its own, failed calls and kills. */
import { ApiError } from '../../src/cluster/api-errors.js';
import { runOwners } from '../../src/repair/run.js';
import { UnavailableError } from '../../src/runtime/errors.js';
import { SimulatedOwner } from './simulated-owner.js';

const TICK_MS = 250;
const FAILURES = [
  new UnavailableError('reset'),
  new ApiError(429, 'busy'),
  new ApiError(409, 'conflict'),
];

export class Simulation {
  now = 0;
  isSliceBroken = false;
  /** `given` or `withheld`. Undefined where the slice reports none. */
  addresses;
  /** Of every hundred calls. Half of the writes that fail have landed all the same. */
  failures = 0;
  /** `{tick, owner, by}`, or undefined. */
  scaling;
  /** Each is `{tick, pod}` for a pod of the first owner that fails, or `{tick}` for an apply of its manifest. */
  upsets = [];
  /** How many times `repair` has been started. */
  run = 0;
  #ticks = 0;

  constructor(shapes, seed = 1) {
    let state = seed;
    this.random = (below) => (state = (state * 48_271) % 2_147_483_647) % below;
    this.owners = shapes.map((shape, index) => new SimulatedOwner(shape, `app${index}`, this));
  }

  advance(milliseconds) {
    for (this.now += milliseconds; this.#ticks * TICK_MS < this.now; this.#ticks++) {
      const { tick, owner, by } = this.scaling ?? {};
      if (tick === this.#ticks) this.owners[owner]?.scale(by);
      for (const { pod } of this.upsets.filter((upset) => upset.tick === this.#ticks))
        if (pod === undefined) this.owners[0].reapply();
        else this.owners[0].failPod(pod);
      for (const each of this.owners) each.tick();
    }
  }

  /** Runs `repair`, which dies after `killAfter` writes. It resolves with each owner's status. */
  async repair({ killAfter = Infinity, concurrency = 1, timeoutMs = 30_000 } = {}) {
    this.run++;
    const killed = new AbortController();
    const mayFail = (owner) => {
      if (this.random(100) >= this.failures) return;
      owner.loseTurn();
      throw FAILURES[this.random(FAILURES.length)];
    };
    const clientFor = ({ owner: { name } }) => {
      const owner = this.owners.find((each) => each.name === name);
      return {
        observe: async () => {
          if (!killed.signal.aborted) owner.beginTurn();
          mayFail(owner);
          return owner.observe();
        },
        take: async (action, observed) => {
          mayFail(owner);
          owner.take(action, observed);
          if (--killAfter <= 0) killed.abort();
          if (this.random(100) < this.failures) throw FAILURES[0];
        },
      };
    };
    const clock = {
      now: () => this.now,
      monotonic: () => this.now,
      after: (delay, wake) => {
        this.advance(delay);
        void Promise.resolve().then(wake);
        return () => {};
      },
    };
    const observed = this.owners.map((owner) => owner.observe());
    const outcomes = await runOwners(observed, {
      configuration: 'installed',
      signal: killed.signal,
      report: () => {},
      ...{ clock, clientFor, concurrency, timeoutMs },
    });
    this.notes = observed.map((owner) => outcomes.get(owner)?.notes.join(' '));
    return observed.map((owner) => outcomes.get(owner)?.status ?? 'planned');
  }
}
