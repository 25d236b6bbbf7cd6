import { Bind } from '../support/bind.js';
import { ControlPlane } from '../support/control-plane.js';
import { deployBerth } from '../support/deployment.js';
import { balancedTo, DNS_LABEL, ingress } from '../support/dns-objects.js';
import { inParallel, until } from '../support/wait.js';
import { inTurns } from './baseline.js';
import { median, type BenchResult } from './result.js';

const NAMES = 5000;
const ROUNDS = 7;
const LATER_CHANGES = 20;
const TARGET_MS = 2000;

const seconds = (milliseconds) => `${(milliseconds / 1000).toFixed(2)} s`;

/** One replica publishes every name in an empty zone, and then follows single changes. */
async function measure(plane, deployment, ingresses, checkout) {
  const bind = await Bind.start();
  plane.defer(() => bind.stop());
  await deployment.configure({ ...(await bind.chartSettings(plane)), checkout });
  const startedAt = performance.now();
  const berth = await deployment.start();
  await until('all are published', async () => (await berth.metric('berth_dns_names')) === NAMES);
  const publishMs = performance.now() - startedAt;
  const updates = await berth.metric('berth_dns_requests_total', { operation: 'update' });
  const served = (await bind.dump()).filter((line) => /^web-\d+\S+ A /.test(line)).length;

  const delays = [];
  const address = `192.0.2.${deployment.replicas.length}`;
  for (const object of ingresses.slice(0, LATER_CHANGES)) {
    const changedAt = performance.now();
    await plane.api.patch(object, balancedTo(address), 'status');
    await until(
      'the change is served',
      async () => (await bind.query(object.spec.rules[0].host))[0] === `A ${address}`,
      { intervalMs: 2 },
    );
    delays.push(performance.now() - changedAt);
  }
  await berth.stop();
  return { publishMs, updates, served, change: median(delays), slowest: Math.max(...delays) };
}

export async function run({ baseline }): Promise<BenchResult> {
  const plane = await ControlPlane.start();
  try {
    await plane.addNamespace('shop', DNS_LABEL);
    const ingresses = Array.from({ length: NAMES }, (_, n) =>
      ingress('shop', `web-${n}`, `web-${n}.example.test`, `10.0.${n >> 8}.${n & 255}`),
    );
    await inParallel(ingresses, 16, (object) => plane.api.createWithStatus(object));
    const deployment = await deployBerth(plane, { start: false });
    const { own, against } = await inTurns(ROUNDS, baseline, (checkout) =>
      measure(plane, deployment, ingresses, checkout),
    );
    const served = own('served');
    return {
      title: `DNS: ${NAMES} Ingresses published in BIND`,
      figures: [
        { name: 'Names served', value: `${served}`, target: `${NAMES}`, met: served === NAMES },
        { name: "From Berth's start to the last name", value: seconds(own('publishMs')) },
        ...against('The same, against the baseline', 'publishMs'),
        { name: 'UPDATE messages', value: `${own('updates')}` },
        { name: 'One later change, until it is served: median', value: seconds(own('change')) },
        ...against('The same, against the baseline', 'change'),
        {
          name: `The slowest of ${LATER_CHANGES} such changes`,
          value: seconds(own('slowest')),
          target: 'within 2 s',
          met: own('slowest') <= TARGET_MS,
        },
      ],
    };
  } finally {
    await plane.stop();
  }
}
