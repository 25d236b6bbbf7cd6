import type { TraceEntry } from '../admission/trace.js';
import { checkCaBundles } from '../check/certificate.js';
import { contextOf, runCheck } from '../check/context.js';
import { checkEndpoints } from '../check/replicas.js';
import { ForbiddenError } from '../cluster/api-errors.js';
import type { UserCluster } from '../installation/cluster.js';
import type { Inspection } from '../installation/inspection.js';
import { identityOf } from '../kube/metadata.js';

/** Each claim, and the part of `berth check` that tests it. */
const CLAIMS = {
  'its CA is valid': checkCaBundles,
  'its Service has ready endpoints': checkEndpoints,
};

export interface ReachabilityStep extends TraceEntry {
  /** The user may not read the registration, so nothing is known of the webhook. */
  readonly unknown?: true;
}

/** Whether the API server can call Berth at all, and in which mode each feature answers. */
export async function explainReachability(
  { engine }: Inspection,
  cluster: UserCluster,
): Promise<ReachabilityStep[]> {
  const { registrations } = cluster.installation;
  if (registrations instanceof ForbiddenError)
    return [{ text: `not checked: ${registrations.message}`, unknown: true }];
  if (registrations.length === 0) {
    const text = 'the webhook is registered (nothing is changed until the chart is installed)';
    return [{ text, holds: false }];
  }
  const context = contextOf(cluster);
  const claims = Object.entries(CLAIMS).map(async ([claim, check]) => {
    const { status, message } = await runCheck(() => check(context));
    const text = `${claim}: ${message}`;
    return status === 'unknown' ? { text } : { text, holds: status !== 'failed' };
  });
  const names = registrations.map((registration) => identityOf(registration).name);
  return [
    { text: `the webhook is registered, as ${names.join(' and ')}`, holds: true },
    ...(await Promise.all(claims)),
    ...engine.hooks.map(({ scope, mode }) => ({ text: `${scope.feature} is in ${mode} mode` })),
  ];
}
