/** The scheduler's filters that need nothing but the pod and one Node. */

import type { StringMap } from './json.js';
import {
  isEmptyTerm,
  nodeSelectorOf,
  requiredTermsOf,
  type NodeSelectorTerm,
  type Requirements,
} from './node-selector.js';
import type { Pod } from './objects.js';
import { tolerates, type Taint, type Toleration } from './tolerations.js';
import { entryOf } from './unchecked.js';
import { has, valueSetOf } from './value-set.js';

export type NodeTest = (node: { readonly name: string; readonly labels: StringMap }) => boolean;

export function labelTestOf(requirements: Requirements): NodeTest {
  const sets = requirements.map((each) => ({ key: each.key, set: valueSetOf(each) }));
  return ({ labels }) => sets.every(({ key, set }) => has(set, entryOf(labels, key)));
}

export function termTestOf(term: NodeSelectorTerm): NodeTest {
  if (isEmptyTerm(term)) return () => false;
  const hasLabels = labelTestOf(term.expressions);
  const names = term.fields.map(valueSetOf);
  return (node) => hasLabels(node) && names.every((set) => has(set, node.name));
}

/** Whether a node meets the pod's `nodeSelector` and its required node affinity. */
export function affinityTestOf(pod: Pod): NodeTest {
  const isSelected = labelTestOf(nodeSelectorOf(pod));
  const terms = requiredTermsOf(pod).map(termTestOf);
  return (node) => isSelected(node) && (terms.length === 0 || terms.some((test) => test(node)));
}

/** The first taint that keeps a pod with these tolerations off the node. */
export function repellingTaint(
  taints: readonly Taint[] | undefined,
  tolerations: readonly Toleration[],
): Taint | undefined {
  return taints?.find(
    (taint) => taint.effect !== 'PreferNoSchedule' && !tolerates(tolerations, taint),
  );
}
