/** Learns what Berth does in a namespace from the API server's answers to dry runs. Nothing is stored. */
import { parseWarning } from '../../admission/verdict.js';
import { withoutSecrets } from '../../certs/secret-paths.js';
import {
  ApiError,
  ForbiddenError,
  hasStatus,
  ignoreStatus,
  TimeoutError,
} from '../../cluster/api-errors.js';
import type { Transport } from '../../cluster/transport.js';
import { carriedSlice, NETWORKS_ANNOTATION, networkOf } from '../../features/slice/keys.js';
import type { BrokenLink } from '../../features/slice/mesh/chain.js';
import { sidecarSlicesOf } from '../../features/slice/mesh/sidecar.js';
import { reasons } from '../../features/slice/reasons.js';
import { sliceRule } from '../../features/slice/rule.js';
import { identityOf } from '../../kube/metadata.js';
import type { KubeObject, Pod } from '../../kube/objects.js';
import { asMap } from '../../kube/unchecked.js';
import {
  daemonSets,
  deployments,
  podKindOf,
  podTemplateOf,
  statefulSets,
} from '../../kube/workloads.js';
import type { Reason } from '../../runtime/reasons.js';
import { DENIALS, sendAsDryRun, warningsIn } from '../probe-pod.js';
import type { Answer, Placement } from './answer.js';
import { deploymentOf, submissionOf } from './samples.js';

const SOURCE = 'a server-side dry run';

interface Reply {
  /** As it would be stored. Undefined if it was refused. */
  readonly pod?: Pod | undefined;
  /** The slice feature's warnings, by reason code. */
  readonly warnings: ReadonlyMap<string, string>;
  readonly refusal?: ApiError | TimeoutError;
}

interface Trial {
  readonly sent: Pod;
  readonly reply: Reply;
  readonly isUsers: boolean;
}

export async function askApiServer(
  transport: Transport,
  slice: string,
  plain: Pod,
  readSamples: () => Promise<Pod[]>,
): Promise<Answer> {
  const trial = await tryPods(transport, slice, plain, readSamples);
  const { sent, reply } = trial;
  // Only a workload draws the warning about the mesh's injector, and quotas on pods do not refuse it.
  const workload = await sendWorkload(transport, deploymentOf(sent));
  const placement =
    placementOf(reply, slice) ??
    placementOf(workload, slice) ??
    ((await hasNoOverlay(transport, trial)) ? 'no-overlay' : undefined);
  const audited = [reply, workload].some(isAudit);
  const injected = hasKeys(reply, slice) ? sent : undefined;
  return {
    slice,
    source: SOURCE,
    placement,
    audited,
    templates: placementOf(workload, slice) === 'listed',
    workloadRefusal: injected && workload.refusal && causeOf(workload.refusal),
    injected,
    sidecar: injected && sidecarSlicesOf(reply.pod ?? {}).length > 0,
    broken: placement === 'no-overlay' ? undefined : brokenLinkOf(trial, workload, placement),
    gap: gapOf(reply, workload, placement),
  };
}

/**
 * `plain` is the probe pod. A policy may refuse it, or the chart's selectors pass over it, where they
 * would not the user's own, so those are tried next.
 */
async function tryPods(
  transport: Transport,
  slice: string,
  plain: Pod,
  readSamples: () => Promise<Pod[]>,
): Promise<Trial> {
  let trial: Trial = { sent: plain, reply: await send(transport, plain), isUsers: false };
  const isSettled = (): boolean => placementOf(trial.reply, slice) !== undefined;
  const isOutage = trial.reply.refusal && !hasStatus(trial.reply.refusal, ...DENIALS);
  for (const sent of isSettled() || isOutage ? [] : await readSamples()) {
    const reply = await send(transport, sent);
    // One workload that is refused or passed over says no more than a pod that got in.
    if (trial.reply.refusal || placementOf(reply, slice)) trial = { sent, reply, isUsers: true };
    if (isSettled()) break;
  }
  return trial;
}

/** Whether `object` is admitted without a word from Berth, and without the keys. */
export async function isPassedOver(
  transport: Transport,
  object: KubeObject,
  slice: string,
): Promise<boolean> {
  const reply = await (object.kind === 'Pod' ? send : sendWorkload)(transport, object);
  return reply.pod !== undefined && reply.warnings.size === 0 && !hasKeys(reply, slice);
}

/** What the API server says against one of the user's own pods, if anything. */
export async function findRefusal(transport: Transport, pod: Pod): Promise<Error | undefined> {
  // Only a pod that has passed admission gets to hear that its name is taken.
  return (await send(transport, submissionOf(pod)).catch(ignoreStatus(409)))?.refusal;
}

/** Berth treats these kinds alike, so where a quota or a role keeps one out, another can answer. */
async function sendWorkload(transport: Transport, deployment: KubeObject): Promise<Reply> {
  const first = await send(transport, deployment);
  if (!hasStatus(first.refusal, ...DENIALS)) return first;
  for (const { kind } of [statefulSets, daemonSets]) {
    const reply = await send(transport, { ...deployment, kind });
    if (reply.refusal === undefined) return reply;
  }
  return first;
}

async function send(transport: Transport, object: KubeObject): Promise<Reply> {
  try {
    const { resource = deployments } = podKindOf(object) ?? {};
    const answer = await sendAsDryRun(transport, resource, object);
    const warnings = warningsIn(answer.warnings).flatMap((text) => {
      const warning = parseWarning(text);
      return warning?.feature === sliceRule.feature
        ? [[warning.code, warning.detail] as const]
        : [];
    });
    return { pod: podTemplateOf(answer.object), warnings: new Map(warnings) };
  } catch (error) {
    // A webhook that cannot be called gives 500, and one that hangs gives nothing.
    const isRefusal = error instanceof ApiError && hasStatus(error, ...DENIALS, 500);
    if (isRefusal || error instanceof TimeoutError) return { warnings: new Map(), refusal: error };
    throw error;
  }
}

function warns({ warnings }: Reply, { code }: Reason): boolean {
  return warnings.has(code);
}

function hasKeys({ pod }: Reply, slice: string): boolean {
  return carriedSlice(pod) === slice;
}

/** An injection draws a warning only when it is held back. */
function isAudit(reply: Reply): boolean {
  return warns(reply, reasons.injected);
}

function placementOf(reply: Reply, slice: string): Placement | undefined {
  if (warns(reply, reasons['slice-not-found'])) return 'not-found';
  if (warns(reply, reasons['namespace-not-listed'])) return 'not-listed';
  return isAudit(reply) || hasKeys(reply, slice) ? 'listed' : undefined;
}

/**
 * Berth is silent about a slice that needs no keys, as if it had not been called. It does speak up
 * when a pod asks for another slice's network, which tells the two apart.
 */
async function hasNoOverlay(transport: Transport, { sent, reply }: Trial): Promise<boolean> {
  if (reply.refusal) return false;
  const annotations = {
    ...asMap(sent.metadata?.annotations),
    [NETWORKS_ANNOTATION]: networkOf('berth-check-no-such-slice'),
  };
  const metadata = { ...asMap(sent.metadata), annotations };
  return warns(await send(transport, { ...sent, metadata }), reasons['slice-changed']);
}

function brokenLinkOf(
  { sent, reply: { refusal }, isUsers }: Trial,
  workload: Reply,
  placement: Placement | undefined,
): BrokenLink | undefined {
  const { namespace } = identityOf(sent);
  // A policy that refuses only the probe pod may object to its made-up image alone.
  if (refusal && (isUsers || !hasStatus(refusal, ...DENIALS))) {
    const detail = `A dry-run pod in ${namespace} was refused: ${causeOf(refusal)}`;
    return linkOf(reasons['new-pod-refused'], detail);
  }
  const skips = reasons['mesh-skips-namespace'];
  const detail = workload.warnings.get(skips.code);
  if (detail !== undefined) return linkOf(skips, detail);
  if (refusal || placement !== undefined) return undefined;
  return linkOf(
    reasons['no-answer'],
    `A dry-run pod in ${namespace} got no keys and no warning, so Berth is not called there, or is set to leave it alone.`,
  );
}

function linkOf(reason: Reason, detail: string): BrokenLink {
  return { reason, detail, remedy: reason.remedy ?? reason.summary };
}

function gapOf(pod: Reply, workload: Reply, placement: Placement | undefined): string | undefined {
  if (pod.refusal) return `a dry-run pod was refused: ${causeOf(pod.refusal)}`;
  if (placement === undefined) return 'Berth did not answer a dry run';
  return workload.refusal && placement === 'listed'
    ? `templates were not judged, because a dry-run Deployment was refused: ${causeOf(workload.refusal)}`
    : undefined;
}

export function causeOf(error: Error): string {
  return withoutSecrets(error instanceof ForbiddenError ? error.denial : error.message);
}
