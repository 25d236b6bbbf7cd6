import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import {
  ANYTHING,
  countValues,
  describeLabel,
  problemWith,
  has,
  intersect,
  isUnsatisfiable,
  overlaps,
  valueSetOf,
  type ValueSet,
} from '../../../src/kube/value-set.js';

interface Expression {
  operator: string;
  values: string[];
}

const NAMED = ['a', 'b', '', '0', '1', '2', '3', '4', '5'];
/** A word and two numbers that no expression names stand for all the others. Undefined is absence. */
const UNIVERSE = [...NAMED, 'other', '6', '7', undefined];
const RUNS = { seed: 6, numRuns: 3000 };

const expression: fc.Arbitrary<Expression> = fc.oneof(
  fc.record({
    operator: fc.constantFrom('In', 'NotIn', 'NotIn'),
    values: fc.subarray(NAMED, { minLength: 1 }),
  }),
  fc.record({ operator: fc.constantFrom('Exists', 'DoesNotExist'), values: fc.constant([]) }),
  fc.record({
    operator: fc.constantFrom('Gt', 'Lt', 'Gte', 'Lte'),
    values: fc.nat(5).map((bound) => [String(bound)]),
  }),
);
const conjunction = fc.array(expression, { maxLength: 4 });

function holds({ operator, values }: Expression, value: string | undefined): boolean {
  const number = value ? Number(value) : NaN;
  const bound = Number(values[0]);
  return {
    In: value !== undefined && values.includes(value),
    NotIn: value === undefined || !values.includes(value),
    Exists: value !== undefined,
    DoesNotExist: value === undefined,
    Gt: number > bound,
    Gte: number >= bound,
    Lt: number < bound,
    Lte: number <= bound,
  }[operator]!;
}

const plainSet = (expressions: Expression[]) =>
  UNIVERSE.filter((value) => expressions.every((each) => holds(each, value)));
const setOf = (expressions: Expression[]) =>
  expressions.map(valueSetOf).reduce(intersect, ANYTHING);
const members = (set: ValueSet) => UNIVERSE.filter((value) => has(set, value));
const of = (operator: string, ...values: string[]) => ({ operator, values });

describe('against plain sets', () => {
  test('an intersection has exactly the common members, in either order', () => {
    fc.assert(
      fc.property(conjunction, conjunction, (left, right) => {
        const expected = plainSet([...left, ...right]);
        expect(members(intersect(setOf(left), setOf(right)))).toEqual(expected);
        expect(members(intersect(setOf(right), setOf(left)))).toEqual(expected);
      }),
      RUNS,
    );
  });

  test('a set is unsatisfiable exactly when it has no member', () => {
    fc.assert(
      fc.property(
        conjunction,
        (all) => isUnsatisfiable(setOf(all)) === (plainSet(all).length === 0),
      ),
      RUNS,
    );
  });

  test('two sets overlap exactly when they share a member', () => {
    fc.assert(
      fc.property(
        conjunction,
        conjunction,
        (left, right) =>
          overlaps(setOf(left), setOf(right)) === plainSet([...left, ...right]).length > 0,
      ),
      RUNS,
    );
  });

  test('listed values are counted', () => {
    fc.assert(
      fc.property(fc.subarray(NAMED, { minLength: 1 }), conjunction, (values, rest) => {
        const all = [...rest, of('In', ...values)];
        return countValues(setOf(all)) === plainSet(all).length;
      }),
      RUNS,
    );
  });
});

test('an empty intersection is not DoesNotExist', () => {
  const contradiction = setOf([of('In', 'a'), of('In', 'b')]);
  expect(overlaps(contradiction, setOf([of('DoesNotExist')]))).toBe(false);
  expect(isUnsatisfiable(setOf([of('DoesNotExist')]))).toBe(false);
});

test('comparisons are exact up to the largest 64-bit integer', () => {
  const large = setOf([of('Gt', '9007199254740992')]);
  expect(['9007199254740992', '9007199254740993'].map((value) => has(large, value))).toEqual([
    false,
    true,
  ]);
  expect(has(large, '9223372036854775808')).toBe(false);
  expect(isUnsatisfiable(setOf([of('Gt', '9223372036854775807')]))).toBe(true);
});

test.each([
  [of('In'), 'In needs at least one value'],
  [of('Exists', 'a'), 'Exists takes no values'],
  [of('Gt', '1.5'), 'Gt takes one non-negative integer'],
  [of('Lt', '-1'), 'Lt takes one non-negative integer'],
  [of('Gte', '1', '2'), 'Gte takes one non-negative integer'],
  [of('constructor', 'a'), '"constructor" is not an operator'],
])('%j is flawed and matches nothing', (flawed, flaw) => {
  expect(problemWith(flawed)).toBe(flaw);
  expect(isUnsatisfiable(valueSetOf(flawed))).toBe(true);
});

test.each([
  [[of('In', 'a')], 'k=a'],
  [[of('In', ...'abcdefgh')], 'k in (a, b, c, d, e, f and 2 more)'],
  [[of('NotIn', 'a', '')], 'k not in (a, "")'],
  [[of('NotIn', 'a'), of('Exists')], 'k set and not in (a)'],
  [[of('Exists')], 'any k label'],
  [[of('DoesNotExist')], 'no k label'],
  [[of('Gt', '3'), of('Lt', '9')], 'k >= 4 and <= 8'],
  [[of('Gt', '3'), of('Lt', '4')], 'k (unsatisfiable)'],
])('%j reads as "%s"', (expressions, text) => {
  expect(describeLabel('k', setOf(expressions))).toBe(text);
});
