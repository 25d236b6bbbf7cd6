import { hasStatus } from '../cluster/api-errors.js';
import type { WebhookConfiguration } from '../kube/objects.js';
import { itemsOf } from '../kube/unchecked.js';
import { sleep, type Clock } from '../runtime/clock.js';
import { isSecret, pathOf } from './secret-paths.js';

/** An API server learns of a change a moment after it is stored, so a replaced path lasts this much longer. */
const GRACE_MS = { secret: 60_000, open: 5000 };
/** Any caller can cause a read, so reads are spaced. */
const READ_INTERVAL_MS = 100;

/**
 * The paths at which Berth answers: those that its registration has. It reads the registration again
 * before it refuses a path, so the API server is never locked out, whoever has just changed it.
 */
export class RegisteredPaths {
  readonly #clock: Clock;
  readonly #get: () => Promise<WebhookConfiguration | undefined>[];
  readonly #expiries = new Map<string, number>();
  /** RBAC hides a configuration, as in an install by hand. Its entries can only be on the open routes. */
  #isHidden = false;
  #lastRead: Promise<unknown> = Promise.resolve();
  #nextRead: Promise<WebhookConfiguration[]> | undefined;

  constructor(clock: Clock, get: () => Promise<WebhookConfiguration | undefined>[]) {
    this.#clock = clock;
    this.#get = get;
  }

  get isHidden(): boolean {
    return this.#isHidden;
  }

  has(path: string): boolean {
    const expiry = this.#expiries.get(path) ?? -Infinity;
    return expiry > this.#clock.monotonic() || (this.#isHidden && !isSecret(path));
  }

  /** Resolves with the configurations that exist. Callers share a read that starts after they asked. */
  read(): Promise<WebhookConfiguration[]> {
    return (this.#nextRead ??= this.#lastRead.then(() => {
      this.#nextRead = undefined;
      const reading = this.#readNow();
      this.#lastRead = Promise.allSettled([reading, sleep(this.#clock, READ_INTERVAL_MS)]);
      return reading;
    }));
  }

  async #readNow(): Promise<WebhookConfiguration[]> {
    const results = await Promise.allSettled(this.#get());
    for (const result of results)
      if (result.status === 'rejected' && !hasStatus(result.reason, 403)) throw result.reason;
    this.#isHidden = results.some(({ status }) => status === 'rejected');
    const found = results.flatMap(
      (result) => (result.status === 'fulfilled' && result.value) || [],
    );

    const now = this.#clock.monotonic();
    for (const [path, expiry] of this.#expiries) {
      if (expiry <= now) this.#expiries.delete(path);
      else if (expiry === Infinity)
        this.#expiries.set(path, now + GRACE_MS[isSecret(path) ? 'secret' : 'open']);
    }
    for (const { webhooks } of found)
      for (const entry of itemsOf(webhooks)) this.#expiries.set(pathOf(entry), Infinity);
    return found;
  }
}
