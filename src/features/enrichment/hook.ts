import type { Finding } from '../../admission/finding.js';
import type { Hook } from '../../admission/hook.js';
import type { Outcome } from '../../admission/outcome.js';
import { set } from '../../admission/patch.js';
import { engineReasons } from '../../admission/reasons.js';
import type { AdmissionRequest } from '../../admission/request.js';
import { EXCLUDE_LABEL } from '../../admission/rule.js';
import { isOptedIn } from '../../admission/scope.js';
import type { Trace } from '../../admission/trace.js';
import { namespaceSource } from '../../cluster/namespaces.js';
import { nodeSource, type NodeFacts } from '../../cluster/nodes.js';
import type { Reader, Source } from '../../cluster/source.js';
import type { StringMap } from '../../kube/json.js';
import { annotationOf, identityOf } from '../../kube/metadata.js';
import type { Binding } from '../../kube/objects.js';
import { nodeNameOf } from '../../kube/pod.js';
import { asString } from '../../kube/unchecked.js';
import { getNodeAddress } from './address.js';
import { addressTypeWarnings, enrichmentFor, type Enrichment } from './annotations.js';
import { addressKeysOf, findPodBeingBound, readPod, type LabelledPod } from './pods.js';
import { reasons } from './reasons.js';
import { enrichmentRule } from './rule.js';
import type { Settings } from './settings.js';

interface Facts {
  /** Undefined when the pod has no enable label. */
  readonly pod?: LabelledPod | undefined;
  readonly node?: NodeFacts | undefined;
  /** Under `allNamespaces`: the namespace has not opted in. */
  readonly controllerOnly?: boolean;
}

/** Annotates a Binding, whose annotations the API server copies to the pod, or a pod created with a node. */
export function enrichmentHook(
  settings: Settings,
  podSources: readonly Source<LabelledPod>[],
): Hook<Facts> {
  return {
    mode: settings.mode,
    // Under allNamespaces, `explain` and `drift` must reach pods that only the controller covers.
    scope: settings.allNamespaces ? { ...enrichmentRule, optIn: undefined } : enrichmentRule,
    sources: [nodeSource, ...podSources],
    async gather(request, reader) {
      const { object, namespace } = request;
      let pod: LabelledPod | undefined;
      if (request.target === 'Binding') {
        pod = await findPodBeingBound(reader, podSources, { ...identityOf(object), namespace });
      } else if (addressKeysOf(object).length > 0) {
        pod = readPod(object, settings.nodeLabels);
      }
      if (pod === undefined || pod.excluded) return { pod };
      const isWrite = request.purpose === 'admission';
      const name = targetNodeOf(request);
      // A node that has just joined may have got its addresses since it was cached.
      const isDoubtful = (cached: NodeFacts | undefined): boolean =>
        isWrite && (!cached || getNodeAddress(cached, settings.addressTypes) === undefined);
      return {
        pod,
        node: name ? await reader.get(nodeSource, { name }, isDoubtful) : undefined,
        controllerOnly: settings.allNamespaces && !(await hasOptedIn(reader, namespace, isWrite)),
      };
    },
    decide: (request, facts, trace) => decide(request, facts, settings, trace),
    drift: (_request, facts) => facts && drift(facts, settings),
  };
}

function targetNodeOf({ target, object }: AdmissionRequest): string | undefined {
  const binding: Binding = object;
  return target === 'Binding' ? asString(binding.target?.name) : nodeNameOf(object);
}

async function hasOptedIn(reader: Reader, name: string, confirm: boolean): Promise<boolean> {
  const optedIn = (namespace?: { labels: StringMap }): boolean =>
    isOptedIn(enrichmentRule.optIn, namespace?.labels);
  return optedIn(
    await reader.get(namespaceSource, { name }, (cached) => confirm && !optedIn(cached)),
  );
}

function decide(
  request: AdmissionRequest,
  facts: Facts,
  settings: Settings,
  trace: Trace,
): Outcome {
  const { pod, node } = facts;
  trace.check('the pod has an enrichment enable label', pod !== undefined);
  if (pod === undefined) return { reason: reasons['pod-not-labelled'] };
  const refusal = request.target === 'Binding' ? checkBinding(request, pod, trace) : undefined;
  if (refusal) return refusal;
  if (
    settings.allNamespaces &&
    !trace.check(
      `namespace ${request.namespace} has the label ${enrichmentRule.optIn.label}`,
      !facts.controllerOnly,
    )
  ) {
    return { reason: reasons['left-to-controller'] };
  }
  const nodeName = targetNodeOf(request);
  if (!trace.check('the pod has a node', Boolean(nodeName))) {
    return { reason: reasons['enriched-on-binding'], warnings: addressTypeWarnings(pod) };
  }
  trace.check(`node ${nodeName} exists`, node !== undefined);
  if (node === undefined) {
    return { reason: reasons['node-not-found'], detail: `Node ${nodeName} was not found.` };
  }
  return annotate(request, node.name, enrichmentFor(pod, node, settings), trace);
}

/** A Binding has none of its pod's labels, so the engine cannot see that the pod is excluded. */
function checkBinding(
  { object }: AdmissionRequest,
  pod: LabelledPod,
  trace: Trace,
): Outcome | undefined {
  const { uid } = identityOf(object);
  if (uid && pod.uid && uid !== pod.uid) return { reason: reasons['pod-replaced'] };
  if (trace.check('the pod being bound has no exclude label', !pod.excluded)) return undefined;
  return {
    reason: engineReasons['excluded-by-label'],
    detail: `The pod has the label ${EXCLUDE_LABEL}=true.`,
  };
}

function annotate(
  { object }: AdmissionRequest,
  nodeName: string,
  { address, annotations, warnings }: Enrichment,
  trace: Trace,
): Outcome {
  const edits = Object.entries(annotations)
    .filter(([key, value]) => annotationOf(object, key) !== value)
    .map(([key, value]) => set(['metadata', 'annotations', key], value));
  trace.check(`node ${nodeName} has an address of a wanted type`, address !== undefined);
  const noAddress = warnings.find(({ reason }) => reason === reasons['node-has-no-address']);
  if (noAddress) {
    return { ...noAddress, edits, warnings: warnings.filter((other) => other !== noAddress) };
  }
  return {
    reason: reasons[edits.length > 0 ? 'enriched' : 'already-enriched'],
    detail: `Node ${nodeName} has the address ${address}.`,
    edits,
    warnings,
  };
}

function drift({ pod, node }: Facts, settings: Settings): Finding | undefined {
  if (pod === undefined || node === undefined || pod.inert) return undefined;
  const { missing, stale } = enrichmentFor(pod, node, settings);
  const fix = settings.controller ? 'wait' : 'recreate';
  if (missing.length > 0) {
    const detail = `Lacks ${missing.join(', ')}.`;
    return { reason: reasons['enrichment-missing'], detail, fix };
  }
  if (stale.length === 0) return undefined;
  const detail = `Differs from node ${node.name} in ${stale.join(', ')}.`;
  return { reason: reasons['enrichment-stale'], detail, fix };
}
