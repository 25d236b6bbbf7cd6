import fc from 'fast-check';
import { formatDuration, parseDuration } from '../../../src/kube/duration.js';

const seeded = { seed: 1, numRuns: 500 };

describe('parseDuration', () => {
  test.each([
    ['0', 0],
    ['-0s', 0],
    ['5m', 300_000],
    ['1h30m', 5_400_000],
    ['30m1h', 5_400_000],
    ['1.1h', 3_960_000],
    ['.5s', 500],
    ['+2.s', 2000],
    ['-1m30s', -90_000],
    ['250ms', 250],
    ['1500us', 1.5],
    ['2000µs', 2],
    ['3000000ns', 3],
  ])('reads %p', (text, milliseconds) => {
    expect(parseDuration(text)).toBe(milliseconds);
  });

  test.each(['', '-', '5', 'm', '.s', '1d', '5M', '1h 30m', '1h-30m', '5m3', '1e3s', '2562048h'])(
    'refuses %p, as Go does',
    (text) => {
      expect(parseDuration(text)).toBeUndefined();
    },
  );

  test('gives a finite number or nothing, whatever the text', () => {
    fc.assert(
      fc.property(fc.string({ unit: fc.constantFrom(...'0123456789.+-hmsnu') }), (text) => {
        expect(Number.isFinite(parseDuration(text) ?? 0)).toBe(true);
      }),
      seeded,
    );
  });
});

describe('formatDuration', () => {
  test.each([
    [0, '0s'],
    [-0.2, '0s'],
    [250, '250ms'],
    [1500, '1.5s'],
    [300_000, '5m0s'],
    [3_600_000, '1h0m0s'],
    [90_061_001, '25h1m1.001s'],
    [-90_000, '-1m30s'],
  ])('writes %p as %p', (milliseconds, text) => {
    expect(formatDuration(milliseconds)).toBe(text);
  });

  test('reads back what it wrote', () => {
    fc.assert(
      fc.property(fc.integer({ min: -1e12, max: 1e12 }), (milliseconds) => {
        expect(parseDuration(formatDuration(milliseconds))).toBe(milliseconds);
      }),
      seeded,
    );
  });
});
