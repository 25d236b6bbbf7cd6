import type { Hook } from '../../admission/hook.js';
import type { AdmissionRequest } from '../../admission/request.js';
import { noTrace } from '../../admission/trace.js';
import type { Reader } from '../../cluster/source.js';
import {
  readPodVolumes,
  listClassesWithFreeVolumes,
  STORAGE_SOURCES,
} from '../../cluster/volumes.js';
import { labelOf } from '../../kube/metadata.js';
import type { ResolvedVolume } from '../../kube/volume-terms.js';
import { checkClaimCount, checkPod, type Facts } from './decision.js';
import { isPinned, volumeDrift } from './drift.js';
import { POLICY_LABEL } from './keys.js';
import { isBound, isPin, pinFor, type SkippedVolume, type Pin } from './pins.js';
import { decide } from './repin.js';
import { volumeTopologyRule } from './rule.js';
import type { Settings } from './settings.js';

export function volumeTopologyHook(settings: Settings): Hook<Facts> {
  return {
    scope: volumeTopologyRule,
    mode: settings.mode,
    sources: STORAGE_SOURCES,
    async gather(request, reader, namespacePolicy) {
      const { object } = request;
      // An existing pin is compared with the volumes even if the pod has a node by now.
      const needsVolumes = !(isPinned(object) ? checkClaimCount : checkPod)(object, noTrace);
      return {
        policy: labelOf(object, POLICY_LABEL) ?? namespacePolicy,
        volumes: needsVolumes ? await readPins(request, reader, settings) : [],
        maxTerms: settings.maxTerms,
        topologyKeys: settings.topologyKeys,
      };
    },
    decide: ({ object }, facts, trace) => decide(object, facts, trace),
    drift: volumeDrift,
  };
}

async function readPins(
  { object: pod, namespace, purpose }: AdmissionRequest,
  reader: Reader,
  settings: Settings,
): Promise<(Pin | SkippedVolume)[]> {
  // A pod's affinity cannot be edited later, so the cache is trusted only for a bound claim that adds nothing.
  const mayPin = (cached: ResolvedVolume): boolean =>
    cached.state !== 'bound' || isPin(pinFor(cached, settings));
  const confirmIf = purpose === 'admission' ? mayPin : undefined;
  const volumes = await readPodVolumes(reader, { namespace, pod, confirmIf });
  const pins = volumes.map((volume) => pinFor(volume, settings));
  if (pins.filter(isPin).every(isBound)) return pins;
  const classes = await listClassesWithFreeVolumes(reader);
  return volumes.map((volume) => pinFor(volume, settings, classes));
}
