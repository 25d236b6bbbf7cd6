import { readFileSync } from 'node:fs';
import { publicNames } from '../../scripts/generate/public-names.js';
import { startBerth } from '../support/berth.js';
import { pod, review } from '../support/objects.js';
import { ROOT } from '../support/scratch.js';

const released = JSON.parse(readFileSync(`${ROOT}/test/fixtures/released-names.json`, 'utf8'));
const current = await publicNames();

test.each(Object.keys(current))('none of the released %s has disappeared', (kind) => {
  expect(released[kind].length).toBeGreaterThan(0);
  expect(released[kind].filter((name) => !current[kind].includes(name))).toEqual([]);
});

test('every released route answers', async () => {
  const berth = await startBerth({ state: [] });
  try {
    for (const route of ['/mutate', ...released.routes])
      expect((await berth.review(review(pod('shop', 'web')), route)).allowed).toBe(true);
    for (const route of ['/healthz', '/readyz', '/metrics'])
      expect((await berth.probe(route)).status).toBe(200);
  } finally {
    await berth.kill();
  }
});
