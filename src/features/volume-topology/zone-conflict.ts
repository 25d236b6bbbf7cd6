import type { Warning } from '../../admission/outcome.js';
import { formatLabelSelector } from '../../kube/label-selector.js';
import { isCompatible, labelSetsOf } from '../../kube/label-sets.js';
import { nodeSelectorOf, requiredTermsOf, type Requirements } from '../../kube/node-selector.js';
import type { Pod } from '../../kube/objects.js';
import type { VolumeTerms } from '../../kube/storage.js';
import type { Pin } from './pins.js';
import { reasons } from './reasons.js';
import { placeOf } from './zone-keys.js';

/** Alternatives of which a node must meet one, and who asks for that. */
interface Demand {
  readonly who: string;
  readonly terms: VolumeTerms;
}

/** Bounds the pairs of alternatives that one review compares. */
const MAX_ALTERNATIVES = 64;

/**
 * The pod and a volume, or two volumes, that ask for different zones under different keys. It reads no
 * Node, so it is only a warning: a cluster could give two such labels different values.
 */
export function zoneConflictOf(pod: Pod, pins: readonly Pin[]): Warning | undefined {
  const { nodeSelector, affinity } = pod.spec ?? {};
  if (pins.length < 2 && nodeSelector === undefined && affinity === undefined) return undefined;
  const demands: Demand[] = [
    { who: 'the pod', terms: alternativesOf(pod) },
    ...pins.map(({ resolved, terms }) => ({ who: `claim ${resolved.claimName}`, terms })),
  ];
  if (demands.flatMap(({ terms }) => terms).length > MAX_ALTERNATIVES) return undefined;
  const places = demands.map((demand) => ({
    ...demand,
    sets: demand.terms.map((term) => labelSetsOf(placeOf(term))),
  }));
  for (const [index, left] of places.entries()) {
    const right = places
      .slice(index + 1)
      .find(({ sets }) => !sets.some((one) => left.sets.some((other) => isCompatible(one, other))));
    if (right === undefined) continue;
    const detail = `No node suits both ${describe(left)} and ${describe(right)}.`;
    return { reason: reasons['topology-conflict'], detail };
  }
  return undefined;
}

/** The pod's `nodeSelector` with each of its required terms. */
export function alternativesOf(pod: Pod): VolumeTerms {
  const selector = nodeSelectorOf(pod);
  const terms = requiredTermsOf(pod).map(({ expressions, fields }): Requirements => [
    ...selector,
    ...expressions,
    ...fields,
  ]);
  return terms.length > 0 ? terms : [selector];
}

/** With whole keys, since the keys are what differ. */
export function describe({ who, terms }: Demand): string {
  return `${who} (${terms.map(formatLabelSelector).join(' or ') || 'no node'})`;
}
