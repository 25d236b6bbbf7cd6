/** PodDisruptionBudgets. Kubernetes applies them to evictions, and nothing but the plan holds a rollout to them. */
import type * as api from '@kubernetes/client-node';
import type { StringMap } from '../kube/json.js';
import { matchesLabels, readLabelSelector } from '../kube/label-selector.js';
import { identityOf } from '../kube/metadata.js';
import { namespacedResource } from '../kube/resources.js';
import { asNumber, itemsOf, type Unchecked } from '../kube/unchecked.js';
import { scaled } from './rollout.js';

export const disruptionBudgets = namespacedResource(
  'policy/v1',
  'PodDisruptionBudget',
  'poddisruptionbudgets',
);

export interface DisruptionBudget {
  readonly namespace?: string | undefined;
  readonly name: string;
  /** How many of the pods that it expects may be down. Infinite until its controller has counted. */
  readonly capacity: number;
  /** How much one more replica would add to that. */
  readonly gainPerReplica: number;
  /** False if, for instance, it has a percentage, and its pods' controller has no `scale`. It then allows nothing. */
  readonly canCount: boolean;
  /** It expects the pods that exist, terminating or not, and not the number that their owners want. */
  readonly countsPods: boolean;
  /** Its ready pods, less those that it wants. It is negative while the budget is broken. */
  readonly spare: number;
  /** Its status is about its present spec. */
  readonly isCurrent: boolean;
  selects(labels: StringMap): boolean;
}

export function disruptionBudgetOf(budget: Unchecked<api.V1PodDisruptionBudget>): DisruptionBudget {
  const { metadata, spec, status } = budget;
  const { selector: stated, minAvailable, maxUnavailable } = spec ?? {};
  const selector = stated ? readLabelSelector(stated) : undefined;
  const count = (field: 'expectedPods' | 'currentHealthy' | 'desiredHealthy'): number =>
    asNumber(status?.[field]) ?? 0;
  const [expected, wanted] = [count('expectedPods'), count('desiredHealthy')];
  const isCurrent = status?.observedGeneration === metadata?.generation && expected > 0;
  const canCount = !itemsOf(status?.conditions).some(({ reason }) => reason === 'SyncFailed');
  const capacity = isCurrent ? expected - wanted : Infinity;
  const capacityAt = (size: number): number =>
    minAvailable === undefined
      ? scaled(maxUnavailable, size, Math.ceil)
      : size - scaled(minAvailable, size, Math.ceil);
  return {
    ...identityOf(budget),
    capacity: canCount ? capacity : -Infinity,
    gainPerReplica: capacityAt(expected + 1) - capacityAt(expected),
    canCount,
    countsPods: typeof minAvailable === 'number',
    spare: count('currentHealthy') - wanted,
    isCurrent,
    selects: (labels) => selector !== undefined && matchesLabels(selector, labels),
  };
}
