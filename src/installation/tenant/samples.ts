/** The objects that a tenant's dry runs send. No sample has the slice's keys, so any that come back are Berth's. */
import { EXCLUDE_LABEL } from '../../admission/rule.js';
import { ForbiddenError, orForbidden } from '../../cluster/api-errors.js';
import { listAll, type Inventory } from '../../cluster/inventory.js';
import { POLICY_LABELS, SLICE_EXCLUDE_LABEL } from '../../features/slice/keys.js';
import { undoInjection } from '../../features/slice/undo.js';
import type { StringMap } from '../../kube/json.js';
import { identityOf, labelOf } from '../../kube/metadata.js';
import type { KubeObject, Pod, Workload } from '../../kube/objects.js';
import { asMap, asString, asStringMap, itemsOf } from '../../kube/unchecked.js';
import { daemonSets, deployments, plannedPods, statefulSets } from '../../kube/workloads.js';
import { PROBE_LABEL, PROBE_PREFIX } from '../probe-pod.js';

const MAX_SAMPLES = 3;
const MADE_UP_UID = '00000000-0000-0000-0000-000000000000';

/** The pods of a few of the namespace's workloads. */
export async function readSamples(inventory: Inventory, namespace: string): Promise<Pod[]> {
  const samples: Pod[] = [];
  for (const resource of [deployments, statefulSets, daemonSets]) {
    const workloads = await orForbidden(listAll(inventory, { resource, namespace }));
    for (const workload of workloads instanceof ForbiddenError ? [] : workloads) {
      const [planned] = plannedPods(workload, namespace);
      if (planned && !isExcluded(planned.pod)) samples.push(bareCopyOf(planned.pod));
      if (samples.length === MAX_SAMPLES) return samples;
    }
  }
  return samples;
}

function isExcluded(pod: Pod): boolean {
  return [EXCLUDE_LABEL, SLICE_EXCLUDE_LABEL].some((key) => labelOf(pod, key) === 'true');
}

function bareCopyOf(pod: Pod): Pod {
  const { metadata }: Pod = undoInjection(pod).object;
  const { namespace } = identityOf(pod);
  const annotations = asStringMap(metadata?.annotations);
  return labelledLike(
    { ...pod, metadata: { generateName: PROBE_PREFIX, namespace, annotations } },
    pod,
  );
}

/**
 * A pod as its controller would send it. It keeps its owner, because a policy may refuse a pod that
 * has none. An owner from a manifest has no uid yet, and may have no name.
 */
export function submissionOf(pod: Pod): Pod {
  const { name, generateName, labels, annotations, ownerReferences } = pod.metadata ?? {};
  const owners = itemsOf(ownerReferences);
  const isNameless = owners.some((owner) => !asString(owner.name));
  const metadata = {
    ...(isNameless ? { generateName: PROBE_PREFIX } : { name, generateName }),
    namespace: identityOf(pod).namespace,
    labels,
    annotations,
    ownerReferences: owners.map(({ apiVersion, kind, controller, name: owner, uid }) => ({
      apiVersion,
      kind,
      controller,
      name: asString(owner) || `${PROBE_PREFIX}owner`,
      uid: asString(uid) || MADE_UP_UID,
    })),
  };
  return { ...pod, metadata };
}

/** A Deployment that would make such pods. */
export function deploymentOf(pod: Pod): Workload {
  const matchLabels = { [PROBE_LABEL]: 'true' };
  const labels = { ...ownLabelsOf(pod), ...matchLabels };
  const annotations = asStringMap(pod.metadata?.annotations);
  return {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { generateName: PROBE_PREFIX, namespace: identityOf(pod).namespace, labels },
    spec: {
      selector: { matchLabels },
      template: { metadata: { labels, annotations }, spec: pod.spec },
    },
  };
}

/** A webhook's objectSelector goes by these alone. */
export function labelledLike(object: KubeObject, model: KubeObject): KubeObject {
  return { ...object, metadata: { ...asMap(object.metadata), labels: ownLabelsOf(model) } };
}

function ownLabelsOf({ metadata }: KubeObject): StringMap {
  return asStringMap(metadata?.labels, (key) => !POLICY_LABELS.includes(key));
}
