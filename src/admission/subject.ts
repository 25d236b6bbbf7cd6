import { objectAt, type JsonObject, type Path } from '../kube/json.js';

/** The only kinds that admission may change. Every other kind is allowed untouched. */
export type Target = 'Pod' | 'Binding' | 'Deployment' | 'StatefulSet' | 'DaemonSet';

/** One write to judge, from a review or from a file. */
export interface Subject {
  readonly kind: string;
  /** Undefined for other kinds, for a namesake in another group, and for other subresources. */
  readonly target: Target | undefined;
  readonly operation: string;
  /** From the request, because the object may not carry it. */
  readonly namespace: string;
  /** As the earlier hooks have left it. */
  readonly object: JsonObject;
  /** The stored object, on UPDATE. */
  readonly oldObject?: JsonObject | undefined;
}

export const TEMPLATE_PATH: Path = ['spec', 'template'];

export function targetOf(group: string, kind: string, subresource = ''): Target | undefined {
  if (group === '' && kind === 'Binding')
    return subresource === '' || subresource === 'binding' ? kind : undefined;
  if (subresource !== '') return undefined;
  if (group === '') return kind === 'Pod' ? kind : undefined;
  const isWorkloadKind = kind === 'Deployment' || kind === 'StatefulSet' || kind === 'DaemonSet';
  return group === 'apps' && isWorkloadKind ? kind : undefined;
}

export function isWorkload({ target }: Subject): boolean {
  return target !== undefined && target !== 'Pod' && target !== 'Binding';
}

/** What describes the subject's pods: a workload's template, or the pod itself. */
export function podOf(subject: Subject): JsonObject | undefined {
  return isWorkload(subject) ? objectAt(subject.object, ...TEMPLATE_PATH) : subject.object;
}
