import { join } from 'node:path';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout } from 'node:timers/promises';
import type { JsonObject } from '../../src/kube/json.js';
import { systemClock } from '../../src/runtime/clock.js';
import { yieldToEventLoop } from '../../src/runtime/event-loop.js';
import { ROOT } from '../support/scratch.js';
import {
  disk,
  expression,
  mounting,
  nodeAffinity,
  nodePool,
  requesting,
  stuckPod,
  zones,
} from '../support/selection-objects.js';
import { until } from '../support/wait.js';
import { inTurns } from './baseline.js';
import type { BenchResult } from './result.js';

const POOLS = 100;
const ROUNDS = 7;
const TYPE = 'node.kubernetes.io/instance-type';

const range = (length: number): number[] => Array.from({ length }, (_, index) => index);

function pool(index: number): JsonObject {
  const requirements = [
    zones(`z${index % 5}`, `z${(index + 1) % 5}`),
    expression(TYPE, 'In', ...range(20).map((offset) => `t${index + offset}`)),
    expression('cores', 'Gt', String(index % 16)),
  ];
  const taints = index % 4 === 0 ? [{ key: 'dedicated', effect: 'NoSchedule' }] : [];
  return nodePool(`pool-${index}`, requirements, {
    labels: { team: `team-${index}` },
    node: { taints },
  });
}

/** No two are alike. A quarter each: one pool fits; a disk; four levels of relaxation; no pool fits. */
function workload(index: number): JsonObject[] {
  const name = `pod-${index}`;
  const hopeless = range(3).map((weight) => [weight + 1, zones(`nowhere-${index}`)] as const);
  const spec = [
    { nodeSelector: { team: `team-${index % POOLS}` }, tolerations: [{ operator: 'Exists' }] },
    { ...mounting(name), affinity: nodeAffinity([[expression('cores', 'Lt', '8')]]) },
    {
      affinity: nodeAffinity(
        [[zones('z0', 'z1', 'z2')], [expression('cores', 'Gt', '4')]],
        hopeless,
      ),
    },
    { affinity: nodeAffinity([[expression(TYPE, 'In', `rare-${index}`)], [zones('nowhere')]]) },
  ][index % 4];
  const storage = index % 4 === 1 ? disk(name, [zones(`z${index % 5}`)]) : [];
  return [
    ...storage,
    stuckPod(name, { ...requesting({ cpu: `${index + 1}m`, memory: '1Gi' }), ...spec }),
  ];
}

/** From the pods' arrival to their last Event and annotation, and then once more for a new pool. */
async function measure(
  checkout: string,
  count: number,
): Promise<{ cpu: number; again: number; stall: number }> {
  const { SelectionRig } = await import(join(checkout, 'test/support/selection-controller.ts'));
  const objects = range(count).flatMap(workload);
  const rig = new SelectionRig(systemClock);
  rig.put(...range(POOLS).map(pool));
  const delay = monitorEventLoopDelay({ resolution: 1 });
  delay.enable();
  await setTimeout(5);

  const cpu = await cpuSeconds(async () => {
    for (const object of objects) {
      rig.put(object);
      await yieldToEventLoop();
    }
    await until(
      'every pod is decided',
      () => rig.events.length === count && rig.patches.length === count * 0.75,
    );
  });
  const again = await cpuSeconds(async () => {
    rig.put(nodePool('extra', [zones('nowhere')]));
    await until('the stuck pods have a pool', () => rig.patches.length === count);
  });
  delay.disable();
  await rig.stop();
  return { cpu, again, stall: delay.max / 1e6 };
}

async function cpuSeconds(work: () => Promise<void>): Promise<number> {
  const before = process.cpuUsage();
  await work();
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1e6;
}

export async function run({ baseline }): Promise<BenchResult> {
  // Otherwise the small size would pay for compilation, and flatter the growth.
  for (const checkout of [ROOT, baseline].filter(Boolean)) await measure(checkout, 1000);
  let stall = 0;
  const bothSizes = async (checkout) => {
    const [small, large] = [await measure(checkout, 1000), await measure(checkout, 10_000)];
    if (checkout === ROOT) stall = Math.max(stall, small.stall, large.stall);
    return { few: small.cpu, many: large.cpu, again: large.again };
  };
  const { own, against } = await inTurns(ROUNDS, baseline, bothSizes, { warmUp: false });
  const [few, many, again] = ['few', 'many', 'again'].map(own);
  return {
    title: `Node-pool selection against ${POOLS} pools, with the API server replaced by memory`,
    figures: [
      { name: 'CPU for 1,000 pods', value: `${few.toFixed(2)} s` },
      { name: 'CPU for 10,000 pods', value: `${many.toFixed(2)} s`, target: '5 s', met: many <= 5 },
      ...against('The same, against the baseline', 'many'),
      {
        name: 'CPU for 10 times the pods',
        value: `${(many / few).toFixed(1)} times`,
        target: 'linear: 10 times, within 20%',
        met: many / few <= 12,
      },
      { name: 'CPU to reconsider 10,000 pods for a new pool', value: `${again.toFixed(2)} s` },
      {
        name: 'Longest event-loop stall',
        value: `${stall.toFixed(0)} ms`,
        target: '100 ms',
        met: stall <= 100,
      },
    ],
  };
}
