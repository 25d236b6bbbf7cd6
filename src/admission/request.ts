import type { KubeObject, Pod } from '../kube/objects.js';
import { templateOf } from '../kube/workloads.js';

/** The only kinds that admission may change. Every other kind is allowed untouched. */
export type Target = 'Pod' | 'Binding' | 'Deployment' | 'StatefulSet' | 'DaemonSet';

/** One write to judge, from a review or from a file. */
export interface AdmissionRequest {
  /** `admission`: the API server is waiting for the answer. `inspection`: nothing will be written. */
  readonly purpose: 'admission' | 'inspection';
  readonly kind: string;
  /** Undefined for other kinds, for a kind of the same name in another group, and for other subresources. */
  readonly target: Target | undefined;
  readonly operation: string;
  /** From the request, because the object may not carry it. */
  readonly namespace: string;
  /** As the earlier hooks have left it. */
  readonly object: KubeObject;
  /** The stored object, on UPDATE. */
  readonly oldObject?: KubeObject | undefined;
}

export function targetOf(group: string, kind: string, subresource = ''): Target | undefined {
  if (group === '' && kind === 'Binding')
    return subresource === '' || subresource === 'binding' ? kind : undefined;
  if (subresource !== '') return undefined;
  if (group === '') return kind === 'Pod' ? kind : undefined;
  const isWorkloadKind = kind === 'Deployment' || kind === 'StatefulSet' || kind === 'DaemonSet';
  return group === 'apps' && isWorkloadKind ? kind : undefined;
}

export function isWorkload({ target }: AdmissionRequest): boolean {
  return target !== undefined && target !== 'Pod' && target !== 'Binding';
}

/** What describes the request's pods: a workload's template, or the pod itself. */
export function podOf(request: AdmissionRequest): Pod | undefined {
  return isWorkload(request) ? templateOf(request.object) : request.object;
}
