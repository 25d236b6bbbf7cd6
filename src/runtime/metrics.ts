import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';

/** Metrics are declared as data, in tables that tests compare with the docs and the dashboard. */
export interface MetricSpec {
  readonly name: `berth_${string}`;
  readonly help: string;
  /** Label values must come from a bounded set, never from a user's object. */
  readonly labelNames?: readonly string[];
  /** Histograms only. */
  readonly buckets?: number[];
}

export type MetricTable = Readonly<Record<string, MetricSpec>>;

/** One process's metrics. Asking twice for a spec gives the same metric, as each leader's term does. */
export class Metrics {
  readonly #registry = new Registry();
  readonly #refreshers = new Set<() => void>();
  readonly contentType: string = this.#registry.contentType;

  counter(spec: MetricSpec): Counter {
    const known = this.#registry.getSingleMetric(spec.name);
    return known instanceof Counter ? known : new Counter({ ...spec, registers: [this.#registry] });
  }

  gauge(spec: MetricSpec): Gauge {
    const known = this.#registry.getSingleMetric(spec.name);
    return known instanceof Gauge ? known : new Gauge({ ...spec, registers: [this.#registry] });
  }

  histogram(spec: MetricSpec): Histogram {
    const known = this.#registry.getSingleMetric(spec.name);
    return known instanceof Histogram
      ? known
      : new Histogram({ ...spec, registers: [this.#registry] });
  }

  /** Runs `refresh` before each scrape, until `signal` aborts. */
  beforeScrape(refresh: () => void, signal?: AbortSignal): void {
    if (signal?.aborted) return;
    this.#refreshers.add(refresh);
    signal?.addEventListener('abort', () => this.#refreshers.delete(refresh), { once: true });
  }

  includeProcessMetrics(): void {
    collectDefaultMetrics({ register: this.#registry, prefix: 'berth_' });
  }

  render(): Promise<string> {
    for (const refresh of this.#refreshers) refresh();
    return this.#registry.metrics();
  }
}
