import { arrayAt, stringAt, stringMapAt, stringsAt } from './json.js';

export interface LabelRequirement {
  readonly key: string;
  /** In, NotIn, Exists or DoesNotExist. Any other operator matches nothing. */
  readonly operator: string;
  readonly values?: readonly string[] | undefined;
}

/** Requirements that must all hold. With none, it matches everything. */
export type LabelSelector = readonly LabelRequirement[];

/** Reads the API's `{matchLabels, matchExpressions}` form. */
export function readLabelSelector(selector: unknown): LabelSelector {
  return [
    ...Object.entries(stringMapAt(selector, ['matchLabels'])).map(([key, value]) =>
      hasLabel(key, value),
    ),
    ...arrayAt(selector, 'matchExpressions').map((expression) => ({
      key: stringAt(expression, 'key') ?? '',
      operator: stringAt(expression, 'operator') ?? '',
      values: stringsAt(expression, 'values'),
    })),
  ];
}

export function hasLabel(key: string, value: string): LabelRequirement {
  return { key, operator: 'In', values: [value] };
}

export function matchesLabels(selector: LabelSelector, labels: unknown): boolean {
  return selector.every((requirement) =>
    allowsValue(requirement, stringAt(labels, requirement.key)),
  );
}

/** `value` is undefined when the label is absent. */
export function allowsValue(
  { operator, values = [] }: LabelRequirement,
  value: string | undefined,
): boolean {
  switch (operator) {
    case 'In':
      return value !== undefined && values.includes(value);
    case 'NotIn':
      return value === undefined || !values.includes(value);
    case 'Exists':
      return value !== undefined;
    case 'DoesNotExist':
      return value === undefined;
    default:
      return false;
  }
}

/** The syntax of `kubectl -l` and of the `labelSelector` parameter. */
export function formatLabelSelector(selector: LabelSelector): string {
  return selector
    .map(({ key, operator, values = [] }) => {
      if (operator === 'Exists') return key;
      if (operator === 'DoesNotExist') return `!${key}`;
      return `${key} ${operator.toLowerCase()} (${values.join(',')})`;
    })
    .join(',');
}
