import { startBerth } from '../support/berth.js';
import { issueCertificate } from '../support/certificates.js';
import { slice } from '../support/objects.js';
import { Scratch } from '../support/scratch.js';
import { mainOf } from './baseline.js';
import { bodiesFile, interleaved, load, pin, SERVER_CORE } from './load.js';
import {
  claim,
  largeNode,
  range,
  reviews,
  STORAGE_CLASS,
  team,
  typicalReviews,
  volumeFor,
} from './objects.js';
import { atLeast, atMost } from './result.js';
import { discardLog, NODE_FLAGS, startReferenceServer } from './servers.js';

const ROUNDS = 15;
const SECONDS = 2;

function state() {
  const usage = (index) => ({
    apiVersion: 'slo.koordinator.sh/v1alpha1',
    kind: 'NodeMetric',
    metadata: { name: `node-${index}` },
    status: {
      updateTime: new Date().toISOString(),
      nodeMetric: { nodeUsage: { resources: { cpu: index < 3 ? '7' : '1', memory: '1Gi' } } },
    },
  });
  const data = claim('team-0', 0);
  return [
    team(0),
    slice('red', ['team-0']),
    STORAGE_CLASS,
    data,
    volumeFor(data, 0),
    ...range(20).flatMap((index) => [largeNode(index), usage(index)]),
  ];
}

function sizesOf(requests) {
  const sizes = requests.map((request) => JSON.stringify(request).length / 1000);
  const mean = sizes.reduce((sum, size) => sum + size) / sizes.length;
  return `${Math.min(...sizes).toFixed(1)} to ${Math.max(...sizes).toFixed(1)} KB, mean ${mean.toFixed(1)}`;
}

export async function run({ baseline }) {
  const scratch = new Scratch();
  const requests = reviews('team-0', 'data-0');
  const bodies = bodiesFile(scratch, 'reviews', requests);
  const typicalRequests = typicalReviews('team-0');
  const typicalBodies = bodiesFile(scratch, 'typical', typicalRequests);
  const bare = await startReferenceServer(scratch, await issueCertificate());
  let berth, other;
  try {
    const options = {
      state: state(),
      config: { loadAware: { enabled: true, expirationSeconds: 3600 } },
    };
    berth = await startBerth({ ...options, env: { NODE_OPTIONS: NODE_FLAGS } });
    other =
      baseline &&
      (await startBerth({ ...options, main: mainOf(baseline), env: { NODE_OPTIONS: NODE_FLAGS } }));
    const patched = Object.keys((await berth.review(requests[0])).auditAnnotations).filter((key) =>
      key.endsWith('-patched'),
    );
    if (patched.length !== 3)
      throw new Error(`three features should patch a pod, but only these did: ${patched}`);
    for (const server of [berth, other].filter(Boolean)) discardLog(server);
    for (const server of [bare, berth, other].filter(Boolean)) await pin(server, SERVER_CORE);

    const against =
      ({ port }, route, expected, file = bodies) =>
      () =>
        load({
          url: `https://127.0.0.1:${port}${route}?timeout=10s`,
          bodies: file,
          expected,
          seconds: SECONDS,
        });
    const contenders = {
      bare: against(bare, '/', '"allowed":true', typicalBodies),
      slice: against(berth, '/mutate/slice', '"slice-patched":"injected"', typicalBodies),
      bareLarge: against(bare, '/', '"allowed":true'),
      all: against(berth, '/mutate', '"slice-patched":"injected"'),
      ...(other && {
        baselineSlice: against(other, '/mutate/slice', '"slice-patched":"injected"', typicalBodies),
        baselineAll: against(other, '/mutate', '"slice-patched":"injected"'),
      }),
    };
    // One round of warm-up is not enough for the compiler, which shares the server's core.
    await interleaved(1, contenders);
    const typical = await interleaved(ROUNDS, contenders);
    const labels = {
      bare: 'Bare node:https, typical reviews',
      slice: 'Berth, slice, typical reviews',
      bareLarge: 'Bare node:https, large reviews',
      all: 'Berth, all features, large reviews',
    };
    const rate = (name) => Math.round(typical((round) => round[name].perSecond));
    const ratio = (name, figure, to = 'bare') =>
      typical((round) => round[name][figure] / round[to][figure]);
    return {
      title: 'The server alone',
      figures: [
        { name: 'Typical reviews', value: sizesOf(typicalRequests) },
        { name: 'Large reviews', value: sizesOf(requests) },
        ...Object.entries(labels).map(([name, label]) => ({
          name: label,
          value: `${rate(name)} reviews/s, p99 ${typical((round) => round[name].p99).toFixed(1)} ms`,
        })),
        atLeast('Slice throughput, against bare', ratio('slice', 'perSecond'), 0.85),
        atMost('Slice p99, against bare', ratio('slice', 'p99'), 1.5),
        atLeast(
          "All features' throughput, against bare",
          ratio('all', 'perSecond', 'bareLarge'),
          0.6,
        ),
        ...Object.entries(other ? { slice: 'baselineSlice', all: 'baselineAll' } : {}).map(
          ([name, old]) => ({
            name: `${name === 'all' ? 'All features' : 'Slice'}, against the baseline`,
            value: Object.entries({ perSecond: 'the throughput', p99: 'the p99' })
              .map(
                ([figure, what]) =>
                  `${typical((round) => round[name][figure] / round[old][figure]).toFixed(2)} of ${what}`,
              )
              .join(', '),
          }),
        ),
      ],
      chart: {
        title: 'Reviews a second, on one core',
        bars: Object.entries(labels).map(([name, label]) => ({ label, value: rate(name) })),
      },
    };
  } finally {
    await Promise.all([bare.kill(), berth?.kill(), other?.kill()]);
    scratch.remove();
  }
}
