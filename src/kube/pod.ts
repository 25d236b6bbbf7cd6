import { annotationOf } from './metadata.js';
import type { Pod } from './objects.js';
import { asString, itemsOf } from './unchecked.js';

export const MIRROR_ANNOTATION = 'kubernetes.io/config.mirror';

/** The API server's read-only copy of a static pod. Changing it would change nothing that runs. */
export function isMirrorPod(pod: Pod): boolean {
  return annotationOf(pod, MIRROR_ANNOTATION) !== undefined;
}

export function isDaemonSetPod(pod: Pod): boolean {
  return itemsOf(pod.metadata?.ownerReferences).some(
    (owner) => asString(owner.kind) === 'DaemonSet' && asString(owner.apiVersion) === 'apps/v1',
  );
}

export function isFinished(pod: Pod): boolean {
  const phase = asString(pod.status?.phase);
  return phase === 'Succeeded' || phase === 'Failed';
}

export function nodeNameOf(pod: Pod): string | undefined {
  return asString(pod.spec?.nodeName) || undefined;
}
