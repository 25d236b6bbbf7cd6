import type { Hook, Mode } from '../../admission/hook.js';
import { isWorkload, TEMPLATE_PATH, type Subject } from '../../admission/subject.js';
import { valueAt } from '../../kube/json.js';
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
  decide: (subject, placement, trace) =>
    checkPlacement(placement, subject.namespace, trace) ??
    (isWorkload(subject)
      ? injectWorkload(subject.object, subject.oldObject, placement.slice, trace)
      : injectPod(subject.object, placement.slice, trace)),
  withdraw: (subject) => withdrawWorkload(subject.object, subject.oldObject),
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
    async gather(subject, reader) {
      const ask = (distrustCache: boolean): Promise<Placement> =>
        findPlacement(new ClusterSliceInfo(configured, reader, distrustCache), subject.namespace);
      const placement = await ask(removesKeys(subject));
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
function removesKeys({ object, oldObject }: Subject): boolean {
  if (oldObject === undefined) return false;
  return (
    carriedSlice(valueAt(oldObject, ...TEMPLATE_PATH)) !== undefined &&
    carriedSlice(valueAt(object, ...TEMPLATE_PATH)) === undefined
  );
}
