import { ControlPlane } from '../support/control-plane.js';
import { deployBerth } from '../support/deployment.js';
import { pod } from '../support/objects.js';
import { watchBindings } from '../support/scheduling.js';
import { until } from '../support/wait.js';
import { ENRICH, range } from './objects.js';
import { atMost } from './result.js';

const PODS = 200;
const BURSTS = 5;

/** With the chart's own timeout for bindings, which the test suite raises because it shares its cores. */
export async function run() {
  const plane = await ControlPlane.start({ scheduler: true });
  try {
    const { api } = plane;
    await plane.addNamespace('shop', { 'berth.dev/enrichment': 'enabled' });
    for (const index of range(BURSTS)) await plane.addNode(`node-${index}`);
    await deployBerth(plane);
    const firstScheduled = await watchBindings(plane, 'shop');
    for (const burst of range(BURSTS)) {
      const create = (index) =>
        api.create(pod('shop', `p-${burst}-${index}`, { metadata: { labels: ENRICH } }));
      await Promise.all(range(PODS).map(create));
      await until('all are scheduled', () => firstScheduled.size === (burst + 1) * PODS);
    }
    const late = [...firstScheduled.values()].filter(({ metadata }) => !metadata.annotations);
    return {
      title: 'A burst of pods to enrich',
      figures: [
        atMost(
          `Scheduled without their address, of ${BURSTS} bursts of ${PODS}`,
          late.length,
          0,
          'pods',
        ),
      ],
    };
  } finally {
    await plane.stop();
  }
}
