import { readdirSync } from 'node:fs';
import { deployBerth } from '../support/deployment.js';
import { merged } from '../support/objects.js';

async function loadScenes() {
  const files = readdirSync(new URL('scenes', import.meta.url)).sort(
    (left, right) => Number(right === 'slice.ts') - Number(left === 'slice.ts'),
  );
  return Promise.all(files.map(async (file) => (await import(`./scenes/${file}`)).scene));
}

/** Starts Berth with a scene for each feature. Resolves with what to try. */
export async function setUpTour(plane) {
  await plane.addNamespace('berth');
  const scenes = await loadScenes();
  const prepared = [];
  for (const scene of scenes) prepared.push(await scene.prepare(plane));
  await deployBerth(
    plane,
    prepared.reduce((all, { config, values }) => merged(all, { config, values }), {}),
  );
  for (const [index, scene] of scenes.entries()) {
    const text = await scene.populate?.(plane, prepared[index]);
    if (typeof text === 'string') console.log(`\n${text}`);
  }
  return scenes
    .map(({ title }, index) => [title, ...prepared[index].tips].join('\n  '))
    .join('\n\n');
}
