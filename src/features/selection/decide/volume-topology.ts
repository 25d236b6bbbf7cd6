import { unsatisfiableKey } from '../../../kube/label-sets.js';
import type { ResolvedVolume } from '../../../kube/volume-terms.js';
import { demand, extend, firstOfEachTerm, totalSize, type Alternative } from './alternative.js';

/**
 * Karpenter's VolumeTopology.Inject, in memory. Every alternative gains the volumes' terms, so that no
 * choice of term can lose a disk's zone. Contradictory combinations are pruned while any other is
 * left. The result is undefined if that means handling more than `maxCost` keys and values.
 */
export function injectVolumeTopology(
  alternatives: readonly Alternative[],
  volumes: readonly ResolvedVolume[],
  maxCost: number,
): readonly Alternative[] | undefined {
  let injected = pruned(alternatives);
  let cost = 0;
  for (const { claimName, terms, volume } of volumes) {
    const zoneLabels = volume?.zoneLabels ?? [];
    const demands = terms.map((term) => demand(`claim ${claimName}`, [...term, ...zoneLabels]));
    cost += totalSize(injected) * demands.length + totalSize(demands) * injected.length;
    if (cost > maxCost) return undefined;
    injected = pruned(
      injected.flatMap((alternative) => demands.map((added) => extend(alternative, added))),
    );
  }
  return injected;
}

/** If none can be met, keep the first of each term, so that the conflict can be explained. */
function pruned(alternatives: readonly Alternative[]): readonly Alternative[] {
  const possible = alternatives.filter(({ labels }) => unsatisfiableKey(labels) === undefined);
  return possible.length > 0 ? possible : firstOfEachTerm(alternatives);
}
