/** A budget's status says nothing of the pods that a rollout under it has yet to take down. */
import { ForbiddenError, orForbidden } from '../cluster/api-errors.js';
import { listAll, type Inventory } from '../cluster/inventory.js';
import type { ObservedOwner } from '../drift/observe.js';
import { podFactsOf } from '../drift/pod-facts.js';
import { ROLLING_KINDS, rolloutOf } from '../drift/rollout.js';
import { controllerOf, identityOf, isTerminating, type Owner } from '../kube/metadata.js';
import type { KubeObject } from '../kube/objects.js';
import { asString } from '../kube/unchecked.js';
import { replicaSets, templateOf } from '../kube/workloads.js';

const NOT_OF_A_DEPLOYMENT = [{ key: 'pod-template-hash', operator: 'DoesNotExist' }] as const;

/** The kinds that roll, and the ReplicaSets of custom controllers. */
export async function listWorkloads(
  inventory: Inventory,
  namespace: string,
): Promise<KubeObject[]> {
  const lists = await Promise.all([
    ...ROLLING_KINDS.map((resource) => listAll(inventory, { resource, namespace })),
    orForbidden(
      listAll(inventory, { resource: replicaSets, namespace, labels: NOT_OF_A_DEPLOYMENT }),
    ),
  ]);
  return lists.flatMap((list) => (list instanceof ForbiddenError ? [] : list));
}

/** Another owner that is rolling under one of this one's budgets, whoever began it. */
export function rollingNeighbourOf(
  { owner, budgets = [] }: ObservedOwner,
  workloads: readonly KubeObject[],
): ObservedOwner['rollingNeighbour'] {
  for (const workload of workloads) {
    const { labels } = podFactsOf(templateOf(workload) ?? {});
    const budget = budgets.find((each) => each.selects(labels));
    const other = budget && !isTerminating(workload) && rollingOwnerOf(workload, workloads);
    if (other && (other.kind !== owner.kind || other.name !== owner.name))
      return { title: `${other.kind.toLowerCase()}/${other.name}`, budget: budget.name };
  }
  return undefined;
}

/** A custom controller is rolling while more than one of its ReplicaSets wants pods. */
function rollingOwnerOf(
  workload: KubeObject,
  all: readonly KubeObject[],
): Pick<Owner, 'kind' | 'name'> | undefined {
  const kind = asString(workload.kind) ?? '';
  if (kind !== replicaSets.kind) {
    const { observed, hasPodsToReplace } = rolloutOf(workload);
    return hasPodsToReplace || !observed ? { kind, name: identityOf(workload).name } : undefined;
  }
  const controller = controllerOf(workload);
  const active = all.filter(
    (each) =>
      each.kind === kind &&
      controllerOf(each)?.uid === controller?.uid &&
      rolloutOf(each).desired > 0,
  );
  return active.length > 1 ? controller : undefined;
}
