/** The scheduler's filters, for a node that exists. */

import type { NodeFacts } from '../../../cluster/nodes.js';
import { labelSetsOf, type LabelSets } from '../../../kube/label-sets.js';
import { tolerates, type Taint } from '../../../kube/tolerations.js';
import { entryOf } from '../../../kube/unchecked.js';
import { has } from '../../../kube/value-set.js';
import { NODE_NAME } from '../labels.js';
import type { PodNeeds } from './pod-needs.js';

export function hasLabels(node: NodeFacts, sets: LabelSets): boolean {
  for (const [key, set] of sets)
    if (!has(set, key === NODE_NAME ? node.name : entryOf(node.labels, key))) return false;
  return true;
}

/** Whether a node meets the pod's `nodeSelector` and required node affinity. */
export function affinityFilter({
  nodeSelector,
  terms = [[]],
}: Pick<PodNeeds, 'nodeSelector' | 'terms'>): (node: NodeFacts) => boolean {
  const selector = labelSetsOf(nodeSelector);
  const alternatives = terms.map(labelSetsOf);
  return (node) => hasLabels(node, selector) && alternatives.some((sets) => hasLabels(node, sets));
}

export function toleratesAll(
  { tolerations }: Pick<PodNeeds, 'tolerations'>,
  taints: readonly Taint[] = [],
): boolean {
  return taints.every(
    (taint) => taint.effect === 'PreferNoSchedule' || tolerates(tolerations, taint),
  );
}
