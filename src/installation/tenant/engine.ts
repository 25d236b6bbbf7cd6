/** The webhook's engine, for a user who may not read all that its hooks go by. */
import { Engine, unknownOutcomeOf } from '../../admission/engine.js';
import type { Hook } from '../../admission/hook.js';
import type { Outcome } from '../../admission/outcome.js';
import type { AdmissionRequest } from '../../admission/request.js';
import { noTrace } from '../../admission/trace.js';
import { ForbiddenError, orForbidden } from '../../cluster/api-errors.js';
import type { Reader, Source } from '../../cluster/source.js';
import type { Config } from '../../config/schema.js';
import { sliceSource } from '../../features/slice/cluster-provider.js';
import { clusterSliceHook } from '../../features/slice/hook.js';
import { sliceRule } from '../../features/slice/rule.js';
import type { Key } from '../../kube/metadata.js';
import { sliceFactsOf } from './answer.js';
import type { Tenant } from './tenant.js';

/** The hook that judges one request, with its facts. With neither, nothing is known. */
interface Gathered {
  readonly judge?: Hook;
  readonly facts?: unknown;
  /** What admission would do is not known. Facts that are assumed still judge what is stored. */
  readonly unknown?: Outcome | undefined;
}

export function tenantEngineOf({ hooks }: Engine, config: Config, tenant: Tenant): Engine {
  return new Engine(
    hooks.map((hook) => tenantHookOf(hook, config, tenant)),
    { excludeNamespaces: config.excludeNamespaces },
  );
}

function tenantHookOf(hook: Hook, config: Config, tenant: Tenant): Hook<Gathered> {
  const { mode, scope } = hook;
  async function gather(
    request: AdmissionRequest,
    reader: Reader,
    optIn: string | undefined,
  ): Promise<Gathered> {
    const { namespace } = request;
    const isSlice = scope.feature === sliceRule.feature;
    const answer = isSlice ? await tenant.ask(namespace, optIn) : undefined;
    if (answer === undefined)
      return { judge: hook, facts: await hook.gather(request, reader, optIn) };
    const templates = tenant.knowsConfig ? config.slice.templates : answer.templates === true;
    const judge: Hook = clusterSliceHook(new Map(), { mode, templates });
    const answering: Reader = {
      list: (source) => reader.list(source),
      get: async <T>(source: Source<T>, key: Key) =>
        source === sliceSource ? (sliceFactsOf(answer, namespace) as T) : reader.get(source, key),
    };
    const unknown = answer.placement
      ? undefined
      : unknownOutcomeOf(new ForbiddenError(`Not known, because ${answer.gap}`));
    return { judge, facts: await judge.gather(request, answering, optIn), unknown };
  }
  return {
    ...hook,
    logFields: () => ({}),
    async gather(request, reader, optIn) {
      const gathered = await orForbidden(gather(request, reader, optIn));
      if (!(gathered instanceof ForbiddenError)) return gathered;
      tenant.noteDenial(scope.feature, gathered);
      return { unknown: unknownOutcomeOf(gathered) };
    },
    decide: (request, { judge = hook, facts, unknown }, trace) =>
      unknown ?? judge.decide(request, facts, trace),
    drift(request, gathered, outcome) {
      if (gathered === undefined) return hook.drift?.(request, undefined, outcome);
      const { judge, facts, unknown } = gathered;
      return judge?.drift?.(
        request,
        facts,
        unknown ? judge.decide(request, facts, noTrace) : outcome,
      );
    },
  };
}
