import { controllerOf, type Owner } from '../kube/metadata.js';
import type { KubeObject } from '../kube/objects.js';
import { podKindOf, replicaSets } from '../kube/workloads.js';
import { ForbiddenError, orForbidden } from './api-errors.js';

/**
 * From a pod's controller to the workload that its user would name: for a ReplicaSet, its Deployment.
 *
 * A dump often lacks ReplicaSets, and a user may not read them. A Deployment names its own after itself
 * and the pod's `pod-template-hash`, so with that its name is still known, but not its uid.
 */
export async function findWorkloadOwner(
  controller: Owner,
  findReplicaSet: (name: string) => Promise<KubeObject | undefined>,
  templateHash?: string,
): Promise<Owner> {
  if (podKindOf({ ...controller })?.resource !== replicaSets) return controller;
  const replicaSet = await orForbidden(findReplicaSet(controller.name));
  if (replicaSet && !(replicaSet instanceof ForbiddenError))
    return controllerOf(replicaSet) ?? controller;
  const suffix = `-${templateHash}`;
  return templateHash !== undefined && controller.name.endsWith(suffix)
    ? { ...controller, kind: 'Deployment', name: controller.name.slice(0, -suffix.length), uid: '' }
    : controller;
}
