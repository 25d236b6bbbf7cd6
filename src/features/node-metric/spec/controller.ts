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
const NO_CRD = 'This cluster has no NodeMetric CRD. The chart value nodeMetricCRD.install adds it.';

export function nodeMetricController(configMap: Key, ownPolicy: CollectPolicy): Controller {
  const sources = [nodeSource, nodeMetricSource, configMapSource(configMap)] as const;
  return {
    name: 'node-metric',
    sources,
    async run(context) {
      const [nodes, nodeMetrics, configMaps] = await context.watch(...sources);
      const hasCrd = (): boolean => nodeMetrics.state() !== 'absent';
      const config = new ConfigCache(context, ownPolicy);
      const reconciler = new NodeMetricReconciler(context, { nodes, nodeMetrics, config });
      const queue = new WorkQueue(context, {
        name: 'node-metric',
        async reconcile(name) {
          await reconciler.reconcile(name);
          if (hasCrd()) context.health.succeeded('specs');
        },
      });
      const resync = (): void => {
        config.load(configMaps.get(formatKey(configMap)));
        if (hasCrd() && nodes.list().length === 0) context.health.succeeded('specs');
        queue.addAll(nodes.keys());
        queue.addAll(nodeMetrics.keys());
      };
      nodes.onChange(enqueueRequestForNode(queue));
      nodeMetrics.onChange(enqueueRequestForNodeMetric(queue));
      configMaps.onChange(resync);
      await Promise.all([keepResyncing(context, hasCrd, resync), queue.run()]);
      context.metrics.gauge(nodeMetricMetrics.configInvalid).reset();
    },
  };
}

/** Resync at the start, at intervals, and when the CRD appears, which causes no watch event. */
async function keepResyncing(
  { clock, health, signal }: ControllerContext,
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
    if (hadCrd) health.forget('CRD');
    else health.failed('CRD', NO_CRD);
    await sleep(clock, CRD_CHECK_MS, signal);
  }
}
