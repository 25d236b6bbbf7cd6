import type { ControllerContext } from '../../../controller/controller.js';
import type { EventContent } from '../../../controller/events.js';
import { pods as podResource } from '../../../kube/resources.js';
import type { WaitingPod } from '../controller/backlog.js';
import { nodesOf } from '../pools/configured.js';
import type { PoolSettings, ScaleTargetSettings } from '../settings.js';
import { autoscalerProblemOf, type Autoscaler } from './autoscalers.js';
import type { Estimate, Supply } from './estimate.js';
import { blockEvent, scalingEvent } from './events.js';
import {
  atMaxNodes,
  FIRST_STATUS,
  nextStatus,
  replicasFor,
  type Observation,
  type Policy,
  type PoolStatus,
} from './pool-status.js';
import { ScaleTarget, type Reading } from './target.js';
import { shapeOf, UnhelpedPods } from './unhelped.js';

/** How long a pod gets no node from a pool whose replicas someone set back. */
const SET_BACK_MS = 3_600_000;

/** Scales one pool. `pool-status.ts` decides, and this writes and reports. A round is `observe`, then `act`. */
export class Scaler {
  readonly name: string;
  readonly target: ScaleTarget;
  status: PoolStatus = FIRST_STATUS;
  readonly #settings: PoolSettings;
  readonly #policy: Policy;
  readonly #context: ControllerContext;
  #reading: Reading = { problem: 'has not been read' };
  /** The pods that have been told that nodes are on their way, by uid. */
  #promised: ReadonlyMap<string, WaitingPod> = new Map();
  /** The shapes of the pods whose nodes someone cancelled, and until when they get no others. */
  readonly #setBack = new Map<string, number>();
  readonly #unhelped = new UnhelpedPods();

  constructor(settings: PoolSettings, target: ScaleTargetSettings, context: ControllerContext) {
    const { name, maxNodes = 0, joinTimeoutSeconds } = settings;
    this.name = name;
    this.target = new ScaleTarget(target, maxNodes, context);
    this.#settings = settings;
    this.#policy = { target: this.target.title, maxNodes, joinTimeoutSeconds };
    this.#context = context;
  }

  get supply(): Supply {
    const { replicas, upcoming } = this.status;
    return {
      upcoming,
      room: upcoming + Math.max(this.#policy.maxNodes - replicas, 0),
      declines: (pod) => this.#whyDeclined(pod) !== undefined,
    };
  }

  async read(autoscalers: readonly Autoscaler[]): Promise<Reading> {
    const reading = await this.target.read();
    const { scaleTarget } = this.#settings;
    return (scaleTarget && autoscalerProblemOf(scaleTarget, autoscalers)) ?? reading;
  }

  observe(
    reading: Reading,
    cluster: Omit<Observation, 'reading' | 'now'>,
    waiting: readonly WaitingPod[],
  ): void {
    const now = this.#context.clock.monotonic();
    const nodes = nodesOf(this.#settings, cluster.nodes);
    const last = this.status;
    this.#reading = reading;
    this.status = nextStatus(last, { ...cluster, nodes, reading, now }, this.#policy);
    this.#reportStatus(last);
    this.#unhelped.observe(waiting, { status: this.status, occupancy: cluster.occupancy, now });
    for (const [shape, until] of this.#setBack) if (now >= until) this.#setBack.delete(shape);
    // After a timeout, lowering is the remedy. Before one, raising again would start a fight.
    if (this.status.replicas < last.replicas && last.awaited > 0 && last.wait.overdue === 0) {
      for (const pod of this.#promised.values()) this.#setBack.set(shapeOf(pod), now + SET_BACK_MS);
      if (this.#promised.size > 0) this.#announce(this.#setBackEvent());
    }
  }

  async act({ nodes, pods, overflow, declined }: Estimate): Promise<void> {
    const scale = this.#reading;
    if ('problem' in scale) return;
    const replicas = replicasFor(nodes, this.status, this.#policy);
    const added = replicas - scale.replicas;
    const untold = pods.filter(({ identity }) => !this.#promised.has(identity.uid));
    if (added > 0) {
      if (!(await this.target.raise(scale, replicas))) return;
      const { awaited, upcoming } = this.status;
      this.status = {
        ...this.status,
        replicas,
        awaited: awaited + added,
        upcoming: upcoming + added,
      };
      const message = `Raised ${this.target.title} from ${scale.replicas} to ${replicas} replicas, for ${pods.length} pending pods of pool ${this.name}.`;
      const event = scalingEvent(this.name, 'NodesRequested', message);
      this.#announce(event);
      this.#tell(untold.length > 0 ? untold : pods, event);
    } else if (this.status.awaited > 0) {
      const message = `Pool ${this.name} is waiting for a node of ${this.target.title} that has room for the pod.`;
      this.#tell(untold, scalingEvent(this.name, 'NodesOnTheirWay', message));
    }
    this.#promised = new Map(
      this.status.awaited > 0 ? pods.map((pod) => [pod.identity.uid, pod]) : [],
    );
    this.#tell(overflow, this.#overflowEvent());
    for (const pod of declined) this.#reportDeclined(pod);
  }

  #whyDeclined(pod: WaitingPod): EventContent | undefined {
    if (this.#setBack.has(shapeOf(pod))) return this.#setBackEvent();
    const node = this.#unhelped.unusedNodeFor(pod, this.status);
    if (node === undefined) return undefined;
    const message = `Node ${node.name} of pool ${this.name} came while pods waited for it, and is not used for them, so the pool asks for no more for those pods. The scheduler's FailedScheduling Event says why.`;
    return scalingEvent(this.name, 'NodesDidNotHelp', message);
  }

  #setBackEvent(): EventContent {
    const message = `Something lowered the replicas of ${this.target.title} before its nodes joined, so pool ${this.name} asks for no more for those pods for an hour, or until Berth's leader changes. If a GitOps tool did, take replicas out of its manifest.`;
    return scalingEvent(this.name, 'ReplicasLowered', message);
  }

  #overflowEvent(): EventContent {
    if (this.status.replicas >= this.#policy.maxNodes)
      return blockEvent(this.name, atMaxNodes(this.#policy));
    return scalingEvent(
      this.name,
      'PoolAtLimit',
      `Pool ${this.name} would pass its limits with a node for this pod.`,
    );
  }

  #reportStatus(last: PoolStatus): void {
    const { health, log } = this.#context;
    const { block, problem, replicas, awaited, hasJoined } = this.status;
    const task = `pool ${this.name}`;
    if (problem === undefined) health.succeeded(task);
    else health.failed(task, `The pool ${problem}`);
    if (problem && problem !== last.problem)
      log.warn({ pool: this.name }, `Pool ${this.name} ${problem}.`);
    if (hasJoined && last.awaited > 0 && awaited === 0 && problem === undefined)
      this.#announce(
        scalingEvent(this.name, 'NodesJoined', `Pool ${this.name} has all its ${replicas} nodes.`),
      );
    // In every round, so that the Event lasts as long as it is true.
    if (block) this.#recordOnTarget(blockEvent(this.name, block));
  }

  #reportDeclined(pod: WaitingPod): void {
    const event = this.#whyDeclined(pod);
    if (event === undefined) return;
    this.#tell([pod], event);
    // Named after no pod, it is recorded once for all of them.
    this.#recordOnTarget(event);
  }

  #announce(event: EventContent): void {
    this.#context.log[event.type === 'Normal' ? 'info' : 'warn'](
      { pool: this.name },
      event.message,
    );
    this.#recordOnTarget(event);
  }

  /** A target can be in several states at once, so each has a topic of its own. */
  #recordOnTarget(event: EventContent): void {
    this.#context.events.record(this.target.resource, this.target.identity, {
      ...event,
      topic: event.message,
    });
  }

  #tell(pods: readonly WaitingPod[], event: EventContent): void {
    for (const { identity } of pods) this.#context.events.record(podResource, identity, event);
  }
}
