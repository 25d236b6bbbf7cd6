import { namespaceSource } from '../cluster/namespaces.js';
import { confirming, type Reader } from '../cluster/source.js';
import type { Hook } from './hook.js';
import type { Outcome } from './outcome.js';
import { engineReasons } from './reasons.js';
import { isWorkload, type AdmissionRequest } from './request.js';
import { checkExcludeLabels, checkOptIn, checkScope, isOptedIn } from './scope.js';
import type { Trace } from './trace.js';

export interface Evaluation {
  readonly outcome: Outcome;
  /** Undefined if the request was out of scope, so that nothing was gathered. */
  readonly facts?: unknown;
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
    excluded?.reason === engineReasons['excluded-by-label'] && isWorkload(request)
      ? hook.withdraw?.(request)
      : undefined;
  if (excluded && !withdrawal) return { outcome: excluded };

  let reading = await read(hook, request, { reader, trace, withdrawal });
  if (
    'facts' in reading &&
    request.purpose === 'admission' &&
    hook.suspectsStaleCache?.(request, reading.facts)
  ) {
    reading = await read(hook, request, { reader: confirming(reader), trace, withdrawal });
  }
  if (!('facts' in reading)) return reading;
  const { facts } = reading;
  return { outcome: hook.decide(request, facts, trace), facts };
}

/** Reads the namespace and then the hook's facts, unless the namespace alone settles the outcome. */
async function read(
  hook: Hook,
  request: AdmissionRequest,
  { reader, trace, withdrawal }: { reader: Reader; trace: Trace; withdrawal: Outcome | undefined },
): Promise<{ outcome: Outcome } | { facts: unknown }> {
  const { optIn } = hook.scope;
  let optInValue: string | undefined;
  if (optIn) {
    // A namespace is often labelled just before its first write, so a cached "no" is confirmed.
    const namespace = await reader.get(
      namespaceSource,
      { name: request.namespace },
      (cached) => !isOptedIn(optIn, cached?.labels),
    );
    const notOptedIn = checkOptIn(optIn, request.namespace, namespace?.labels, trace);
    if (notOptedIn) return { outcome: notOptedIn };
    optInValue = namespace?.labels[optIn.label];
  }
  // A withdrawal is an edit, so it too comes after the opt-in.
  if (withdrawal) return { outcome: withdrawal };
  return { facts: await hook.gather(request, reader, optInValue) };
}
