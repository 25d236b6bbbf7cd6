import { ApiClient } from '../cluster/api-client.js';
import { hasStatus, retryAfterMs } from '../cluster/api-errors.js';
import type { Transport } from '../cluster/transport.js';
import { Writer, type WriteGuard } from '../cluster/writer.js';
import type { JsonObject } from '../kube/json.js';
import type { Key } from '../kube/metadata.js';
import type { Lease } from '../kube/objects.js';
import { leases } from '../kube/resources.js';
import { asNumber, asString } from '../kube/unchecked.js';
import { sleep } from '../runtime/clock.js';
import type { Environment } from '../runtime/environment.js';
import { messageOf } from '../runtime/errors.js';
import { childController } from '../runtime/signals.js';
import { formatHealth, HEALTH_ANNOTATION, type ControllerHealth } from './health-report.js';
import { controllerMetrics } from './metrics.js';
import { MAX_LEASE_SECONDS } from './settings.js';

export interface ElectionOptions extends Environment {
  readonly transport: Transport;
  readonly lease: Key;
  readonly identity: string;
  readonly leaseSeconds: number;
  /** It is written to the Lease with each renewal. */
  readonly observeHealth: () => readonly ControllerHealth[];
}

/** client-go's proportions: of a 15 s Lease, try every 2 s and give up after 10 s. */
const RETRY_SHARE = 2 / 15;
const RENEW_DEADLINE_SHARE = 10 / 15;

/**
 * Elects one leader through a Lease. A rival counts the Lease's duration on its own clock from when it
 * last saw the record change, so hosts' clocks are never compared. The leader counts a shorter time
 * from before it sent its last renewal, so it has stopped before anyone can take over.
 */
export class LeaderElection {
  readonly #options: ElectionOptions;
  readonly #retryMs: number;
  #observed = { record: '', at: 0 };
  #lastProblem = '';

  constructor(options: ElectionOptions) {
    this.#options = options;
    this.#retryMs = options.leaseSeconds * 1000 * RETRY_SHARE;
  }

  /** Calls `lead` for each term won, until `signal` aborts. Then it releases the Lease. */
  async run(signal: AbortSignal, lead: (guard: WriteGuard) => Promise<void>): Promise<void> {
    const { clock, metrics } = this.#options;
    metrics.gauge(controllerMetrics.leader).set(0);
    while (!signal.aborted) {
      const { validUntil, waitMs } = await this.#tryAcquireOrRenew();
      if (validUntil === undefined) await sleep(clock, waitMs, signal);
      else await this.#serveTerm(validUntil, signal, lead);
    }
    await this.#release();
  }

  async #serveTerm(
    firstValidUntil: number,
    signal: AbortSignal,
    lead: (guard: WriteGuard) => Promise<void>,
  ): Promise<void> {
    const { clock, log, metrics, identity } = this.#options;
    const term = childController(signal);
    let validUntil = firstValidUntil;
    const scheduleExpiry = (): (() => void) =>
      clock.after(validUntil - clock.monotonic(), () => term.abort());
    let cancelExpiry = scheduleExpiry();
    log.info({ identity }, 'became the leader');
    metrics.gauge(controllerMetrics.leader).set(1);
    const work = lead({
      signal: term.signal,
      assertValid() {
        if (clock.monotonic() >= validUntil) term.abort();
        if (term.signal.aborted) throw new Error('this replica is no longer the leader');
      },
    });

    for (let waitMs = this.#retryMs; ;) {
      await sleep(clock, waitMs, term.signal);
      if (term.signal.aborted) break;
      const attempt = await this.#tryAcquireOrRenew();
      waitMs = attempt.waitMs;
      if (attempt.heldByRival || clock.monotonic() >= validUntil) term.abort();
      if (attempt.validUntil === undefined) continue;
      validUntil = attempt.validUntil;
      cancelExpiry();
      cancelExpiry = scheduleExpiry();
    }
    cancelExpiry();
    metrics.gauge(controllerMetrics.leader).set(0);
    log[signal.aborted ? 'info' : 'warn']({ identity }, 'stopped leading');
    await work;
  }

  async #tryAcquireOrRenew(): Promise<{
    validUntil?: number;
    heldByRival?: boolean;
    waitMs: number;
  }> {
    const { clock, log, leaseSeconds } = this.#options;
    const startedAt = clock.monotonic();
    const waitMs = this.#retryMs * (1 + Math.random() / 5);
    try {
      const held = await this.#withLease((lease, writer) => this.#claim(lease, writer));
      this.#lastProblem = '';
      return held
        ? { validUntil: startedAt + leaseSeconds * 1000 * RENEW_DEADLINE_SHARE, waitMs }
        : { heldByRival: true, waitMs };
    } catch (error) {
      const problem = messageOf(error);
      if (!hasStatus(error, 409) && problem !== this.#lastProblem)
        log.warn({ error: problem }, 'cannot update the Lease');
      this.#lastProblem = problem;
      return { waitMs: Math.max(waitMs, retryAfterMs(error)) };
    }
  }

  async #claim(lease: Lease | undefined, writer: Writer): Promise<boolean> {
    const { clock, identity, leaseSeconds, lease: key, observeHealth } = this.#options;
    const holder = asString(lease?.spec?.holderIdentity);
    if (lease && holder && holder !== identity && !this.#hasExpired(lease)) return false;

    // The API wants exactly six fraction digits.
    const now = new Date(clock.now()).toISOString().replace('Z', '000Z');
    const transitions = asNumber(lease?.spec?.leaseTransitions);
    const takeover = {
      acquireTime: now,
      leaseTransitions: transitions === undefined ? 0 : transitions + 1,
    };
    const spec = {
      holderIdentity: identity,
      leaseDurationSeconds: leaseSeconds,
      renewTime: now,
      ...(holder !== identity && takeover),
    };
    const annotations = { [HEALTH_ANNOTATION]: formatHealth(identity, observeHealth()) };
    if (lease) await this.#update(lease, { spec, annotations }, writer);
    else await writer.create(leases, { metadata: { ...key, annotations }, spec });
    return true;
  }

  #hasExpired(lease: Lease): boolean {
    const now = this.#options.clock.monotonic();
    const record = JSON.stringify(lease.spec);
    const { leaseSeconds, log } = this.#options;
    const claimed = asNumber(lease.spec?.leaseDurationSeconds) ?? leaseSeconds;
    const seconds = claimed > MAX_LEASE_SECONDS ? leaseSeconds : claimed;
    if (record !== this.#observed.record) {
      this.#observed = { record, at: now };
      if (seconds !== claimed)
        log.warn(
          { claimed, seconds },
          'no Berth holds a Lease for this long; using our own duration',
        );
    }
    return now - this.#observed.at >= seconds * 1000;
  }

  async #release(): Promise<void> {
    const { identity, log } = this.#options;
    await this.#withLease(async (lease, writer) => {
      if (lease === undefined || asString(lease.spec?.holderIdentity) !== identity) return;
      const annotations = { [HEALTH_ANNOTATION]: null };
      await this.#update(lease, { spec: { holderIdentity: null }, annotations }, writer);
      log.info({ identity }, 'released the Lease');
    }).catch((error: unknown) =>
      log.warn({ error: messageOf(error) }, 'cannot release the Lease; it will expire'),
    );
  }

  #update(
    lease: Lease,
    { spec, annotations }: { spec: JsonObject; annotations: JsonObject },
    writer: Writer,
  ): Promise<JsonObject> {
    const resourceVersion = asString(lease.metadata?.resourceVersion);
    return writer.mergePatch(leases, this.#options.lease, {
      metadata: { resourceVersion, annotations },
      spec,
    });
  }

  /** Reads the Lease and acts on it. The timeout leaves room for a second try before the renew deadline. */
  async #withLease<T>(
    action: (lease: Lease | undefined, writer: Writer) => Promise<T>,
  ): Promise<T> {
    const { transport, lease } = this.#options;
    const timeoutMs = Math.ceil(this.#retryMs * 1.5);
    const signal = AbortSignal.timeout(timeoutMs);
    const current = await new ApiClient(transport).get(leases, lease, { timeoutMs });
    return action(
      current,
      new Writer(transport, { signal, assertValid: () => signal.throwIfAborted() }),
    );
  }
}
