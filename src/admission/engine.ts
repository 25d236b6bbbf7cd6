import { namespaceSource } from '../cluster/namespaces.js';
import type { Reader, Source } from '../cluster/source.js';
import type { KubeObject } from '../kube/objects.js';
import type { Finding } from './finding.js';
import type { Hook } from './hook.js';
import type { Outcome } from './outcome.js';
import type { PatchOperation } from './patch.js';
import { engineReasons } from './reasons.js';
import { checkOptIn, checkScope, isOptedIn } from './scope.js';
import type { AdmissionRequest } from './request.js';
import { noTrace, RecordedTrace, type TraceEntry, type Trace } from './trace.js';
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
  readonly mode: Hook['mode'];
  readonly steps: readonly TraceEntry[];
}

export interface Drift extends Finding {
  readonly feature: string;
}

interface Circumstances {
  readonly reader: Reader;
  readonly trace: Trace;
  /** The request came by the hook's own route, so the API server saw the namespace's label. */
  readonly routed: boolean;
}

/** Runs hooks over a request. The webhook and every command are thin callers of this. */
export class Engine {
  readonly hooks: readonly Hook[];
  readonly #admitting: readonly Hook[];
  readonly #excludedNamespaces: ReadonlySet<string>;

  constructor(hooks: readonly Hook[], excludeNamespaces: readonly string[]) {
    this.hooks = hooks;
    this.#admitting = hooks.filter((hook) => hook.mode !== 'explain');
    this.#excludedNamespaces = new Set(excludeNamespaces);
  }

  /** What a serving replica must watch. */
  admissionSources(): Set<Source<unknown>> {
    return new Set([namespaceSource, ...this.#admitting.flatMap((hook) => hook.sources)]);
  }

  /** Runs one feature's hook, or all of them. It rejects only when a fact could not be learned. */
  async admit(request: AdmissionRequest, reader: Reader, feature?: string): Promise<Admission> {
    const routed = feature !== undefined;
    const hooks = routed
      ? this.#admitting.filter((hook) => hook.name === feature)
      : this.#admitting;
    if (routed && hooks.length === 0) return disabled(feature, request);

    const verdicts: Verdict[] = [];
    let { object } = request;
    for (const hook of hooks) {
      const { outcome } = await this.#judge(
        hook,
        { ...request, object },
        { reader, trace: noTrace, routed },
      );
      const settled = settle(hook, outcome, object);
      verdicts.push(settled.verdict);
      object = settled.object;
    }
    return admissionOf(verdicts, object);
  }

  /** Like `admit`, with every check recorded, and with the hooks that only explain. */
  async explain(request: AdmissionRequest, reader: Reader): Promise<Admission<Explanation>> {
    const verdicts: Explanation[] = [];
    let { object } = request;
    for (const hook of this.hooks) {
      const trace = new RecordedTrace();
      const { outcome } = await this.#judge(
        hook,
        { ...request, object },
        { reader, trace, routed: false },
      );
      const settled = settle(hook, outcome, object);
      verdicts.push({ ...settled.verdict, mode: hook.mode, steps: trace.steps });
      object = settled.object;
    }
    return admissionOf(verdicts, object);
  }

  /** Asks each feature whether a stored object needs attention. Pass it as a CREATE. */
  async drift(request: AdmissionRequest, reader: Reader): Promise<Drift[]> {
    const found: Drift[] = [];
    if (request.target === undefined || this.#excludedNamespaces.has(request.namespace))
      return found;
    for (const hook of this.hooks) {
      if (hook.drift === undefined || !hook.targets.includes(request.target)) continue;
      const { outcome, facts } = await this.#judge(hook, request, {
        reader,
        trace: noTrace,
        routed: false,
      });
      const finding = hook.drift(request, facts, outcome);
      if (finding) found.push({ ...finding, feature: hook.name });
    }
    return found;
  }

  async #judge(
    hook: Hook,
    request: AdmissionRequest,
    { reader, trace, routed }: Circumstances,
  ): Promise<{ outcome: Outcome; facts?: unknown }> {
    const outOfScope = checkScope(request, hook, this.#excludedNamespaces, trace);
    if (outOfScope) return { outcome: outOfScope };

    const { optIn } = hook;
    let optInValue: string | undefined;
    if (optIn) {
      const namespace = await reader.get(
        namespaceSource,
        { name: request.namespace },
        (cached) => cached === undefined || (routed && !isOptedIn(optIn, cached.labels)),
      );
      const notOptedIn = checkOptIn(optIn, request.namespace, namespace?.labels, trace);
      if (notOptedIn) return { outcome: notOptedIn };
      optInValue = namespace?.labels[optIn.label];
    }
    const facts = await hook.gather(request, reader, optInValue);
    return { outcome: hook.decide(request, facts, trace), facts };
  }
}

function admissionOf<V extends Verdict>(verdicts: readonly V[], object: KubeObject): Admission<V> {
  const operations: PatchOperation[] = [];
  for (const verdict of verdicts)
    if (verdict.result === 'patched') operations.push(...verdict.operations);
  return { verdicts, operations, object };
}

/** During an upgrade, a new webhook entry reaches old replicas. That must not fail the write. */
function disabled(name: string, { object }: AdmissionRequest): Admission {
  const { verdict } = settle(
    { name, mode: 'enforce' },
    { reason: engineReasons['feature-disabled'] },
    object,
  );
  return admissionOf([verdict], object);
}
