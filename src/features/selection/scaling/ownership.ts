/** The ways in which a scale target says that its replicas are not Berth's to set. */

import { valueAt } from '../../../kube/json.js';
import { annotationOf, isTerminating, labelOf } from '../../../kube/metadata.js';
import type { KubeObject } from '../../../kube/objects.js';
import { asString, asStringMap, itemsOf } from '../../../kube/unchecked.js';

/** Cluster API's and OpenShift's ways to hand a group to cluster-autoscaler. */
const AUTOSCALER_ANNOTATION =
  /\/cluster-api-autoscaler-node-group-(min|max)-size$|^autoscaling\.openshift\.io\/machineautoscaler$/;
const MANAGED_BY = 'cluster.x-k8s.io/replicas-managed-by';
const PAUSED = 'cluster.x-k8s.io/paused';
const TOPOLOGY_OWNED = 'topology.cluster.x-k8s.io/owned';
const TOPOLOGY_MANAGER = 'capi-topology';

/** To follow the target's title. Undefined if Berth may scale it. */
export function whyLeftAlone(target: KubeObject): string | undefined {
  if (isTerminating(target)) return 'is being deleted';
  return otherAutoscaler(target) ?? owner(target) ?? topology(target) ?? pause(target);
}

function otherAutoscaler(target: KubeObject): string | undefined {
  const keys = Object.keys(asStringMap(target.metadata?.annotations));
  const key = keys.find((each) => AUTOSCALER_ANNOTATION.test(each));
  if (key) return `is managed by cluster-autoscaler, since it has the annotation ${key}`;
  // Cluster API takes every value but "false" for true, even an empty one.
  if ((annotationOf(target, MANAGED_BY) ?? 'false') === 'false') return undefined;
  return `is managed by another autoscaler, since it has the annotation ${MANAGED_BY}`;
}

/** A Cluster owns its MachineDeployments only so that they are deleted with it. */
function owner(target: KubeObject): string | undefined {
  const found = itemsOf(target.metadata?.ownerReferences).find(
    ({ kind, controller }) =>
      kind === 'MachineDeployment' || (controller === true && kind !== 'Cluster'),
  );
  return (
    found && `gets its replicas from its owner, ${asString(found.kind)} ${asString(found.name)}`
  );
}

/** The topology controller applies `replicas` only if the Cluster sets them, which its managed fields show. */
function topology(target: KubeObject): string | undefined {
  if (labelOf(target, TOPOLOGY_OWNED) === undefined) return undefined;
  const applied = itemsOf(target.metadata?.managedFields).find(
    ({ manager }) => manager === TOPOLOGY_MANAGER,
  );
  if (applied && valueAt(applied, 'fieldsV1', 'f:spec', 'f:replicas') === undefined)
    return undefined;
  return "gets its replicas from its Cluster's spec.topology. Take them out there to let Berth scale it";
}

/** The condition also covers a target whose whole Cluster is paused. */
function pause(target: KubeObject): string | undefined {
  const conditions = [
    valueAt(target, 'status', 'conditions'),
    valueAt(target, 'status', 'v1beta2', 'conditions'),
  ].flat();
  const isPaused =
    annotationOf(target, PAUSED) !== undefined ||
    valueAt(target, 'spec', 'paused') === true ||
    conditions.some(
      (each) => valueAt(each, 'type') === 'Paused' && valueAt(each, 'status') === 'True',
    );
  return isPaused ? 'is paused' : undefined;
}
