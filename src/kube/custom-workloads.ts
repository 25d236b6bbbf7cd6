/** Custom resources that make pods, such as a Rollout or a CloneSet. They are known by their shape. */
import { isArray, isObject, valueAt, type Json, type Path } from './json.js';
import type { KubeObject } from './objects.js';
import { splitApiVersion } from './resources.js';
import { asString } from './unchecked.js';

export function groupOf(object: KubeObject): string {
  return splitApiVersion(asString(object.apiVersion) ?? '').group;
}

/** Kubernetes keeps `k8s.io` for itself, and a CRD's group must have a dot. */
export function isCustom(object: KubeObject): boolean {
  const group = groupOf(object);
  return group.includes('.') && !group.endsWith('.k8s.io');
}

/** Where a custom resource's pod templates are. It may have one for each role, as a RayCluster does. */
export function customTemplatesOf(object: KubeObject): Path[] {
  // A policy's patterns look like templates, and a cluster-wide kind does not say where its pods go.
  const makesNone =
    /(^|\.)kyverno\.io$/.test(groupOf(object)) || /^Cluster[A-Z]/.test(asString(object.kind) ?? '');
  return isCustom(object) && !makesNone ? templatesIn(valueAt(object, 'spec'), ['spec']) : [];
}

/** Whatever its kind. */
export function hasPodTemplate(object: KubeObject): boolean {
  return templatesIn(valueAt(object, 'spec'), ['spec']).length > 0;
}

function templatesIn(value: Json | undefined, path: Path): Path[] {
  if (isArray(value)) return value.flatMap((item, index) => templatesIn(item, [...path, index]));
  if (!isObject(value)) return [];
  if (isPodTemplate(String(path.at(-1)), value)) return [path];
  return Object.entries(value).flatMap(([key, child]) => templatesIn(child, [...path, key]));
}

/** An operator that supplies the containers itself takes a `podTemplate` without any. */
function isPodTemplate(key: string, value: Json): boolean {
  if (/podTemplate(Spec)?$/i.test(key)) return true;
  return /template(Spec)?$/i.test(key) && isArray(valueAt(value, 'spec', 'containers'));
}
