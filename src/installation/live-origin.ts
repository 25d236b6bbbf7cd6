import { ApiClient } from '../cluster/api-client.js';
import { liveInventory, type Inventory } from '../cluster/inventory.js';
import { userCredentials } from '../kubeconfig/kubeconfig.js';
import { Transport } from '../cluster/transport.js';
import { loadConfig } from '../config/load.js';
import { formatKey } from '../kube/metadata.js';
import { findPolicy, findRegistrations, installedConfig, type Registrations } from './find.js';
import type { InspectionFlags, Notify, Origin } from './origin.js';

/** Connects to the cluster that kubectl would use, and says which that is. */
export async function connectAsUser(
  flags: InspectionFlags,
  notify: Notify,
): Promise<{ transport: Transport; inventory: Inventory; namespace: string }> {
  const credentials = await userCredentials(flags);
  notify(`using context ${credentials.context} (${credentials.server.host})`);
  const transport = new Transport(credentials);
  const inventory = liveInventory(new ApiClient(transport));
  return { transport, inventory, namespace: credentials.namespace || 'default' };
}

export async function openCluster(flags: InspectionFlags, notify: Notify): Promise<Origin> {
  const given = flags.config === undefined ? undefined : await loadConfig(flags.config);
  const { transport, inventory, namespace } = await connectAsUser(flags, notify);
  try {
    const registrations = await findRegistrations(inventory, notify);
    if (given) notify(`using the configuration in ${flags.config}, not the installed one`);
    return {
      inventory,
      registrations,
      policy: await findPolicy(inventory, registrations),
      transport,
      ...(given
        ? { config: given, configuration: 'given' }
        : await clusterConfig(inventory, registrations, notify)),
      namespace: flags.namespace ?? namespace,
      close: () => transport.close(),
    };
  } catch (error) {
    transport.close();
    throw error;
  }
}

async function clusterConfig(
  inventory: Inventory,
  registrations: Registrations,
  notify: Notify,
): Promise<Pick<Origin, 'config' | 'configuration'>> {
  const installed = await installedConfig(inventory, registrations);
  if ('obstacle' in installed) {
    notify(
      `using the default configuration, because ${installed.obstacle}; pass --config for another`,
    );
    return { config: await loadConfig(undefined), configuration: 'guessed' };
  }
  notify(`using the installed configuration, from ConfigMap ${formatKey(installed.key)}`);
  return { config: installed.config, configuration: 'installed' };
}
