import { combine, NO_LABELS, sizeOf, type LabelSets } from '../../../kube/label-sets.js';
import type { Requirements } from '../../../kube/node-selector.js';
import { describeLabel } from '../../../kube/value-set.js';
import { stableLabelSets } from '../labels.js';
import type { PodNeeds } from '../pods/pod-needs.js';

/** What one part of a pod asks of a node's labels. */
export interface Demand {
  /** Such as "nodeSelector" or "claim data-0". */
  readonly title: string;
  readonly labels: LabelSets;
}

/** One way to satisfy a pod: a required term, one term of each volume, and what always holds. */
export interface Alternative {
  /** The position of its required term. */
  readonly term: number;
  readonly labels: LabelSets;
  /** What `labels` was made from, kept so that a conflict can be blamed on its source. */
  readonly demands: readonly Demand[];
}

export function demand(title: string, requirements: Requirements): Demand {
  return { title, labels: stableLabelSets(requirements) };
}

export function extend(alternative: Alternative, added: Demand): Alternative {
  if (added.labels.size === 0) return alternative;
  return {
    term: alternative.term,
    labels: combine(alternative.labels, added.labels),
    demands: [...alternative.demands, added],
  };
}

/** One for each required term, in the pod's order. */
export function alternativesOf(
  { nodeSelector, terms = [[]] }: PodNeeds,
  spread: Requirements,
  repelled: Requirements,
): Alternative[] {
  const always = [
    demand('nodeSelector', nodeSelector),
    demand('required spread', spread),
    demand("a running pod's anti-affinity", repelled),
  ].reduce(extend, { term: 0, labels: NO_LABELS, demands: [] });
  return terms.map((requirements, term) => {
    const title = terms.length > 1 ? `required term ${term + 1}` : 'required node affinity';
    return extend({ ...always, term }, demand(title, requirements));
  });
}

/** Such as "nodeSelector needs zone=a and claim data-0 needs zone=b". */
export function describeDemands({ demands }: Alternative, key: string): string {
  return demands
    .flatMap(({ title, labels }) => {
      const set = labels.get(key);
      return set ? [`${title} needs ${describeLabel(key, set)}`] : [];
    })
    .join(' and ');
}

export function totalSize(parts: readonly Pick<Alternative, 'labels'>[]): number {
  return parts.reduce((size, { labels }) => size + sizeOf(labels), 0);
}

export function firstOfEachTerm(alternatives: readonly Alternative[]): Alternative[] {
  return alternatives.filter(({ term }, index) => term !== alternatives[index - 1]?.term);
}
