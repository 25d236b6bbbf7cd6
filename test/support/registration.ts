import { entryName, namespaceSelectorOf, objectSelectorOf } from '../../src/admission/rule.js';
import { FEATURES } from '../../src/features/registry.js';

const RESOURCES = { Binding: 'pods/binding' };

/**
 * For unit tests, which have no Helm: the webhook entries of the rules, without the policy. The argument
 * narrows each entry as the chart's `webhooks` value does. The routing suite uses the real chart.
 */
export function entriesFromRules({ objectSelector = [], namespaceSelector = [] } = {}) {
  return FEATURES.flatMap(({ rule }) =>
    (rule?.entries ?? [])
      .filter(({ withPolicy }) => !withPolicy)
      .map((entry) => ({
        name: entryName(entry),
        failurePolicy: entry.failurePolicy,
        rules: [
          {
            operations: entry.operations,
            resources: entry.kinds.map((kind) => RESOURCES[kind] ?? `${kind.toLowerCase()}s`),
          },
        ],
        namespaceSelector: {
          matchExpressions: [...namespaceSelectorOf(rule), ...namespaceSelector],
        },
        objectSelector: { matchExpressions: [...objectSelectorOf(rule, entry), ...objectSelector] },
        matchConditions: entry.conditions?.map(({ name, expression }) => ({ name, expression })),
      })),
  );
}
