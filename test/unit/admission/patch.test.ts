import fc from 'fast-check';
import {
  append,
  applyEdits,
  MalformedObjectError,
  remove,
  set,
} from '../../../src/admission/patch.js';
import { applyPatch } from '../../support/berth.js';

const operationsFor = (object, ...edits) => applyEdits(object, edits).operations;

test('a missing or null parent is created once, with everything in it', () => {
  const edits = [set(['a', 'b', 'x'], 1), set(['a', 'b', 'y'], 2), append(['a', 'list'], 3)];
  const expected = [{ op: 'add', path: '/a', value: { b: { x: 1, y: 2 }, list: [3] } }];
  expect(operationsFor({}, ...edits)).toEqual(expected);
  expect(operationsFor({ a: null }, ...edits)).toEqual(expected);
});

test('a second mutator adds to the map that the first created', () => {
  const first = applyEdits({ metadata: {} }, [set(['metadata', 'annotations', 'one'], '1')]);
  const second = applyEdits(first.object, [set(['metadata', 'annotations', 'two'], '2')]);
  expect(second.operations).toEqual([{ op: 'add', path: '/metadata/annotations/two', value: '2' }]);
  expect(applyPatch({ metadata: {} }, [...first.operations, ...second.operations])).toEqual({
    metadata: { annotations: { one: '1', two: '2' } },
  });
});

test('slashes and tildes are escaped', () => {
  expect(operationsFor({}, set(['a/b~c'], 1))).toEqual([{ op: 'add', path: '/a~1b~0c', value: 1 }]);
});

test('what already holds costs no operation', () => {
  expect(
    operationsFor(
      { a: { b: [1] } },
      set(['a', 'b'], [1]),
      remove(['a', 'c']),
      remove(['constructor']),
    ),
  ).toEqual([]);
});

test('lists are appended to, and their items replaced in place', () => {
  expect(operationsFor({ list: [1, 2] }, append(['list'], 3), set(['list', 0], 9))).toEqual([
    { op: 'add', path: '/list/-', value: 3 },
    { op: 'replace', path: '/list/0', value: 9 },
  ]);
});

test('a parent of the wrong type is never overwritten', () => {
  expect(() => operationsFor({ a: { b: 'text' } }, set(['a', 'b', 'c'], 1))).toThrow(
    'a.b is not a map',
  );
  expect(() => operationsFor({ a: {} }, append(['a'], 1))).toThrow('a is not a list');
});

test('__proto__ is an ordinary key', () => {
  const { object } = applyEdits({}, [set(['__proto__', 'polluted'], true)]);
  expect(JSON.stringify(object)).toBe('{"__proto__":{"polluted":true}}');
  expect({}.polluted).toBeUndefined();
});

test('for any edits, the operations give the returned object, and no input is changed', () => {
  const name = fc.constantFrom('a', 'b', 'c/d');
  const { json } = fc.letrec((tie) => ({
    json: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(null, 1),
      fc.dictionary(name, tie('json'), { noNullPrototype: true }),
      fc.array(tie('json'), { maxLength: 2 }),
    ),
  }));
  const path = fc
    .tuple(name, fc.array(fc.oneof(name, name, fc.nat(1)), { maxLength: 2 }))
    .map(([first, rest]) => [first, ...rest]);
  const edit = fc
    .tuple(fc.constantFrom(set, append, remove), path, json)
    .map(([make, ...args]) => make(...args));
  let applied = 0;
  fc.assert(
    fc.property(
      fc.dictionary(name, json, { noNullPrototype: true }),
      fc.array(edit, { minLength: 1, maxLength: 4 }),
      (object, edits) => {
        const before = JSON.stringify([object, edits]);
        try {
          const result = applyEdits(object, edits);
          expect(applyPatch(object, result.operations)).toEqual(result.object);
          applied++;
        } catch (error) {
          if (!(error instanceof MalformedObjectError)) throw error;
        }
        expect(JSON.stringify([object, edits])).toBe(before);
      },
    ),
    { seed: 7, numRuns: 3000 },
  );
  expect(applied).toBeGreaterThan(1000);
});
