/**
 * A double for the controller-manager, the kubelet and the API server, for one owner. It is quick enough for
 * thousands of cases. `e2e/repair.test.ts` runs a sample of them against the real controllers too.
 */
import { applyEdits } from '../../src/admission/patch.js';
import { ApiError } from '../../src/cluster/api-errors.js';
import { disruptionBudgetOf } from '../../src/drift/budgets.js';
import { withoutHold } from '../../src/drift/hold.js';
import { editsOf } from '../../src/repair/step.js';
import { merged, operatorOwned } from './objects.js';
import { limitsOf, workloadOf } from './repair-cases.js';

const ADDRESS_MS = { given: 1500, overdue: 8000 };
const finding = (fix) => ({
  feature: 'slice',
  reason: { code: 'slice-missing' },
  fix,
  audited: false,
});
const serves = (pod) => pod.ready && !pod.terminating;
const byReadiness = (pods) => pods.toSorted((a, b) => !!serves(a) - !!serves(b));

export class SimulatedOwner {
  pods = [];
  /** What Berth did, or made the controller do, that it must never do. */
  violations = [];
  restarts = 0;
  holds = 0;
  isScaled = false;
  isChangedSinceLastLook = false;
  generation = 1;
  revision = 1;
  #made = 0;
  #strategy;
  /** The slots whose pod Berth has restarted, and that have no new one yet. Replicas have no slot. */
  #vacated = [];
  /** The numbers of the runs that last evicted a pod, and that last changed the template. */
  #runs = {};
  /** It was scaled while a rollout was under way, and no run has had a turn since. */
  #isScalingUnseen = false;
  /** A pod has failed or a hold was lifted, and no run has had a turn since. */
  #isUpsetUnseen = false;
  #wasUpset = false;
  #isTurnUnderWay = false;
  /** After a few ticks in which nothing has happened, nothing will until it is changed from outside. */
  #quietTicks = 0;
  #quietView;

  constructor(shape, name, world) {
    Object.assign(this, { shape, name, world, desired: shape.replicas });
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
    this.#strategy = JSON.stringify(spec.updateStrategy);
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
    const { spec } = this.manifest;
    return (
      spec.minReadySeconds > 0 ||
      spec.paused === true ||
      JSON.stringify(spec.updateStrategy) !== this.#strategy
    );
  }

  get #isOnDelete() {
    return this.manifest.spec.updateStrategy.type === 'OnDelete';
  }

  get isMended() {
    const { live, desired } = this;
    return (
      !this.isTemplateWrong &&
      !this.isHeld &&
      Object.keys(this.manifest.metadata.labels ?? {}).length === 0 &&
      live.length === desired &&
      live.every((pod) => pod.isRight && pod.ready)
    );
  }

  /** A DaemonSet is scaled by adding and removing nodes. */
  scale(by) {
    const { kind, exclusive, deadNode } = this.shape;
    if (kind === 'Custom' || exclusive || (kind === 'DaemonSet' && deadNode !== undefined)) return;
    const allowed = this.desired + this.limits.surge;
    this.desired = Math.max(this.desired + by, 1);
    this.manifest = merged(this.manifest, { spec: { replicas: this.desired } });
    this.generation++;
    this.limits = limitsOf(this.shape, this.desired);
    this.isScaled = this.isChangedSinceLastLook = true;
    this.#isScalingUnseen = this.revision > 1;
    this.#isTurnUnderWay = false;
    this.#quietTicks = 0;
    if (kind === 'DaemonSet') this.pods = this.pods.filter(({ slot }) => slot < this.desired);
    if (kind === 'StatefulSet' || kind === 'DaemonSet')
      this.#vacated = this.#vacated.filter((slot) => slot < this.desired);
    else this.#scaleReplicaSets(allowed);
  }

  /** A pod that is off the slice stays unready until it is replaced. One that is on it recovers. */
  failPod(index) {
    const pods = this.live.filter(serves);
    if (pods.length === 0) return;
    Object.assign(pods[index % pods.length], { ready: false, ticksToStart: 12 });
    this.#upset();
  }

  /** The user applies the unchanged manifest, which sets a hold's fields back and leaves Berth's label. */
  reapply() {
    if (!this.isHeld) return;
    this.manifest = { ...this.manifest, spec: withoutHold(this.manifest).spec };
    this.generation++;
    this.#upset();
  }

  #upset() {
    this.#isUpsetUnseen = this.#wasUpset = this.isChangedSinceLastLook = true;
    this.#isTurnUnderWay = false;
    this.#quietTicks = 0;
  }

  removeBudget() {
    this.shape = { ...this.shape, budget: undefined };
    this.limits = limitsOf(this.shape, this.desired);
    this.#quietTicks = 0;
    this.#countBudget();
  }

  /** A Deployment shares a new size among its ReplicaSets in proportion. What that removes is not Berth's doing. */
  #scaleReplicaSets(allowedBefore) {
    const revisions = [...new Set(this.live.map(({ revision }) => revision))];
    const sets = revisions
      .map((revision) => this.live.filter((pod) => pod.revision === revision))
      .sort((a, b) => b.length - a.length);
    const allowed = this.desired + (sets.length > 1 ? this.limits.surge : 0);
    const sizes = sets.map(({ length }) => Math.round((length * allowed) / allowedBefore));
    sizes[0] += allowed - sizes.reduce((sum, size) => sum + size, 0);
    sets.forEach((pods, index) => {
      const [{ revision }] = pods;
      this.#remove(pods, pods.length - sizes[index]);
      for (let count = pods.length; count < sizes[index]; count++)
        this.#create(undefined, revision);
    });
    this.#vacated = [];
  }

  /** A ReplicaSet removes a pod that has no node first, and then one that is not ready. Here all have a node. */
  #remove(pods, count) {
    for (const pod of byReadiness(pods).slice(0, Math.max(count, 0))) pod.terminating = true;
  }

  tick() {
    if (this.#quietTicks > 2) return;
    this.#quietView = undefined;
    const before = this.#made + this.restarts;
    const wasBusy = this.pods.some(
      (pod) => !pod.isDead && (pod.terminating || (pod.isRight && pod.ticksToStart > 0)),
    );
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
    else if (this.manifest.spec.paused) this.#syncPaused();
    else if (recreate) this.#syncRecreate();
    else this.#syncReplicas();
    this.#publish();
    const isBusy = wasBusy || this.#made + this.restarts > before;
    this.#quietTicks = isBusy ? 0 : this.#quietTicks + 1;
  }

  #hasRival(pod) {
    const isElsewhere = (other) => this.shape.kind === 'DaemonSet' && other.slot !== pod.slot;
    return this.pods.some((other) => other.id < pod.id && !other.isDead && !isElsewhere(other));
  }

  #create(slot, revision = this.revision) {
    const { random, now } = this.world;
    const vacancy = this.#vacated.indexOf(slot);
    if (vacancy >= 0) this.#vacated.splice(vacancy, 1);
    const pod = {
      // Once a hold is lifted, a controller may remake a pod from the old template before any run can look.
      isReplacement: (vacancy >= 0 && !this.#isUpsetUnseen) || revision > 1,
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

  /** Every pod that Berth evicts, or that a rollout takes down, goes through here. */
  #restart(pod, how, limits = this.limits) {
    const wasServing = serves(pod);
    const { kind } = this.shape;
    pod.terminating = true;
    this.restarts++;
    if (kind === 'StatefulSet' || kind === 'DaemonSet') this.#vacated.push(pod.slot);
    else if (how === 'eviction') this.#vacated.push(undefined);

    // Scaling can leave no room for an eviction halfway. A later run cannot tell the pods that an earlier one
    // replaced from those that were always right, and only a surge can mend the rest.
    const isLaterSurge =
      how === 'rollout' &&
      this.isScaled &&
      this.shape.template !== 'wrong' &&
      this.#runs.evict < this.#runs.roll;
    if (pod.isReplacement && !isLaterSurge)
      this.violations.push(`${how} restarted a pod a second time`);

    const { floor, unavailable } = limits;
    // A DaemonSet cannot have served on a node that is down, or that has only just been added.
    const isServed = (slot) =>
      slot < this.shape.replicas
        ? slot !== this.shape.deadNode
        : this.pods.some((each) => each.slot === slot && each.ready);
    const most =
      kind === 'DaemonSet' ? [...Array(this.desired).keys()].filter(isServed).length : this.desired;
    const least = Math.min(floor, most);
    if (!wasServing || this.readyCount >= least) return;
    // A surge hands a node over to a pod that is ready, whatever has failed on other nodes.
    const isHandover =
      kind === 'DaemonSet' && this.pods.some((each) => each.slot === pod.slot && serves(each));
    if (how === 'rollout' && (this.#isUpsetUnseen || (this.#wasUpset && isHandover))) return;
    // A controller acts on a new size at once and asks no budget. It still keeps to its strategy.
    const isUnseen = how === 'rollout' && this.#isScalingUnseen;
    if (!isUnseen || this.readyCount < this.desired - unavailable)
      this.violations.push(`${how} left ${this.readyCount} ready, below ${least}`);
  }

  #isOld = ({ revision }) => revision !== this.revision;

  #syncReplicas() {
    const { surge, unavailable } = this.limits;
    const fresh = this.live.filter((pod) => !this.#isOld(pod));
    const old = this.live.filter(this.#isOld);
    this.#remove(fresh, fresh.length - this.desired);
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

  /** It goes on scaling, and ends the old pods only once the new ones are all there. */
  #syncPaused() {
    const fresh = this.live.filter((pod) => !this.#isOld(pod));
    if (fresh.length === this.desired && fresh.every(serves))
      for (const pod of this.live.filter(this.#isOld)) this.#restart(pod, 'rollout');
    else this.#scaleReplicaSets(this.live.length);
  }

  #syncRecreate() {
    for (const pod of this.live.filter(this.#isOld)) this.#restart(pod, 'rollout');
    if (!this.pods.some(this.#isOld)) this.#syncReplicas();
  }

  #syncStatefulSet() {
    const { parallel } = this.shape;
    const { rollingUpdate } = this.manifest.spec.updateStrategy;
    const partition = rollingUpdate?.partition ?? 0;
    // A new pod below this ordinal is made from the old revision.
    const firstNew =
      rollingUpdate || this.#isOnDelete ? partition : this.live.filter(this.#isOld).length;
    const at = (slot) => this.pods.find((pod) => pod.slot === slot);
    for (let slot = 0; slot < this.desired; slot++) {
      const pod = at(slot) ?? this.#create(slot, slot < firstNew ? 1 : this.revision);
      if (!parallel && !serves(pod)) return;
    }
    for (const pod of this.live.filter(({ slot }) => slot >= this.desired)) pod.terminating = true;
    if (this.#isOnDelete) return;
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
    if (this.#isOnDelete) return;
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

  /** A turn is a look and the step that follows it, with no failed call. It has ended when the next look begins. */
  beginTurn() {
    if (this.#isTurnUnderWay) this.#isScalingUnseen = this.#isUpsetUnseen = false;
    this.#isTurnUnderWay = true;
  }

  loseTurn() {
    this.#isTurnUnderWay = false;
  }

  /** What `Observer` would give. */
  observe() {
    this.isChangedSinceLastLook = false;
    // Only an address changes with time alone.
    if (this.#quietTicks > 2 && !this.world.addresses) return (this.#quietView ??= this.#view());
    this.#quietView = undefined;
    return this.#view();
  }

  #view() {
    const { shape, name, status, generation, manifest } = this;
    const isCustom = shape.kind === 'Custom';
    const annotations = { 'deprecated.daemonset.template.generation': String(this.revision) };
    const workload = {
      kind: manifest.kind,
      metadata: { generation, annotations, ...manifest.metadata },
      spec: manifest.spec,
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
      spec: { selector: {}, ...shape.budget },
      status: this.budget,
    };
    const isSurgeOnly = this.limits.unavailable === 0;
    return {
      namespace: 'shop',
      owner: { apiVersion: manifest.apiVersion, kind: shape.kind, name },
      workload: isCustom ? undefined : workload,
      template: isCustom ? undefined : template,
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
    this.#quietTicks = 0;
    this.#isUpsetUnseen = false;
    if (action.type === 'evict') {
      this.#runs.evict = this.world.run;
      const pod = this.live.find(({ id }) => String(id) === action.pod.uid);
      // An eviction has no precondition on its owner's size, so one that crosses a scale-up is held to the old floor.
      const size = Math.min(observed.workload?.spec.replicas ?? Infinity, this.desired);
      return pod && this.#restart(pod, 'eviction', limitsOf(this.shape, size));
    }
    if (observed.workload.metadata.generation !== this.generation)
      throw new ApiError(422, 'changed');
    if (this.shape.template === 'operator') this.violations.push("rolled an operator's workload");
    const edits = editsOf(action, this.manifest);
    this.manifest = applyEdits(this.manifest, edits).object;
    this.holds += action.hold?.length > 0 ? 1 : 0;
    this.generation++;
    this.#isScalingUnseen = false;
    if (action.type !== 'roll') return;
    this.#runs.roll = this.world.run;
    this.revision++;
    this.isTemplateWrong = false;
  }
}
