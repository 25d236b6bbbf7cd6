import { ForbiddenError } from '../cluster/api-errors.js';
import type { UserCluster } from '../installation/cluster.js';
import { formatKey } from '../kube/metadata.js';
import { InputError } from '../runtime/errors.js';
import { checkCertificate } from './certificate.js';
import { contextOf, runCheck } from './context.js';
import { checkKubeSliceWebhook, checkMode } from './injecting.js';
import { checkNamespaces } from './namespaces.js';
import { checkPaths, type PathReport } from './paths.js';
import { checkPermissions, checkWriteGuard } from './permissions.js';
import { checkPolicy, checkSliceGuard } from './policies.js';
import { checkEmergencyExit, checkOrder, checkRegistration } from './registration.js';
import { checkEndpoints, checkLeader, checkReplicas } from './replicas.js';
import { failed, ok, REAPPLY, unknown, type CheckContext, type Result } from './result.js';

type Check = (context: CheckContext) => Result | Promise<Result>;

const CHECKS: Readonly<Record<string, Check>> = {
  configuration: checkConfiguration,
  registration: checkRegistration,
  'emergency-exit': checkEmergencyExit,
  'webhook-order': checkOrder,
  'kubeslice-webhook': checkKubeSliceWebhook,
  mode: checkMode,
  policy: checkPolicy,
  'slice-guard': checkSliceGuard,
  endpoints: checkEndpoints,
  certificate: checkCertificate,
  permissions: checkPermissions,
  'write-guard': checkWriteGuard,
  leader: checkLeader,
  replicas: checkReplicas,
  namespaces: checkNamespaces,
};

/** Runs every check at once. One that cannot be made is `unknown`, and does not stop the others. */
export async function runChecks(cluster: UserCluster, deadline: AbortSignal): Promise<PathReport> {
  const context = contextOf(cluster);
  const running = Object.entries(CHECKS).map(async ([name, check]) => ({
    name,
    ...(await runCheck(() => check(context))),
  }));
  const [results, paths] = await Promise.all([Promise.all(running), checkPaths(context, deadline)]);
  return { checks: [...results, ...paths.checks], unproved: paths.unproved };
}

function checkConfiguration({ installation: { configuration } }: CheckContext): Result {
  if (configuration instanceof InputError) {
    const [cause = ''] = configuration.message.split('\n');
    return failed(
      cause,
      'Correct the values; berth validate --values FILE checks them. Use the version of berth that is installed.',
    );
  }
  if (!(configuration instanceof Error))
    return ok(`ConfigMap ${formatKey(configuration.configMap)} is valid.`);
  const message = `It was not found, because ${configuration.message}.`;
  return configuration instanceof ForbiddenError ? unknown(message) : failed(message, REAPPLY);
}
