import type { Watched } from '../../../cluster/live.js';
import {
  nodeMetrics,
  type NodeMetricFacts,
  type CollectPolicy,
} from '../../../cluster/node-metrics.js';
import { nodeSource, type NodeFacts } from '../../../cluster/nodes.js';
import { hasStatus } from '../../../cluster/api-errors.js';
import { WriteHeldError } from '../../../cluster/write-limiter.js';
import type { ControllerContext } from '../../../controller/controller.js';
import { specOf } from '../collect-policy.js';
import { jsonEqual } from '../../../kube/json.js';
import { nodes } from '../../../kube/resources.js';
import { nodeMetricMetrics } from '../metrics.js';
import { parseStrategy, policyFor, STRATEGY_ANNOTATION } from './colocation.js';
import type { ConfigCache } from './config-cache.js';

const IF_KOORDINATOR = "If Koordinator's manager runs here, set nodeMetric.enabled to false.";

type Context = Pick<ControllerContext, 'writer' | 'reader' | 'events' | 'metrics'>;

interface Caches {
  readonly nodes: Pick<Watched<NodeFacts>, 'get'>;
  readonly nodeMetrics: Pick<Watched<NodeMetricFacts>, 'get' | 'state'>;
  readonly config: ConfigCache;
}

/** Makes the NodeMetric of one name exist, or not, as its Node does, and hold the right policy. */
export class NodeMetricReconciler {
  readonly #context: Context;
  readonly #caches: Caches;

  constructor(context: Context, caches: Caches) {
    this.#context = context;
    this.#caches = caches;
  }

  async reconcile(name: string): Promise<void> {
    if (this.#caches.nodeMetrics.state() === 'absent') return;
    const node = this.#caches.nodes.get(name);
    const metric = this.#caches.nodeMetrics.get(name);
    if (node && metric) await this.#correct(node, metric);
    else if (node) await this.#create(node);
    else if (metric) await this.#delete(metric);
  }

  async #create(node: NodeFacts): Promise<void> {
    const object = { metadata: { name: node.name }, spec: specOf(this.#policyOf(node)) };
    await this.#write('create', this.#context.writer.create(nodeMetrics, object), 409);
  }

  async #correct(node: NodeFacts, metric: NodeMetricFacts): Promise<void> {
    const policy = this.#policyOf(node);
    if (!this.#caches.config.known || jsonEqual(policy, metric.policy)) return;
    const patch = { spec: specOf(policy) };
    await this.#write('update', this.#context.writer.mergePatch(nodeMetrics, metric, patch), 404);
  }

  async #delete(metric: NodeMetricFacts): Promise<void> {
    // The Node cache may be behind the NodeMetric cache, so confirm that the Node is really gone.
    if (await this.#context.reader().get(nodeSource, metric)) return;
    await this.#write('delete', this.#context.writer.delete(nodeMetrics, metric), 409);
  }

  /** The status `cacheIsBehind` needs no retry, because the pending watch event queues the name again. */
  async #write(operation: string, write: Promise<unknown>, cacheIsBehind: number): Promise<void> {
    try {
      await write;
      this.#context.metrics.counter(nodeMetricMetrics.writes).inc({ operation });
    } catch (error) {
      if (error instanceof WriteHeldError)
        throw new WriteHeldError(
          error.status,
          `${error.message} ${IF_KOORDINATOR}`,
          error.retryAfterMs,
        );
      if (!hasStatus(error, cacheIsBehind)) throw error;
    }
  }

  #policyOf(node: NodeFacts): CollectPolicy {
    const annotation = node.annotations[STRATEGY_ANNOTATION];
    const strategy = annotation ? parseStrategy(annotation) : undefined;
    if (strategy?.problems.length) {
      this.#context.events.record(nodes, node, {
        type: 'Warning',
        reason: 'ColocationStrategyInvalid',
        message: `${STRATEGY_ANNOTATION} is invalid, and ignored: ${strategy.problems.join('; ')}`,
      });
    }
    return policyFor(this.#caches.config.current, node.labels, strategy?.value);
  }
}
