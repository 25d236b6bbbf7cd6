import { nodeSource } from '../../cluster/nodes.js';
import type { Source } from '../../cluster/source.js';
import { STORAGE_SOURCES } from '../../cluster/volumes.js';
import { hasLimits } from './configured-pools.js';
import { nodePoolSource, provisionerSource } from './karpenter.js';
import type { PoolSettings } from './settings.js';

/** What a decision reads, besides the pod. Nodes matter only to the limits of configured pools. */
export function selectionSources(settings: readonly PoolSettings[]): Source<unknown>[] {
  const nodes = settings.some(hasLimits) ? [nodeSource] : [];
  return [nodePoolSource, provisionerSource, ...STORAGE_SOURCES, ...nodes];
}
