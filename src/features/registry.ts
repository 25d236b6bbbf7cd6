import type { Feature } from './feature.js';
import { slice } from './slice/feature.js';

/** Every feature, in the order in which their hooks run. */
export const FEATURES: readonly Feature[] = [slice];
