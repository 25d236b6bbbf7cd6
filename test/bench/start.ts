import { readFileSync } from 'node:fs';
import { stringify } from 'yaml';
import { MAIN, startBerth } from '../support/berth.js';
import { ControlPlane } from '../support/control-plane.js';
import { namespace, slice, workload } from '../support/objects.js';
import { succeed } from '../support/processes.js';
import { interleaved } from './load.js';
import { atMost } from './result.js';

const ROUNDS = 15;
const TICKS_PER_SECOND = 100;
/** Where this is set, Node parses the whole bundle before it runs any program. */
const env = { NODE_EXTRA_CA_CERTS: undefined };

/** User and system time, of every thread. */
function cpuSeconds({ pid }) {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(' ');
  return (Number(fields[13]) + Number(fields[14])) / TICKS_PER_SECOND;
}

/** `baseline` is the entry point of another build, to compare with in the same rounds. */
export async function run({ baseline }) {
  const plane = await ControlPlane.start();
  try {
    const { scratch, kubeconfig } = plane;
    const items = [namespace('shop', { 'kubeslice.io/slice': 'red' }), slice('red', ['shop'])];
    const state = scratch.write('state.json', { apiVersion: 'v1', kind: 'List', items });
    const input = scratch.write('web.yaml', stringify(workload('Deployment', 'shop', 'web')));
    const measure = (main) => async () => {
      const berth = await startBerth({ main, kubeconfig, env });
      const serve = cpuSeconds(berth);
      await berth.kill();
      const startedAt = performance.now();
      await succeed(process.execPath, [main, 'mutate', '-f', input, '--state', state], { env });
      return { serve, mutate: (performance.now() - startedAt) / 1000 };
    };
    const typical = await interleaved(ROUNDS, {
      own: measure(MAIN),
      ...(baseline && { old: measure(baseline) }),
    });
    const titles = { serve: 'CPU from start to ready', mutate: '`berth mutate` on one Deployment' };
    return {
      title: 'Starting',
      figures: Object.entries(titles).flatMap(([key, name]) => [
        { name, value: `${typical(({ own }) => own[key]).toFixed(2)} s` },
        ...(baseline
          ? [
              atMost(
                'The same, against the baseline',
                typical(({ own, old }) => own[key] / old[key]),
                0.5,
              ),
            ]
          : []),
      ]),
    };
  } finally {
    await plane.stop();
  }
}
