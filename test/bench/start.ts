import { readFileSync } from 'node:fs';
import { stringify } from 'yaml';
import { startBerth } from '../support/berth.js';
import { ControlPlane } from '../support/control-plane.js';
import { namespace, slice, workload } from '../support/objects.js';
import { succeed } from '../support/processes.js';
import { inTurns, mainOf } from './baseline.js';

const ROUNDS = 15;
const TICKS_PER_SECOND = 100;

/** User and system time, of every thread. */
function cpuSeconds({ pid }) {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(' ');
  return (Number(fields[13]) + Number(fields[14])) / TICKS_PER_SECOND;
}

export async function run({ baseline }) {
  const plane = await ControlPlane.start();
  try {
    const { scratch, kubeconfig } = plane;
    const items = [namespace('shop', { 'kubeslice.io/slice': 'red' }), slice('red', ['shop'])];
    const state = scratch.write('state.json', { apiVersion: 'v1', kind: 'List', items });
    const input = scratch.write('web.yaml', stringify(workload('Deployment', 'shop', 'web')));
    const { own, against } = await inTurns(ROUNDS, baseline, async (checkout) => {
      const main = mainOf(checkout);
      const berth = await startBerth({ main, kubeconfig });
      const serve = cpuSeconds(berth);
      await berth.kill();
      const startedAt = performance.now();
      await succeed(process.execPath, [main, 'mutate', '-f', input, '--state', state]);
      return { serve, mutate: (performance.now() - startedAt) / 1000 };
    });
    const titles = { serve: 'CPU from start to ready', mutate: '`berth mutate` on one Deployment' };
    return {
      title: 'Starting',
      figures: Object.entries(titles).flatMap(([key, name]) => [
        { name, value: `${own(key).toFixed(2)} s` },
        ...against('The same, against the baseline', key),
      ]),
    };
  } finally {
    await plane.stop();
  }
}
