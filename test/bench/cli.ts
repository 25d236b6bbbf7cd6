import { stringify } from 'yaml';
import { namespace, slice, workload } from '../support/objects.js';
import { succeed } from '../support/processes.js';
import { Scratch } from '../support/scratch.js';
import { inTurns, mainOf } from './baseline.js';
import type { BenchResult, Figure } from './result.js';

const [FEW, MANY] = [500, 5000];
const list = (items) => ({ apiVersion: 'v1', kind: 'List', items });

const FORMS = {
  'YAML documents': (objects) => objects.map((object) => stringify(object)).join('---\n'),
  'a YAML List': (objects) => stringify(list(objects)),
  'a JSON List': (objects) => JSON.stringify(list(objects)),
};

export async function run({ baseline }): Promise<BenchResult> {
  const scratch = new Scratch();
  const state = scratch.write(
    'state.json',
    list([namespace('shop', { 'kubeslice.io/slice': 'red' }), slice('red', ['shop'])]),
  );

  function measure(count, form, other) {
    const objects = Array.from({ length: count }, (_, n) =>
      workload('Deployment', 'shop', `web-${n}`),
    );
    const input = scratch.write('input.yaml', form(objects));
    const once = async (checkout) => {
      const start = performance.now();
      await succeed(process.execPath, [mainOf(checkout), 'mutate', '-f', input, '--state', state]);
      return { seconds: (performance.now() - start) / 1000 };
    };
    return inTurns(3, other, once, { warmUp: false });
  }

  try {
    const figures: Figure[] = [];
    for (const [title, form] of Object.entries(FORMS)) {
      const [small, large] = [await measure(FEW, form), await measure(MANY, form, baseline)];
      const [few, many] = [small.own('seconds'), large.own('seconds')];
      figures.push(
        {
          name: `${FEW} and ${MANY} Deployments, as ${title}`,
          value: `${few.toFixed(1)} s and ${many.toFixed(1)} s`,
          target: 'at most 10 times as long',
          met: many <= 10 * few,
        },
        ...large.against(`The ${MANY}, against the baseline`, 'seconds'),
      );
    }
    return { title: '`berth mutate --state`', figures };
  } finally {
    scratch.remove();
  }
}
