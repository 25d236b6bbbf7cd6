import type * as api from '@kubernetes/client-node';
import type { Json } from './json.js';
import { labelRequirements, readRequirements } from './node-selector.js';
import { asStringMap, entryOf, type Unchecked } from './unchecked.js';

export interface LabelRequirement {
  readonly key: string;
  /** In, NotIn, Exists or DoesNotExist. Any other operator matches nothing. */
  readonly operator: string;
  readonly values?: readonly string[] | undefined;
}

/** Requirements that must all hold. With none, it matches everything. */
export type LabelSelector = readonly LabelRequirement[];

/** Reads the API's `{matchLabels, matchExpressions}` form. */
export function readLabelSelector(
  selector: Unchecked<api.V1LabelSelector> | null | undefined,
): LabelSelector {
  const equalities = labelRequirements(asStringMap(selector?.matchLabels));
  return [...equalities, ...readRequirements(selector?.matchExpressions)];
}

export function hasLabel(key: string, value: string): LabelRequirement {
  return { key, operator: 'In', values: [value] };
}

export function matchesLabels(selector: LabelSelector, labels: Json | undefined): boolean {
  return selector.every((requirement) =>
    allowsValue(requirement, entryOf(labels, requirement.key)),
  );
}

/** Whether the requirements on one key hold. `value` is undefined when the label is absent. */
export function allowsLabel(
  selector: LabelSelector,
  key: string,
  value: string | undefined,
): boolean {
  return selector.every(
    (requirement) => requirement.key !== key || allowsValue(requirement, value),
  );
}

function allowsValue(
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

const KEY = String.raw`([\w./-]+)`;
const PRESENCE = new RegExp(String.raw`^(!?)\s*${KEY}$`);
const EQUALITY = new RegExp(String.raw`^${KEY}\s*(==?|!=)\s*([\w.-]*)$`);
const MEMBERSHIP = new RegExp(String.raw`^${KEY}\s+(in|notin)\s*\(([\w\s.,-]*)\)$`);

/** Reads that syntax. Undefined if the text is not in it. */
export function parseLabelSelector(text: string): LabelSelector | undefined {
  if (text.trim() === '') return [];
  const terms = text.split(/,(?![^()]*\))/).map((term) => parseRequirement(term.trim()));
  return terms.every((term) => term !== undefined) ? terms : undefined;
}

function parseRequirement(term: string): LabelRequirement | undefined {
  const [, not, present] = PRESENCE.exec(term) ?? [];
  if (present) return { key: present, operator: not ? 'DoesNotExist' : 'Exists' };
  const [, key, operator, values = ''] = EQUALITY.exec(term) ?? MEMBERSHIP.exec(term) ?? [];
  if (key === undefined) return undefined;
  return {
    key,
    operator: operator === '!=' || operator === 'notin' ? 'NotIn' : 'In',
    values: values.split(',').map((value) => value.trim()),
  };
}
