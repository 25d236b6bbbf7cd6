/** The containers that the mesh adds to a pod. Their names follow their images, so a variable tells them. */
import type * as api from '@kubernetes/client-node';
import type { Pod } from '../../../kube/objects.js';
import { asNumber, asString, itemsOf, type Unchecked } from '../../../kube/unchecked.js';
import { SIDECAR_VARIABLE, slicesInList } from '../keys.js';

type Container = Unchecked<api.V1Container>;

/** The slices that a pod's sidecar asks for. It has a copy of the list from when the pod was created. */
export function sidecarSlicesOf({ spec }: Pod): string[] {
  return [...itemsOf(spec?.initContainers), ...itemsOf(spec?.containers)].flatMap((container) =>
    slicesInList(networksOf(container) ?? ''),
  );
}

export function isMeshContainer(container: Container): boolean {
  return networksOf(container) !== undefined;
}

/** The mesh's init container ends only once it is connected. This is its name, if it has begun and not ended. */
export function connectingContainerOf({ spec, status }: Pod): string | undefined {
  const name = asString(itemsOf(spec?.initContainers).find(isMeshContainer)?.name);
  const own = itemsOf(status?.initContainerStatuses).find((each) => each.name === name);
  if (own === undefined || asNumber(own.state?.terminated?.exitCode) === 0) return undefined;
  // Until its volumes are mounted and its sandbox is made, it is not the mesh that a pod waits for.
  const hasBegun = own.state?.waiting?.reason !== 'PodInitializing' || own.restartCount !== 0;
  return hasBegun ? name : undefined;
}

/** When the last of its init containers ended or, failing that, when its kubelet took it. NaN before that. */
export function startTimeOf({ status }: Pod): number {
  const ends = itemsOf(status?.initContainerStatuses).flatMap(
    ({ state }) =>
      asString(state?.terminated?.exitCode === 0 ? state.terminated.finishedAt : undefined) ?? [],
  );
  return Date.parse(ends.at(-1) ?? asString(status?.startTime) ?? '');
}

function networksOf({ env }: Container): string | undefined {
  return asString(itemsOf(env).find(({ name }) => name === SIDECAR_VARIABLE)?.value);
}
