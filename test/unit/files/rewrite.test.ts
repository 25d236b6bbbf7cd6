import fc from 'fast-check';
import { stringify } from 'yaml';
import { append, applyEdits, remove, set } from '../../../src/admission/patch.js';
import { readDocuments } from '../../../src/files/documents.js';
import { rewriteYaml } from '../../../src/files/rewrite.js';

const read = (text) => readDocuments({ name: 'in.yaml', text })[0].value;
const rewrite = (text, ...edits) => rewriteYaml(text, applyEdits(read(text), edits).object);
const label = set(['labels', 'new'], 'yes');

test.each([
  [
    'a block map',
    'labels:\n    a:   b  # why\n\n# next\nmode: 0644\n',
    'labels:\n    a:   b  # why\n    new: "yes"\n\n# next\nmode: 0644\n',
  ],
  ['a flow map', 'labels: { a: b, } # why\n', 'labels: { a: b, "new": "yes", } # why\n'],
  ['a null map', 'labels: # none\nz: 1\n', 'labels: # none\n  new: "yes"\nz: 1\n'],
  ['an empty map', 'labels: {} # none\n', 'labels: # none\n  new: "yes"\n'],
  [
    'a missing map',
    '--- # top\na: |\n  text\n# end\n',
    '--- # top\na: |\n  text\nlabels:\n  new: "yes"\n# end\n',
  ],
  ['an existing key', 'labels:\n  new: old # why\n', 'labels:\n  new: "yes" # why\n'],
  [
    'a map with a merge key',
    'a: &a {new: x}\nlabels:\n  <<: *a\n',
    'a: &a {new: x}\nlabels:\n  <<: *a\n  new: "yes"\n',
  ],
  [
    'an alias',
    'selector: &s\n  a: b\nlabels: *s\n',
    'selector: &s\n  a: b\nlabels:\n  a: b\n  new: "yes"\n',
  ],
  [
    'an anchor, which its aliases do not follow',
    'labels: &l\n  a: b\nselector: *l\n',
    'labels: &l\n  a: b\n  new: "yes"\nselector: {"a": "b"}\n',
  ],
])('changes only what it must in %s', (_title, before, after) => {
  expect(rewrite(before, label)).toBe(after);
});

test('appends to a list at its own indentation', () => {
  expect(
    rewrite('terms:\n- a: 1\nz: 1\n', set(['terms', 0, 'b'], 2), append(['terms'], { c: 3 })),
  ).toBe('terms:\n- a: 1\n  b: 2\n- c: 3\nz: 1\n');
});

test('removes a key with its line, and leaves an emptied map a map', () => {
  const text = 'a:\n  x: 1 # goes\n  z: 2 # stays\nb:\n  x: 1\n';
  expect(rewrite(text, remove(['a', 'x']), remove(['b', 'x']))).toBe('a:\n  z: 2 # stays\nb: {}\n');
});

test('gives the right value for syntax that it cannot splice', () => {
  expect(read(rewrite('? labels\n: {}\n', label))).toEqual({ labels: { new: 'yes' } });
});

test('rewrites a List that is larger than any one object', () => {
  const item = `- data: ${'x'.repeat(100_000)} # kept\n`;
  const list = (last) => `items:\n${item.repeat(50)}${last}kind: List\n`;
  expect(rewrite(list('- a: 1\n'), set(['items', 50, 'b'], 2)) === list('- a: 1\n  b: 2\n')).toBe(
    true,
  );
});

test('keeps the comments of a List that the change takes over the limit', () => {
  const filler = `- data: ${'x'.repeat(2 ** 20 - 50)} # kept\n`.repeat(4);
  const text = rewrite(`items:\n${filler}- a: 1\n`, set(['items', 4, 'b'], 'x'.repeat(500)));
  expect(text.match(/# kept/g)).toHaveLength(4);
});

test('any change, in any layout, reads back as wanted and keeps the leading comment', () => {
  const key = fc.constantFrom('a', 'b', 'c', 'on');
  const leaf = fc.constantFrom(null, 1, 'x', 'no', 'two\nlines', 'ends\n', 'a, b: c');
  const { tree } = fc.letrec((tie) => ({
    tree: fc.oneof(
      { maxDepth: 3 },
      leaf,
      fc.array(tie('tree'), { maxLength: 3 }),
      fc.dictionary(key, tie('tree')),
    ),
  }));
  const layout = fc.record({
    indent: fc.constantFrom(2, 4),
    indentSeq: fc.boolean(),
    nullStr: fc.constantFrom('null', '~'),
    collectionStyle: fc.constantFrom('any', 'flow'),
  });
  fc.assert(
    fc.property(tree, tree, tree, layout, (shared, first, second, options) => {
      const text = `# kept\n${stringify({ one: shared, two: shared, three: first }, { version: '1.1', ...options })}`;
      const wanted = JSON.parse(
        JSON.stringify({ one: first, two: shared, three: second, four: first }),
      );
      const result = rewriteYaml(text, wanted);
      expect(read(result)).toEqual(wanted);
      expect(result).toContain('# kept');
    }),
    { seed: 3, numRuns: 500 },
  );
});
