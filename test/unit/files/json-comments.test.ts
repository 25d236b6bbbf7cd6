import { readDocuments } from '../../../src/files/documents.js';

const read = (text, options) =>
  readDocuments({ name: 'a.json', text }, options).map(({ value }) => value);

test.each([
  ['// note: first\n{\n  "a": 1\n}', 1],
  ['{\n  // note\n  "a": 1\n}', 2],
  ['{\n  "a": "http://x", // note\n  "b": 2\n}', 2],
  ['{\n  "a": 1 // note\n}', 2],
  ['{\n  "a": true// note\n}', 2],
  ['{\n  "a": /* note */ 1\n}', 2],
  ['{\n  "a": 1\n}\n// note', 4],
])('the comment in %j is named, with its line', (text, line) => {
  for (const options of [{}, { uniqueKeys: true }])
    expect(() => read(text, options)).toThrow(`a.json:${line}: JSON has no comments`);
});

test('slashes in YAML that starts like JSON are only text', () => {
  expect(read('{"a": http://x/y, "b": \'// c\'} # // d\n---\nc: |\n  // e\n')).toEqual([
    { a: 'http://x/y', b: '// c' },
    { c: '// e\n' },
  ]);
});
