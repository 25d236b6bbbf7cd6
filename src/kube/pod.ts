import { arrayAt, stringAt, type JsonObject } from './json.js';
import { annotationOf } from './metadata.js';

/** The API server's read-only copy of a static pod. Changing it would change nothing that runs. */
export function isMirrorPod(pod: JsonObject): boolean {
  return annotationOf(pod, 'kubernetes.io/config.mirror') !== undefined;
}

export function isDaemonSetPod(pod: JsonObject): boolean {
  return arrayAt(pod, 'metadata', 'ownerReferences').some(
    (owner) =>
      stringAt(owner, 'kind') === 'DaemonSet' && stringAt(owner, 'apiVersion') === 'apps/v1',
  );
}

export function isFinished(pod: JsonObject): boolean {
  const phase = stringAt(pod, 'status', 'phase');
  return phase === 'Succeeded' || phase === 'Failed';
}

export function nodeNameOf(pod: JsonObject): string | undefined {
  return stringAt(pod, 'spec', 'nodeName') || undefined;
}
