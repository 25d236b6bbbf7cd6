import type { Watched } from '../../cluster/live.js';
import { isFresh, nodeMetricSource, type NodeMetricFacts } from '../../cluster/node-metrics.js';
import { nodeSource, type NodeFacts } from '../../cluster/nodes.js';
import type { Reader } from '../../cluster/source.js';
import type { Monitor, MonitorContext } from '../../controller/controller.js';
import { sleep, type Clock } from '../../runtime/clock.js';
import { yieldToEventLoop } from '../../runtime/event-loop.js';
import { LoadTable, type ClusterLoad, type LoadOptions } from './load-table.js';
import { loadAwareMetrics } from './metrics.js';

/** The resolution of `updateTime`, and so of expiry. */
const TICK_MS = 1000;
const TASK = 'node usage';

interface Listed {
  readonly nodes: readonly NodeFacts[];
  readonly metrics: readonly NodeMetricFacts[];
  readonly table: LoadTable;
}

/** Knows the cluster's load: from watch events while it runs, and from a Reader where it does not. */
export class LoadMonitor implements Monitor {
  readonly name = 'load-aware';
  readonly sources = [nodeSource, nodeMetricSource] as const;
  readonly #options: LoadOptions;
  readonly #clock: Clock;
  #watched: LoadTable | undefined;
  #listed: Listed | undefined;

  constructor(options: LoadOptions, clock: Clock) {
    this.#options = options;
    this.#clock = clock;
  }

  /** A broken watch needs no care here: what it last delivered expires like anything else. */
  async load(reader: Reader): Promise<ClusterLoad> {
    const table = this.#watched ?? (await this.#list(reader));
    return table.load(this.#clock.now());
  }

  async run(context: MonitorContext): Promise<void> {
    const [nodes, metrics] = await context.watch(...this.sources);
    const table = new LoadTable(this.#options);
    const update = (name: string): void =>
      table.update(name, nodes.get(name), metrics.get(name), this.#clock.now());
    nodes.onChange(update);
    metrics.onChange(update);
    for (const name of nodes.keys()) {
      update(name);
      await yieldToEventLoop();
    }

    this.#watched = table;
    this.#listed = undefined;
    try {
      await this.#keepReporting(context, table, metrics);
    } finally {
      this.#watched = undefined;
    }
  }

  async #keepReporting(
    { health, log, metrics, signal }: MonitorContext,
    table: LoadTable,
    nodeMetrics: Watched<NodeMetricFacts>,
  ): Promise<void> {
    const load = (): ClusterLoad => table.load(this.#clock.now());
    metrics.beforeScrape(() => {
      const { nodes, hotNodes } = load();
      metrics.gauge(loadAwareMetrics.freshNodes).set(nodes.length);
      metrics.gauge(loadAwareMetrics.hotNodes).set(hotNodes);
    }, signal);

    let hadData = true;
    while (!signal.aborted) {
      const hasData = load().nodes.length > 0;
      if (hasData) health.succeeded(TASK);
      else health.failed(TASK, whyNoUsage(nodeMetrics, this.#clock.now(), this.#options));
      if (hadData && !hasData)
        log.warn({}, 'no NodeMetric has fresh usage; pods are placed without regard to load');
      if (hasData && !hadData) log.info({}, 'NodeMetrics have fresh usage');
      hadData = hasData;
      await sleep(this.#clock, TICK_MS, signal);
    }
  }

  async #list(reader: Reader): Promise<LoadTable> {
    const [nodes, metrics] = await Promise.all([
      reader.list(nodeSource),
      reader.list(nodeMetricSource),
    ]);
    if (this.#listed?.nodes === nodes && this.#listed.metrics === metrics)
      return this.#listed.table;
    const table = new LoadTable(this.#options);
    const byName = new Map(metrics.map((metric) => [metric.name, metric]));
    const now = this.#clock.now();
    for (const node of nodes) table.update(node.name, node, byName.get(node.name), now);
    this.#listed = { nodes, metrics, table };
    return table;
  }
}

/** The text names no age, so that it stays the same while the fault does. */
function whyNoUsage(
  nodeMetrics: Watched<NodeMetricFacts>,
  now: number,
  { expirationSeconds }: LoadOptions,
): string {
  if (nodeMetrics.state() === 'absent')
    return 'the NodeMetric CRD is not installed; set nodeMetricCRD.install, or install Koordinator';
  const all = nodeMetrics.list();
  if (all.length === 0)
    return 'there are no NodeMetrics; set config.nodeMetric.enabled, or install Koordinator';
  const times = all.flatMap(({ updateTime }) => updateTime ?? []);
  const reporter = "is metrics-server, or Koordinator's agent, running?";
  if (times.length === 0) return `no NodeMetric has usage; ${reporter}`;
  if (times.some((time) => isFresh(time, now, expirationSeconds)))
    return 'no fresh NodeMetric both has usage and is named after a Node';
  return times.some((time) => time > now)
    ? "the usage in NodeMetrics is dated in the future; check the nodes' clocks"
    : `the usage in every NodeMetric is stale, at over ${expirationSeconds} s old; ${reporter}`;
}
