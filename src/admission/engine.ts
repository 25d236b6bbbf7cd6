import { namespaceSource } from '../cluster/namespaces.js';
import type { Reader, Source } from '../cluster/source.js';
import { ForbiddenError } from '../cluster/api-errors.js';
import type { PatchOperation } from '../kube/json-patch.js';
import type { KubeObject } from '../kube/objects.js';
import { BudgetError, messageOf } from '../runtime/errors.js';
import { evaluate, type Evaluation } from './evaluate.js';
import type { Finding } from './finding.js';
import type { Hook, Mode } from './hook.js';
import type { Outcome } from './outcome.js';
import { engineReasons } from './reasons.js';
import type { AdmissionRequest } from './request.js';
import { handlesKind, isException } from './rule.js';
import { noTrace, RecordedTrace, type TraceEntry } from './trace.js';
import { settle, type Verdict } from './verdict.js';

/** What the hooks, in order, made of one request. */
export interface Admission<V extends Verdict = Verdict> {
  readonly verdicts: readonly V[];
  /** The patch to send. Audited operations are only in their verdicts. */
  readonly operations: readonly PatchOperation[];
  /** The request's object with that patch applied. */
  readonly object: KubeObject;
}

export interface Explanation extends Verdict {
  readonly mode: Mode;
  readonly steps: readonly TraceEntry[];
}

export interface Drift extends Finding {
  readonly feature: string;
  /** The feature only reports here, so this is what would change. */
  readonly audited: boolean;
}

export interface EngineOptions {
  readonly excludeNamespaces: readonly string[];
  /** The features whose writes the API server admits when Berth gives no answer. */
  readonly failOpen?: readonly string[];
}

/** One hook's part in a run. */
interface HookResult extends Evaluation {
  readonly hook: Hook;
  /** The hook's own, unless the namespace asks for audit. */
  readonly mode: Mode;
  readonly verdict: Verdict;
  readonly steps: readonly TraceEntry[];
  /** As this hook leaves it. */
  readonly object: KubeObject;
}

interface RunOptions {
  readonly hooks: readonly Hook[];
  readonly traced?: boolean;
  /** The request came by one feature's own route, so an HTTP error costs no other feature its edits. */
  readonly ownRoute?: boolean;
  /** Every hook sees the object as it came, and not as the earlier hooks would leave it. */
  readonly asStored?: boolean;
}

/** Runs hooks over a request. The webhook, the library and every command are thin callers of this. */
export class Engine {
  readonly hooks: readonly Hook[];
  readonly #excludedNamespaces: ReadonlySet<string>;
  readonly #failOpen: ReadonlySet<string>;

  constructor(hooks: readonly Hook[], { excludeNamespaces, failOpen }: EngineOptions) {
    this.hooks = hooks;
    this.#excludedNamespaces = new Set(excludeNamespaces);
    this.#failOpen = new Set(failOpen);
  }

  /** The same engine with these features alone. */
  only(...features: readonly string[]): Engine {
    const hooks = this.hooks.filter(({ scope }) => features.includes(scope.feature));
    return new Engine(hooks, {
      excludeNamespaces: [...this.#excludedNamespaces],
      failOpen: [...this.#failOpen],
    });
  }

  /** What a serving replica must watch. */
  admissionSources(): Set<Source<unknown>> {
    return new Set([namespaceSource, ...this.hooks.flatMap((hook) => hook.sources)]);
  }

  failsOpen(feature: string | undefined): boolean {
    return feature !== undefined && this.#failOpen.has(feature);
  }

  /** Runs one feature's hook, or all of them. It rejects only when a fact could not be learned. */
  async admit(request: AdmissionRequest, reader: Reader, feature?: string): Promise<Admission> {
    const ownRoute = feature !== undefined;
    const hooks = this.hooks.filter(({ scope }) => !ownRoute || scope.feature === feature);
    // During an upgrade, a new webhook entry reaches old replicas. That must not fail the write.
    if (ownRoute && hooks.length === 0)
      return skip(feature, request, { reason: engineReasons['feature-disabled'] });
    const results = await this.#run(request, reader, { hooks, ownRoute });
    return admissionOf(request, results, ({ verdict, hook, facts }) =>
      facts !== undefined && hook.logFields
        ? { ...verdict, logFields: hook.logFields(facts) }
        : verdict,
    );
  }

  /** Answers for a request that there is no room for: with a skip if the feature fails open. */
  shed(request: AdmissionRequest, error: BudgetError, feature?: string): Admission {
    if (feature === undefined || !this.#maySkip(feature, request)) throw error;
    return skip(feature, request, outcomeOf(error));
  }

  /** On a feature's own route, a skip would get a write past an entry that fails closed. */
  #maySkip(feature: string, request: AdmissionRequest): boolean {
    return (
      this.failsOpen(feature) &&
      !this.hooks.some(({ scope }) => scope.feature === feature && isException(scope, request))
    );
  }

  /** Like `admit`, with every check recorded. */
  async explain(request: AdmissionRequest, reader: Reader): Promise<Admission<Explanation>> {
    const results = await this.#run(request, reader, { hooks: this.hooks, traced: true });
    return admissionOf(request, results, ({ verdict, mode, steps }) => ({
      ...verdict,
      mode,
      steps,
    }));
  }

  /** Asks each feature whether a stored object needs attention. Pass it as a CREATE. */
  async drift(request: AdmissionRequest, reader: Reader): Promise<Drift[]> {
    if (this.#excludedNamespaces.has(request.namespace)) return [];
    const hooks = this.hooks.filter((hook) => 'drift' in hook && handlesKind(hook.scope, request));
    const results = await this.#run(request, reader, { hooks, asStored: true });
    return results.flatMap(({ hook, mode, facts, outcome }) => {
      const finding = hook.drift?.(request, facts, outcome);
      return finding
        ? [{ ...finding, feature: hook.scope.feature, audited: mode === 'audit' }]
        : [];
    });
  }

  async #run(request: AdmissionRequest, reader: Reader, run: RunOptions): Promise<HookResult[]> {
    const results: HookResult[] = [];
    let current = request;
    for (const hook of run.hooks) {
      const { feature } = hook.scope;
      const trace = run.traced ? new RecordedTrace() : noTrace;
      let evaluation: Evaluation;
      try {
        evaluation = await evaluate(hook, current, {
          excludedNamespaces: this.#excludedNamespaces,
          reader: reader.forFeature?.(feature) ?? reader,
          trace,
        });
      } catch (error) {
        evaluation = { outcome: this.#recover(error, request, feature, run) };
      }
      const { outcome, facts, audited } = evaluation;
      const mode = audited && hook.mode === 'enforce' ? 'audit' : hook.mode;
      const { verdict, object } = settle(feature, mode, outcome, current.object);
      results.push({ hook, mode, outcome, facts, verdict, object, steps: trace.steps });
      if (!run.asStored && object !== current.object) current = { ...request, object };
    }
    return results;
  }

  /**
   * The outcome for a feature that could not decide, if the others may go on without it.
   *
   * | The request is            | and the error | so it                                          |
   * | ------------------------- | ------------- | ---------------------------------------------- |
   * | an explanation            | a 403         | is `unknown`: only an explanation can have gaps |
   * | a command's               | any other     | throws                                         |
   * | for a fail-closed feature | any           | throws                                         |
   * | on the feature's route    | a budget's    | is skipped, unless its entry fails closed      |
   * | on the feature's route    | any other     | throws, which leaves it to the `failurePolicy` |
   * | on a route of several     | any           | is skipped, and the other features' edits stay |
   */
  #recover(error: unknown, request: AdmissionRequest, feature: string, run: RunOptions): Outcome {
    const { traced, ownRoute } = run;
    if (traced && error instanceof ForbiddenError) return unknownOutcomeOf(error);
    if (request.purpose === 'inspection' || !this.failsOpen(feature)) throw error;
    if (ownRoute && !(error instanceof BudgetError && this.#maySkip(feature, request))) throw error;
    return outcomeOf(error);
  }
}

/** For an explanation whose facts the user may not read. */
export function unknownOutcomeOf({ denial }: ForbiddenError): Outcome {
  return { reason: engineReasons.unknown, detail: `${denial}.` };
}

function admissionOf<V extends Verdict>(
  request: AdmissionRequest,
  results: readonly HookResult[],
  verdictOf: (result: HookResult) => V,
): Admission<V> {
  // Every review comes through here, and V8's `flatMap` is slow.
  let operations: Admission['operations'] = [];
  for (const { verdict } of results)
    if (verdict.result === 'patched') operations = operations.concat(verdict.operations);
  const object = results.at(-1)?.object ?? request.object;
  return { verdicts: results.map(verdictOf), operations, object };
}

function skip(feature: string, { object }: AdmissionRequest, outcome: Outcome): Admission {
  const { verdict } = settle(feature, 'enforce', outcome, object);
  return { verdicts: [verdict], operations: [], object };
}

function outcomeOf(error: unknown): Outcome {
  const reason = engineReasons[error instanceof BudgetError ? 'over-budget' : 'feature-failed'];
  return { reason, detail: `Skipped: ${messageOf(error)}.`, error };
}
