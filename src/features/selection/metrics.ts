import type { MetricTable } from '../../runtime/metrics.js';

export const selectionMetrics = {
  pendingPods: {
    name: 'berth_selection_pending_pods',
    help: 'Unschedulable pods for which the pool is selected.',
    labelNames: ['pool', 'kind'],
  },
  pendingCpu: {
    name: 'berth_selection_pending_cpu_cores',
    help: 'CPU that the unschedulable pods of the pool request.',
    labelNames: ['pool', 'kind'],
  },
  pendingMemory: {
    name: 'berth_selection_pending_memory_bytes',
    help: 'Memory that the unschedulable pods of the pool request.',
    labelNames: ['pool', 'kind'],
  },
  neededNodes: {
    name: 'berth_selection_needed_nodes',
    help: 'New nodes that the pool needs for the unschedulable pods, those on their way included.',
    labelNames: ['pool', 'kind'],
  },
  awaitedNodes: {
    name: 'berth_selection_awaited_nodes',
    help: "Replicas of the pool's scale target that are not usable Nodes yet.",
    labelNames: ['pool'],
  },
  scalingBlocked: {
    name: 'berth_selection_scaling_blocked',
    help: "1 while the pool's scale target cannot be used, or its nodes are overdue.",
    labelNames: ['pool'],
  },
  unplacedPods: {
    name: 'berth_selection_unplaced_pods',
    help: 'Unschedulable pods with no pool, by reason: no-pool-fits, pod-unsatisfiable or pool-not-judged.',
    labelNames: ['reason'],
  },
  pools: {
    name: 'berth_selection_pools',
    help: 'Node pools by state: open, full, inactive or invalid.',
    labelNames: ['state'],
  },
} as const satisfies MetricTable;
