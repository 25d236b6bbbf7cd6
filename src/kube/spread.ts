import type * as api from '@kubernetes/client-node';
import type { Json } from './json.js';
import {
  hasLabel,
  matchesLabels,
  readLabelSelector,
  type LabelSelector,
} from './label-selector.js';
import type { Pod } from './objects.js';
import { asNumber, asString, asStrings, entryOf, itemsOf, type Unchecked } from './unchecked.js';

type Spread = Unchecked<api.V1TopologySpreadConstraint>;

/** One with `whenUnsatisfiable: DoNotSchedule`. */
export interface SpreadConstraint {
  readonly key: string;
  readonly maxSkew: number;
  readonly minDomains: number;
  /** With the pod's own values of `matchLabelKeys`. */
  readonly selector: LabelSelector;
  readonly matchesItself: boolean;
  /** Skew is counted only over the nodes that the pod's affinity allows. */
  readonly honoursAffinity: boolean;
  readonly honoursTaints: boolean;
}

export function hardSpreadOf(pod: Pod): SpreadConstraint[] {
  return itemsOf(pod.spec?.topologySpreadConstraints)
    .filter((constraint) => !isSoft(constraint))
    .map((constraint) => readSpread(constraint, pod.metadata?.labels));
}

export function isSoft(constraint: Spread | undefined): boolean {
  return asString(constraint?.whenUnsatisfiable) === 'ScheduleAnyway';
}

function readSpread(constraint: Spread, labels: Json | undefined): SpreadConstraint {
  const own = asStrings(constraint.matchLabelKeys).flatMap((key) => {
    const value = entryOf(labels, key);
    return value === undefined ? [] : [hasLabel(key, value)];
  });
  const { labelSelector } = constraint;
  const selector = labelSelector ? [...readLabelSelector(labelSelector), ...own] : [];
  return {
    key: asString(constraint.topologyKey) ?? '',
    maxSkew: asNumber(constraint.maxSkew) ?? 1,
    minDomains: asNumber(constraint.minDomains) ?? 1,
    selector,
    matchesItself: selector.length > 0 && matchesLabels(selector, labels),
    honoursAffinity: asString(constraint.nodeAffinityPolicy) !== 'Ignore',
    honoursTaints: asString(constraint.nodeTaintsPolicy) === 'Honor',
  };
}
