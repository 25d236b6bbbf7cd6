import fc from 'fast-check';
import { interner } from '../../../src/runtime/interner.js';

test('it returns an equal value, and the same copy for a repeat, however many have gone before', () => {
  const intern = interner();
  fc.assert(
    fc.property(
      fc.array(fc.record({ key: fc.string(), values: fc.array(fc.string()) })),
      (terms) => {
        const first = intern(terms);
        expect(first).toEqual(terms);
        expect(intern(JSON.parse(JSON.stringify(terms)))).toBe(first);
      },
    ),
    { seed: 1, numRuns: 1000 },
  );
});

test('it keeps no large value, and forgets old ones', () => {
  const intern = interner();
  const [small, large] = [intern(['a']), intern(['a'.repeat(5000)])];
  expect(intern([...large])).not.toBe(large);
  for (let index = 0; index < 1000; index++) intern([index]);
  expect(intern([...small])).not.toBe(small);
});
