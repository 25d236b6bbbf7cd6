import { EXCLUDE_LABEL } from '../../../admission/rule.js';
import type { BerthKey } from '../../../kube/berth-keys.js';
import type { Source } from '../../../cluster/source.js';
import {
  annotationOf,
  identityOf,
  isTerminating,
  labelOf,
  type Identity,
} from '../../../kube/metadata.js';
import { requiredTermsOf } from '../../../kube/node-selector.js';
import type { Pod } from '../../../kube/objects.js';
import { isFinished, nodeNameOf } from '../../../kube/pod.js';
import { pods } from '../../../kube/resources.js';
import { asString, itemsOf } from '../../../kube/unchecked.js';
import { readNeeds, type PodNeeds } from './pod-needs.js';

export const NODE_POOL_ANNOTATION = 'berth.dev/node-pool' satisfies BerthKey;

export interface PendingPod {
  readonly identity: Identity;
  readonly annotation: string | undefined;
  /** Undefined unless it is provisionable. Most pods pass through here without ever being that. */
  readonly wants?: {
    readonly needs: PodNeeds;
    /** As much of the pod as `readPodVolumes` reads. */
    readonly storage: Pod;
  };
}

export const pendingPodSource: Source<PendingPod> = {
  name: 'unscheduled-pods',
  resource: pods,
  fields: [{ field: 'spec.nodeName', value: '' }],
  trim(raw: Pod) {
    const identity = identityOf(raw);
    const annotation = annotationOf(raw, NODE_POOL_ANNOTATION);
    const isProvisionable = isUnschedulable(raw) && whyNotProvisionable(raw) === undefined;
    if (!isProvisionable || labelOf(raw, EXCLUDE_LABEL) === 'true') return { identity, annotation };
    const volumes = itemsOf(raw.spec?.volumes).filter(
      (volume) => volume.persistentVolumeClaim ?? volume.ephemeral,
    );
    const storage = { metadata: { name: identity.name, uid: identity.uid }, spec: { volumes } };
    return {
      identity,
      annotation,
      wants: { needs: readNeeds(raw), storage },
    };
  },
};

/** The scheduler has tried, and found no node. */
export function isUnschedulable(pod: Pod): boolean {
  return itemsOf(pod.status?.conditions).some(
    (condition) =>
      asString(condition.type) === 'PodScheduled' && asString(condition.reason) === 'Unschedulable',
  );
}

/** Why a new node would be of no use to the pod, whatever the scheduler says. */
export function whyNotProvisionable(pod: Pod): string | undefined {
  const node = nodeNameOf(pod);
  if (node) return `The pod is already on node ${node}.`;
  if (isTerminating(pod)) return 'The pod is being deleted.';
  if (isFinished(pod)) return 'The pod has finished.';
  const nominated = asString(pod.status?.nominatedNodeName);
  if (nominated) return `The scheduler is making room for the pod on node ${nominated}.`;
  const owners = itemsOf(pod.metadata?.ownerReferences);
  // Of any API group: OpenKruise has one too.
  if (owners.some(({ kind }) => asString(kind) === 'DaemonSet'))
    return 'The pod belongs to a DaemonSet, which follows the nodes.';
  const named = requiredTermsOf(pod).map(({ fields }) =>
    fields.find(({ operator }) => operator === 'In'),
  );
  if (named[0] && !named.includes(undefined))
    return `The pod is tied to node ${named[0].values.join(', ')} by name.`;
  const isStatic = owners.some(
    (owner) => asString(owner.kind) === 'Node' && asString(owner.apiVersion) === 'v1',
  );
  return isStatic ? 'The pod belongs to a Node.' : undefined;
}
