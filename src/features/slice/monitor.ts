import { namespaceSource } from '../../cluster/namespaces.js';
import type { Monitor } from '../../controller/controller.js';
import { formatKey } from '../../kube/metadata.js';
import { entryOf } from '../../kube/unchecked.js';
import { untilAborted } from '../../runtime/signals.js';
import { sliceSource, takesNamespace, type SliceFacts } from './cluster-provider.js';
import { SLICE_LABEL } from './keys.js';
import { sliceMetrics } from './metrics.js';
import { isContradictory } from './placement.js';

/** Counts the namespaces whose label and slice disagree, even while no pod is being created in them. */
export function sliceMonitor(
  configured: ReadonlyMap<string, SliceFacts>,
  excludeNamespaces: ReadonlySet<string>,
): Monitor {
  return {
    name: 'slice',
    sources: [namespaceSource, sliceSource],
    async run(context) {
      const [namespaces, slices] = await context.watch(namespaceSource, sliceSource);
      const gauge = context.metrics.gauge(sliceMetrics.strandedNamespaces);
      context.metrics.beforeScrape(() => {
        const stranded = namespaces.list().filter(({ name, labels }) => {
          const slice = entryOf(labels, SLICE_LABEL);
          if (slice === undefined || excludeNamespaces.has(name)) return false;
          const key = formatKey({ namespace: sliceSource.namespace, name: slice });
          const facts = configured.get(slice) ?? slices.get(key);
          const listed = facts !== undefined && takesNamespace(facts, name, labels);
          return isContradictory({ slice, overlay: facts?.overlay, listed });
        });
        gauge.set(stranded.length);
      }, context.signal);
      context.health.succeeded('namespaces');
      await untilAborted(context.signal);
    },
  };
}
