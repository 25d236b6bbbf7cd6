import type { NodeFacts } from '../../../cluster/nodes.js';
import { hasStatus } from '../../../cluster/api-errors.js';
import type { ControllerContext } from '../../../controller/controller.js';
import type { Notice } from '../../../controller/events.js';
import { pods } from '../../../kube/resources.js';
import { messageOf } from '../../../runtime/errors.js';
import type { WaitingPod } from '../controller/backlog.js';
import type { Closure, Pool } from '../pools/pool.js';
import { nodesOf } from '../pools/configured.js';
import type { PoolSettings, ScaleTargetSettings } from '../settings.js';
import { Arrivals, type Census } from './arrivals.js';
import type { Need } from './plan.js';
import { ScaleTarget, type Scale } from './target.js';

/** Every step is an Event on the target. Of a burst of pods, this many get it too. */
const MAX_PODS_TOLD = 20;
/** Longer than an API server takes to restart. */
const UNREADABLE_GRACE_MS = 120_000;
const REFUSAL_RETRY_MS = 120_000;
const NOT_HELPED_MS = 3_600_000;

/**
 * One pool's hand-over. What is on its way is the target's replicas less the pool's Nodes. Both are
 * in the cluster, so a new leader counts the same and asks for nothing twice.
 */
export class Scaler {
  readonly name: string;
  readonly #settings: PoolSettings;
  readonly #context: ControllerContext;
  readonly #target: ScaleTarget;
  readonly #arrivals = new Arrivals();
  /** Undefined while the target cannot be used. */
  #scale: Scale | undefined;
  /** As last read or written, which a failed reading does not erase. */
  #replicas = 0;
  #census: Census = { joined: 0, settled: 0 };
  /** When the wait for missing nodes began, or last made progress. */
  #waitingSince: number | undefined;
  #unreadableSince: number | undefined;
  #problem: { readonly closure: Closure; readonly retryAt: number } | undefined;
  /** The pods that the nodes now on their way are for, by uid. */
  #askedFor = new Set<string>();
  /** Pods whose nodes did not help them or were called off, and when each may ask again. */
  readonly #notHelped = new Map<string, number>();
  closure: Closure | undefined;

  constructor(settings: PoolSettings, target: ScaleTargetSettings, context: ControllerContext) {
    this.name = settings.name;
    this.#settings = settings;
    this.#context = context;
    this.#target = new ScaleTarget(target, context);
  }

  /** Asked for, and not yet usable. */
  get missing(): number {
    return Math.max((this.#scale?.replicas ?? 0) - this.#census.joined, 0);
  }

  /** Also those that have joined too recently to be full. */
  get coming(): number {
    return Math.max((this.#scale?.replicas ?? 0) - this.#census.settled, 0);
  }

  /** The nodes that the pool can still give to pods, those on their way included. */
  get room(): number {
    return Math.max(this.#maxNodes, this.#scale?.replicas ?? 0) - this.#census.settled;
  }

  get #maxNodes(): number {
    return this.#settings.maxNodes ?? 0;
  }

  get #timeoutMs(): number {
    return this.#settings.joinTimeoutSeconds * 1000;
  }

  hasFailed({ identity }: WaitingPod): boolean {
    return this.#notHelped.has(identity.uid);
  }

  /** `newestPod` is a recent time by the API server's clock, so that Berth's own may be wrong. */
  async observe(pool: Pool, nodes: () => readonly NodeFacts[], newestPod: number): Promise<void> {
    const reading = await this.#target.read();
    const now = this.#context.clock.monotonic();
    const [before, wasWaiting] = [this.#census, this.#waitingSince !== undefined];
    const members = nodesOf(this.#settings, nodes());
    // With no pod waiting there is no such time, and no reason to wait for a Node that is not usable.
    const startedAfter = newestPod > 0 ? newestPod - this.#timeoutMs : Infinity;
    this.#census = this.#arrivals.count(pool, members, now, startedAfter);
    this.#scale = 'problem' in reading ? undefined : reading;
    if ('problem' in reading) {
      // Moving the pods to another pool for a failed request would get them nodes twice.
      this.#unreadableSince ??= now;
      if (!reading.passing || now - this.#unreadableSince > UNREADABLE_GRACE_MS)
        this.#close(this.#unusable(reading.problem), 'ScaleTargetUnusable');
      return;
    }
    this.#unreadableSince = undefined;
    if (this.missing === 0) this.#waitingSince = undefined;
    else if (!wasWaiting || this.#census.joined > before.joined) this.#waitingSince = now;
    if (wasWaiting && reading.replicas < this.#replicas) this.#acceptLowering(reading, now);
    else if (wasWaiting && this.missing === 0)
      this.#tell(
        'Normal',
        'NodesJoined',
        `Pool ${this.name} has all its ${reading.replicas} nodes.`,
      );
    this.#replicas = reading.replicas;
    this.#judge(reading, members.length, now);
  }

  /** Asks for what `need` is beyond the nodes on their way. */
  async ask({ nodes, pods: waiting }: Need): Promise<void> {
    const scale = this.#scale;
    if (scale === undefined || this.closure) return;
    const replicas = Math.min(scale.replicas + nodes - this.coming, this.#maxNodes);
    if (replicas <= scale.replicas) return;
    try {
      await this.#target.raise(scale, replicas);
    } catch (error) {
      return this.#failedToRaise(error);
    }
    this.#scale = { ...scale, replicas };
    this.#replicas = replicas;
    this.#waitingSince ??= this.#context.clock.monotonic();
    for (const { identity } of waiting) this.#askedFor.add(identity.uid);
    const message = `Raised ${this.#target.title} from ${scale.replicas} to ${replicas} replicas, for ${waiting.length} pending pods of pool ${this.name}.`;
    this.#tell('Normal', 'NodesRequested', message, waiting);
  }

  /**
   * Call it once no pool has nodes on their way. If all the pods that asked are still waiting, the pool's
   * nodes are not as described, and more of them would only run up to `maxNodes`.
   */
  endRound(waiting: readonly WaitingPod[]): void {
    const now = this.#context.clock.monotonic();
    for (const [uid, until] of this.#notHelped) if (now >= until) this.#notHelped.delete(uid);
    if (this.closure?.state === 'inactive' || this.#scale === undefined) return;
    const left = waiting.filter(({ identity }) => this.#askedFor.has(identity.uid));
    if (left.length > 0 && left.length === this.#askedFor.size) {
      for (const { identity } of left) this.#notHelped.set(identity.uid, now + NOT_HELPED_MS);
      const message = `None of the ${left.length} pods for which pool ${this.name} asked for nodes was scheduled, so it asks for no more for them within the hour. Check the pool's labels, taints and nodeSize against its Nodes.`;
      this.#tell('Warning', 'NodesDidNotHelp', message, left);
    }
    this.#askedFor = new Set();
  }

  /** After a timeout, lowering is the remedy. Before one, raising again would start a fight. */
  #acceptLowering({ replicas }: Scale, now: number): void {
    const askedFor = [...this.#askedFor];
    this.#askedFor = new Set();
    if (askedFor.length === 0 || this.closure) return;
    for (const uid of askedFor) this.#notHelped.set(uid, now + NOT_HELPED_MS);
    const message = `Something lowered ${this.#target.title} from ${this.#replicas} to ${replicas} replicas before its nodes joined, so pool ${this.name} asks for no more for those pods within the hour. If a GitOps tool or a ClusterClass did, take replicas out of its manifest.`;
    this.#tell('Warning', 'ReplicasLowered', message);
  }

  #judge({ replicas }: Scale, nodes: number, now: number): void {
    if (this.#problem && now < this.#problem.retryAt)
      return this.#close(this.#problem.closure, 'ScaleTargetUnusable');
    if (nodes > replicas) {
      const problem = `has ${replicas} replicas, but ${nodes} Nodes have the pool's labels, so Berth cannot tell how many are on their way`;
      return this.#close(this.#unusable(problem), 'ScaleTargetUnusable');
    }
    if (now - (this.#waitingSince ?? now) >= this.#timeoutMs) {
      const why = `has waited over ${this.#settings.joinTimeoutSeconds} s for ${this.missing} nodes of ${this.#target.title}`;
      return this.#close({ state: 'inactive', why }, 'NodesTimedOut');
    }
    // While nodes are on their way, the pods that they are for must keep this pool.
    if (replicas >= this.#maxNodes && this.coming === 0)
      return this.#close(
        { state: 'full', why: `is at its maxNodes of ${this.#maxNodes}` },
        'PoolAtMaxNodes',
      );
    this.closure = undefined;
  }

  #failedToRaise(error: unknown): void {
    this.#context.signal.throwIfAborted();
    // The next reading shows whether someone else wrote, or whether a write with no answer arrived.
    if (!hasStatus(error, 400, 403, 404, 405, 422)) {
      this.#context.log.warn(
        { pool: this.name, error: messageOf(error) },
        'cannot scale; retrying',
      );
      return;
    }
    const closure = this.#unusable(`cannot be scaled: ${messageOf(error)}`);
    this.#problem = { closure, retryAt: this.#context.clock.monotonic() + REFUSAL_RETRY_MS };
    this.#close(closure, 'ScaleTargetUnusable');
  }

  #unusable(problem: string): Closure {
    return { state: 'inactive', why: `cannot grow: ${this.#target.title} ${problem}` };
  }

  /** Called on every reading, so that the Event is refreshed for as long as it is true. */
  #close(closure: Closure, reason: string): void {
    const message = `Pool ${this.name} ${closure.why}. It gives way to the next pool.`;
    if (closure.why !== this.closure?.why) this.#context.log.warn({ pool: this.name }, message);
    this.closure = closure;
    this.#record({ type: 'Warning', reason, message }, []);
  }

  #tell(
    type: Notice['type'],
    reason: string,
    message: string,
    told: readonly WaitingPod[] = [],
  ): void {
    this.#context.log[type === 'Normal' ? 'info' : 'warn']({ pool: this.name }, message);
    this.#record({ type, reason, message }, told);
  }

  #record(notice: Notice, told: readonly WaitingPod[]): void {
    const { events } = this.#context;
    events.record(this.#target.resource, this.#target.identity, notice);
    for (const { identity } of told.slice(0, MAX_PODS_TOLD)) events.record(pods, identity, notice);
  }
}
