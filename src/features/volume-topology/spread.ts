import { HOSTNAME } from '../../kube/label-keys.js';
import type { SpreadConstraint } from '../../kube/spread.js';
import type { Pin } from './pins.js';

/**
 * Why pinning could strand the pod, if it could. Removing whole domains can only raise the global
 * minimum, and so lower the skew, unless too few domains are left: then the minimum counts as 0.
 */
export function whyPinCouldStrand(
  constraints: readonly SpreadConstraint[],
  pins: readonly Pin[],
): string | undefined {
  const pinnedKeys = pins.flatMap(({ terms }) => terms.flat().map(({ key }) => key));
  const keepsDomainsWhole = (key: string): boolean =>
    key === HOSTNAME || pinnedKeys.includes(key) || (isZoneKey(key) && pinnedKeys.some(isZoneKey));
  for (const { key: topologyKey, minDomains, honoursAffinity } of constraints) {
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
