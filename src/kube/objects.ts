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

export type Node = Unchecked<api.V1Node>;
export type Claim = Unchecked<api.V1PersistentVolumeClaim>;
export type Volume = Unchecked<api.V1PersistentVolume>;
export type StorageClass = Unchecked<api.V1StorageClass>;
export type StatefulSet = Unchecked<api.V1StatefulSet>;
export type Service = Unchecked<api.V1Service>;
export type Ingress = Unchecked<api.V1Ingress>;
export type Secret = Unchecked<api.V1Secret>;
export type ConfigMap = Unchecked<api.V1ConfigMap>;
export type Lease = Unchecked<api.V1Lease>;
export type WebhookConfiguration = Unchecked<api.V1MutatingWebhookConfiguration>;
export type Webhook = Unchecked<api.V1MutatingWebhook>;
