import { groupBy } from '../runtime/group-by.js';
import type { Requirements } from './node-selector.js';
import {
  ANYTHING,
  intersect,
  intersectAll,
  isUnsatisfiable,
  overlaps,
  valueSetOf,
  type ValueSet,
} from './value-set.js';

/** Requirements that must all hold, as one set for each key. */
export type LabelSets = ReadonlyMap<string, ValueSet>;

export const NO_LABELS: LabelSets = new Map();

export function labelSetsOf(requirements: Requirements): LabelSets {
  const byKey = groupBy(requirements, ({ key }) => key);
  return new Map([...byKey].map(([key, each]) => [key, intersectAll(each.map(valueSetOf))]));
}

export function combine(left: LabelSets, right: LabelSets): LabelSets {
  if (left.size === 0 || right.size === 0) return left.size === 0 ? right : left;
  const sets = new Map(left);
  for (const [key, set] of right) sets.set(key, intersect(sets.get(key) ?? ANYTHING, set));
  return sets;
}

/** A key on which the requirements contradict each other, so that no node could ever meet them. */
export function unsatisfiableKey(sets: LabelSets): string | undefined {
  for (const [key, set] of sets) if (isUnsatisfiable(set)) return key;
  return undefined;
}

/** Whether `wanted` contradicts `given` on none of its own keys. It costs the size of `wanted`. */
export function isCompatible(given: LabelSets, wanted: LabelSets): boolean {
  for (const [key, set] of wanted) if (!overlaps(set, given.get(key) ?? ANYTHING)) return false;
  return true;
}

/** Keys and values together, which is what comparing them costs. */
export function sizeOf(sets: LabelSets): number {
  let size = 1;
  for (const set of sets.values()) size += 1 + ('only' in set ? set.only : set.except).size;
  return size;
}

/** The same measure, for requirements that have not been made into sets. */
export function lengthOf(requirements: Requirements): number {
  return requirements.reduce((length, { values }) => length + 1 + values.length, 0);
}
