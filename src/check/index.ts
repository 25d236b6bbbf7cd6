import { ForbiddenError } from '../cluster/api-errors.js';
import type { UserCluster } from '../installation/cluster.js';
import { describeUnknownKeys, describeVersions, versionOf } from '../installation/find.js';
import { formatKey } from '../kube/metadata.js';
import { InputError } from '../runtime/errors.js';
import { packageVersion } from '../runtime/package.js';
import { checkCertificate } from './certificate.js';
import { contextOf, runCheck } from './context.js';
import { checkControllers } from './controllers.js';
import { checkKubeSliceWebhook, checkMode } from './injecting.js';
import { checkKarpenter } from './karpenter.js';
import { checkNamespaces } from './namespaces.js';
import { checkPaths, type PathReport } from './paths.js';
import { checkPermissions, checkWriteGuard } from './permissions.js';
import { checkPolicy, checkSliceGuard } from './policies.js';
import { checkEmergencyExit, checkOrder, checkRegistration } from './registration.js';
import { checkEndpoints, checkReplicas } from './replicas.js';
import { failed, ok, REAPPLY, unknown, warning, type CheckContext, type Result } from './result.js';

type Check = (context: CheckContext) => Result | Promise<Result>;

const CORRECT_VALUES =
  'Use the version of berth that is installed, or correct the values; berth validate --values FILE checks them.';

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
  replicas: checkReplicas,
  namespaces: checkNamespaces,
  karpenter: checkKarpenter,
};

/** Runs every check at once. One that cannot be made is `unknown`, and does not stop the others. */
export async function runChecks(cluster: UserCluster, deadline: AbortSignal): Promise<PathReport> {
  const context = contextOf(cluster);
  const running = Object.entries(CHECKS).map(async ([name, check]) => ({
    name,
    ...(await runCheck(() => check(context))),
  }));
  const [results, controllers, paths] = await Promise.all([
    Promise.all(running),
    checkControllers(context),
    checkPaths(context, deadline),
  ]);
  return { checks: [...results, ...controllers, ...paths.checks], unproved: paths.unproved };
}

function checkConfiguration({ installation }: CheckContext): Result {
  const { configuration } = installation;
  if (configuration instanceof InputError) {
    const [cause = ''] = configuration.message.split('\n');
    return failed(cause, `${describeVersions(installation)}. ${CORRECT_VALUES}`);
  }
  if (!(configuration instanceof Error)) {
    if (configuration.unknownKeys.length === 0)
      return ok(`ConfigMap ${formatKey(configuration.configMap)} is valid.`);
    // A Berth of this command's own version would refuse to start with them.
    const result = versionOf(installation) === packageVersion() ? failed : warning;
    return result(describeUnknownKeys(installation, configuration), CORRECT_VALUES);
  }
  const message = `It was not found, because ${configuration.message}.`;
  return configuration instanceof ForbiddenError ? unknown(message) : failed(message, REAPPLY);
}
