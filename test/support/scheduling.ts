import { until } from './wait.js';

/** Resolves with the pod once it has a node. */
export const scheduled = (api, pod) =>
  until(`${pod.metadata.name} is scheduled`, async () => {
    const stored = await api.get(pod);
    return stored?.spec.nodeName && stored;
  });

/** Resolves with the scheduler's message, once it has turned the pod down with one that matches. */
export const turnedDown = (api, pod, pattern) =>
  until(`the scheduler turns ${pod.metadata.name} down with ${pattern}`, async () => {
    const { status } = await api.get(pod);
    return status.conditions?.find(
      ({ reason, message }) => reason === 'Unschedulable' && pattern.test(message),
    )?.message;
  });

/** Records, by name, the first version of each of a namespace's pods that has a node. */
export async function watchBindings(plane, namespace) {
  const first = new Map();
  const stop = await plane.api.watch('v1', 'Pod', namespace, (_type, pod) => {
    if (pod.spec?.nodeName && !first.has(pod.metadata.name)) first.set(pod.metadata.name, pod);
  });
  plane.defer(stop);
  return first;
}
