import type { Hook, Mode } from '../../admission/hook.js';
import { isWorkload, TEMPLATE_PATH, type AdmissionRequest } from '../../admission/request.js';
import { objectAt } from '../../kube/json.js';
import { ClusterSliceInfo, sliceSource, type SliceFacts } from './cluster-provider.js';
import { sliceDrift } from './drift.js';
import { injectPod, injectWorkload, withdrawWorkload } from './injection.js';
import { carriedSlice, SLICE_EXCLUDE_LABEL } from './keys.js';
import {
  checkPlacement,
  findPlacement,
  isContradictory,
  SLICE_OPT_IN,
  type Placement,
} from './placement.js';
import type { SliceInfoProvider } from './provider.js';

/** Everything but where the facts come from. */
const behaviour: Omit<Hook<Placement>, 'mode' | 'sources' | 'gather'> = {
  name: 'slice',
  targets: ['Pod', 'Deployment', 'StatefulSet', 'DaemonSet'],
  excludeLabel: SLICE_EXCLUDE_LABEL,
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
    optIn: SLICE_OPT_IN,
    sources: [sliceSource],
    async gather(request, reader) {
      const ask = (distrustCache: boolean): Promise<Placement> =>
        findPlacement(new ClusterSliceInfo(configured, reader, distrustCache), request.namespace);
      const placement = await ask(removesKeys(request));
      return isContradictory(placement) ? ask(true) : placement;
    },
  };
}

export function providerSliceHook(provider: SliceInfoProvider, mode: Mode): Hook<Placement> {
  return {
    ...behaviour,
    mode,
    sources: [],
    gather: ({ namespace }) => findPlacement(provider, namespace),
  };
}

/** KubeSlice offboards by removing the keys. A cache that lags behind it would put them back. */
function removesKeys({ object, oldObject }: AdmissionRequest): boolean {
  if (oldObject === undefined) return false;
  return (
    carriedSlice(objectAt(oldObject, ...TEMPLATE_PATH)) !== undefined &&
    carriedSlice(objectAt(object, ...TEMPLATE_PATH)) === undefined
  );
}
