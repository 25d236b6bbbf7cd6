import type { ControllerContext } from '../../controller/controller.js';
import { messageOf } from '../../runtime/errors.js';
import { dnsMetrics } from './metrics.js';
import { ROOT_ZONE } from './names.js';
import type { Provider } from './provider.js';

export type HealthContext = Pick<ControllerContext, 'clock' | 'log' | 'metrics' | 'health'>;

/** A silent server costs the probe and the reading after it 10 s each, so any fault shows within 35 s. */
const PROBE_MS = 15_000;

/** Says whether a zone works, and probes it so that this stays true while no name changes. */
export class ZoneHealth {
  readonly #zone: string;
  readonly #task: string;
  readonly #provider: Provider;
  readonly #context: HealthContext;
  #probeAt = 0;
  #whyUnwritable: string | undefined;

  constructor(zone: string, provider: Provider, context: HealthContext) {
    this.#zone = zone;
    this.#task = zone === ROOT_ZONE ? 'DNSEndpoints' : `zone ${zone}`;
    this.#provider = provider;
    this.#context = context;
  }

  /** When the next probes are due, on the monotonic clock. */
  get probeAt(): number {
    return this.#probeAt;
  }

  /** A failure is only a reason to read the zone in full, which finds the cause if there is one. */
  seemsReadable(): Promise<boolean> {
    return this.#provider.probeReading(this.#zone).then(
      () => true,
      () => false,
    );
  }

  /** Ends a round of probes. A failure is reported, and does not keep real changes from being tried. */
  async probeWriting(dryRun: boolean): Promise<void> {
    try {
      if (!dryRun) await this.#provider.probeWriting?.(this.#zone);
      this.#whyUnwritable = undefined;
    } catch (error) {
      const cause = messageOf(error);
      if (cause !== this.#whyUnwritable)
        this.#context.log.warn({ error: cause }, 'the zone takes no updates');
      this.#whyUnwritable = cause;
    }
    this.#probeAt = this.#context.clock.monotonic() + PROBE_MS;
  }

  /** The zone was read, and every change was answered. `rejections` describes those that were refused. */
  passed(rejections: string | undefined): void {
    this.#setGauge(this.#whyUnwritable === undefined);
    const cause = this.#whyUnwritable ?? rejections;
    if (cause === undefined) this.#context.health.succeeded(this.#task);
    else this.#context.health.failed(this.#task, cause);
  }

  /** The pass was cut short, and the zone is not taken to be down. */
  delayed(cause: unknown): void {
    this.#context.health.failed(this.#task, cause);
  }

  down(cause: unknown): void {
    this.#setGauge(false);
    this.#context.health.failed(this.#task, cause);
    this.#probeAt = 0;
  }

  #setGauge(isHealthy: boolean): void {
    const gauge = this.#context.metrics.gauge(dnsMetrics.zoneHealthy);
    gauge.set({ zone: this.#zone }, Number(isHealthy));
  }
}
