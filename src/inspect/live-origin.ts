import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { ApiClient } from '../cluster/api-client.js';
import { inClusterCredentials, type Credentials } from '../cluster/credentials.js';
import { liveInventory, type Inventory } from '../cluster/inventory.js';
import { kubeconfigCredentials } from '../cluster/kubeconfig.js';
import { Transport } from '../cluster/transport.js';
import { loadConfig } from '../config/load.js';
import type { Config } from '../config/schema.js';
import { formatKey } from '../kube/metadata.js';
import { InputError } from '../runtime/errors.js';
import {
  findPolicy,
  findRegistrations,
  installedConfig,
  type Registrations,
} from './installation.js';
import type { InspectionFlags, Notify, Origin } from './origin.js';

/** Connects to the cluster that kubectl would use, and says which that is. */
export async function openCluster(flags: InspectionFlags, notify: Notify): Promise<Origin> {
  const given = flags.config === undefined ? undefined : await loadConfig(flags.config);
  const credentials = await userCredentials(flags);
  notify(`using context ${credentials.context} (${credentials.server.host})`);
  const transport = new Transport(credentials);
  const inventory = liveInventory(new ApiClient(transport));
  try {
    const registrations = await findRegistrations(inventory, notify);
    if (given) notify(`using the configuration in ${flags.config}, not the installed one`);
    return {
      inventory,
      registrations,
      policy: await findPolicy(inventory, registrations),
      config: given ?? (await clusterConfig(inventory, registrations, notify)),
      namespace: flags.namespace ?? (credentials.namespace || 'default'),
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
): Promise<Config> {
  const installed = await installedConfig(inventory, registrations);
  if ('obstacle' in installed) {
    notify(
      `using the default configuration, because ${installed.obstacle}; pass --config for another`,
    );
    return loadConfig(undefined);
  }
  notify(`using the installed configuration, from ConfigMap ${formatKey(installed.key)}`);
  return installed.config;
}

/** kubectl's order: the flag, `$KUBECONFIG`, `~/.kube/config`, then the pod's own account. */
async function userCredentials({ kubeconfig, context }: InspectionFlags): Promise<Credentials> {
  if (kubeconfig !== undefined) return kubeconfigCredentials([kubeconfig], context);
  const candidates = (process.env.KUBECONFIG || join(homedir(), '.kube', 'config')).split(
    delimiter,
  );
  const files = candidates.filter((path) => existsSync(path));
  if (files.length > 0) return kubeconfigCredentials(files, context);
  const own = context === undefined ? inClusterCredentials(process.env) : undefined;
  if (own) return own;
  throw new InputError(
    `there is no kubeconfig at ${candidates.join(' or ')}; pass --kubeconfig FILE, or work without a cluster with --state PATH or --offline`,
  );
}
