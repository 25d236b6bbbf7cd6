/** The solver for node requirements, one label at a time. `label-sets.ts` puts labels together. */

import type { LabelRequirement } from './label-selector.js';

/** Both ends are included. */
interface Range {
  readonly min: bigint;
  readonly max: bigint;
}

/**
 * The states that one label may have on a node. Absence is a member like any value, so
 * DoesNotExist (absence alone) and "unsatisfiable" (no member at all) are different sets.
 */
export type ValueSet = FiniteSet | OpenSet;

interface FiniteSet {
  readonly absent: boolean;
  readonly only: ReadonlySet<string>;
}

/**
 * Every value, or every integer in `range`, but for the exceptions. An integer is taken to have one
 * spelling, so excepting 7 leaves no "07".
 */
interface OpenSet {
  readonly absent: boolean;
  readonly except: ReadonlySet<string>;
  readonly range?: Range | undefined;
}

const NONE: ReadonlySet<string> = new Set();
/** The scheduler compares 64-bit integers, and a label value cannot have a sign. */
const MAX_INT64 = 2n ** 63n - 1n;
const MAX_VALUES_SHOWN = 6;

export const ANYTHING: ValueSet = { absent: true, except: NONE };
const PRESENT: ValueSet = { absent: false, except: NONE };
export const ABSENT: ValueSet = { absent: true, only: NONE };
const UNSATISFIABLE: ValueSet = { absent: false, only: NONE };

const RANGES: ReadonlyMap<string, (bound: bigint) => Range> = new Map([
  ['Gt', (bound: bigint) => ({ min: bound + 1n, max: MAX_INT64 })],
  ['Gte', (bound: bigint) => ({ min: bound, max: MAX_INT64 })],
  ['Lt', (bound: bigint) => ({ min: 0n, max: bound - 1n })],
  ['Lte', (bound: bigint) => ({ min: 0n, max: bound })],
]);

type Expression = Pick<LabelRequirement, 'operator' | 'values'>;

/** What is wrong with an expression, if anything. */
export function problemWith({ operator, values = [] }: Expression): string | undefined {
  if (operator === 'In' || operator === 'NotIn')
    return values.length > 0 ? undefined : `${operator} needs at least one value`;
  if (operator === 'Exists' || operator === 'DoesNotExist')
    return values.length === 0 ? undefined : `${operator} takes no values`;
  if (!RANGES.has(operator)) return `"${operator}" is not an operator`;
  const isBound = values.length === 1 && integerOf(values[0]) !== undefined;
  return isBound ? undefined : `${operator} takes one non-negative integer`;
}

/** As in the scheduler, an expression that is invalid matches nothing. */
export function valueSetOf(expression: Expression): ValueSet {
  if (problemWith(expression) !== undefined) return UNSATISFIABLE;
  const { operator, values = [] } = expression;
  switch (operator) {
    case 'In':
      return { absent: false, only: new Set(values) };
    case 'NotIn':
      return { absent: true, except: new Set(values) };
    case 'Exists':
      return PRESENT;
    case 'DoesNotExist':
      return ABSENT;
    default:
      return { ...PRESENT, range: RANGES.get(operator)?.(integerOf(values[0]) ?? 0n) };
  }
}

/** `value` is undefined for a node without the label. */
export function has(set: ValueSet, value: string | undefined): boolean {
  if (value === undefined) return set.absent;
  if ('only' in set) return set.only.has(value);
  return !set.except.has(value) && (set.range === undefined || isWithin(set.range, value));
}

export function intersect(left: ValueSet, right: ValueSet): ValueSet {
  const absent = left.absent && right.absent;
  if ('only' in left)
    return { absent, only: new Set([...left.only].filter((value) => has(right, value))) };
  return 'only' in right ? intersect(right, left) : intersectAll([left, right]);
}

/** Linear in the values listed, which repeated calls of `intersect` are not. */
export function intersectAll(sets: readonly ValueSet[]): ValueSet {
  if (sets.length === 1) return sets[0] as ValueSet;
  const open = sets.filter((set) => 'except' in set);
  const allOpen: ValueSet = {
    absent: open.every(({ absent }) => absent),
    except: new Set(open.flatMap(({ except }) => [...except])),
    range: open.map(({ range }) => range).reduce(intersectRanges, undefined),
  };
  // Each step walks its left side, and every finite set is the left side once.
  return sets.reduce((known, set) => ('only' in set ? intersect(set, known) : known), allOpen);
}

/** Whether every member of `inner` is one of `outer`. It never says so of a range and a list. */
export function isSubset(inner: ValueSet, outer: ValueSet): boolean {
  if (inner.absent && !outer.absent) return false;
  if ('only' in inner) return [...inner.only].every((value) => has(outer, value));
  if ('only' in outer || hasAny(inner, outer.except)) return false;
  if (outer.range === undefined) return true;
  return (
    inner.range !== undefined &&
    outer.range.min <= inner.range.min &&
    inner.range.max <= outer.range.max
  );
}

/** Whether the intersection has a member. It runs for every pod and pool, so it builds none. */
export function overlaps(left: ValueSet, right: ValueSet): boolean {
  if (left.absent && right.absent) return true;
  if ('only' in left) {
    const isSmaller = 'only' in right && right.only.size < left.only.size;
    return isSmaller ? hasAny(left, right.only) : hasAny(right, left.only);
  }
  if ('only' in right) return hasAny(left, right.only);
  const range = intersectRanges(left.range, right.range);
  if (range === undefined) return true;
  if (left.except.size + right.except.size === 0) return range.min <= range.max;
  // This ends within one step more than there are exceptions.
  for (let value = range.min; value <= range.max; value++)
    if (!left.except.has(String(value)) && !right.except.has(String(value))) return true;
  return false;
}

export function isUnsatisfiable(set: ValueSet): boolean {
  return !overlaps(set, ANYTHING);
}

/** Undefined when the values are not listed. */
export function countValues(set: ValueSet): number | undefined {
  return 'only' in set ? set.only.size : undefined;
}

/** `zone in (a, b)`, `cores >= 8`, `no gpu label`. */
export function describeLabel(key: string, set: ValueSet): string {
  if (isUnsatisfiable(set)) return `${key} (unsatisfiable)`;
  if ('only' in set) {
    if (set.only.size === 0) return `no ${key} label`;
    return set.only.size === 1 ? `${key}=${list(set.only)}` : `${key} in (${list(set.only)})`;
  }
  const { min, max } = set.range ?? { min: 0n, max: MAX_INT64 };
  const conditions = [
    ...(min > 0n || (set.range && max === MAX_INT64) ? [`>= ${min}`] : []),
    ...(max < MAX_INT64 ? [`<= ${max}`] : []),
    ...(set.except.size > 0 ? [`not in (${list(set.except)})`] : []),
  ];
  if (conditions.length === 0) return `any ${key} label`;
  const presence = set.absent || set.range ? '' : 'set and ';
  return `${key} ${presence}${conditions.join(' and ')}`;
}

function list(values: ReadonlySet<string>): string {
  const shown = [...values].slice(0, MAX_VALUES_SHOWN).map((value) => value || '""');
  const hidden = values.size - shown.length;
  return shown.join(', ') + (hidden > 0 ? ` and ${hidden} more` : '');
}

function hasAny(set: ValueSet, values: ReadonlySet<string>): boolean {
  for (const value of values) if (has(set, value)) return true;
  return false;
}

function integerOf(text = ''): bigint | undefined {
  if (!/^\d{1,63}$/.test(text)) return undefined;
  const value = BigInt(text);
  return value <= MAX_INT64 ? value : undefined;
}

function isWithin({ min, max }: Range, text: string): boolean {
  const value = integerOf(text);
  return value !== undefined && min <= value && value <= max;
}

function intersectRanges(left: Range | undefined, right: Range | undefined): Range | undefined {
  if (left === undefined || right === undefined) return left ?? right;
  return {
    min: left.min > right.min ? left.min : right.min,
    max: left.max < right.max ? left.max : right.max,
  };
}
