import { untilNextTurn } from '../../../../../src/features/node-metric/reporter/schedule.js';

const NOW = Date.parse('2025-01-01T00:00:00Z');

test('spreads 5,000 nodes over every second of the interval', () => {
  const perSecond = new Array<number>(60).fill(0);
  for (let index = 0; index < 5000; index++)
    perSecond[Math.ceil(untilNextTurn(`node-${index}`, 60_000, NOW) / 1000) - 1]! += 1;
  expect(Math.min(...perSecond)).toBeGreaterThan(50);
  expect(Math.max(...perSecond)).toBeLessThan(120);
});

test('gives a node one turn in each interval, whenever it is asked', () => {
  const turn = NOW + untilNextTurn('a', 60_000, NOW);
  expect(untilNextTurn('a', 60_000, turn - 1)).toBe(1);
  expect(untilNextTurn('a', 60_000, turn)).toBe(60_000);
});
