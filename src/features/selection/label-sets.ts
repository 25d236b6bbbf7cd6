import type { Requirements } from '../../kube/node-selector.js';
import { normalize } from './labels.js';
import { intersect, isUnsatisfiable, valueSetOf, type ValueSet } from './value-set.js';

/** Requirements that must all hold, as one set for each stable key. */
export type LabelSets = ReadonlyMap<string, ValueSet>;

export const NO_LABELS: LabelSets = new Map();

export function labelSetsOf(requirements: Requirements): LabelSets {
  const sets = new Map<string, ValueSet>();
  for (const requirement of requirements.map(normalize))
    narrow(sets, requirement.key, valueSetOf(requirement));
  return sets;
}

export function combine(left: LabelSets, right: LabelSets): LabelSets {
  if (left.size === 0 || right.size === 0) return left.size === 0 ? right : left;
  const sets = new Map(left);
  for (const [key, set] of right) narrow(sets, key, set);
  return sets;
}

/** A key on which the requirements contradict each other, so that no node could ever meet them. */
export function unsatisfiableKey(sets: LabelSets): string | undefined {
  for (const [key, set] of sets) if (isUnsatisfiable(set)) return key;
  return undefined;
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

function narrow(sets: Map<string, ValueSet>, key: string, set: ValueSet): void {
  const known = sets.get(key);
  sets.set(key, known ? intersect(known, set) : set);
}
