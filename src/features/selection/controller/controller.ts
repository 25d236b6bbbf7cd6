import { nodeSource } from '../../../cluster/nodes.js';
import { STORAGE_SOURCES } from '../../../cluster/volumes.js';
import type { Controller } from '../../../controller/controller.js';
import { pendingPodSource } from '../pods/pending-pod.js';
import { scales } from '../pools/configured.js';
import { poolSources } from '../pools/watch.js';
import { autoscalerSource } from '../scaling/autoscalers.js';
import type { Settings } from '../settings.js';

export function selectionController(
  settings: Settings,
  excludeNamespaces: ReadonlySet<string>,
): Controller {
  return {
    name: 'selection',
    sources: [
      pendingPodSource,
      ...poolSources(settings),
      ...STORAGE_SOURCES,
      nodeSource,
      ...(scales(settings) ? [autoscalerSource] : []),
    ],
    async run(context) {
      const { lead } = await import('./term.js');
      await lead(context, settings, excludeNamespaces);
    },
  };
}
