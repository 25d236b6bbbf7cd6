/**
 * Whether what refused a dry-run pod would stop the user's pods too. A policy may object to the probe's
 * made-up image alone, and the API server's message, which names who refused, does not tell the two apart.
 */
import type * as api from '@kubernetes/client-node';
import type { AdmissionRule } from '../admission/rule.js';
import { withoutSecrets } from '../certs/secret-paths.js';
import { isAllowed } from '../cluster/access.js';
import { ForbiddenError, hasStatus, orForbidden, TimeoutError } from '../cluster/api-errors.js';
import { listAll } from '../cluster/inventory.js';
import { SLICE_EXCLUDE_LABEL } from '../features/slice/keys.js';
import { sliceRule } from '../features/slice/rule.js';
import type { StringMap } from '../kube/json.js';
import { identityOf, isTerminating } from '../kube/metadata.js';
import { parseQuantity } from '../kube/quantity.js';
import { namespacedResource, namespaces, pods } from '../kube/resources.js';
import { asMap, asStrings, entryOf, type Unchecked } from '../kube/unchecked.js';
import { messageOf } from '../runtime/errors.js';
import { shellWords } from '../runtime/shell.js';
import { notChecked } from './context.js';
import {
  createAsDryRun,
  DENIALS,
  DRY_RUN_TIMEOUT_MS,
  PROBE_LABEL,
  probePod,
} from '../installation/probe-pod.js';
import { failed, unknown, type CheckContext, type ProbeResult } from './result.js';

const SEE_OTHERS =
  'If that is Berth, the other checks name the cause. If pods must start now, see docs/operating/outages.md#the-emergency-exit.';

const resourceQuotas = namespacedResource('v1', 'ResourceQuota', 'resourcequotas');

export interface Refusal {
  readonly error: unknown;
  readonly rule: AdmissionRule;
  readonly namespace: string;
  /** What the pod asked for. */
  readonly amounts: StringMap;
}

export async function judgeRefusal(context: CheckContext, refusal: Refusal): Promise<ProbeResult> {
  const { error, rule, namespace } = refusal;
  const subject = `A dry-run pod in ${namespace}`;
  if (error instanceof TimeoutError)
    return failed(
      `${subject} got no answer in ${DRY_RUN_TIMEOUT_MS / 1000} s, so a webhook hangs.`,
      SEE_OTHERS,
    );
  const cause = withoutSecrets(error instanceof ForbiddenError ? error.denial : messageOf(error));
  const refused = `${subject} was refused: ${cause}`;
  // This is how the API server reports a webhook that it could not call. Its message names the entry.
  if (hasStatus(error, 500))
    return failed(refused, `Bring back the webhook that is named. ${SEE_OTHERS}`);
  if (!hasStatus(error, ...DENIALS, 404)) return notChecked(error);

  if (!(await isAllowed(context.transport, { verb: 'create', resource: pods, namespace })))
    return notChecked(error, `It takes the right to create pods in ${namespace}.`);
  const stored = await context.inventory.find(namespaces, { name: namespace });
  if (stored === undefined || isTerminating(stored))
    return { ...unknown(`Not checked: ${namespace} is being deleted.`), isMoot: true };
  // The other features need only one namespace, and so go on to the next.
  const remedy = rule === sliceRule ? await findRemedy(context, refusal) : undefined;
  return remedy
    ? failed(refused, remedy)
    : unknown(
        `Not checked: a dry-run pod in ${namespace} was refused, and so is one that stays off the slice: ${cause}`,
        `Let a pod with the label ${PROBE_LABEL}=true into ${namespace}.`,
      );
}

/** Undefined unless every pod of the slice would be refused. */
async function findRemedy(
  { transport, inventory }: CheckContext,
  { namespace, amounts }: Refusal,
): Promise<string | undefined> {
  // The same pod, without the keys and so without the sidecar.
  const control = probePod(namespace, { labels: { [SLICE_EXCLUDE_LABEL]: 'true' } }, amounts);
  try {
    await createAsDryRun(transport, control);
    return `The same pod is admitted without the slice's keys and sidecar, so make what is named allow those. The mesh's containers run as root, which needs the Pod Security level baseline. They request little and set no limits, which a LimitRange or a quota may refuse.`;
  } catch (error) {
    if (!hasStatus(error, ...DENIALS)) throw error;
  }
  const quotas = await orForbidden(listAll(inventory, { resource: resourceQuotas, namespace }));
  const full = quotas instanceof ForbiddenError ? undefined : quotas.find(isFull);
  const describe = ['describe', 'resourcequota', identityOf(full ?? {}).name, '-n', namespace];
  return full && `Raise the quota, or delete pods. See kubectl ${shellWords(describe)}`;
}

/** Whether it has no room for any pod. One with scopes counts only some pods. */
function isFull({ spec, status }: Unchecked<api.V1ResourceQuota>): boolean {
  if (asStrings(spec?.scopes).length > 0 || spec?.scopeSelector) return false;
  const amountIn = (field: 'hard' | 'used', resource: string): bigint | undefined =>
    parseQuantity(entryOf(asMap(status?.[field]), resource));
  const everyPodNeeds = ['cpu', 'memory'].flatMap((name) => [
    name,
    `requests.${name}`,
    `limits.${name}`,
  ]);
  return ['pods', 'count/pods', ...everyPodNeeds].some((resource) => {
    const [hard, used] = [amountIn('hard', resource), amountIn('used', resource)];
    return hard !== undefined && used !== undefined && used >= hard;
  });
}
