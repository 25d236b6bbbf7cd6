/** Whether the API server would send a write to a feature, going by what is installed. */
import type { Hook } from '../admission/hook.js';
import type { AdmissionRequest } from '../admission/request.js';
import { handlesKind, type AdmissionRule } from '../admission/rule.js';
import { isAudited } from '../admission/scope.js';
import type { TraceEntry } from '../admission/trace.js';
import { namespaceSource } from '../cluster/namespaces.js';
import { FEATURES } from '../features/registry.js';
import { policyInjects } from '../features/slice/cel/policy.js';
import { sliceRule } from '../features/slice/rule.js';
import type { Json } from '../kube/json.js';
import { formatLabelSelector, matchesLabels, readLabelSelector } from '../kube/label-selector.js';
import type { Webhook } from '../kube/objects.js';
import { asString, asStrings, itemsOf } from '../kube/unchecked.js';
import { podKindOf } from '../kube/workloads.js';
import type { Inspection } from './inspection.js';
import { entriesOf } from './find.js';

export interface Routing {
  readonly steps: readonly TraceEntry[];
  /** Undefined if nothing handles the write, or if that is not known. */
  readonly handledBy?: 'policy' | 'webhook' | undefined;
}

interface EntryMatch {
  readonly steps: readonly TraceEntry[];
  readonly selected: boolean;
  /** Selected, and no condition is known to be false. */
  readonly called: boolean;
}

/** `reasonCode` is the hook's for this write. */
export async function checkRouting(
  { registrations, policy, reader }: Inspection,
  hook: Hook,
  request: AdmissionRequest,
  reasonCode: string,
): Promise<Routing> {
  const rule = FEATURES.find(({ name }) => name === hook.scope.feature)?.rule;
  if (!rule || !registrations || registrations === 'forbidden' || !handlesKind(rule, request))
    return { steps: [] };
  const labels = (await reader.get(namespaceSource, { name: request.namespace }))?.labels;
  const matches = entriesOf(registrations)
    .filter((entry) => serves(entry, rule) && covers(entry, request))
    .map((entry) => matchEntry(entry, rule, request, labels));
  const match = closest(matches);
  if (match === undefined) {
    const text = `a webhook entry sends a ${request.kind} to ${rule.feature}`;
    return { steps: [{ text, holds: false }] };
  }
  // The policy has the selectors of the entry for pods, and leaves audited namespaces out.
  const isSelected = rule === sliceRule && match.selected && !isAudited(labels);
  if (policy && isSelected && policyInjects(request, reasonCode))
    return policyRouting(policy, match);
  return { steps: match.steps, handledBy: match.called ? 'webhook' : undefined };
}

function closest(matches: readonly EntryMatch[]): EntryMatch | undefined {
  return (
    matches.find(({ called }) => called) ?? matches.find(({ selected }) => selected) ?? matches[0]
  );
}

function policyRouting(policy: NonNullable<Inspection['policy']>, match: EntryMatch): Routing {
  if (policy === 'forbidden') {
    const text = 'not checked: you may not read the admission policy, which may handle it first';
    return { steps: [...match.steps, { text }] };
  }
  const text = 'the admission policy handles it in the API server, even while Berth is down';
  return { steps: [{ text, holds: true }], handledBy: 'policy' };
}

function matchEntry(
  entry: Webhook,
  rule: AdmissionRule,
  request: AdmissionRequest,
  namespaceLabels: Json | undefined,
): EntryMatch {
  const failurePolicy = asString(entry.failurePolicy) ?? 'Fail';
  const steps: TraceEntry[] = [
    {
      text: `webhook entry ${asString(entry.name)} is registered, with failurePolicy ${failurePolicy}`,
      holds: true,
    },
    ...selectorStep(entry, 'namespaceSelector', namespaceLabels),
    ...selectorStep(entry, 'objectSelector', request.object.metadata?.labels),
  ];
  const selected = steps.every(({ holds }) => holds);
  let called = selected;
  const ourConditions = rule.entries.flatMap(({ conditions = [] }) => conditions);
  for (const { name, expression } of itemsOf(entry.matchConditions)) {
    const ours = ourConditions.find((condition) => condition.expression === expression);
    if (ours === undefined) {
      const cel = asString(expression)?.trim();
      steps.push({ text: `only the API server can evaluate its condition: ${cel}` });
    } else if (ours.holds(request)) {
      steps.push({ text: `its condition ${asString(name)} holds`, holds: true });
    } else {
      // Not a failure: our conditions leave out only what the hook would not change.
      steps.push({
        text: `its condition ${asString(name)} is false, so the write does not need Berth`,
      });
      called = false;
    }
  }
  return { steps, selected, called };
}

function selectorStep(
  entry: Webhook,
  field: 'namespaceSelector' | 'objectSelector',
  labels: Json | undefined,
): TraceEntry[] {
  const selector = readLabelSelector(entry[field]);
  if (selector.length === 0) return [];
  const unmet = selector.filter((requirement) => !matchesLabels([requirement], labels));
  const why = unmet.length > 0 ? ` (it needs ${formatLabelSelector(unmet)})` : '';
  return [{ text: `its ${field} matches${why}`, holds: unmet.length === 0 }];
}

function serves(entry: Webhook, { routes }: AdmissionRule): boolean {
  const url = asString(entry.clientConfig?.url);
  const path = url ? new URL(url).pathname : asString(entry.clientConfig?.service?.path);
  return path === '/mutate' || routes.some((route) => route === path);
}

function covers(entry: Webhook, request: AdmissionRequest): boolean {
  const resource =
    request.target === 'Binding' ? 'pods/binding' : podKindOf(request.object)?.resource.plural;
  return itemsOf(entry.rules).some((rule) => {
    const lists = (field: 'resources' | 'operations', value: string | undefined): boolean =>
      asStrings(rule[field]).some((item) => item === '*' || item === value);
    return lists('resources', resource) && lists('operations', request.operation);
  });
}
