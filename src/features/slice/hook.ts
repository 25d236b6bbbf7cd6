import type { Hook, Mode } from '../../admission/hook.js';
import { isWorkload, type AdmissionRequest } from '../../admission/request.js';
import { templateOf } from '../../kube/workloads.js';
import { ClusterSlices, sliceSource, type SliceFacts } from './cluster-provider.js';
import { sliceDrift } from './drift.js';
import { injectPod, injectWorkload, withdrawWorkload } from './injection.js';
import { carriedSlice } from './keys.js';
import { checkPlacement, findPlacement, isContradictory, type Placement } from './placement.js';
import type { SliceLookup } from './provider.js';
import { sliceRule } from './rule.js';

/** The hook, apart from where its facts come from. */
const behaviour: Omit<Hook<Placement>, 'mode' | 'sources' | 'gather'> = {
  scope: sliceRule,
  decide: (request, placement, trace) =>
    checkPlacement(placement, request.namespace, trace) ??
    (isWorkload(request)
      ? injectWorkload(request.object, request.oldObject, placement.slice, trace)
      : injectPod(request.object, placement.slice, trace)),
  withdraw: (request) => withdrawWorkload(request.object, request.oldObject),
  drift: sliceDrift,
};

export function clusterSliceHook(
  configured: ReadonlyMap<string, SliceFacts>,
  mode: Mode,
): Hook<Placement> {
  return {
    ...behaviour,
    mode,
    sources: [sliceSource],
    gather: ({ namespace }, reader, slice = '') =>
      findPlacement(new ClusterSlices(configured, reader), slice, namespace),
    suspectsStaleCache: (request, placement) => isContradictory(placement) || removesKeys(request),
  };
}

export function providerSliceHook(provider: SliceLookup, mode: Mode): Hook<Placement> {
  return {
    ...behaviour,
    mode,
    sources: [],
    gather: ({ namespace }, _reader, slice = '') => findPlacement(provider, slice, namespace),
  };
}

/** KubeSlice offboards by removing the keys. A cache that lags behind it would put them back. */
function removesKeys({ object, oldObject }: AdmissionRequest): boolean {
  return (
    carriedSlice(templateOf(oldObject)) !== undefined &&
    carriedSlice(templateOf(object)) === undefined
  );
}
