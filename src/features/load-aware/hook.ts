import type { Hook, Mode } from '../../admission/hook.js';
import type { Outcome } from '../../admission/outcome.js';
import { append, remove, set, type Edit } from '../../admission/patch.js';
import { noTrace, type Trace } from '../../admission/trace.js';
import { isApplied } from '../../kube/applied.js';
import { jsonEqual, type JsonObject } from '../../kube/json.js';
import { isLoadAwareTerm, LOAD_AWARE_MARKER } from '../load-aware-term.js';
import { PREFERRED_TERMS_PATH, preferredTermsOf } from '../../kube/node-selector.js';
import type { Pod } from '../../kube/objects.js';
import { isDaemonSetPod, nodeNameOf } from '../../kube/pod.js';
import type { ClusterLoad, NodeLoad } from './hot-set.js';
import type { LoadMonitor } from './monitor.js';
import { reasons } from './reasons.js';
import { loadAwareRule } from './rule.js';

const UNKNOWN_LOAD: ClusterLoad = { freshNodes: 0, hotNodes: 0, hottest: [] };

/** It has no `drift`: the term records the load at one moment, and is not wrong once that passes. */
export function loadAwareHook(
  monitor: LoadMonitor,
  { mode, weight }: { readonly mode: Mode; readonly weight: number },
): Hook<ClusterLoad> {
  return {
    scope: loadAwareRule,
    mode,
    sources: monitor.sources,
    gather: ({ object }, reader) =>
      checkPod(object, noTrace) ? Promise.resolve(UNKNOWN_LOAD) : monitor.load(reader),
    decide: ({ object }, load, trace) =>
      checkPod(object, trace) ?? steer(object, load, weight, trace),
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

function steer(pod: Pod, load: ClusterLoad, weight: number, trace: Trace): Outcome {
  const { freshNodes, hotNodes, hottest } = load;
  if (!trace.check('some node has a NodeMetric with fresh usage', freshNodes > 0))
    return { reason: reasons['no-fresh-metrics'], edits: editsFor(pod, undefined) };
  if (trace.enabled) trace.note(`nodes with fresh usage: ${freshNodes}, of which hot: ${hotNodes}`);
  if (!trace.check('some node is hot', hotNodes > 0))
    return { reason: reasons['no-hot-nodes'], edits: editsFor(pod, undefined) };
  if (trace.enabled) for (const node of hottest) trace.note(describe(node));

  // In order of name, so that hot nodes trading places do not change the term.
  const names = hottest.map((node) => node.name).sort();
  const edits = editsFor(pod, termAvoiding(names, weight));
  if (edits.length === 0) return { reason: reasons['already-avoids-hot-nodes'] };
  const shown = names.length > 3 ? [...names.slice(0, 3), `${names.length - 3} more`] : names;
  return {
    reason: reasons['avoids-hot-nodes'],
    detail: `The pod prefers nodes other than ${shown.join(', ')}.`,
    edits,
  };
}

/** By name, because the hostname label need not equal it. A field requirement takes only one value. */
function termAvoiding(names: readonly string[], weight: number): JsonObject {
  return {
    weight,
    preference: {
      matchExpressions: [LOAD_AWARE_MARKER],
      matchFields: names.map((name) => ({
        key: 'metadata.name',
        operator: 'NotIn',
        values: [name],
      })),
    },
  };
}

/** Leaves `wanted` as our only term. A pod arrives with one on reinvocation, or if it is a copy. */
function editsFor(pod: Pod, wanted: JsonObject | undefined): Edit[] {
  const terms = preferredTermsOf(pod);
  const ours = terms.flatMap((term, index) => (isLoadAwareTerm(term) ? [index] : []));
  const kept = wanted && ours.shift();
  const removals = ours.reverse().map((index) => remove([...PREFERRED_TERMS_PATH, index]));
  if (wanted === undefined) return removals;
  if (kept === undefined) return [append(PREFERRED_TERMS_PATH, wanted)];
  if (jsonEqual(terms[kept], wanted)) return removals;
  return [...removals, set([...PREFERRED_TERMS_PATH, kept], wanted)];
}

function describe({ name, excesses }: NodeLoad): string {
  const parts = excesses.map(
    ({ resource, percent, threshold }) =>
      `${resource} ${percent}%, ${percent > threshold ? 'above' : 'still cooling from'} ${threshold}%`,
  );
  return `node ${name}: ${parts.join('; ')}`;
}
