/** A pod that was refused, or has not been made yet, has no state. `--wait` must not take that for success. */
import type * as api from '@kubernetes/client-node';
import { withoutSecrets } from '../certs/secret-paths.js';
import { listAll, type Inventory } from '../cluster/inventory.js';
import { ROLLING_KINDS } from '../drift/rollout.js';
import { formatKey, identityOf, isTerminating } from '../kube/metadata.js';
import type { KubeObject } from '../kube/objects.js';
import { asNumber, asString, itemsOf, type Unchecked } from '../kube/unchecked.js';

/** A sentence for each workload in these namespaces that lacks pods. */
export async function findUnstarted(
  inventory: Inventory,
  scope: readonly (string | undefined)[],
  namespaces: ReadonlySet<string | undefined>,
): Promise<string[]> {
  const lists = scope.flatMap((namespace) =>
    ROLLING_KINDS.map((resource) => listAll(inventory, { resource, namespace })),
  );
  return (await Promise.all(lists))
    .flat()
    .filter(
      (workload) => namespaces.has(identityOf(workload).namespace) && !isTerminating(workload),
    )
    .flatMap((workload) => whyUnstarted(workload) ?? []);
}

function whyUnstarted(workload: KubeObject): string | undefined {
  const { kind, spec, status }: Unchecked<api.V1Deployment> = workload;
  const { status: daemons }: Unchecked<api.V1DaemonSet> = workload;
  const [wanted = 0, made = 0] = (
    kind === 'DaemonSet'
      ? [daemons?.desiredNumberScheduled, daemons?.currentNumberScheduled]
      : [spec?.replicas, status?.replicas]
  ).map(asNumber);
  const failure = itemsOf(status?.conditions).find(
    (condition) => condition.type === 'ReplicaFailure' && condition.status === 'True',
  );
  const subject = `${asString(kind)} ${formatKey(identityOf(workload))}`;
  if (failure)
    return `${subject} cannot create a pod: ${withoutSecrets(asString(failure.message) ?? '')}`;
  return made < wanted ? `${subject} has created ${made} of its ${wanted} pods.` : undefined;
}
