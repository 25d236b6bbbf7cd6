// Adds today's public names to those that the compatibility test protects. It never removes one.
import { readFileSync, writeFileSync } from 'node:fs';
import { publicNames } from './generate/public-names.js';

const file = new URL('../test/fixtures/released-names.json', import.meta.url);
const released = JSON.parse(readFileSync(file, 'utf8'));
for (const [kind, names] of Object.entries(await publicNames()))
  released[kind] = [...new Set([...(released[kind] ?? []), ...names])].sort();
writeFileSync(file, `${JSON.stringify(released, null, 2)}\n`);
