import { EXCLUDE_LABEL } from '../../admission/scope.js';
import type { Source } from '../../cluster/source.js';
import { arrayAt, stringAt, valueAt, type JsonObject } from '../../kube/json.js';
import { annotationOf, identityOf, labelOf, type Identity } from '../../kube/metadata.js';
import { isDaemonSetPod, nodeNameOf } from '../../kube/pod.js';
import { pods } from '../../kube/resources.js';
import { readNeeds, type PodNeeds } from './pod-needs.js';

export const NODE_POOL_ANNOTATION = 'berth.dev/node-pool';

export interface PendingPod {
  readonly identity: Identity;
  readonly annotation: string | undefined;
  /** Undefined unless it is provisionable. Most pods pass through here without ever being that. */
  readonly wants?: {
    readonly needs: PodNeeds;
    /** As much of the pod as `readPodVolumes` reads. */
    readonly storage: JsonObject;
  };
}

export const pendingPodSource: Source<PendingPod> = {
  name: 'unscheduled-pods',
  resource: pods,
  fields: [{ field: 'spec.nodeName', value: '' }],
  trim(raw) {
    const identity = identityOf(raw);
    const annotation = annotationOf(raw, NODE_POOL_ANNOTATION);
    const isProvisionable = isUnschedulable(raw) && whyNotProvisionable(raw) === undefined;
    if (!isProvisionable || labelOf(raw, EXCLUDE_LABEL) === 'true') return { identity, annotation };
    const volumes = arrayAt(raw, 'spec', 'volumes').filter(
      (volume) => valueAt(volume, 'persistentVolumeClaim') ?? valueAt(volume, 'ephemeral'),
    );
    const storage = { metadata: { name: identity.name, uid: identity.uid }, spec: { volumes } };
    return { identity, annotation, wants: { needs: readNeeds(raw), storage } };
  },
};

/** The scheduler has tried, and found no node. */
export function isUnschedulable(pod: JsonObject): boolean {
  return arrayAt(pod, 'status', 'conditions').some(
    (condition) =>
      stringAt(condition, 'type') === 'PodScheduled' &&
      stringAt(condition, 'reason') === 'Unschedulable',
  );
}

/** Why a new node would be of no use to the pod, whatever the scheduler says. */
export function whyNotProvisionable(pod: JsonObject): string | undefined {
  const node = nodeNameOf(pod);
  if (node) return `The pod is already on node ${node}.`;
  const nominated = stringAt(pod, 'status', 'nominatedNodeName');
  if (nominated) return `The scheduler is making room for the pod on node ${nominated}.`;
  if (isDaemonSetPod(pod)) return 'The pod belongs to a DaemonSet, which follows the nodes.';
  const isStatic = arrayAt(pod, 'metadata', 'ownerReferences').some(
    (owner) => stringAt(owner, 'kind') === 'Node' && stringAt(owner, 'apiVersion') === 'v1',
  );
  return isStatic ? 'The pod belongs to a Node.' : undefined;
}
