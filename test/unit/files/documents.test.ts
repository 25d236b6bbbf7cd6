import fc from 'fast-check';
import { formatJson, formatYaml } from '../../../src/files/dialect.js';
import { readDocuments } from '../../../src/files/documents.js';
import { InputError } from '../../../src/runtime/errors.js';

const documents = (text, options) => readDocuments({ name: 'in.yaml', text }, options);
const values = (text, options) => documents(text, options).map(({ value }) => value);

test.each([
  ['yes', true],
  ['N', false],
  ['oFF', 'oFF'],
  ['0644', 420],
  ['089', 89],
  ['0o17', 15],
  ['0X1F', 31],
  ['1_000', 1000],
  ['1e3', 1000],
  ['12e4567', '12e4567'],
  ['0x_', '0x_'],
  ['1:30', '1:30'],
  ['2024-01-01', '2024-01-01'],
  ['<<', '<<'],
  ['!!binary aGk=', 'hi'],
  ['!!float 1', 1],
  ['!!str 1', '1'],
  ['!Ref x', 'x'],
  ['!!timestamp 2024-01-01', '2024-01-01'],
  ['9223372036854775807', 9223372036854775807n],
])('reads %s as kubectl does', (source, value) => {
  expect(values(`v: ${source}`)).toEqual([{ v: value }]);
});

test('a merge overrides the keys before it, and not those after it', () => {
  const [{ v }] = values('a: &a {x: 1, w: 1}\nb: &b {x: 3, z: 3}\nv: {x: 2, <<: [*a, *b], w: 2}');
  expect(v).toEqual({ x: 1, w: 2, z: 3 });
});

test('the last of two nested keys wins, unless keys must be unique', () => {
  const text = 'labels:\n  app: a\n  app: b';
  expect(values(text)).toEqual([{ labels: { app: 'b' } }]);
  expect(() => values(text, { uniqueKeys: true })).toThrow(
    'in.yaml:3: the key "app" appears twice',
  );
});

test('a key named __proto__ is data', () => {
  const [{ data }] = values('data: {__proto__: x}');
  expect(Object.entries(data)).toEqual([['__proto__', 'x']]);
});

test('lists and quoted strings may continue at any indentation', () => {
  const text = `a:\n  args: [\n  "x]", # it's\n  b\n]\n  text: "one\ntwo"\n  other: 'it''s\n  on'\nlast: 1`;
  const [document] = documents(text);
  expect(document.value).toEqual({
    a: { args: ['x]', 'b'], text: 'one two', other: "it's on" },
    last: 1,
  });
  expect(document.locate(['last'])).toBe('in.yaml:10');
});

test("any number of quoted strings may continue at their key's indentation", () => {
  const field = (n) => `  f${n}:\n    description: "${'word '.repeat(2000)}\n    goes on"\n`;
  const [{ properties }] = values(
    `properties:\n${Array.from({ length: 300 }, (_, n) => field(n)).join('')}`,
  );
  expect(Object.keys(properties)).toHaveLength(300);
  expect(properties.f299.description).toMatch(/word goes on$/);
});

test('the last of two top-level keys wins too, unless they show a missing ---', () => {
  expect(values('kind: Secret\nmetadata: {name: a}\nmetadata: {name: b}')).toEqual([
    { kind: 'Secret', metadata: { name: 'b' } },
  ]);
  expect(() => values('apiVersion: v1\nx: 1\napiVersion: v1')).toThrow('is a --- line missing?');
});

test('reads JSON objects in a row, with their large integers', () => {
  const [first, second] = documents(
    '{"a": "} 12345678901234567890"}\n{\n\t"b": [-9007199254740993, 1.5]\n}',
  );
  expect([first.value, second.value]).toEqual([
    { a: '} 12345678901234567890' },
    { b: [-9007199254740993n, 1.5] },
  ]);
  expect(second.locate(['b'])).toBe('in.yaml:3');
});

test('a List may be larger than one object, and keeps its line numbers', () => {
  const item = `- name: a\n  data: ${'x'.repeat(100_000)}\n`;
  const list = (last) => `apiVersion: v1\nitems:\n${item.repeat(50)}${last}kind: List\n`;
  const [document] = documents(list('- name: z\n  more: 1\n'));
  expect(document.value).toMatchObject({ apiVersion: 'v1', kind: 'List', items: { length: 51 } });
  expect(document.locate(['items', 50, 'more'])).toBe('in.yaml:104');
  expect(() => documents(list('- name: z\n  more: *gone\n'))).toThrow(
    'in.yaml:104: unidentified alias "gone"',
  );
});

test('blank lines count against no limit', () => {
  const item = `- a: 1\n${'\n'.repeat(10_000)}`;
  expect(values(`items:\n${item.repeat(60)}`)).toEqual([{ items: Array(60).fill({ a: 1 }) }]);
});

test('an object that follows a large List without --- does not replace it', () => {
  const items = `- data: ${'x'.repeat(100_000)}\n`.repeat(50);
  expect(() => values(`kind: List\nitems:\n${items}metadata: {}\nkind: Pod\n`)).toThrow(
    'in.yaml:54: the key "kind" appears twice; is a --- line missing?',
  );
});

test('finds the line of a value in JSON of any size', () => {
  const filler = JSON.stringify({ 'a"]': ['x'.repeat(5_000_000), {}, []], kind: 1 });
  const [document] = documents(`\n{"items": [\n${filler},\nnull,\n{\n"kind": 2}\n]}`);
  const paths = [[], ['items', 1], ['items', 2, 'kind'], ['items', 2, 'absent']];
  expect(paths.map((path) => document.locate(path))).toEqual(
    [2, 4, 6, 5].map((line) => `in.yaml:${line}`),
  );
});

test.each([
  ['a: 1\n---\nb:\n\tc: 1', 'in.yaml:4: tabs are not allowed'],
  ['a: 1\nb: "open\n', 'in.yaml:2: unexpected end of the stream within a double quoted scalar'],
  ['kind: A\nx: 1\nkind: B', 'in.yaml:3: the key "kind" appears twice; is a --- line missing?'],
  ['a: 1\nname: {{ .Values.name }}', 'in.yaml:2: this is an unrendered template'],
  ['{{- if .Values.on }}\na: 1\n{{- end }}', 'in.yaml:1: this is an unrendered template'],
  [
    'a:\n  b: 1\n  {{- include "x" . | nindent 2 }}\nc: 1',
    'in.yaml:3: this is an unrendered template',
  ],
  ['a:\n\u00a0\u00a0b: 1', 'in.yaml:2: the line is indented with no-break'],
  ['a:\u00a01\nb: 2', 'in.yaml:1: the line has a no-break space'],
  ['```yaml\na: 1\n```', 'in.yaml:1: this is a Markdown fence'],
  [
    'a: 1\nhosts: *.example',
    'in.yaml:2: unidentified alias ".example"; if it is text, put it in quotes',
  ],
  ['a: &a [*a]', 'in.yaml:1: *a is inside its own anchor'],
  ['a: .inf', 'in.yaml:1: .inf is not a number that JSON can hold'],
  ['a: 1\n...\nb: 2', 'in.yaml:3: a new document must start with ---'],
  ['a: 1\nb: \u0001', 'in.yaml:2: control characters'],
  ['{\n"a": 1\n"b": 2\n}', 'in.yaml:3: missed comma'],
])('refuses %j with its line and cause', (text, message) => {
  expect(() => values(text)).toThrow(message);
});

const laughs = Array.from(
  { length: 40 },
  (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}, *a${n}]`,
);
const chain = Array.from({ length: 300 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}]`);

test.each([
  ['nested YAML', `a: ${'['.repeat(400_000)}`, 'nested deeper than the limit of 200'],
  ['nested JSON', '{"a":'.repeat(1_000_000), 'nested deeper than the limit of 200'],
  ['nesting by alias', `a0: &a0 x\n${chain.join('\n')}`, 'nested deeper than the limit of 200'],
  [
    'aliases that multiply',
    `a0: &a0 x\n${laughs.join('\n')}`,
    'aliases expand to more than the limit',
  ],
  ['a huge document', `a: ${'x'.repeat(5_000_000)}`, 'larger than the limit of 4 MiB'],
  ['a long flat list', `a:\n${'- a\n'.repeat(1_000_000)}`, 'values than the limit of 500000'],
  ['a long flow list', `a: [${'a,'.repeat(2_000_000)}]`, 'values than the limit of 500000'],
  ['a List of tiny items', `items:\n${'- a\n'.repeat(1_000_000)}`, 'than the limit of 500000'],
  [
    'JSON of tiny values',
    `{"a":[${'{},'.repeat(3_000_000)}{}]}`,
    'values than the limit of 5000000',
  ],
  ['endless documents', '---\n'.repeat(1_000_000), 'than the limit of 200000'],
  ['endless errors', `a: ${']'.repeat(400_000)}`, 'in.yaml:1: '],
])('stops at the limit on %s', (_title, text, message) => {
  expect(() => values(text)).toThrow(message);
});

test('what is written as YAML or JSON reads back the same', () => {
  const tricky = fc.constantFrom(
    'yes',
    'n',
    '0644',
    '0X1F',
    '1_0',
    '1e3',
    '<<',
    '~',
    '---',
    '.inf',
    ' a\n',
    '\n',
  );
  const text = fc.oneof(tricky, fc.string());
  const leaf = fc.oneof(
    text,
    fc.integer(),
    fc.boolean(),
    fc.bigInt({ min: 2n ** 53n, max: 2n ** 63n }),
  );
  const tree = fc.dictionary(text, fc.oneof(leaf, fc.array(leaf), fc.dictionary(text, leaf)));
  fc.assert(
    fc.property(tree, (value) => {
      expect(formatJson(values(formatYaml(value)))).toBe(formatJson([value]));
      expect(formatJson(values(formatJson(value, 2)))).toBe(formatJson([value]));
    }),
    { seed: 1, numRuns: 300 },
  );
});

test('any text is either read or refused with a line', () => {
  const piece = fc.constantFrom(...'[]{}"\':,#&*!|>?- \n\ta1', '\n  ', '---\n', ': ', '<<');
  fc.assert(
    fc.property(fc.array(piece, { maxLength: 25, size: 'max' }), (pieces) => {
      try {
        for (const document of documents(pieces.join('')))
          expect(document.locate(['a'])).toMatch(/:\d+$/);
      } catch (error) {
        expect(error).toBeInstanceOf(InputError);
        expect(error.message).toMatch(/^in\.yaml:\d+: ./);
      }
    }),
    { seed: 2, numRuns: 2000 },
  );
});
