import { ignoreStatus } from '../../../cluster/api-errors.js';
import type { Watched } from '../../../cluster/live.js';
import type { ControllerContext } from '../../../controller/controller.js';
import { WorkQueue } from '../../../controller/work-queue.js';
import { pods } from '../../../kube/resources.js';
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
    const { health, writer } = this.#context;
    const pod = this.#pending.get(key);
    const pool = this.#desired.get(key);
    if (pod && this.#desired.has(key) && pod.annotation !== pool) {
      const annotations = { [NODE_POOL_ANNOTATION]: pool ?? null };
      const patch = { metadata: { uid: pod.identity.uid, annotations } };
      try {
        await writer.mergePatch(pods, pod.identity, patch).catch(ignoreStatus(404));
      } catch (error) {
        this.#failing.add(key);
        health.failed(TASK, error);
        throw error;
      }
    }
    if (this.#failing.delete(key) && this.#failing.size === 0) health.succeeded(TASK);
  }
}
