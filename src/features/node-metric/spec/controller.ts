import { nodeMetricSource, type CollectPolicy } from '../../../cluster/node-metrics.js';
import { nodeSource } from '../../../cluster/nodes.js';
import type { Controller, ControllerContext } from '../../../controller/controller.js';
import { WorkQueue } from '../../../controller/work-queue.js';
import { formatKey, type Key } from '../../../kube/metadata.js';
import { sleep } from '../../../runtime/clock.js';
import { nodeMetricMetrics } from '../metrics.js';
import { ConfigCache, configMapSource } from './config-cache.js';
import { enqueueRequestForNode, enqueueRequestForNodeMetric } from './enqueue.js';
import { NodeMetricReconciler } from './reconciler.js';

/** A resync finds what came and went unseen during a broken watch, and renews Warning Events. */
const RESYNC_MS = 10 * 60_000;
const CRD_CHECK_MS = 1000;

export function nodeMetricController(configMap: Key, ownPolicy: CollectPolicy): Controller {
  const sources = [nodeSource, nodeMetricSource, configMapSource(configMap)] as const;
  return {
    name: 'node-metric',
    sources,
    async run(context) {
      const [nodes, nodeMetrics, configMaps] = await context.watch(...sources);
      const config = new ConfigCache(context, ownPolicy);
      const reconciler = new NodeMetricReconciler(context, { nodes, nodeMetrics, config });
      const queue = new WorkQueue(context, {
        name: 'node-metric',
        reconcile: (name) => reconciler.reconcile(name),
      });
      const resync = (): void => {
        config.load(configMaps.get(formatKey(configMap)));
        queue.addAll(nodes.keys());
        queue.addAll(nodeMetrics.keys());
      };
      nodes.onChange(enqueueRequestForNode(queue));
      nodeMetrics.onChange(enqueueRequestForNodeMetric(queue));
      configMaps.onChange(resync);
      await Promise.all([
        keepResyncing(context, () => nodeMetrics.state() !== 'absent', resync),
        queue.run(),
      ]);
      context.metrics.gauge(nodeMetricMetrics.configInvalid).reset();
    },
  };
}

/** Resync at the start, at intervals, and when the CRD appears, which causes no watch event. */
async function keepResyncing(
  { clock, signal }: ControllerContext,
  hasCrd: () => boolean,
  resync: () => void,
): Promise<void> {
  let dueAt = -Infinity;
  let hadCrd = false;
  while (!signal.aborted) {
    if (clock.monotonic() >= dueAt || (hasCrd() && !hadCrd)) {
      resync();
      dueAt = clock.monotonic() + RESYNC_MS;
    }
    hadCrd = hasCrd();
    await sleep(clock, CRD_CHECK_MS, signal);
  }
}
