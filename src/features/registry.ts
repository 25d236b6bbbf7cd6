import { dns } from './dns/feature.js';
import { enrichment } from './enrichment/feature.js';
import type { Feature } from './feature.js';
import { nodeMetric } from './node-metric/feature.js';
import { loadAware } from './load-aware/feature.js';
import { selection } from './selection/feature.js';
import { slice } from './slice/feature.js';
import { volumeTopology } from './volume-topology/feature.js';

/** Every feature, in the order in which their hooks run. */
export const FEATURES: readonly Feature[] = [
  slice,
  enrichment,
  volumeTopology,
  loadAware,
  selection,
  nodeMetric,
  dns,
];
