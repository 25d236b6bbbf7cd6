import type { WaitingPod } from '../controller/backlog.js';

const BACKOFF_MS = 3_600_000;

/** The pods that a pool's current scale-up is for, and those for which one was in vain. Keyed by uid. */
export class PodBackoff {
  readonly #inScaleUp = new Set<string>();
  readonly #retryAt = new Map<string, number>();

  has({ identity }: WaitingPod): boolean {
    return this.#retryAt.has(identity.uid);
  }

  startScaleUp(pods: readonly WaitingPod[]): void {
    for (const { identity } of pods) this.#inScaleUp.add(identity.uid);
  }

  /** The scale-up's pods if every one of them still waits, and otherwise none. */
  unhelped(waiting: readonly WaitingPod[]): WaitingPod[] {
    const left = waiting.filter(({ identity }) => this.#inScaleUp.has(identity.uid));
    return left.length === this.#inScaleUp.size ? left : [];
  }

  /** Returns whether any pod was put into backoff. */
  endScaleUp(failed: boolean, now: number): boolean {
    const uids = failed ? [...this.#inScaleUp] : [];
    for (const uid of uids) this.#retryAt.set(uid, now + BACKOFF_MS);
    this.#inScaleUp.clear();
    return uids.length > 0;
  }

  expire(now: number): void {
    for (const [uid, retryAt] of this.#retryAt) if (now >= retryAt) this.#retryAt.delete(uid);
  }
}
