import { stringify } from 'yaml';
import { MAIN } from '../support/berth.js';
import { namespace, slice, workload } from '../support/objects.js';
import { succeed } from '../support/processes.js';
import { Scratch } from '../support/scratch.js';
import { median, type BenchResult, type Figure } from './result.js';

const [FEW, MANY] = [500, 5000];
const list = (items) => ({ apiVersion: 'v1', kind: 'List', items });

const FORMS = {
  'YAML documents': (objects) => objects.map((object) => stringify(object)).join('---\n'),
  'a YAML List': (objects) => stringify(list(objects)),
  'a JSON List': (objects) => JSON.stringify(list(objects)),
};

export async function run(): Promise<BenchResult> {
  const scratch = new Scratch();
  const state = scratch.write(
    'state.json',
    list([namespace('shop', { 'kubeslice.io/slice': 'red' }), slice('red', ['shop'])]),
  );

  async function seconds(count, form) {
    const objects = Array.from({ length: count }, (_, n) =>
      workload('Deployment', 'shop', `web-${n}`),
    );
    const input = scratch.write('input.yaml', form(objects));
    const times = [];
    for (let round = 0; round < 3; round++) {
      const start = performance.now();
      await succeed(process.execPath, [MAIN, 'mutate', '-f', input, '--state', state]);
      times.push((performance.now() - start) / 1000);
    }
    return median(times);
  }

  try {
    const figures: Figure[] = [];
    for (const [title, form] of Object.entries(FORMS)) {
      const [few, many] = [await seconds(FEW, form), await seconds(MANY, form)];
      figures.push({
        name: `${FEW} and ${MANY} Deployments, as ${title}`,
        value: `${few.toFixed(1)} s and ${many.toFixed(1)} s`,
        target: 'at most 10 times as long',
        met: many <= 10 * few,
      });
    }
    return { title: '`berth mutate --state`', figures };
  } finally {
    scratch.remove();
  }
}
