/**
 * Which of the registered webhook entries the API server would call for a write. A test holds this to
 * a real API server.
 */
import { isEntryOf } from '../admission/registration.js';
import type { AdmissionRequest } from '../admission/request.js';
import {
  MODE_LABEL,
  namespaceSelectorOf,
  objectSelectorOf,
  type AdmissionRule,
  type WebhookEntry,
} from '../admission/rule.js';
import { LATE_RULES } from '../features/registry.js';
import type { Json } from '../kube/json.js';
import { NAMESPACE_NAME_LABEL } from '../kube/label-keys.js';
import {
  formatLabelSelector,
  matchesLabels,
  readLabelSelector,
  type LabelRequirement,
  type LabelSelector,
} from '../kube/label-selector.js';
import type { Webhook } from '../kube/objects.js';
import { asString, asStrings, itemsOf } from '../kube/unchecked.js';
import { podKindOf } from '../kube/workloads.js';

/** One registered entry whose rules cover the write. */
export interface EntryMatch {
  readonly name: string;
  readonly failurePolicy: string;
  readonly selectors: readonly SelectorMatch[];
  readonly conditions: readonly ConditionMatch[];
  /** Both selectors match. */
  readonly selected: boolean;
  /** Selected, and no condition is known to be false. */
  readonly called: boolean;
}

interface SelectorMatch {
  readonly field: 'namespaceSelector' | 'objectSelector';
  readonly unmet: LabelSelector;
  /** Those of `unmet` that come from Berth's rule, and not from the chart's values. */
  readonly unmetByRule: LabelSelector;
}

interface ConditionMatch {
  readonly name: string;
  readonly expression: string;
  /** Undefined for one that is not Berth's, which only the API server can evaluate. */
  readonly holds: boolean | undefined;
}

/** Matches those of `registered` that belong to `rule`, in the order in which they are called. */
export function matchEntries(
  registered: readonly Webhook[],
  rule: AdmissionRule,
  request: AdmissionRequest,
  namespaceLabels: Json | undefined,
): EntryMatch[] {
  return registered.flatMap((entry) => {
    const name = asString(entry.name) ?? '';
    const declared = rule.entries.filter((each) => isEntryOf({ ...rule, entries: [each] }, name));
    if (declared.length === 0 || !covers(entry, request)) return [];
    const ownKeys = keysSetByChart(rule, declared);
    const ownObjectSelector = declared.flatMap((each) => objectSelectorOf(rule, each));
    const selectors = [
      matchSelector(
        entry,
        'namespaceSelector',
        namespaceLabels,
        isAmong(ownNamespaceSelector(entry, rule), ownKeys),
      ),
      matchSelector(
        entry,
        'objectSelector',
        request.object.metadata?.labels,
        isAmong(ownObjectSelector, ownKeys),
      ),
    ].flat();
    const conditions = matchConditions(entry, declared, request);
    const selected = selectors.every(({ unmet }) => unmet.length === 0);
    const called = selected && conditions.every(({ holds }) => holds !== false);
    const failurePolicy = asString(entry.failurePolicy) ?? 'Fail';
    return [{ name, failurePolicy, selectors, conditions, selected, called }];
  });
}

/**
 * Whether only a selector from the chart's values keeps the write from Berth. A missing entry or an
 * emergency exit does not count, because those miss writes that nobody meant to leave out.
 */
export function isLeftOutByChart(matches: readonly EntryMatch[]): boolean {
  return (
    !matches.some(({ called }) => called) &&
    matches.some(
      ({ selectors, conditions }) =>
        selectors.every(({ unmetByRule }) => unmetByRule.length === 0) &&
        conditions.every(({ holds }) => holds !== false),
    )
  );
}

/** The chart's selectors also name each configured value, and the late features that share an entry. */
function keysSetByChart(rule: AdmissionRule, declared: readonly WebhookEntry[]): string[] {
  if (rule.late) return LATE_RULES.map(({ optIn }) => optIn.label);
  return declared.some(({ forEachValue }) => forEachValue) ? [rule.optIn.label] : [];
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

/** The chart adds `excludeNamespaces` and the audit label to the rule's selector, ahead of the user's requirements. */
function ownNamespaceSelector(entry: Webhook, rule: AdmissionRule): LabelSelector {
  const registered = readLabelSelector(entry.namespaceSelector);
  return [
    ...namespaceSelectorOf(rule),
    ...[NAMESPACE_NAME_LABEL, MODE_LABEL].flatMap(
      (label) => registered.find(({ key }) => key === label) ?? [],
    ),
  ];
}

function matchSelector(
  entry: Webhook,
  field: SelectorMatch['field'],
  labels: Json | undefined,
  isOwn: (requirement: LabelRequirement) => boolean,
): SelectorMatch[] {
  const selector = readLabelSelector(entry[field]);
  if (selector.length === 0) return [];
  const unmet = selector.filter((requirement) => !matchesLabels([requirement], labels));
  return [{ field, unmet, unmetByRule: unmet.filter(isOwn) }];
}

function isAmong(
  selector: LabelSelector,
  keys: readonly string[],
): (requirement: LabelRequirement) => boolean {
  return (requirement) =>
    keys.includes(requirement.key) ||
    selector.some((each) => formatLabelSelector([each]) === formatLabelSelector([requirement]));
}

function matchConditions(
  entry: Webhook,
  declared: readonly WebhookEntry[],
  request: AdmissionRequest,
): ConditionMatch[] {
  const ours = declared.flatMap(({ conditions = [] }) => conditions);
  return itemsOf(entry.matchConditions).map((condition) => {
    const [name = '', expression = ''] = [condition.name, condition.expression].map(asString);
    // Two variants may share a name, and the chart fills in the CEL of some.
    const named = ours.filter((each) => each.name === name);
    const own = named.find((each) => each.expression === expression) ?? named[0];
    return { name, expression, holds: own?.holds(request) };
  });
}
