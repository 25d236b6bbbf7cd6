import type { z } from 'zod';
import type { AdmissionRule } from '../admission/rule.js';
import { dns } from './dns/feature.js';
import { enrichment } from './enrichment/feature.js';
import type { Feature } from './feature.js';
import { loadAware } from './load-aware/feature.js';
import { nodeMetric } from './node-metric/feature.js';
import { selection } from './selection/feature.js';
import { slice } from './slice/feature.js';
import { volumeTopology } from './volume-topology/feature.js';

const REGISTERED = [slice, enrichment, volumeTopology, loadAware, selection, nodeMetric, dns];

type Registered = (typeof REGISTERED)[number];

export type FeatureName = Registered['name'];

/** Each feature's settings, under its key in the configuration file. */
export type FeatureSettings = {
  readonly [F in Registered as F['configKey']]: z.infer<F['schema']>;
};

/** Every feature, in the order in which their hooks run and their webhook entries are called. */
export const FEATURES: readonly (Feature & {
  readonly name: FeatureName;
  readonly configKey: keyof FeatureSettings;
})[] = REGISTERED;

/** The rules of the features that are called after other webhooks. */
export const LATE_RULES: readonly AdmissionRule[] = FEATURES.flatMap(({ rule }) =>
  rule?.late ? rule : [],
);
