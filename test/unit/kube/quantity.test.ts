import fc from 'fast-check';
import { formatBinary, formatDecimal, parseQuantity, toUnits } from '../../../src/kube/quantity.js';

const seeded = { seed: 1, numRuns: 500 };
const UNIT = 1_000_000_000n;

describe('parseQuantity', () => {
  test.each<[unknown, bigint]>([
    ['0', 0n],
    ['2', 2n * UNIT],
    ['123456789n', 123_456_789n],
    ['250u', 250_000n],
    ['1250m', 1_250_000_000n],
    ['0.1', 100_000_000n],
    ['.5', 500_000_000n],
    ['5.', 5n * UNIT],
    ['+3k', 3000n * UNIT],
    ['-1.5M', -1_500_000n * UNIT],
    ['16393216Ki', 16_786_653_184n * UNIT],
    ['1.5Gi', 1_610_612_736n * UNIT],
    ['129e6', 129_000_000n * UNIT],
    ['12E-3', 12_000_000n],
    ['1e+3', 1000n * UNIT],
    ['1E', 10n ** 18n * UNIT],
    ['1Ei', 2n ** 60n * UNIT],
    ['9007199254740993', 9_007_199_254_740_993n * UNIT],
    [4, 4n * UNIT],
    [0.25, 250_000_000n],
    [1e-7, 100n],
    [9_007_199_254_740_993n, 9_007_199_254_740_993n * UNIT],
  ])('reads %p exactly', (text, nanos) => {
    expect(parseQuantity(text)).toBe(nanos);
  });

  test('rounds what is finer than a billionth away from zero', () => {
    expect(['0.1n', '-0.1n', '1e-20'].map(parseQuantity)).toEqual([1n, -1n, 1n]);
  });

  test.each<unknown>([
    ...['', '.', '-', 'm', 'Ki', '1K', '1ki', '1mi', '1 Gi', '1GiB', '1e', '1e1.5', '1e3m', '0x10'],
    ...['1e999999', '9'.repeat(41), NaN, Infinity, null, undefined, true, {}],
  ])('refuses %p', (value) => {
    expect(parseQuantity(value)).toBeUndefined();
  });

  test('gives one amount the same value in every spelling', () => {
    fc.assert(
      fc.property(fc.bigInt(-(10n ** 20n), 10n ** 20n), (n) => {
        const spellings = [`${n}m`, `${n * 1000n}u`, `${n * 1_000_000n}n`, `${n}e-3`, `${n}.0m`];
        for (const text of spellings) expect(parseQuantity(text)).toBe(n * 1_000_000n);
        expect(parseQuantity(`${n}Mi`)).toBe(parseQuantity(`${n * 1024n}Ki`));
      }),
      seeded,
    );
  });

  test('never throws', () => {
    const nearMiss = fc.string({ unit: fc.constantFrom(...'0123456789.+-eEKMGinumk ') });
    fc.assert(
      fc.property(fc.oneof(nearMiss, fc.anything()), (value) => {
        expect(['bigint', 'undefined']).toContain(typeof parseQuantity(value));
      }),
      seeded,
    );
  });
});

describe('formatting', () => {
  test('writes cores when whole, and otherwise thousandths', () => {
    expect([0n, 1n, 2n * UNIT, 1_249_000_001n, -1_500_000_000n].map(formatDecimal)).toEqual([
      '0',
      '1m',
      '2',
      '1250m',
      '-1500m',
    ]);
  });

  test('writes bytes under the largest suffix that divides them', () => {
    const bytes = [0n, 1000n, 1536n, 3n * 2n ** 20n, 1025n * 2n ** 20n, -(2n ** 30n)];
    expect(bytes.map((amount) => formatBinary(amount * UNIT))).toEqual([
      '0',
      '1000',
      '1536',
      '3Mi',
      '1025Mi',
      '-1Gi',
    ]);
  });

  test('reads back what it wrote', () => {
    fc.assert(
      fc.property(fc.bigInt(-(10n ** 12n), 10n ** 12n), fc.bigInt(0n, 40n), (n, shift) => {
        expect(parseQuantity(formatDecimal(n * 1_000_000n))).toBe(n * 1_000_000n);
        expect(parseQuantity(formatBinary((n << shift) * UNIT))).toBe((n << shift) * UNIT);
      }),
      seeded,
    );
  });

  test('converts to a float without losing whole units', () => {
    expect([1_500_000_000n, -250_000_000n, 2n ** 50n * UNIT].map(toUnits)).toEqual([
      1.5,
      -0.25,
      2 ** 50,
    ]);
  });
});
