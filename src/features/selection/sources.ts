import { nodeSource } from '../../cluster/nodes.js';
import type { Source } from '../../cluster/source.js';
import { STORAGE_SOURCES } from '../../cluster/volumes.js';
import { readsDaemonSets } from './pools/configured.js';
import { nodePoolSource, provisionerSource } from './pools/karpenter.js';
import { daemonSetSource } from './pools/node-size.js';
import type { Settings } from './settings.js';

/** What a decision may read, besides pods. */
export function selectionSources(settings: Settings): Source<unknown>[] {
  const daemons = readsDaemonSets(settings) ? [daemonSetSource] : [];
  return [nodePoolSource, provisionerSource, ...STORAGE_SOURCES, nodeSource, ...daemons];
}
