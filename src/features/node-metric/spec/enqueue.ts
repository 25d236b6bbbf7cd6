import type { NodeMetricFacts } from '../../../cluster/node-metrics.js';
import type { NodeFacts } from '../../../cluster/nodes.js';
import type { ChangeListener } from '../../../cluster/store.js';
import type { WorkQueue } from '../../../controller/work-queue.js';
import { jsonEqual } from '../../../kube/json.js';
import { STRATEGY_ANNOTATION } from './colocation.js';

type Queue = Pick<WorkQueue, 'add'>;

/** Queues a Node on create and delete, and on an update to something that can shape its spec. */
export function enqueueRequestForNode(queue: Queue): ChangeListener<NodeFacts> {
  return enqueueOnChangeOf(queue, (node) => [
    node.uid,
    node.labels,
    node.allocatable,
    node.annotations[STRATEGY_ANNOTATION],
  ]);
}

/** The same for a NodeMetric, whose status reports cause no work. */
export function enqueueRequestForNodeMetric(queue: Queue): ChangeListener<NodeMetricFacts> {
  return enqueueOnChangeOf(queue, (metric) => [metric.uid, metric.policy]);
}

function enqueueOnChangeOf<T>(queue: Queue, relevant: (object: T) => unknown): ChangeListener<T> {
  return (name, after, before) => {
    if (!after || !before || !jsonEqual(relevant(after), relevant(before))) queue.add(name);
  };
}
