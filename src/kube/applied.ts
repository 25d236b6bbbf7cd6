import { parseObject } from './json.js';
import { annotationOf, controllerOf, identityOf } from './metadata.js';
import type { KubeObject } from './objects.js';
import { asString, itemsOf } from './unchecked.js';

export const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

const MANIFEST_ANNOTATIONS = [LAST_APPLIED, 'meta.helm.sh/release-name'];

/**
 * Whether the object's manifest is likely to be applied to it again, by kubectl, Helm or server-side
 * apply. That replaces a list of affinity terms whole, and a pod's affinity cannot change. So after
 * an edit to a list that the manifest has, every later apply fails.
 */
export function isApplied(object: KubeObject): boolean {
  const managers = itemsOf(object.metadata?.managedFields);
  if (managers.some(({ operation }) => asString(operation) === 'Apply')) return true;
  return (
    MANIFEST_ANNOTATIONS.some((key) => annotationOf(object, key) !== undefined) &&
    controllerOf(object) === undefined
  );
}

/**
 * Whether kubectl has kept the manifest of this very pod. A copy of a pod has the original's annotation,
 * and its owner may have written anything there.
 */
export function hasOwnManifest(pod: KubeObject): boolean {
  const manifest: KubeObject = parseObject(annotationOf(pod, LAST_APPLIED));
  const [applied, own] = [identityOf(manifest), identityOf(pod)];
  return (
    manifest.apiVersion === 'v1' &&
    manifest.kind === 'Pod' &&
    applied.name === own.name &&
    (applied.namespace || own.namespace) === own.namespace
  );
}
