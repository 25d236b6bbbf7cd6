/** The pod that would take an old one's place. */
import jsonPatch from 'fast-json-patch';
import { isMeshContainer } from '../features/slice/mesh/sidecar.js';
import { undoInjection } from '../features/slice/undo.js';
import type { PatchOperation } from '../kube/json-patch.js';
import { controllerOf, identityOf, labelOf } from '../kube/metadata.js';
import type { KubeObject, Pod } from '../kube/objects.js';
import { asString, itemsOf } from '../kube/unchecked.js';
import { plannedPods } from '../kube/workloads.js';
import type { ScannedOwner } from './scan.js';

/** The mesh's injector writes the first, and KubeSlice's operator the second. */
const MESH_LABELS = ['spiffe.io/spiffe-id', 'kubeslice.io/nsmIP'];

/**
 * From `workload`'s template if there is one, for the pod called `name` or else the first. Berth does not
 * know where a custom controller keeps its template, so for that it is a running pod as it was submitted.
 */
export function newPodOf(
  { namespace, sample }: ScannedOwner,
  workload: KubeObject | undefined,
  name?: string,
): Pod | undefined {
  const planned = workload ? [...plannedPods(workload, namespace)].map(({ pod }) => pod) : [];
  return (
    planned.find((pod) => identityOf(pod).name === name) ??
    planned[0] ??
    (sample && asSubmitted(sample))
  );
}

function asSubmitted(stored: Pod): Pod {
  const removals = admissionRemovalsOf(stored) as jsonPatch.Operation[];
  const bare = jsonPatch.applyPatch(stored, removals, false, false).newDocument;
  const { metadata, spec }: Pod = undoInjection(bare).object;
  const { namespace, name } = identityOf(stored);
  const controller = controllerOf(stored);
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      namespace,
      generateName: `${name}-`,
      labels: metadata?.labels,
      annotations: metadata?.annotations,
      ownerReferences: controller ? [{ ...controller, controller: true }] : [],
    },
    spec: { ...spec, nodeName: undefined },
  };
}

/**
 * A JSON Patch that takes from a stored pod what a new one cannot be created with: ephemeral containers,
 * and the mesh's sidecar, which keeps its old slice and which the injector would add a second time.
 */
export function admissionRemovalsOf(pod: Pod): PatchOperation[] {
  const lists = (['initContainers', 'containers'] as const).map((field) => ({
    field,
    containers: itemsOf(pod.spec?.[field]),
  }));
  const all = lists.flatMap(({ containers }) => containers);
  const mountsOf = (containers: typeof all): (string | undefined)[] =>
    containers.flatMap(({ volumeMounts }) =>
      itemsOf(volumeMounts).map(({ name }) => asString(name)),
    );
  const ofMesh = mountsOf(all.filter(isMeshContainer));
  const ofOthers = mountsOf(all.filter((container) => !isMeshContainer(container)));
  const paths = [
    ...lists.flatMap(({ field, containers }) => pathsOf(field, containers.map(isMeshContainer))),
    ...pathsOf(
      'volumes',
      itemsOf(pod.spec?.volumes).map(
        ({ name }) => ofMesh.includes(asString(name)) && !ofOthers.includes(asString(name)),
      ),
    ),
    ...MESH_LABELS.filter(
      (key) => all.some(isMeshContainer) && labelOf(pod, key) !== undefined,
    ).map((key) => `/metadata/labels/${jsonPatch.escapePathComponent(key)}`),
    ...(pod.spec?.ephemeralContainers ? ['/spec/ephemeralContainers'] : []),
  ];
  return paths.map((path) => ({ op: 'remove', path }));
}

/** From the last to the first, so that each removal leaves the other indexes as they are. */
function pathsOf(field: string, isRemoved: readonly boolean[]): string[] {
  return isRemoved.flatMap((yes, index) => (yes ? `/spec/${field}/${index}` : [])).reverse();
}
