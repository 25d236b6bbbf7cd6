/** Warns of a container that would read an enrichment annotation which its pod will not get. */
import { bindingOf } from '../admission/creation.js';
import { engineReasons } from '../admission/reasons.js';
import type { AdmissionRequest } from '../admission/request.js';
import { isOptedIn } from '../admission/scope.js';
import { settle } from '../admission/verdict.js';
import { ForbiddenError, orForbidden } from '../cluster/api-errors.js';
import { namespaceSource } from '../cluster/namespaces.js';
import { nodeSource, type NodeFacts } from '../cluster/nodes.js';
import { reasons } from '../features/enrichment/reasons.js';
import { enrichmentRule } from '../features/enrichment/rule.js';
import {
  annotationReadsOf,
  whyUnmet,
  type Circumstances,
} from '../features/enrichment/unmet-reads.js';
import type { Inspection } from '../installation/inspection.js';
import { matchEntries } from '../installation/matcher.js';
import type { StringMap } from '../kube/json.js';
import type { Pod } from '../kube/objects.js';
import { nodeNameOf } from '../kube/pod.js';
import { asStringMap, entryOf } from '../kube/unchecked.js';
import type { FeatureReport } from './report.js';

/** With these, neither the webhook nor the controller touches the pod. */
const LEFT_OUT: readonly string[] = [
  engineReasons['namespace-not-opted-in'],
  engineReasons['opt-in-value-unknown'],
  engineReasons['namespace-excluded'],
  engineReasons['excluded-by-label'],
  engineReasons['mirror-pod'],
].map(({ code }) => code);

/** Adds the warnings to enrichment's report on a pod's creation. `node` is the one that it would be bound to. */
export async function warnOfUnmetReads(
  inspection: Inspection,
  request: AdmissionRequest,
  report: FeatureReport,
  node: string | undefined,
): Promise<FeatureReport> {
  if (report.feature !== enrichmentRule.feature || request.target !== 'Pod') return report;
  const { object: pod } = request;
  const settings = inspection.config.enrichment;
  const reads = annotationReadsOf(pod, settings);
  if (reads.length === 0) return report;
  const circumstances = await readCircumstances(inspection, request, report, node);
  const warnings = reads.flatMap((read) => {
    const why = whyUnmet(read, pod, circumstances, settings);
    const detail = `Container ${read.container} would read an empty ${read.key}. ${why}`;
    const outcome = { reason: reasons['annotation-not-given'], detail };
    return why ? settle(report.feature, 'enforce', outcome, pod).verdict.warnings : [];
  });
  return { ...report, warnings: [...report.warnings, ...new Set(warnings)] };
}

async function readCircumstances(
  inspection: Inspection,
  request: AdmissionRequest,
  { reason, message, mode }: FeatureReport,
  node: string | undefined,
): Promise<Circumstances> {
  const found = await orForbidden(
    inspection.reader.get(namespaceSource, { name: request.namespace }),
  );
  const labels = found instanceof ForbiddenError ? undefined : found?.labels;
  const nodes = await orForbidden(readNodes(inspection, request.object, node));
  const inAudit = mode === 'audit' ? 'Enrichment is in audit mode.' : undefined;
  return {
    isOptedIn: isOptedIn(enrichmentRule.optIn, labels),
    whyNever: LEFT_OUT.includes(reason) ? message : inAudit,
    whyLate:
      reason === reasons['left-to-controller'].code
        ? message
        : whyBindingIsMissed(inspection, request, labels),
    nodes: nodes instanceof ForbiddenError ? [] : nodes,
  };
}

function whyBindingIsMissed(
  { entries, reader }: Inspection,
  pod: AdmissionRequest,
  labels: StringMap | undefined,
): string | undefined {
  if (labels === undefined || nodeNameOf(pod.object) !== undefined) return undefined;
  const { request } = bindingOf(pod, 'any', reader);
  const matches = matchEntries(entries, enrichmentRule, request, labels);
  return matches.length > 0 && !matches.some(({ selected }) => selected)
    ? 'A selector keeps its Binding from Berth; see berth check.'
    : undefined;
}

/** Affinity and taints are left out. That leaves too many nodes, which can only withhold a warning. */
async function readNodes(
  { reader }: Inspection,
  pod: Pod,
  boundTo: string | undefined,
): Promise<readonly NodeFacts[]> {
  const name = nodeNameOf(pod) ?? boundTo;
  if (name !== undefined) {
    const node = await reader.get(nodeSource, { name });
    return node ? [node] : [];
  }
  const wanted = Object.entries(asStringMap(pod.spec?.nodeSelector));
  return (await reader.list(nodeSource)).filter(({ labels }) =>
    wanted.every(([key, value]) => entryOf(labels, key) === value),
  );
}
