import { BoundedMap } from '../../../src/runtime/bounded-map.js';

test('makes room by dropping the entry that was set longest ago', () => {
  const map = new BoundedMap(2);
  map.set('a', 1);
  map.set('b', 2);
  map.set('a', 3);
  expect(map.get('b')).toBe(2);
  map.set('c', 4);
  expect(['a', 'b', 'c'].map((key) => map.get(key))).toEqual([3, undefined, 4]);
});

test('expired entries go in the order in which they were set, up to one that is still wanted', () => {
  const map = new BoundedMap(9);
  for (const [key, value] of Object.entries({ a: 1, b: 2, c: 5, d: 1 })) map.set(key, value);
  map.dropExpired((value) => value < 3);
  expect([...'abcd'].map((key) => map.get(key))).toEqual([undefined, undefined, 5, 1]);
});
