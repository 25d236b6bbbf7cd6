import { ApiClient, PAGING } from '../cluster/api-client.js';
import { liveInventory, type Inventory } from '../cluster/inventory.js';
import { Transport } from '../cluster/transport.js';
import { parseRequestTimeout, type ClusterFlags } from '../kubeconfig/flags.js';
import { loadUserCredentials } from '../kubeconfig/kubeconfig.js';
import { systemClock, type Clock } from '../runtime/clock.js';
import { findInstallation, type Installation, type Notify } from './find.js';

export type { ClusterFlags };

/** A live cluster, as the user of a command sees it. */
export interface UserCluster {
  readonly transport: Transport;
  readonly inventory: Inventory;
  /** Has the API server's time, since it is the API server that judges certificates and Leases. */
  readonly clock: Clock;
  /** That of the kubeconfig's context. */
  readonly namespace: string;
  readonly installation: Installation;
}

/** Runs `work` on the cluster that kubectl would use, and says which that is. */
export async function withCluster<T>(
  flags: ClusterFlags,
  { notify, deadline }: { notify: Notify; deadline?: AbortSignal },
  work: (cluster: UserCluster) => Promise<T>,
): Promise<T> {
  const credentials = await loadUserCredentials(flags);
  const user = flags.as === undefined ? '' : ` as ${flags.as}`;
  notify(`using context ${credentials.context} (${credentials.server.host})${user}`);
  const transport = new Transport(credentials, parseRequestTimeout(flags.requestTimeout));
  if (deadline) transport.endBy(deadline);
  try {
    const inventory = liveInventory(new ApiClient(transport, PAGING.command));
    return await work({
      transport,
      inventory,
      clock: { ...systemClock, now: () => transport.serverTime() ?? systemClock.now() },
      namespace: credentials.namespace || 'default',
      installation: await findInstallation(inventory, notify),
    });
  } finally {
    transport.close();
  }
}
