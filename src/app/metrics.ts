import type { MetricTable } from '../runtime/metrics.js';

export const driftMetrics = {
  pods: {
    name: 'berth_drift_pods',
    help: 'Unfinished pods that `berth drift` would list, as of the last scan. Only the leader reports it.',
    labelNames: ['feature'],
  },
  states: {
    name: 'berth_slice_pods',
    help: 'Pods by slice and [state](../features/status.md#states), as of the last scan for drift. `slice` is empty for one that does not exist. Only the leader reports it.',
    labelNames: ['slice', 'state'],
  },
  scans: {
    name: 'berth_drift_scans_total',
    help: 'Scans for drift, by whether they `completed` or `failed`.',
    labelNames: ['result'],
  },
} as const satisfies MetricTable;

export const processMetrics = {
  buildInfo: {
    name: 'berth_build_info',
    help: 'Always 1. Its labels give the versions of Berth and Node.',
    labelNames: ['version', 'node_version'],
  },
  droppedLogLines: {
    name: 'berth_log_lines_dropped_total',
    help: 'Log lines that could not be written, because standard output is full or is not being read.',
  },
} as const satisfies MetricTable;
