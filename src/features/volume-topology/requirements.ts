/** Exact reasoning about the requirements of one term, with the scheduler's meaning for each operator. */

import type { NodeRequirement, Requirements } from '../../kube/node-selector.js';

const OPPOSITES = new Map([
  ['In', 'NotIn'],
  ['NotIn', 'In'],
  ['Exists', 'DoesNotExist'],
  ['DoesNotExist', 'Exists'],
]);

/** Whether some set of labels meets them all. */
export function isSatisfiable(requirements: Requirements): boolean {
  if (requirements.length === 1) return isKeySatisfiable(requirements);
  return [...groupByKey(requirements).values()].every(isKeySatisfiable);
}

/** Whether `given` makes `wanted` redundant. For Gt and Lt, only a repeat counts. */
export function implies(given: Requirements, wanted: NodeRequirement): boolean {
  const onKey = given.filter(({ key }) => key === wanted.key);
  if (onKey.length === 0) return false;
  const operator = OPPOSITES.get(wanted.operator);
  return operator === undefined
    ? onKey.some((other) => signatureOf([other]) === signatureOf([wanted]))
    : !isKeySatisfiable([...onKey, { ...wanted, operator }]);
}

/** The same meaning in a fixed order, with a key that has an In reduced to that one requirement. */
export function normalize(requirements: Requirements): Requirements {
  // Most volumes name one zone.
  if (requirements.length === 1 && requirements[0]?.values.length === 1) return requirements;
  const reduced = [...groupByKey(requirements)].flatMap(([key, onKey]) => {
    const values = finiteValues(onKey);
    return values ? [{ key, operator: 'In', values: [...new Set(values)].sort() }] : onKey;
  });
  const bySignature = new Map(reduced.map((entry) => [signatureOf([entry]), entry]));
  return [...bySignature].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, entry]) => entry);
}

export function signatureOf(requirements: Requirements): string {
  return JSON.stringify(requirements.map(({ key, operator, values }) => [key, operator, values]));
}

function groupByKey(requirements: Requirements): Map<string, NodeRequirement[]> {
  const groups = new Map<string, NodeRequirement[]>();
  for (const requirement of requirements) {
    const group = groups.get(requirement.key);
    if (group) group.push(requirement);
    else groups.set(requirement.key, [requirement]);
  }
  return groups;
}

function isKeySatisfiable(onKey: Requirements): boolean {
  const values = finiteValues(onKey);
  if (values) return values.length > 0;
  if (onKey.some(({ operator }) => operator === 'DoesNotExist')) {
    return onKey.every(({ operator }) => operator === 'DoesNotExist' || operator === 'NotIn');
  }
  // NotIn cannot exhaust a range, because a number has many spellings: 7, 07, 007.
  const bounds = (wanted: string): number[] =>
    onKey.filter(({ operator }) => operator === wanted).map(({ values }) => integerOf(values[0]));
  const above = bounds('Gt').reduce((a, b) => Math.max(a, b), -Infinity);
  const below = bounds('Lt').reduce((a, b) => Math.min(a, b), Infinity);
  return above + 1 < below;
}

/** The values that are left, if an In limits the key to a list. */
function finiteValues(onKey: Requirements): readonly string[] | undefined {
  const listed = onKey.find(({ operator }) => operator === 'In');
  if (onKey.length === 1) return listed?.values;
  return listed && onKey.reduce((values, entry) => values.filter(testFor(entry)), listed.values);
}

function testFor({ operator, values }: NodeRequirement): (value: string) => boolean {
  if (operator === 'Gt') return (value) => integerOf(value) > integerOf(values[0]);
  if (operator === 'Lt') return (value) => integerOf(value) < integerOf(values[0]);
  if (operator !== 'In' && operator !== 'NotIn') return () => operator === 'Exists';
  const listed = new Set(values);
  return (value) => listed.has(value) === (operator === 'In');
}

/** NaN, which fails every comparison, for anything but an integer. */
function integerOf(text = ''): number {
  return /^[-+]?\d+$/.test(text) ? Number(text) : NaN;
}
