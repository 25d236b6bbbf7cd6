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

/** The name of its sidecar, if that keeps crashing. */
export function crashingSidecarOf({ spec, status }: Pod): string | undefined {
  const name = asString(itemsOf(spec?.containers).find(isMeshContainer)?.name);
  const own = itemsOf(status?.containerStatuses).find((each) => each.name === name);
  return own?.state?.waiting?.reason === 'CrashLoopBackOff' ? name : undefined;
}

/** When it last made progress towards running, which a slow image pull delays. NaN before its kubelet has it. */
export function startTimeOf({ status }: Pod): number {
  const times = [
    status?.startTime,
    ...itemsOf(status?.initContainerStatuses).map(({ state }) =>
      state?.terminated?.exitCode === 0 ? state.terminated.finishedAt : undefined,
    ),
    ...[...itemsOf(status?.initContainerStatuses), ...itemsOf(status?.containerStatuses)].map(
      ({ state, restartCount }) => (restartCount ? undefined : state?.running?.startedAt),
    ),
  ].flatMap((time) => asString(time) ?? []);
  return times.length > 0 ? Math.max(...times.map(Date.parse)) : NaN;
}

function networksOf({ env }: Container): string | undefined {
  return asString(itemsOf(env).find(({ name }) => name === SIDECAR_VARIABLE)?.value);
}
