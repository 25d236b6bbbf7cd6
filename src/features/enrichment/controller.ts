import { isAudited, isOptedIn } from '../../admission/scope.js';
import { namespaceSource, type NamespaceFacts } from '../../cluster/namespaces.js';
import { nodeSource, type NodeFacts } from '../../cluster/nodes.js';
import type { Source } from '../../cluster/source.js';
import type { Controller } from '../../controller/controller.js';
import { WorkQueue } from '../../controller/work-queue.js';
import { jsonEqual } from '../../kube/json.js';
import { parseKey } from '../../kube/metadata.js';
import { yieldToEventLoop } from '../../runtime/event-loop.js';
import { MultiMap } from '../../runtime/multimap.js';
import type { LabelledPod } from './pods.js';
import { PodEnrichmentReconciler } from './reconciler.js';
import { enrichmentRule } from './rule.js';
import type { Settings } from './settings.js';

/** The cache keeps too little of a pod to show that the cause of a refusal is gone. */
const RETRY_REFUSED_MS = 60_000;

/** Queues a labelled pod whenever it, its node or its namespace changes in a way that matters. */
export function enrichmentController(
  settings: Settings,
  podSources: readonly Source<LabelledPod>[],
  excludeNamespaces: ReadonlySet<string>,
): Controller {
  const isCovered = (name: string, namespace: NamespaceFacts | undefined): boolean =>
    !excludeNamespaces.has(name) &&
    (settings.allNamespaces || isOptedIn(enrichmentRule.optIn, namespace?.labels));
  const copiedFrom = (node: NodeFacts | undefined): unknown =>
    node && [node.addresses, settings.nodeLabels.map((key) => node.labels[key])];

  return {
    name: 'enrichment',
    sources: [namespaceSource, nodeSource, ...podSources],
    async run(context) {
      const [namespaces, nodes, ...podCaches] = await context.watch(
        namespaceSource,
        nodeSource,
        ...podSources,
      );
      const reconciler = new PodEnrichmentReconciler(context, settings, {
        cachedPod: (key) => podCaches.map((cache) => cache.get(key)).find(Boolean),
        covers: (name) => isCovered(name, namespaces.get(name)),
        audits: (name = '') => settings.mode === 'audit' || isAudited(namespaces.get(name)?.labels),
      });
      const queue: WorkQueue = new WorkQueue(context, {
        name: 'enrichment',
        async reconcile(key) {
          if ((await reconciler.reconcile(key)) === 'refused')
            queue.addAfter(key, RETRY_REFUSED_MS);
          context.health.succeeded('pods');
        },
      });

      for (const cache of podCaches) {
        // So that a change to a node or a namespace costs only its own pods.
        const [byNode, byNamespace] = [new MultiMap<string>(), new MultiMap<string>()];
        const onPodChange = (key: string, after?: LabelledPod, before?: LabelledPod): void => {
          if (before?.nodeName) byNode.delete(before.nodeName, key);
          if (after?.nodeName) byNode.add(after.nodeName, key);
          byNamespace[after?.nodeName ? 'add' : 'delete'](parseKey(key).namespace ?? '', key);
          // A pod leaves the cache when it is deleted, which it is marked for first, or loses its label.
          if (after ? after.nodeName : before?.nodeName && !before.ignored) queue.add(key);
        };
        cache.onChange(onPodChange);
        nodes.onChange((name, after, before) => {
          if (after && !jsonEqual(copiedFrom(after), copiedFrom(before)))
            queue.addAll(byNode.get(name));
        });
        namespaces.onChange((name, after, before) => {
          const auditEnded = isAudited(before?.labels) && !isAudited(after?.labels);
          if (isCovered(name, after) && (auditEnded || !isCovered(name, before)))
            queue.addAll(byNamespace.get(name));
        });
        for (const key of cache.keys()) {
          onPodChange(key, cache.get(key));
          await yieldToEventLoop();
        }
      }
      // With no labelled pod, having seen that is all of its work.
      if (podCaches.every((cache) => cache.list().every(({ nodeName }) => !nodeName)))
        context.health.succeeded('pods');
      await queue.run();
    },
  };
}
