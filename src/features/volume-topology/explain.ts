import { creationOf } from '../../admission/creation.js';
import type { Outcome } from '../../admission/outcome.js';
import { applyEdits } from '../../admission/patch.js';
import { checkExcludeLabels, checkScope, isOptedIn } from '../../admission/scope.js';
import { noTrace } from '../../admission/trace.js';
import { ForbiddenError, orForbidden } from '../../cluster/api-errors.js';
import { namespaceSource } from '../../cluster/namespaces.js';
import { nodeSource } from '../../cluster/nodes.js';
import type { Reader } from '../../cluster/source.js';
import { listClassesWithFreeVolumes, readPodVolumes } from '../../cluster/volumes.js';
import { identityOf } from '../../kube/metadata.js';
import type { Pod } from '../../kube/objects.js';
import { volumeReferencesOf, type ResolvedVolume } from '../../kube/volume-terms.js';
import type { ObjectExplainer } from '../feature.js';
import { checkPod } from './decision.js';
import { recordedAdditions, removeAdditions } from './own-terms.js';
import { whyNoNode } from './reach.js';
import { volumeTopologyRule as rule } from './rule.js';

/**
 * Says why no node can take a pod together with its volumes, and is silent if one can. It is apart from
 * the hook because it reads every Node, which admission must not wait for.
 */
export function volumeExplainer(excludeNamespaces: ReadonlySet<string>): ObjectExplainer {
  return async (object, reader, trace): Promise<Outcome | undefined> => {
    const request = creationOf(object, '');
    const isPassedOver =
      request.target !== 'Pod' ||
      volumeReferencesOf(object).length === 0 ||
      (checkScope(request, rule, excludeNamespaces, noTrace) ??
        checkExcludeLabels(request, rule, noTrace) ??
        checkPod(object, noTrace)) !== undefined;
    if (isPassedOver) return undefined;

    // The hook reads the same objects, and has already said so if the user may not.
    const volumes = await orForbidden(readLimitingVolumes(reader, request.namespace, object));
    if (volumes instanceof ForbiddenError || volumes.length === 0) return undefined;
    const nodes = await reader.list(nodeSource);
    // A manifest beside files that have no Node is no evidence of an empty cluster.
    if (nodes.length === 0 && identityOf(object).uid === '') return undefined;
    return whyNoNode(withoutPin(object), volumes, nodes, trace);
  };
}

/** The volumes that only some nodes can reach. There are none if the namespace has not opted in. */
async function readLimitingVolumes(
  reader: Reader,
  namespace: string,
  pod: Pod,
): Promise<ResolvedVolume[]> {
  const labels = (await reader.get(namespaceSource, { name: namespace }))?.labels;
  if (!isOptedIn(rule.optIn, labels)) return [];
  const volumes = (await readPodVolumes(reader, { namespace, pod }))
    .map(asScheduled)
    .filter(
      ({ terms, volume }) => terms.every((term) => term.length > 0) || volume?.zoneLabels.length,
    );
  const bound = volumes.filter(({ state }) => state === 'bound');
  const waiting = volumes.filter(({ state }) => state === 'unbound');
  if (waiting.length === 0) return bound;
  // A class's `allowedTopologies` do not apply to a volume that exists already.
  const classes = await listClassesWithFreeVolumes(reader);
  return [...bound, ...waiting.filter((each) => !classes.has(each.storageClass?.name ?? ''))];
}

/** The scheduler follows a bound claim to its volume, even one that is being deleted or names another claim. */
function asScheduled(resolved: ResolvedVolume): ResolvedVolume {
  const { state, volume } = resolved;
  const isFollowed = state === 'volume-terminating' || state === 'volume-mismatch';
  return isFollowed && volume ? { ...resolved, state: 'bound', terms: volume.terms } : resolved;
}

function withoutPin(pod: Pod): Pod {
  const additions = recordedAdditions(pod);
  return additions ? applyEdits(pod, removeAdditions(pod, additions)).object : pod;
}
