import { ForbiddenError } from '../cluster/api-errors.js';
import { InventoryReader } from '../cluster/inventory-reader.js';
import { assemble } from '../config/assembly.js';
import type { Mesh } from '../features/slice/mesh/chain.js';
import { readMesh } from '../features/slice/mesh/read.js';
import type { UserCluster } from '../installation/cluster.js';
import { messageOf, UnavailableError } from '../runtime/errors.js';
import { CannotCheck, unknown, type CheckContext, type Installed, type Result } from './result.js';

export function contextOf(cluster: UserCluster): CheckContext {
  const { registrations, configuration } = cluster.installation;
  let installed: Installed | undefined;
  let mesh: Promise<Mesh> | undefined;
  const context: CheckContext = {
    ...cluster,
    mesh: () => (mesh ??= readMesh(context.reader, context.installed().config, cluster.clock)),
    reader: new InventoryReader(cluster.inventory),
    registrations() {
      if (registrations instanceof ForbiddenError) throw registrations;
      return registrations;
    },
    installed() {
      if (configuration instanceof ForbiddenError)
        throw new ForbiddenError('you may not read the installed configuration');
      if (configuration instanceof Error)
        throw new CannotCheck('the installed configuration is not known');
      const { config, configMap } = configuration;
      const release = { name: configMap.name, namespace: configMap.namespace ?? 'default' };
      return (installed ??= {
        ...assemble(config, cluster.clock, release.namespace),
        config,
        release,
      });
    },
  };
  return context;
}

/** A check that cannot be made is `unknown`. */
export async function runCheck(check: () => Result | Promise<Result>): Promise<Result> {
  try {
    return await check();
  } catch (error) {
    return notChecked(error);
  }
}

/** Throws the error again if it is a bug in Berth. */
export function notChecked(error: unknown, remedy = 'Run berth check with more rights.'): Result {
  if (error instanceof ForbiddenError) return unknown(`Not checked: ${error.denial}.`, remedy);
  if (error instanceof CannotCheck || error instanceof UnavailableError)
    return unknown(`Not checked: ${messageOf(error)}.`);
  throw error;
}
