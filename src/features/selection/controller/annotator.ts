import { ForbiddenError, hasStatus, ignoreStatus } from '../../../cluster/api-errors.js';
import type { Watched } from '../../../cluster/live.js';
import type { ControllerContext } from '../../../controller/controller.js';
import type { EventContent } from '../../../controller/events.js';
import { WorkQueue } from '../../../controller/work-queue.js';
import { pods } from '../../../kube/resources.js';
import { messageOf } from '../../../runtime/errors.js';
import { NODE_POOL_ANNOTATION, type PendingPod } from '../pods/pending-pod.js';

const TASK = 'annotating pods';
/** A failure is reported until a retry succeeds, so retries are never far apart. */
const BACKOFF = { initialMs: 100, maxMs: 20_000 };

/** Keeps each pending pod's annotation equal to the pool that was selected for it. */
export class Annotator {
  readonly #context: ControllerContext;
  readonly #pending: Watched<PendingPod>;
  readonly #queue: WorkQueue;
  /** Undefined for a pod that should have no annotation. A pod that is not decided yet has no entry. */
  readonly #desired = new Map<string, string | undefined>();
  readonly #failing = new Set<string>();
  /** The pods that the API server will not let Berth annotate, each with the warning that it got. */
  readonly #refused = new Map<string, EventContent>();
  /** The namespaces in which admission has denied a write since one last worked. */
  readonly #deniedIn = new Set<string | undefined>();

  constructor(context: ControllerContext, pending: Watched<PendingPod>) {
    this.#context = context;
    this.#pending = pending;
    this.#queue = new WorkQueue(context, {
      name: 'selection-annotations',
      concurrency: 16,
      backoff: BACKOFF,
      reconcile: (key) => this.#reconcile(key),
    });
  }

  run(): Promise<void> {
    return this.#queue.run();
  }

  set(key: string, pool: string | undefined): void {
    this.#desired.set(key, pool);
    if (this.#pending.get(key)?.annotation !== pool) this.recheck(key);
  }

  recheck(key: string): void {
    this.#queue.add(key);
  }

  forget(key: string): void {
    this.#desired.delete(key);
  }

  async #reconcile(key: string): Promise<void> {
    const { events, writer } = this.#context;
    const pod = this.#pending.get(key);
    const pool = this.#desired.get(key);
    if (pod && this.#desired.has(key) && pod.annotation !== pool) {
      const annotations = { [NODE_POOL_ANNOTATION]: pool ?? null };
      const patch = { metadata: { uid: pod.identity.uid, annotations } };
      try {
        await writer.mergePatch(pods, pod.identity, patch).catch(ignoreStatus(404));
        this.#deniedIn.clear();
      } catch (error) {
        return this.#handleFailure(key, pod, error);
      }
    }
    const warning = this.#refused.get(key);
    if (pod && warning) events.end(pods, pod.identity, warning);
    this.#refused.delete(key);
    this.#clearFailure(key);
  }

  /** One tenant's pod or policy must not make the controller fail for everyone. */
  #handleFailure(key: string, { identity }: PendingPod, error: unknown): void {
    const { events, health } = this.#context;
    if (isDenial(error)) this.#deniedIn.add(identity.namespace);
    const isLocal = hasStatus(error, 413, 422) || (isDenial(error) && this.#deniedIn.size === 1);
    if (!isLocal) {
      this.#failing.add(key);
      health.failed(TASK, error);
      throw error;
    }
    const message = `The pod did not get the annotation ${NODE_POOL_ANNOTATION}: ${messageOf(error)}`;
    const warning: EventContent = { type: 'Warning', reason: 'PodNotAnnotated', message };
    events.record(pods, identity, warning);
    this.#refused.set(key, warning);
    this.#clearFailure(key);
    this.#queue.addAfter(key, BACKOFF.maxMs);
  }

  #clearFailure(key: string): void {
    if (this.#failing.delete(key) && this.#failing.size === 0) this.#context.health.succeeded(TASK);
  }
}

/** By a webhook or an admission policy. A webhook that names no status gets 400. */
function isDenial(error: unknown): boolean {
  return hasStatus(error, 400) || (error instanceof ForbiddenError && !error.isBuiltIn);
}
