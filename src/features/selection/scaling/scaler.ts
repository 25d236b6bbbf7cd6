import { hasStatus } from '../../../cluster/api-errors.js';
import type { EventReason, EventType } from '../../../controller/event-reasons.js';
import type { NodeFacts } from '../../../cluster/nodes.js';
import type { ControllerContext } from '../../../controller/controller.js';
import { pods as podResource } from '../../../kube/resources.js';
import { messageOf } from '../../../runtime/errors.js';
import type { WaitingPod } from '../controller/backlog.js';
import { nodesOf } from '../pools/configured.js';
import type { Pool, ScalingBlock } from '../pools/pool.js';
import type { PoolSettings, ScaleTargetSettings } from '../settings.js';
import type { Estimate } from './estimate.js';
import { PodBackoff } from './pod-backoff.js';
import { PoolNodes } from './pool-nodes.js';
import { ScaleTarget, type Scale } from './target.js';

/** Every step is an Event on the scale target. Of a burst of pods, this many get it too. */
const MAX_POD_EVENTS = 20;
/** Longer than an API server takes to restart. */
const UNREADABLE_GRACE_MS = 120_000;
const REFUSAL_RETRY_MS = 120_000;

/**
 * Scales one pool. Each round calls `observe`, then `endScaleUp` once no pool expects nodes, then `scaleUp`.
 *
 * Nodes being provisioned = the target's replicas minus the pool's Nodes. Both are in the cluster, so
 * a new leader gets the same count, and asks for no node twice.
 */
export class Scaler {
  readonly name: string;
  /** Why the pool cannot grow. While it is set, the pool's pods go to the next pool. */
  block: ScalingBlock | undefined;
  readonly backoff = new PodBackoff();
  readonly #settings: PoolSettings;
  readonly #maxNodes: number;
  readonly #context: ControllerContext;
  readonly #target: ScaleTarget;
  readonly #nodes = new PoolNodes();
  /** Undefined if this round could not read it. */
  #scale: Scale | undefined;
  /** As last read or written, to notice that someone else has lowered it. */
  #lastReplicas = 0;
  /** When provisioning began, or a node last joined. The join timeout counts from here. */
  #provisioningSince: number | undefined;
  #unreadableSince: number | undefined;
  /** The API server's last refusal to scale. */
  #refusal: { readonly problem: string; readonly retryAt: number } | undefined;

  constructor(settings: PoolSettings, target: ScaleTargetSettings, context: ControllerContext) {
    this.name = settings.name;
    this.#settings = settings;
    this.#maxNodes = settings.maxNodes ?? 0;
    this.#context = context;
    this.#target = new ScaleTarget(target, context);
  }

  /** Replicas that are not usable Nodes yet. */
  get provisioning(): number {
    return Math.max((this.#scale?.replicas ?? 0) - this.#nodes.joined, 0);
  }

  /** Those, and the Nodes that joined too recently for the scheduler to have filled them. */
  get upcoming(): number {
    return Math.max((this.#scale?.replicas ?? 0) - this.#nodes.settled, 0);
  }

  /** The empty nodes that the pool can still offer, upcoming ones included. */
  get room(): number {
    return Math.max(this.#maxNodes, this.#scale?.replicas ?? 0) - this.#nodes.settled;
  }

  /** `newestPod` is a recent time by the API server's clock, so that Berth's own may be wrong. */
  async observe(pool: Pool, nodes: () => readonly NodeFacts[], newestPod: number): Promise<void> {
    const scale = await this.#target.read();
    const now = this.#context.clock.monotonic();
    const joinedBefore = this.#nodes.joined;
    const members = nodesOf(this.#settings, nodes());
    // With no pod waiting there is no such time, and no reason to wait for a Node that is not usable.
    const timeoutMs = this.#settings.joinTimeoutSeconds * 1000;
    this.#nodes.update(pool, members, now, newestPod > 0 ? newestPod - timeoutMs : Infinity);
    if ('problem' in scale) {
      this.#scale = undefined;
      this.#unreadableSince ??= now;
      // Moving the pods to another pool for one failed request would get them nodes twice.
      if (!scale.passing || now - this.#unreadableSince > UNREADABLE_GRACE_MS)
        this.#blockAsUnusable(scale.problem);
      return;
    }
    this.#scale = scale;
    this.#unreadableSince = undefined;
    this.#followProvisioning(scale, this.#nodes.joined > joinedBefore, now);
    this.#updateBlock(scale, members.length, now);
  }

  /** If no pod was scheduled, the pool's nodes are not as described, and more would only run up to `maxNodes`. */
  endScaleUp(waiting: readonly WaitingPod[]): void {
    const now = this.#context.clock.monotonic();
    this.backoff.expire(now);
    if (this.block?.state === 'inactive' || this.#scale === undefined) return;
    const unhelped = this.backoff.unhelped(waiting);
    if (!this.backoff.endScaleUp(unhelped.length > 0, now)) return;
    const message = `None of the ${unhelped.length} pods for which pool ${this.name} asked for nodes was scheduled, so it asks for no more for them within the hour. Check the pool's labels, taints and nodeSize against its Nodes.`;
    this.#report('Warning', 'NodesDidNotHelp', message, unhelped);
  }

  /** Raises the replicas by what the estimate needs beyond the upcoming nodes. */
  async scaleUp({ nodes, pods }: Estimate): Promise<void> {
    const scale = this.#scale;
    if (scale === undefined || this.block) return;
    const replicas = Math.min(scale.replicas + nodes - this.upcoming, this.#maxNodes);
    if (replicas <= scale.replicas) return;
    try {
      await this.#target.raise(scale, replicas);
    } catch (error) {
      return this.#handleFailedRaise(error);
    }
    this.#scale = { ...scale, replicas };
    this.#lastReplicas = replicas;
    this.#provisioningSince ??= this.#context.clock.monotonic();
    this.backoff.startScaleUp(pods);
    const message = `Raised ${this.#target.title} from ${scale.replicas} to ${replicas} replicas, for ${pods.length} pending pods of pool ${this.name}.`;
    this.#report('Normal', 'NodesRequested', message, pods);
  }

  #followProvisioning({ replicas }: Scale, nodeJoined: boolean, now: number): void {
    const [wasProvisioning, before] = [this.#provisioningSince !== undefined, this.#lastReplicas];
    this.#lastReplicas = replicas;
    if (this.provisioning === 0) this.#provisioningSince = undefined;
    else if (!wasProvisioning || nodeJoined) this.#provisioningSince = now;
    if (!wasProvisioning) return;
    if (replicas < before) {
      // After a timeout, lowering is the remedy. Before one, raising again would start a fight.
      if (!this.backoff.endScaleUp(this.block === undefined, now)) return;
      const message = `Something lowered ${this.#target.title} from ${before} to ${replicas} replicas before its nodes joined, so pool ${this.name} asks for no more for those pods within the hour. If a GitOps tool or a ClusterClass did, take replicas out of its manifest.`;
      this.#report('Warning', 'ReplicasLowered', message);
    } else if (this.provisioning === 0) {
      this.#report('Normal', 'NodesJoined', `Pool ${this.name} has all its ${replicas} nodes.`);
    }
  }

  #updateBlock({ replicas }: Scale, nodes: number, now: number): void {
    const { joinTimeoutSeconds } = this.#settings;
    if (this.#refusal && now < this.#refusal.retryAt) {
      this.#blockAsUnusable(this.#refusal.problem);
    } else if (nodes > replicas) {
      this.#blockAsUnusable(
        `has ${replicas} replicas, but ${nodes} Nodes have the pool's labels, so Berth cannot tell how many are on their way`,
      );
    } else if (now - (this.#provisioningSince ?? now) >= joinTimeoutSeconds * 1000) {
      const why = `has waited over ${joinTimeoutSeconds} s for ${this.provisioning} nodes of ${this.#target.title}`;
      this.#setBlock('NodesTimedOut', { state: 'inactive', why });
    } else if (replicas >= this.#maxNodes && this.upcoming === 0) {
      // Not while nodes are upcoming: the pods that they are for must keep this pool.
      const why = `is at its maxNodes of ${this.#maxNodes}`;
      this.#setBlock('PoolAtMaxNodes', { state: 'full', why });
    } else {
      this.block = undefined;
    }
  }

  #handleFailedRaise(error: unknown): void {
    const { clock, log, signal } = this.#context;
    signal.throwIfAborted();
    // The next round shows whether someone else wrote, or whether a write with no answer arrived.
    if (!hasStatus(error, 400, 403, 404, 405, 422))
      return log.warn({ pool: this.name, error: messageOf(error) }, 'cannot scale; retrying');
    const problem = `cannot be scaled: ${messageOf(error)}`;
    this.#refusal = { problem, retryAt: clock.monotonic() + REFUSAL_RETRY_MS };
    this.#blockAsUnusable(problem);
  }

  #blockAsUnusable(problem: string): void {
    const why = `cannot grow: ${this.#target.title} ${problem}`;
    this.#setBlock('ScaleTargetUnusable', { state: 'inactive', why });
  }

  /** Logs a change once, but records the Event in every round, so that it lasts as long as it is true. */
  #setBlock(reason: EventReason<'Warning'>, block: ScalingBlock): void {
    const { events, log } = this.#context;
    const message = `Pool ${this.name} ${block.why}. It gives way to the next pool.`;
    if (block.why !== this.block?.why) log.warn({ pool: this.name }, message);
    this.block = block;
    events.record(this.#target.resource, this.#target.identity, {
      type: 'Warning',
      reason,
      message,
    });
  }

  #report<Type extends EventType>(
    type: Type,
    reason: EventReason<Type>,
    message: string,
    pods: readonly WaitingPod[] = [],
  ): void {
    const { events, log } = this.#context;
    const event = { type, reason, message };
    log[type === 'Normal' ? 'info' : 'warn']({ pool: this.name }, message);
    events.record(this.#target.resource, this.#target.identity, event);
    for (const pod of pods.slice(0, MAX_POD_EVENTS))
      events.record(podResource, pod.identity, event);
  }
}
