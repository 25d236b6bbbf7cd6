import { stringify } from 'yaml';
import {
  entryName,
  failsOpen,
  namespaceSelectorOf,
  objectSelectorOf,
} from '../../src/admission/rule.js';
import { AUDIT_TWIN, JOINT_ENTRY, MAX_VALUE_ENTRIES } from '../../src/admission/registration.js';
import { FEATURES, LATE_RULES } from '../../src/features/registry.js';
import { SLICE_GUARD } from '../../src/features/slice/cel/guard.js';
import { SLICE_POLICIES, SLICE_VARIABLE } from '../../src/features/slice/cel/policy.js';
import { PODS_ENTRY } from '../../src/features/slice/rule.js';
import { POD_KINDS } from '../../src/kube/workloads.js';

const admitting = FEATURES.filter(({ rule }) => rule);

/** The defaults of the chart's `webhooks` value. */
export const webhookDefaults = Object.fromEntries(
  admitting
    .flatMap(({ rule }) => rule.entries)
    .map(({ valuesKey, failurePolicy, timeoutSeconds }) => [
      valuesKey,
      { failurePolicy, timeoutSeconds },
    ]),
);

/** values.yaml, with its `webhooks` block brought up to date. */
export function withWebhookDefaults(values) {
  const lines = Object.entries(webhookDefaults).map(
    ([key, { failurePolicy, timeoutSeconds }]) =>
      `  ${key}: { failurePolicy: ${failurePolicy}, timeoutSeconds: ${timeoutSeconds} }\n`,
  );
  return values.replace(/^webhooks:\n(?: .*\n)*/m, `webhooks:\n${lines.join('')}`);
}

/** What the chart knows of each feature that the API server calls, in the order of the calls. */
export function hooksFile() {
  const hooks = admitting.map((feature) => {
    const { name, configKey, rule, schema } = feature;
    return {
      name,
      configKey,
      enabledByDefault: schema.parse({}).enabled,
      failsOpen: failsOpen(rule),
      late: rule.late ?? false,
      entries: rule.entries.map((entry) => chartEntry(rule, entry)),
    };
  });
  return generatedYaml("each feature's rule.ts", {
    auditTwin: AUDIT_TWIN,
    maxValueEntries: MAX_VALUE_ENTRIES,
    hooks,
    jointEntry: jointEntry(),
  });
}

/** It selects every pod that one of the late features' own entries might. */
function jointEntry() {
  const [first, ...others] = LATE_RULES.map((rule) => chartEntry(rule, rule.entries[0]));
  return {
    name: entryName(JOINT_ENTRY),
    route: JOINT_ENTRY.route,
    rules: first.rules,
    namespaceSelector: LATE_RULES.flatMap(namespaceSelectorOf),
    objectSelector: first.objectSelector.filter(({ key }) =>
      others.every(({ objectSelector }) => objectSelector.some((each) => each.key === key)),
    ),
  };
}

/** The policies take their rules and selectors from the webhook entry that stands behind them. */
export function slicePoliciesFile() {
  return generatedYaml('src/features/slice/cel', {
    entry: entryName(PODS_ENTRY),
    guard: SLICE_GUARD,
    sliceVariable: SLICE_VARIABLE,
    policies: SLICE_POLICIES,
  });
}

export function generatedYaml(source, value) {
  const options = { aliasDuplicateObjects: false, lineWidth: 0, version: '1.1' };
  return `# Written by \`npm run generate\` from ${source}.\n${stringify(value, options)}`;
}

function resourceRuleOf({ kinds, operations }) {
  const resources = kinds.map(
    (kind) => POD_KINDS.find(({ resource }) => resource.kind === kind)?.resource,
  );
  return {
    apiGroups: [...new Set(resources.map((resource) => resource?.group ?? ''))],
    apiVersions: ['v1'],
    // A Binding is created through either of two resources.
    resources: resources.flatMap((resource) => resource?.plural ?? ['pods/binding', 'bindings']),
    operations,
    scope: 'Namespaced',
  };
}

function chartEntry(rule, entry) {
  return {
    name: entryName(entry),
    valuesKey: entry.valuesKey,
    defaults: webhookDefaults[entry.valuesKey],
    withPolicy: entry.withPolicy,
    exception: entry.exception,
    narrowedBy: entry.narrowedBy,
    forEachValueOf: entry.forEachValue && rule.optIn.label,
    route: rule.routes[0],
    rules: [resourceRuleOf(entry)],
    namespaceSelector: namespaceSelectorOf(rule),
    objectSelector: objectSelectorOf(rule, entry),
    matchConditions: (entry.conditions ?? []).map(({ name, expression }) => ({ name, expression })),
  };
}
