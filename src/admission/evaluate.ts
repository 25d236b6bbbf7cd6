import { namespaceSource } from '../cluster/namespaces.js';
import { confirming, type Reader } from '../cluster/source.js';
import type { Hook, Withdrawal } from './hook.js';
import type { Outcome } from './outcome.js';
import { engineReasons } from './reasons.js';
import type { AdmissionRequest } from './request.js';
import { checkExcludeLabels, checkOptIn, checkScope, isAudited, isOptedIn } from './scope.js';
import type { Trace } from './trace.js';

export interface Evaluation {
  readonly outcome: Outcome;
  /** Undefined if the request was out of scope, so that nothing was gathered. */
  readonly facts?: unknown;
  /** The namespace's label asks for audit mode. */
  readonly audited?: boolean;
}

export interface EvaluationContext {
  readonly excludedNamespaces: ReadonlySet<string>;
  readonly reader: Reader;
  readonly trace: Trace;
}

/** Takes one request through one hook: scope, exclusion, opt-in, `gather` and `decide`. */
export async function evaluate(
  hook: Hook,
  request: AdmissionRequest,
  { excludedNamespaces, reader, trace }: EvaluationContext,
): Promise<Evaluation> {
  const outOfScope = checkScope(request, hook.scope, excludedNamespaces, trace);
  if (outOfScope) return { outcome: outOfScope };

  const excluded = checkExcludeLabels(request, hook.scope, trace);
  const withdrawal =
    excluded?.reason === engineReasons['excluded-by-label']
      ? hook.withdrawal?.(request, excluded)
      : undefined;
  if (excluded && !withdrawal) return { outcome: excluded };

  let reading = await read(hook, request, { reader, trace }, withdrawal);
  if (
    'facts' in reading &&
    request.purpose === 'admission' &&
    hook.suspectsStaleCache?.(request, reading.facts)
  ) {
    reading = await read(hook, request, { reader: confirming(reader), trace }, withdrawal);
  }
  if (!('facts' in reading)) return reading;
  const { facts, audited } = reading;
  return { outcome: hook.decide(request, facts, trace), facts, audited };
}

/** Reads the namespace and then the hook's facts, unless the namespace alone settles the outcome. */
async function read(
  hook: Hook,
  request: AdmissionRequest,
  { reader, trace }: Pick<EvaluationContext, 'reader' | 'trace'>,
  withdrawal: Withdrawal | undefined,
): Promise<({ outcome: Outcome } | { facts: unknown }) & { audited: boolean }> {
  const { optIn } = hook.scope;
  // A namespace is often relabelled just before a write, so a cached "no" or "only audit" is confirmed.
  const namespace = await reader.get(
    namespaceSource,
    { name: request.namespace },
    (cached) =>
      isAudited(cached?.labels) || (optIn !== undefined && !isOptedIn(optIn, cached?.labels)),
  );
  const audited = isAudited(namespace?.labels);
  const notOptedIn = optIn && checkOptIn(optIn, request.namespace, namespace?.labels, trace);
  const optInValue = optIn && namespace?.labels[optIn.label];
  // A withdrawal is an edit, so it too comes after the opt-in.
  const outcome = notOptedIn ?? withdrawal?.(optInValue);
  if (outcome) return { outcome, audited };
  return { facts: await hook.gather(request, reader, optInValue), audited };
}
