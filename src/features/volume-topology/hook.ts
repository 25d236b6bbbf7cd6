import type { Hook } from '../../admission/hook.js';
import type { AdmissionRequest } from '../../admission/request.js';
import { noTrace } from '../../admission/trace.js';
import type { Reader } from '../../cluster/source.js';
import { readPodVolumes, STORAGE_SOURCES, volumeSource } from '../../cluster/volumes.js';
import { labelOf } from '../../kube/metadata.js';
import type { VolumeFacts } from '../../kube/storage.js';
import type { ResolvedVolume } from '../../kube/volume-terms.js';
import { checkClaimCount, checkPod, decideFromVolumes, type Facts } from './decision.js';
import { isPinned, volumeDrift } from './drift.js';
import { POLICY_LABEL } from './keys.js';
import { isBound, isPin, pinFor, type Omission, type Pin } from './pins.js';
import { volumeTopologyRule } from './rule.js';
import type { Settings } from './settings.js';

export function volumeTopologyHook(settings: Settings): Hook<Facts> {
  return {
    scope: volumeTopologyRule,
    mode: settings.mode,
    sources: STORAGE_SOURCES,
    async gather(request, reader, namespacePolicy) {
      const { object } = request;
      // Drift checks the pin of a pod that has a node by now.
      const needsVolumes = !(isPinned(object) ? checkClaimCount : checkPod)(object, noTrace);
      return {
        policy: labelOf(object, POLICY_LABEL) ?? namespacePolicy,
        volumes: needsVolumes ? await findPins(request, reader, settings) : [],
        maxTerms: settings.maxTerms,
      };
    },
    decide: ({ object }, facts, trace) =>
      checkPod(object, trace) ?? decideFromVolumes(object, facts, trace),
    drift: volumeDrift,
  };
}

async function findPins(
  { object: pod, namespace, purpose }: AdmissionRequest,
  reader: Reader,
  settings: Settings,
): Promise<(Pin | Omission)[]> {
  // A pin cannot be taken back, so the cache is trusted only for a bound claim that adds nothing.
  const mayPin = (cached: ResolvedVolume): boolean =>
    cached.state !== 'bound' || isPin(pinFor(cached, settings));
  const confirmIf = purpose === 'admission' ? mayPin : undefined;
  const volumes = await readPodVolumes(reader, { namespace, pod, confirmIf });
  const pins = volumes.map((volume) => pinFor(volume, settings));
  if (pins.filter(isPin).every(isBound)) return pins;
  const stocked = stockedClasses(await reader.list(volumeSource));
  return volumes.map((volume) => pinFor(volume, settings, stocked));
}

const stockedByList = new WeakMap<readonly VolumeFacts[], ReadonlySet<string>>();

/** The classes that have an Available volume. The list is scanned again only after it has changed. */
function stockedClasses(volumes: readonly VolumeFacts[]): ReadonlySet<string> {
  const stocked =
    stockedByList.get(volumes) ??
    new Set(volumes.filter((volume) => volume.available).map((volume) => volume.className));
  stockedByList.set(volumes, stocked);
  return stocked;
}
