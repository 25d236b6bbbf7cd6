import type { Hook } from '../../admission/hook.js';
import type { Outcome } from '../../admission/outcome.js';
import { remove, set, type Edit } from '../../admission/patch.js';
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
import { asString, entryOf } from '../../kube/unchecked.js';
import { getNodeAddress } from './address.js';
import { addressTypeWarnings, enrichmentFor, type Enrichment } from './annotations.js';
import { enrichmentDrift } from './drift.js';
import {
  addressKeysOf,
  enrichmentKeys,
  findPodBeingBound,
  readPod,
  type LabelledPod,
} from './pods.js';
import { reasons } from './reasons.js';
import { enrichmentRule, readsIntoVariable } from './rule.js';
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
      const isAdmission = request.purpose === 'admission';
      const name = targetNodeOf(request);
      // A node that has just joined may have got its addresses since it was cached.
      const needsConfirming = (cached: NodeFacts | undefined): boolean =>
        isAdmission && (!cached || getNodeAddress(cached, settings.addressTypes) === undefined);
      return {
        pod,
        node: name ? await reader.get(nodeSource, { name }, needsConfirming) : undefined,
        controllerOnly:
          settings.allNamespaces && !(await hasOptedIn(reader, namespace, isAdmission)),
      };
    },
    decide: (request, facts, trace) => decide(request, facts, settings, trace),
    drift: ({ object }, { pod, node, controllerOnly = false } = {}) =>
      pod && node && enrichmentDrift(pod, node, settings, { object, controllerOnly }),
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
  const skip = request.target === 'Binding' ? checkBinding(request, pod, trace) : undefined;
  if (skip) return skip;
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
    // Berth may be down when the pod is bound, and its variables must then be empty and not wrong.
    const edits = readsIntoVariable.holds(request) ? editsFor(request, pod, {}, settings) : [];
    return { reason: reasons['enriched-on-binding'], edits, warnings: addressTypeWarnings(pod) };
  }
  trace.check(`node ${nodeName} exists`, node !== undefined);
  if (node === undefined) {
    const edits = editsFor(request, pod, {}, settings);
    return { reason: reasons['node-not-found'], detail: `Node ${nodeName} was not found.`, edits };
  }
  const enrichment = enrichmentFor(pod, node, settings);
  const edits = editsFor(request, pod, enrichment.annotations, settings);
  return annotate(node.name, enrichment, edits, trace);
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
  nodeName: string,
  { address, warnings }: Enrichment,
  edits: readonly Edit[],
  trace: Trace,
): Outcome {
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

/** Leaves the pod with the `wanted` values and no others, such as a copy brings from its former node. */
function editsFor(
  { object, target }: AdmissionRequest,
  pod: LabelledPod,
  wanted: StringMap,
  { nodeLabels }: Settings,
): Edit[] {
  return enrichmentKeys(nodeLabels).flatMap((key) => {
    const path = ['metadata', 'annotations', key] as const;
    const [value, present] = [entryOf(wanted, key), annotationOf(object, key)];
    if (value !== undefined) return value === present ? [] : [set(path, value)];
    if (target === 'Pod') return present === undefined ? [] : [remove(path)];
    // A Binding can overwrite its pod's annotation but not remove it. To a variable, empty is absent.
    return (present ?? entryOf(pod.annotations, key)) ? [set(path, '')] : [];
  });
}
