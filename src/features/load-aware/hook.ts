import type { Hook, Mode } from '../../admission/hook.js';
import type { Outcome } from '../../admission/outcome.js';
import { append, remove, set, type Edit } from '../../admission/patch.js';
import { engineReasons } from '../../admission/reasons.js';
import { noTrace, type Trace } from '../../admission/trace.js';
import { isApplied } from '../../kube/applied.js';
import { jsonEqual, type JsonObject } from '../../kube/json.js';
import {
  isEmptyTerm,
  PREFERRED_TERMS_PATH,
  preferredTermsOf,
  readTerm,
} from '../../kube/node-selector.js';
import type { Pod } from '../../kube/objects.js';
import { isDaemonSetPod, nodeNameOf } from '../../kube/pod.js';
import { isLoadAwareTerm } from '../load-aware-term.js';
import { UNKNOWN_LOAD, type ClusterLoad } from './load-table.js';
import type { LoadMonitor } from './monitor.js';
import type { Penalty } from './penalties.js';
import { reasons } from './reasons.js';
import { loadAwareRule } from './rule.js';
import { MAX_CONSTRAINT_BYTES, SteeringCache, type SteeringOptions } from './steering.js';

/** It has no `drift`: the terms record the load at one moment, and are not wrong once that passes. */
export function loadAwareHook(
  monitor: LoadMonitor,
  options: SteeringOptions & { readonly mode: Mode },
): Hook<ClusterLoad> {
  const cache = new SteeringCache(options);
  return {
    scope: loadAwareRule,
    mode: options.mode,
    sources: monitor.sources,
    gather: ({ object }, reader) =>
      checkPod(object, noTrace) ? Promise.resolve(UNKNOWN_LOAD) : monitor.load(reader),
    decide: ({ object }, load, trace) =>
      checkPod(object, trace) ?? steer(object, load, cache, trace),
  };
}

/** The outcome for a pod that is left alone, whatever the load. */
function checkPod(pod: Pod, trace: Trace): Outcome | undefined {
  if (!trace.check('the pod does not belong to a DaemonSet', !isDaemonSetPod(pod)))
    return { reason: reasons['runs-on-every-node'] };
  if (!trace.check('the pod has no nodeName', nodeNameOf(pod) === undefined))
    return { reason: reasons['already-has-node'] };
  if (preferredTermsOf(pod).some((term) => !isLoadAwareTerm(term)) && isApplied(pod)) {
    trace.check("the pod's manifest could be applied again after a new term", false);
    return { reason: reasons['applied-with-preferences'] };
  }
  return undefined;
}

function steer(pod: Pod, load: ClusterLoad, cache: SteeringCache, trace: Trace): Outcome {
  const unsteered = (outcome: Outcome): Outcome => ({ ...outcome, edits: editsFor(pod, []) });
  const { nodes, hotNodes } = load;
  if (!trace.check('some node has a NodeMetric with fresh usage', nodes.length > 0))
    return unsteered({ reason: reasons['no-fresh-metrics'] });
  if (trace.enabled)
    trace.note(`nodes with fresh usage: ${nodes.length}, of which hot: ${hotNodes}`);
  if (!trace.check('some node is hot', hotNodes > 0))
    return unsteered({ reason: reasons['no-hot-nodes'] });
  if (!trace.check('the pod has no preferred node affinity of its own', !hasOwnPreference(pod)))
    return unsteered({ reason: reasons['has-own-preferences'] });

  const steering = cache.get(pod, load);
  if (steering === undefined) {
    const detail = `Not steered: the pod has over ${MAX_CONSTRAINT_BYTES / 1024} KiB of scheduling constraints.`;
    const remedy = "Simplify the pod's affinity and tolerations.";
    return unsteered({ reason: engineReasons['over-budget'], detail, remedy });
  }
  const { candidates, penalties, terms, detail, whyNot } = steering;
  if (trace.enabled) trace.note(`nodes with fresh usage that suit the pod: ${candidates}`);
  trace.check('one of those is hot, and its pods can safely go to the rest', whyNot === undefined);
  if (whyNot) return unsteered({ reason: reasons[whyNot], ...(detail && { detail }) });
  if (trace.enabled) for (const penalty of penalties) trace.note(describe(penalty));

  const edits = editsFor(pod, terms);
  if (edits.length === 0) return { reason: reasons['already-avoids-hot-nodes'] };
  return { reason: reasons['avoids-hot-nodes'], detail, edits };
}

/**
 * A preferred node leads the others by at most 100 points, and the scheduler's default spread can use up
 * nearly all of them. Any point taken for load could then send the pod elsewhere. An empty term is ignored.
 */
function hasOwnPreference(pod: Pod): boolean {
  return preferredTermsOf(pod).some(
    (term) => !isLoadAwareTerm(term) && !isEmptyTerm(readTerm(term.preference)),
  );
}

/** Leaves `wanted` as our only terms. A pod arrives with some on reinvocation, or if it is a copy. */
function editsFor(pod: Pod, wanted: readonly JsonObject[]): Edit[] {
  // The usual pod. The patch is the same, and the builder has no parents to create.
  if (wanted.length > 0 && pod.spec?.affinity === undefined) {
    const nodeAffinity = { preferredDuringSchedulingIgnoredDuringExecution: wanted };
    return [set(['spec', 'affinity'], { nodeAffinity })];
  }
  const terms = preferredTermsOf(pod);
  if (jsonEqual(terms.filter(isLoadAwareTerm), wanted)) return [];
  const removals = terms.flatMap((term, index) =>
    isLoadAwareTerm(term) ? [remove([...PREFERRED_TERMS_PATH, index])] : [],
  );
  return [...removals.reverse(), ...wanted.map((term) => append(PREFERRED_TERMS_PATH, term))];
}

function describe({ node, measured, load, points }: Penalty): string {
  const usage = measured
    ? `${measured.resource} ${measured.usage[measured.resource] ?? 0}%`
    : 'usage unknown';
  const size = measured && load > measured.load ? ' and smaller than average' : '';
  return `node ${node.name}: ${usage}${size}, so it loses ${points} of 100 points`;
}
