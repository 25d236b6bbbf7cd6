import type * as api from '@kubernetes/client-node';
import type { Unchecked } from './unchecked.js';

/** An object of any kind. Every field is optional, so it may be passed where a `Pod` is wanted. */
export type KubeObject = Unchecked<api.KubernetesObject>;

export type Pod = Unchecked<api.V1Pod>;
export type Binding = Unchecked<api.V1Binding>;

/** What Deployments, StatefulSets, DaemonSets, ReplicaSets and Jobs have in common. */
export interface WorkloadShape extends api.KubernetesObject {
  spec: Pick<api.V1DeploymentSpec, 'selector' | 'template'>;
}
export type Workload = Unchecked<WorkloadShape>;
