import { nodeMetricSource, type NodeMetricFacts } from '../../cluster/node-metrics.js';
import { nodeSource, type NodeFacts } from '../../cluster/nodes.js';
import type { Reader } from '../../cluster/source.js';
import type { Monitor, MonitorContext } from '../../controller/controller.js';
import { sleep, type Clock } from '../../runtime/clock.js';
import { yieldToEventLoop } from '../../runtime/event-loop.js';
import { HotSet, type ClusterLoad, type HotSetOptions } from './hot-set.js';
import { loadAwareMetrics } from './metrics.js';

/** The resolution of `updateTime`, and so of expiry. */
const TICK_MS = 1000;

interface Listed {
  readonly nodes: readonly NodeFacts[];
  readonly metrics: readonly NodeMetricFacts[];
  readonly hotSet: HotSet;
}

/** Knows the cluster's load: from watch events while it runs, and from a Reader where it does not. */
export class LoadMonitor implements Monitor {
  readonly name = 'load-aware';
  readonly sources = [nodeSource, nodeMetricSource] as const;
  readonly #options: HotSetOptions;
  readonly #clock: Clock;
  #watched: HotSet | undefined;
  #listed: Listed | undefined;

  constructor(options: HotSetOptions, clock: Clock) {
    this.#options = options;
    this.#clock = clock;
  }

  /** A broken watch needs no care here: what it last delivered expires like anything else. */
  async load(reader: Reader): Promise<ClusterLoad> {
    const hotSet = this.#watched ?? (await this.#list(reader));
    return hotSet.load(this.#clock.now());
  }

  async run(context: MonitorContext): Promise<void> {
    const [nodes, metrics] = await context.watch(...this.sources);
    const hotSet = new HotSet(this.#options);
    const update = (name: string): void =>
      hotSet.update(name, nodes.get(name), metrics.get(name), this.#clock.now());
    nodes.onChange(update);
    metrics.onChange(update);
    for (const name of metrics.keys()) {
      update(name);
      await yieldToEventLoop();
    }

    this.#watched = hotSet;
    this.#listed = undefined;
    try {
      await this.#keepReporting(context, hotSet);
    } finally {
      this.#watched = undefined;
    }
  }

  async #keepReporting({ log, metrics, signal }: MonitorContext, hotSet: HotSet): Promise<void> {
    const load = (): ClusterLoad => hotSet.load(this.#clock.now());
    metrics.beforeScrape(() => {
      const { freshNodes, hotNodes } = load();
      metrics.gauge(loadAwareMetrics.freshNodes).set(freshNodes);
      metrics.gauge(loadAwareMetrics.hotNodes).set(hotNodes);
    }, signal);

    let hadData = true;
    while (!signal.aborted) {
      const hasData = load().freshNodes > 0;
      if (hadData && !hasData)
        log.warn({}, 'no NodeMetric has fresh usage; pods are placed without regard to load');
      if (hasData && !hadData) log.info({}, 'NodeMetrics have fresh usage');
      hadData = hasData;
      await sleep(this.#clock, TICK_MS, signal);
    }
  }

  async #list(reader: Reader): Promise<HotSet> {
    const [nodes, metrics] = await Promise.all([
      reader.list(nodeSource),
      reader.list(nodeMetricSource),
    ]);
    if (this.#listed?.nodes === nodes && this.#listed.metrics === metrics)
      return this.#listed.hotSet;
    const hotSet = new HotSet(this.#options);
    const byName = new Map(nodes.map((node) => [node.name, node]));
    const now = this.#clock.now();
    for (const metric of metrics) hotSet.update(metric.name, byName.get(metric.name), metric, now);
    this.#listed = { nodes, metrics, hotSet };
    return hotSet;
  }
}
