import type { Watched } from '../../../cluster/live.js';
import {
  EXPIRATION_SECONDS,
  isFresh,
  nodeMetrics,
  nodeMetricSource,
  type NodeMetricFacts,
} from '../../../cluster/node-metrics.js';
import { nodeSource, type NodeFacts } from '../../../cluster/nodes.js';
import { hasStatus } from '../../../cluster/api-errors.js';
import type { Controller, ControllerContext } from '../../../controller/controller.js';
import { WorkQueue } from '../../../controller/work-queue.js';
import { DEFAULT_POLICY } from '../collect-policy.js';
import { jsonEqual } from '../../../kube/json.js';
import type { KubeObject } from '../../../kube/objects.js';
import { clusterResource } from '../../../kube/resources.js';
import { asString } from '../../../kube/unchecked.js';
import { sleep } from '../../../runtime/clock.js';
import { messageOf } from '../../../runtime/errors.js';
import { yieldToEventLoop } from '../../../runtime/event-loop.js';
import { nodeMetricMetrics } from '../metrics.js';
import { History, readSample } from './samples.js';
import { untilNextTurn } from './schedule.js';
import { periodsOf, statusOf, updateTimeOf, type Periods } from './status.js';

export const metricsApiNodes = clusterResource('metrics.k8s.io/v1beta1', 'NodeMetrics', 'nodes');

/** An empty NodeMetric does not wait a whole interval. First reports go out at about 80 a second. */
const FIRST_REPORT_SPACING_MS = 12;
const WRITE_BACKOFF = { initialMs: 2000, maxMs: 60_000 };

const METRICS_API = 'metrics API';
const NO_METRICS_API =
  "This cluster does not serve metrics.k8s.io. Install metrics-server or, if Koordinator's agent reports usage, set nodeMetric.reporter to false.";
const NO_SAMPLES = `metrics-server has no sample of any node from the last ${EXPIRATION_SECONDS} s. Check its log, and the nodes' clocks.`;

export function reporterController(sampleIntervalSeconds: number): Controller {
  const sources = [nodeSource, nodeMetricSource] as const;
  return {
    name: 'node-metric-reporter',
    sources,
    async run(context) {
      const [nodes, metrics] = await context.watch(...sources);
      await new Reporter(context, nodes, metrics).run(sampleIntervalSeconds * 1000);
    },
  };
}

/** Samples the metrics API, and writes each node's status on its schedule if there is a new sample. */
class Reporter {
  readonly #context: ControllerContext;
  readonly #nodes: Watched<NodeFacts>;
  readonly #nodeMetrics: Watched<NodeMetricFacts>;
  readonly #queue: WorkQueue;
  readonly #histories = new Map<string, History>();
  #api: 'unknown' | 'serving' | 'missing' | 'failing' = 'unknown';
  #nodeCount = 0;

  constructor(
    context: ControllerContext,
    nodes: Watched<NodeFacts>,
    metrics: Watched<NodeMetricFacts>,
  ) {
    this.#context = context;
    this.#nodes = nodes;
    this.#nodeMetrics = metrics;
    this.#queue = new WorkQueue(context, {
      name: 'node-metric-reporter',
      backoff: WRITE_BACKOFF,
      reconcile: (name) => this.#report(name),
    });
  }

  async run(sampleIntervalMs: number): Promise<void> {
    this.#nodes.onChange((name, after, before) => {
      // A node that comes back under the same name is another machine.
      if (after?.uid !== before?.uid) this.#histories.delete(name);
    });
    this.#nodeMetrics.onChange((name, after, before) => {
      if (!jsonEqual(after?.policy, before?.policy)) this.#schedule(name);
    });
    await Promise.all([this.#keepSampling(sampleIntervalMs), this.#queue.run()]);
    this.#context.metrics.gauge(nodeMetricMetrics.apiFailing).reset();
    this.#context.metrics.gauge(nodeMetricMetrics.unsampledNodes).reset();
  }

  async #keepSampling(sampleIntervalMs: number): Promise<void> {
    const { clock, signal } = this.#context;
    while (!signal.aborted) {
      await this.#sample();
      await this.#scheduleAll();
      await sleep(clock, Math.min(sampleIntervalMs, this.#shortestReportInterval()), signal);
    }
  }

  #shortestReportInterval(): number {
    let seconds = Infinity;
    for (const { policy } of this.#nodeMetrics.list())
      if (policy.reportIntervalSeconds > 0)
        seconds = Math.min(seconds, policy.reportIntervalSeconds);
    return seconds * 1000;
  }

  async #sample(): Promise<void> {
    const { client, health, log, metrics, signal } = this.#context;
    const before = this.#api;
    try {
      for await (const page of client.pages({ resource: metricsApiNodes }, { signal })) {
        for (const item of page.items) {
          await yieldToEventLoop();
          this.#record(item);
        }
      }
      this.#api = 'serving';
      if (this.#hasSamples()) health.succeeded(METRICS_API);
      else health.failed(METRICS_API, NO_SAMPLES);
      if (before !== this.#api) log.info({}, 'reading node usage from the metrics API');
    } catch (error) {
      if (signal.aborted) return;
      this.#api = hasStatus(error, 404) ? 'missing' : 'failing';
      health.failed(
        METRICS_API,
        this.#api === 'missing'
          ? NO_METRICS_API
          : `metrics-server gave no usage: ${messageOf(error)}`,
      );
      if (before !== this.#api) {
        log.warn(
          { error: messageOf(error) },
          `the metrics API is ${this.#api}, so no NodeMetric status is written; check metrics-server`,
        );
      }
    }
    metrics.gauge(nodeMetricMetrics.apiFailing).set(Number(this.#api !== 'serving'));
  }

  /** True too of a cluster with no node. */
  #hasSamples(): boolean {
    const isSampled = ({ newestTime }: History): boolean => this.#isFresh(newestTime);
    return this.#nodes.list().length === 0 || [...this.#histories.values()].some(isSampled);
  }

  #record(item: KubeObject): void {
    const name = asString(item.metadata?.name) ?? '';
    const sample = readSample(item);
    if (!sample || !this.#isFresh(sample.time) || !this.#nodes.get(name)) return;
    const history = this.#histories.get(name) ?? new History();
    this.#histories.set(name, history);
    const { average, windows } = periodsOf(this.#nodeMetrics.get(name)?.policy ?? DEFAULT_POLICY);
    history.add(sample, Math.max(average, ...windows));
  }

  async #scheduleAll(): Promise<void> {
    const nodes = this.#nodes.list();
    let unsampled = 0;
    this.#nodeCount = nodes.length;
    for (const { name } of nodes) {
      if (this.#isFresh(this.#histories.get(name)?.newestTime ?? 0)) this.#schedule(name);
      else unsampled += 1;
      await yieldToEventLoop();
    }
    this.#context.metrics.gauge(nodeMetricMetrics.unsampledNodes).set(unsampled);
  }

  #schedule(name: string): void {
    const pending = this.#pendingReport(name);
    if (pending === undefined) return;
    const { report } = pending.periods;
    const interval = pending.isFirst
      ? Math.min(report, Math.max(this.#nodeCount, 1) * FIRST_REPORT_SPACING_MS)
      : report;
    this.#queue.addAfter(name, untilNextTurn(name, interval, this.#context.clock.now()));
  }

  async #report(name: string): Promise<void> {
    const pending = this.#pendingReport(name);
    if (pending === undefined) return;
    const { metrics, writer } = this.#context;
    const status = statusOf(pending.history, pending.periods);
    try {
      await writer.mergePatch(nodeMetrics, { name }, { status }, 'status');
      metrics.counter(nodeMetricMetrics.writes).inc({ operation: 'status' });
    } catch (error) {
      // The NodeMetric was deleted. If it returns, its event schedules it again.
      if (!hasStatus(error, 404)) throw error;
    }
  }

  /** Defined when there is a recent sample that the node's status does not reflect yet. */
  #pendingReport(
    name: string,
  ): { history: History; periods: Periods; isFirst: boolean } | undefined {
    const metric = this.#nodeMetrics.get(name);
    const history = this.#histories.get(name);
    if (this.#api !== 'serving' || !metric || !history) return undefined;
    if (!this.#isFresh(history.newestTime) || updateTimeOf(history) === metric.updateTime)
      return undefined;
    const periods = periodsOf(metric.policy);
    // Koordinator's agent measures more, and better. Its status stays until it has stopped reporting.
    const patience = EXPIRATION_SECONDS + periods.report / 1000;
    if (
      metric.reportedByOther &&
      isFresh(metric.updateTime ?? 0, this.#context.clock.now(), patience)
    )
      return undefined;
    // After an outage, a status that has expired and missed its turn is as good as empty.
    const lifetime = Math.max(EXPIRATION_SECONDS, (2 * periods.report) / 1000);
    const isFirst = !isFresh(metric.updateTime ?? 0, this.#context.clock.now(), lifetime);
    return { history, periods, isFirst };
  }

  #isFresh(time: number): boolean {
    return isFresh(time, this.#context.clock.now(), EXPIRATION_SECONDS);
  }
}
