import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ROOT } from '../support/scratch.js';

const SOURCE = join(ROOT, 'src');

function importsOf(file) {
  const text = readFileSync(join(SOURCE, file), 'utf8');
  return [...text.matchAll(/(?:from |import\()'(\.[^']*)\.js'/g)].map(([, path]) =>
    join(dirname(file), `${path}.ts`),
  );
}

// ESLint holds the order of the folders. This holds it within them, for types too.
test('no file imports itself through others', () => {
  const [cycles, finished] = [[], new Set()];
  const visit = (file, path) => {
    if (path.includes(file)) return cycles.push(path.slice(path.indexOf(file)));
    if (finished.has(file)) return;
    for (const imported of importsOf(file)) visit(imported, [...path, file]);
    finished.add(file);
  };
  for (const file of readdirSync(SOURCE, { recursive: true }))
    if (file.endsWith('.ts')) visit(file, []);
  expect(finished).toContain('main.ts');
  expect(cycles).toEqual([]);
});
