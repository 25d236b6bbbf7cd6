import type { Pod } from '../../kube/objects.js';
import { asNumber, asString, itemsOf } from '../../kube/unchecked.js';
import type { Pin } from './pins.js';

const HOSTNAME = 'kubernetes.io/hostname';

export interface HardSpread {
  readonly topologyKey: string;
  readonly minDomains: number;
  /** Skew is counted only over the nodes that the pod's affinity allows, so a pin changes it. */
  readonly honoursAffinity: boolean;
}

export function hardSpreadOf(pod: Pod): HardSpread[] {
  return itemsOf(pod.spec?.topologySpreadConstraints)
    .filter((constraint) => asString(constraint.whenUnsatisfiable) !== 'ScheduleAnyway')
    .map((constraint) => ({
      topologyKey: asString(constraint.topologyKey) ?? '',
      minDomains: asNumber(constraint.minDomains) ?? 1,
      honoursAffinity: asString(constraint.nodeAffinityPolicy) !== 'Ignore',
    }));
}

/**
 * Why pinning could strand the pod, if it could. Removing whole domains can only raise the global
 * minimum, and so lower the skew, unless too few domains are left: then the minimum counts as 0.
 */
export function whyPinCouldStrand(
  constraints: readonly HardSpread[],
  pins: readonly Pin[],
): string | undefined {
  const pinnedKeys = pins.flatMap(({ terms }) => terms.flat().map(({ key }) => key));
  const keepsDomainsWhole = (key: string): boolean =>
    key === HOSTNAME || pinnedKeys.includes(key) || (isZoneKey(key) && pinnedKeys.some(isZoneKey));
  for (const { topologyKey, minDomains, honoursAffinity } of constraints) {
    if (!honoursAffinity) continue;
    if (minDomains > 1) return `its spread has minDomains ${minDomains}`;
    if (!keepsDomainsWhole(topologyKey)) return `it spreads over ${topologyKey}`;
  }
  return undefined;
}

/** A CSI driver's zone label may have other values than the standard one, but it marks the same zones. */
function isZoneKey(key: string): boolean {
  return /[/-]zone$/.test(key);
}
