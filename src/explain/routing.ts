/** In words: whether the API server would send a write to a feature, going by what is installed. */
import type { AdmissionRequest } from '../admission/request.js';
import { handlesKind } from '../admission/rule.js';
import { isAudited } from '../admission/scope.js';
import type { TraceEntry } from '../admission/trace.js';
import type { Verdict } from '../admission/verdict.js';
import { ForbiddenError } from '../cluster/api-errors.js';
import { namespaceSource } from '../cluster/namespaces.js';
import { FEATURES } from '../features/registry.js';
import { policyInjects } from '../features/slice/cel/policy.js';
import { sliceRule } from '../features/slice/rule.js';
import { entriesOf, policyCovers, type Installation } from '../installation/find.js';
import type { Inspection } from '../installation/inspection.js';
import { matchEntries, type EntryMatch } from '../installation/matcher.js';
import type { StringMap } from '../kube/json.js';
import { formatLabelSelector } from '../kube/label-selector.js';

export interface Routing {
  readonly steps: readonly TraceEntry[];
  /** Undefined if nothing handles the write, or if that is not known. */
  readonly handledBy?: 'policy' | 'webhook' | undefined;
}

export async function explainRouting(
  { cluster, reader }: Inspection,
  request: AdmissionRequest,
  { feature, reason }: Verdict,
): Promise<Routing> {
  const rule = FEATURES.find(({ name }) => name === feature)?.rule;
  if (!rule || !cluster || !handlesKind(rule, request)) return { steps: [] };
  const { registrations, hasPolicy, configuration } = cluster.installation;
  if (registrations instanceof ForbiddenError) return { steps: [] };
  const labels = (await reader.get(namespaceSource, { name: request.namespace }))?.labels;
  const match = closestOf(matchEntries(entriesOf(registrations), rule, request, labels));
  if (match === undefined)
    return {
      steps: [{ text: `a webhook entry sends a ${request.kind} to ${feature}`, holds: false }],
    };
  // The policy has the selectors of the entry for pods.
  const isSelected =
    rule === sliceRule && match.selected && policySelects(registrations, configuration, labels);
  if (hasPolicy && isSelected && policyInjects(request, reason.code))
    return policyRouting(hasPolicy, match);
  return { steps: stepsOf(match), handledBy: match.called ? 'webhook' : undefined };
}

/** It leaves audited namespaces out, and those of a slice that it does not cover. */
function policySelects(
  registrations: Parameters<typeof policyCovers>[0],
  configuration: Installation['configuration'],
  labels: StringMap | undefined,
): boolean {
  if (isAudited(labels)) return false;
  const slice = labels?.[sliceRule.optIn.label];
  return configuration instanceof Error || policyCovers(registrations, configuration.config, slice);
}

/** The entry that is called or, failing that, the one that was meant for this write. */
function closestOf(matches: readonly EntryMatch[]): EntryMatch | undefined {
  const distanceOf = ({ selectors }: EntryMatch): number =>
    selectors.flatMap(({ unmetByRule }) => unmetByRule).length;
  return (
    matches.find(({ called }) => called) ??
    matches.find(({ selected }) => selected) ??
    matches.toSorted((left, right) => distanceOf(left) - distanceOf(right))[0]
  );
}

function policyRouting(hasPolicy: true | ForbiddenError, match: EntryMatch): Routing {
  if (hasPolicy instanceof ForbiddenError) {
    const text = 'not checked: you may not read the admission policy, which may handle it first';
    return { steps: [...stepsOf(match), { text }] };
  }
  const text = 'the admission policy handles it in the API server, even while Berth is down';
  return { steps: [{ text, holds: true }], handledBy: 'policy' };
}

function stepsOf({ name, failurePolicy, selectors, conditions }: EntryMatch): TraceEntry[] {
  return [
    {
      text: `webhook entry ${name} is registered, with failurePolicy ${failurePolicy}`,
      holds: true,
    },
    ...selectors.map(({ field, unmet }) => {
      const why = unmet.length > 0 ? ` (it needs ${formatLabelSelector(unmet)})` : '';
      return { text: `its ${field} matches${why}`, holds: unmet.length === 0 };
    }),
    ...conditions.map(({ name: condition, expression, holds }) => {
      if (holds === undefined)
        return { text: `only the API server can evaluate its condition: ${expression.trim()}` };
      // A false one is no failure: Berth's conditions leave out only what the hook would not change.
      return holds
        ? { text: `its condition ${condition} holds`, holds }
        : { text: `its condition ${condition} is false, so the write does not need Berth` };
    }),
  ];
}
