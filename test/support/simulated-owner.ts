/**
 * A double for the controller-manager, the kubelet and the API server, for one owner. It is quick enough for
 * thousands of cases. `e2e/repair.test.ts` runs a sample of them against the real controllers too.
 */
import { applyEdits } from '../../src/admission/patch.js';
import { ApiError } from '../../src/cluster/api-errors.js';
import { disruptionBudgetOf } from '../../src/drift/budgets.js';
import { releaseOf } from '../../src/drift/hold.js';
import { runOwners } from '../../src/repair/run.js';
import { UnavailableError } from '../../src/runtime/errors.js';
import { merged, operatorOwned } from './objects.js';
import { limitsOf, workloadOf } from './repair-cases.js';

const TICK_MS = 250;
const ADDRESS_MS = { given: 1500, overdue: 8000 };
const finding = (fix) => ({
  feature: 'slice',
  reason: { code: 'slice-missing' },
  fix,
  audited: false,
});
const serves = (pod) => pod.ready && !pod.terminating;

export class SimulatedOwner {
  pods = [];
  /** What Berth did, or made the controller do, that it must never do. */
  violations = [];
  restarts = 0;
  holds = 0;
  /** How many pods it has had, not counting replacements. */
  places;
  isScaled = false;
  generation = 1;
  revision = 1;
  #made = 0;

  constructor(shape, name, world) {
    Object.assign(this, { shape, name, world, desired: shape.replicas, places: shape.replicas });
    this.limits = limitsOf(shape);
    this.isTemplateWrong = shape.template === 'wrong';
    const { kind, spec, apiVersion } = workloadOf(shape, 'shop', name);
    const metadata = shape.template === 'operator' ? operatorOwned.metadata : {};
    this.manifest = merged({ apiVersion, kind, spec }, { metadata });
    for (let slot = 0; slot < shape.replicas; slot++) {
      const isDead = slot === shape.deadNode;
      const ready = !isDead && !shape.unready.includes(slot);
      Object.assign(this.#create(slot), { isRight: false, isDead, ready });
    }
    this.readyAtFirst = this.readyCount;
    this.#publish();
    this.#countBudget();
  }

  get live() {
    return this.pods.filter(({ terminating }) => !terminating);
  }

  get readyCount() {
    return this.pods.filter(serves).length;
  }

  get isHeld() {
    const { metadata, spec } = this.manifest;
    return (
      Object.keys(metadata.labels ?? {}).length > 0 ||
      spec.minReadySeconds > 0 ||
      this.#partition !== this.shape.partition
    );
  }

  get #partition() {
    return this.manifest.spec.updateStrategy?.rollingUpdate.partition ?? 0;
  }

  get isMended() {
    const { live, desired } = this;
    return (
      !this.isTemplateWrong &&
      !this.isHeld &&
      live.length === desired &&
      live.every((pod) => pod.isRight && pod.ready)
    );
  }

  scale(by) {
    if (['DaemonSet', 'Custom'].includes(this.shape.kind) || this.shape.exclusive) return;
    this.desired = Math.max(this.desired + by, 1);
    this.places += Math.max(by, 0);
    this.generation++;
    this.limits = limitsOf(this.shape, this.desired);
    this.isScaled = true;
  }

  tick() {
    // A budget's status trails its pods.
    this.#countBudget();
    for (const pod of this.pods.filter(({ isDead }) => !isDead)) {
      const isBlocked = this.shape.exclusive && this.#hasRival(pod);
      if (
        pod.isRight &&
        !isBlocked &&
        --pod.ticksToStart <= 0 &&
        !pod.ready &&
        !this.world.isSliceBroken
      )
        pod.ready = true;
      if (pod.terminating && --pod.ticksToStop <= 0) this.pods.splice(this.pods.indexOf(pod), 1);
    }
    const { kind, recreate } = this.shape;
    if (kind === 'StatefulSet') this.#syncStatefulSet();
    else if (kind === 'DaemonSet') this.#syncDaemonSet();
    else if (recreate) this.#syncRecreate();
    else this.#syncReplicas();
    this.#publish();
  }

  #hasRival(pod) {
    const isElsewhere = (other) => this.shape.kind === 'DaemonSet' && other.slot !== pod.slot;
    return this.pods.some((other) => other.id < pod.id && !other.isDead && !isElsewhere(other));
  }

  #create(slot, revision = this.revision) {
    const { random, now } = this.world;
    const pod = {
      id: this.#made++,
      slot,
      revision,
      since: now,
      isRight: true,
      isDead: this.shape.kind === 'DaemonSet' && slot === this.shape.deadNode,
      ticksToStart: 1 + random(4),
      ticksToStop: 1 + random(3),
    };
    this.pods.push(pod);
    return pod;
  }

  #restart(pod, how) {
    const wasServing = serves(pod);
    pod.terminating = true;
    this.restarts++;
    const { floor, unavailable } = this.limits;
    // A surge takes nothing away, even from an owner that is below its floor already.
    const most = Math.min(
      this.desired,
      unavailable === 0 && how === 'rollout' ? this.readyAtFirst : Infinity,
    );
    // Once a rollout has begun, nothing can hold it to a budget at another size.
    const isResized = this.isScaled && how === 'rollout';
    const byStrategy = this.shape.parallel ? 0 : this.desired - unavailable;
    const least = Math.min(isResized ? byStrategy : floor, most);
    if (wasServing && this.readyCount < least)
      this.violations.push(`${how} left ${this.readyCount} ready, below ${least}`);
  }

  #isOld = ({ revision }) => revision !== this.revision;

  #syncReplicas() {
    const { surge, unavailable } = this.limits;
    const fresh = this.live.filter((pod) => !this.#isOld(pod));
    const old = this.live.filter(this.#isOld);
    const byReadiness = (pods) => pods.toSorted((a, b) => serves(a) - serves(b));
    for (const pod of byReadiness(fresh).slice(0, Math.max(fresh.length - this.desired, 0)))
      pod.terminating = true;
    const room = Math.min(this.desired + surge - this.live.length, this.desired - fresh.length);
    for (let count = 0; count < room; count++) this.#create();
    // Only the new ReplicaSet takes on a change of `minReadySeconds`.
    const isAvailable = (pod) =>
      serves(pod) && (this.#isOld(pod) || !this.manifest.spec.minReadySeconds);
    const starting = this.live.filter((pod) => !this.#isOld(pod) && !isAvailable(pod)).length;
    const surplus = this.live.length - (this.desired - unavailable) - starting;
    for (const pod of byReadiness(old).slice(0, Math.max(surplus, 0)))
      if (!serves(pod) || this.pods.filter(isAvailable).length > this.desired - unavailable)
        this.#restart(pod, 'rollout');
  }

  #syncRecreate() {
    for (const pod of this.live.filter(this.#isOld)) this.#restart(pod, 'rollout');
    if (!this.pods.some(this.#isOld)) this.#syncReplicas();
  }

  #syncStatefulSet() {
    const [{ parallel }, partition] = [this.shape, this.#partition];
    const at = (slot) => this.pods.find((pod) => pod.slot === slot);
    for (let slot = 0; slot < this.desired; slot++) {
      const pod = at(slot) ?? this.#create(slot, slot < partition ? 1 : this.revision);
      if (!parallel && !serves(pod)) return;
    }
    for (const pod of this.live.filter(({ slot }) => slot >= this.desired)) pod.terminating = true;
    for (let slot = this.desired - 1; slot >= partition; slot--) {
      if (this.#isOld(at(slot)) && !at(slot).terminating) return this.#restart(at(slot), 'rollout');
      if (!serves(at(slot))) return;
    }
  }

  #syncDaemonSet() {
    const { surge, unavailable } = this.limits;
    const nodes = Array.from({ length: this.desired }, (_, slot) => {
      const here = this.live.filter((pod) => pod.slot === slot);
      if (!this.pods.some((pod) => pod.slot === slot)) here.push(this.#create(slot));
      return { slot, old: here.find(this.#isOld), fresh: here.find((pod) => !this.#isOld(pod)) };
    });
    if (surge === 0) {
      let room = unavailable - nodes.filter(({ old, fresh }) => !(old ?? fresh)?.ready).length;
      for (const { old } of nodes)
        if (old && (!old.ready || room-- > 0)) this.#restart(old, 'rollout');
      return;
    }
    const isSurging = ({ old, fresh }) => old && (fresh ? !fresh.ready : !old.ready);
    let room = surge - nodes.filter(isSurging).length;
    for (const { slot, old, fresh } of nodes.filter((node) => node.old)) {
      if (fresh && (fresh.ready || !old.ready)) this.#restart(old, 'rollout');
      else if (!fresh && (!old.ready || room-- > 0)) this.#create(slot);
    }
  }

  #publish() {
    const { live, readyCount } = this;
    const updated = live.filter((pod) => !this.#isOld(pod)).length;
    const isBehind = (pod) => live.some((other) => other.slot === pod.slot && this.#isOld(other));
    this.status = {
      observedGeneration: this.generation,
      replicas: live.length,
      updatedReplicas: updated,
      availableReplicas: readyCount,
      updateRevision: String(this.revision),
      desiredNumberScheduled: this.desired,
      numberAvailable: readyCount,
      updatedNumberScheduled: live.filter((pod) => !isBehind(pod)).length,
    };
  }

  #countBudget() {
    const { budget } = this.shape;
    this.budget = budget && {
      expectedPods: budget.minAvailable ? this.pods.length : this.desired,
      currentHealthy: this.readyCount,
      desiredHealthy: this.limits.budgetFloor,
    };
  }

  /** What `Observer` would give. */
  observe() {
    const { shape, name, status, generation, manifest } = this;
    const isCustom = shape.kind === 'Custom';
    const annotations = { 'deprecated.daemonset.template.generation': String(this.revision) };
    const workload = {
      ...manifest,
      metadata: { ...manifest.metadata, generation, annotations },
      spec: { ...manifest.spec, replicas: this.desired },
      status,
    };
    const template = {
      name,
      labels: {},
      patch: [],
      findings: this.isTemplateWrong ? [finding('reinject')] : [],
    };
    const budget = {
      metadata: { name },
      spec: { ...shape.budget, selector: {} },
      status: this.budget,
    };
    const isSurgeOnly = this.limits.unavailable === 0;
    return {
      namespace: 'shop',
      owner: { apiVersion: manifest.apiVersion, kind: shape.kind, name },
      ...(!isCustom && { workload, template }),
      pods: this.pods.map((pod) => ({
        name: `${name}-${shape.kind === 'StatefulSet' ? pod.slot : pod.id}`,
        uid: String(pod.id),
        labels: {
          'controller-revision-hash': String(pod.revision),
          'pod-template-generation': String(pod.revision),
        },
        node: pod.isDead ? 'dead' : `node-${pod.slot}`,
        ready: pod.ready === true,
        since: pod.since,
        terminating: pod.terminating === true,
        slice: this.#sliceStateOf(pod),
        findings: pod.isRight || pod.terminating ? [] : [finding('recreate')],
      })),
      budgets: this.budget ? [disruptionBudgetOf(budget)] : [],
      downNodes: ['dead'],
      awaitsFirstAddress: this.world.addresses !== undefined,
      surgeObstacle: shape.exclusive && isSurgeOnly ? 'only one pod can hold it' : undefined,
    };
  }

  #sliceStateOf({ isRight, since }) {
    const { addresses, now } = this.world;
    if (addresses === undefined || !isRight) return undefined;
    if (addresses === 'given' && now - since > ADDRESS_MS.given) return { state: 'joined' };
    return { state: now - since > ADDRESS_MS.overdue ? 'no-address' : 'joining' };
  }

  /** No budget guards an eviction here, so that it is Berth's own care that is tested. */
  take(action, observed) {
    if (action.type === 'evict') {
      const pod = this.live.find(({ id }) => String(id) === action.pod.uid);
      return pod && this.#restart(pod, 'eviction');
    }
    if (observed.workload.metadata.generation !== this.generation)
      throw new ApiError(422, 'changed');
    if (this.shape.template === 'operator') this.violations.push("rolled an operator's workload");
    const edits = [...releaseOf(this.manifest), ...(action.hold ?? [])];
    this.manifest = applyEdits(this.manifest, edits).object;
    this.holds += action.hold?.length > 0 ? 1 : 0;
    this.generation++;
    if (action.type === 'release') return;
    this.revision++;
    this.isTemplateWrong = false;
  }
}

export class Simulation {
  now = 0;
  isSliceBroken = false;
  /** `given` or `withheld`. Undefined where the slice reports none. */
  addresses;
  /** Of every hundred calls. Half of the writes that fail have landed all the same. */
  failures = 0;
  /** `{tick, owner, by}`, or undefined. */
  scaling;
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
      for (const each of this.owners) each.tick();
    }
  }

  /** Runs `repair`, which dies after `killAfter` writes. It resolves with each owner's status. */
  async repair({ killAfter = Infinity, concurrency = 1, timeoutMs = 30_000 } = {}) {
    const killed = new AbortController();
    const mayFail = () => {
      if (this.random(100) >= this.failures) return;
      throw [
        new UnavailableError('reset'),
        new ApiError(429, 'busy'),
        new ApiError(409, 'conflict'),
      ][this.random(3)];
    };
    const clientFor = ({ owner: { name } }) => {
      const owner = this.owners.find((each) => each.name === name);
      return {
        observe: async () => (mayFail(), owner.observe()),
        take: async (action, observed) => {
          mayFail();
          owner.take(action, observed);
          if (--killAfter <= 0) killed.abort();
          if (this.random(100) < this.failures) throw new UnavailableError('the answer was lost');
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
