import { InventoryReader } from '../cluster/inventory-reader.js';
import type { Inventory } from '../cluster/inventory.js';
import { hasStatus } from '../cluster/api-errors.js';
import type { Transport } from '../cluster/transport.js';
import { assemble } from '../config/assembly.js';
import { formatKey } from '../kube/metadata.js';
import { systemClock } from '../runtime/clock.js';
import { InputError, messageOf, UnavailableError } from '../runtime/errors.js';
import { findRegistrations, installedConfig, type Registrations } from '../installation/find.js';
import type { Notify } from '../installation/origin.js';
import { checkCertificate } from './certificate.js';
import { checkNamespaces } from './namespaces.js';
import { checkPaths } from './path.js';
import { checkPermissions } from './permissions.js';
import { checkEmergencyExit, checkOrder, checkPolicy, checkRegistration } from './registration.js';
import { checkEndpoints, checkLeader, checkReplicas } from './replicas.js';
import {
  CannotCheck,
  failed,
  ok,
  REAPPLY,
  unknown,
  type CheckContext,
  type CheckResult,
  type Installed,
  type Result,
} from './result.js';

type Check = (context: CheckContext) => Result | Promise<Result>;

const CHECKS: Readonly<Record<string, Check>> = {
  registration: checkRegistration,
  'emergency-exit': checkEmergencyExit,
  'webhook-order': checkOrder,
  policy: checkPolicy,
  endpoints: checkEndpoints,
  certificate: checkCertificate,
  permissions: checkPermissions,
  leader: checkLeader,
  replicas: checkReplicas,
  namespaces: checkNamespaces,
};

/** Runs every check at once. One that cannot be made is `unknown`, and does not stop the others. */
export async function runChecks(
  transport: Transport,
  inventory: Inventory,
  notify: Notify,
): Promise<CheckResult[]> {
  const registrations = await findRegistrations(inventory, notify);
  const { installed, result } = await findInstalled(inventory, registrations);
  const context: CheckContext = {
    transport,
    inventory,
    reader: new InventoryReader(inventory),
    registrations() {
      if (registrations !== 'forbidden') return registrations;
      throw new CannotCheck('you may not list MutatingWebhookConfigurations');
    },
    installed() {
      if (installed) return installed;
      throw new CannotCheck('the installed configuration is not known');
    },
  };
  const results = Object.entries(CHECKS).map(async ([name, check]) => ({
    name,
    ...(await orUnknown(
      async () => check(context),
      (why) => why,
    )),
  }));
  const paths = orUnknown(
    () => checkPaths(context),
    (why) => [{ name: 'path', ...why }],
  );
  const [others, probes] = await Promise.all([Promise.all(results), paths]);
  return [{ name: 'configuration', ...result }, ...others, ...probes];
}

async function findInstalled(
  inventory: Inventory,
  registrations: Registrations,
): Promise<{ installed?: Installed; result: Result }> {
  try {
    const found = await installedConfig(inventory, registrations);
    if ('obstacle' in found) {
      const message = `It was not found, because ${found.obstacle}.`;
      return { result: found.forbidden ? unknown(message) : failed(message, REAPPLY) };
    }
    const { config, key } = found;
    const home = { name: key.name, namespace: key.namespace ?? 'default' };
    return {
      installed: { ...assemble(config, systemClock, home.namespace), config, home },
      result: ok(`ConfigMap ${formatKey(key)} is valid.`),
    };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    const [cause = ''] = error.message.split('\n');
    return {
      result: failed(
        cause,
        'Correct the values; berth validate --values FILE checks them. Use the version of berth that is installed.',
      ),
    };
  }
}

async function orUnknown<T>(check: () => Promise<T>, wrap: (why: Result) => T): Promise<T> {
  try {
    return await check();
  } catch (error) {
    if (!(error instanceof CannotCheck || error instanceof UnavailableError)) throw error;
    const remedy = hasStatus(error, 403) ? 'Run berth check with more rights.' : null;
    return wrap(unknown(`Not checked: ${messageOf(error)}.`, remedy));
  }
}
