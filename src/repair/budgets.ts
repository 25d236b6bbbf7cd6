/** A rollout does not evict, so nothing but this holds it to a PodDisruptionBudget. */
import type * as api from '@kubernetes/client-node';
import { listAll, type Inventory } from '../cluster/inventory.js';
import { matchesLabels, readLabelSelector } from '../kube/label-selector.js';
import { identityOf } from '../kube/metadata.js';
import type { KubeObject, Pod } from '../kube/objects.js';
import { namespacedResource } from '../kube/resources.js';
import { asNumber, type Unchecked } from '../kube/unchecked.js';

export const disruptionBudgets = namespacedResource(
  'policy/v1',
  'PodDisruptionBudget',
  'poddisruptionbudgets',
);

export interface DisruptionBudget {
  readonly name: string;
  readonly uid: string;
  /** How many of its pods may go down now. */
  readonly allowed: number;
}

export async function listBudgetsCovering(
  inventory: Inventory,
  workload: KubeObject,
  pods: readonly (Pod | undefined)[],
): Promise<DisruptionBudget[]> {
  const { namespace } = identityOf(workload);
  const all: Unchecked<api.V1PodDisruptionBudget>[] = await listAll(inventory, {
    resource: disruptionBudgets,
    namespace,
  });
  return all
    .filter(({ spec }) => {
      const selector = spec?.selector ? readLabelSelector(spec.selector) : undefined;
      return (
        selector !== undefined && pods.some((pod) => matchesLabels(selector, pod?.metadata?.labels))
      );
    })
    .map((budget) => {
      const { metadata, status } = budget;
      const isCurrent = status?.observedGeneration === metadata?.generation;
      return {
        ...identityOf(budget),
        allowed: isCurrent ? (asNumber(status?.disruptionsAllowed) ?? 0) : 0,
      };
    });
}
