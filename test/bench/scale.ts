import { setTimeout } from 'node:timers/promises';
import { ApiProxy } from '../support/api-proxy.js';
import { ROOT } from '../support/scratch.js';
import { until } from '../support/wait.js';
import { inTurns } from './baseline.js';
import { clusterOf } from './cluster.js';
import {
  bodiesFile,
  interleaved,
  load,
  OTHER_CORE,
  pin,
  runWhenIdle,
  SERVER_CORE,
} from './load.js';
import { reviews } from './objects.js';
import { atLeast, atMost } from './result.js';
import { discardLog, peakMemory } from './servers.js';

const SIZES = { small: 500, large: 5000 };
const ROUNDS = 9;
const PATIENT = { timeoutMs: 900_000, intervalMs: 200 };

/** Each scrape reports the longest stall since the one before, so every scrape is taken through here. */
class Observer {
  longestStall = 0;

  constructor(berth) {
    this.berth = berth;
  }

  async scrape() {
    const lines = (await this.berth.probe('/metrics')).text.split('\n');
    const series = (prefix) =>
      lines.filter((line) => line.startsWith(prefix)).map((line) => Number(line.split(' ').at(-1)));
    const sum = (prefix) => series(prefix).reduce((total, value) => total + value, 0);
    this.longestStall = Math.max(
      this.longestStall,
      1000 * sum('berth_nodejs_eventloop_lag_max_seconds'),
    );
    return { series, sum };
  }

  until(description, condition) {
    return until(description, async () => condition(await this.scrape()), PATIENT);
  }

  /** The longest stall while `action` runs, in ms. */
  async stallDuring(action) {
    await this.scrape();
    this.longestStall = 0;
    await action();
    return this.longestStall;
  }
}

function timeToReady(deployment, settings, baseline) {
  const once = async (checkout) => {
    await deployment.configure({ ...settings, checkout });
    const startedAt = performance.now();
    const berth = await deployment.start();
    const seconds = (performance.now() - startedAt) / 1000;
    await berth.stop();
    return { seconds };
  };
  return inTurns(3, baseline, once, { warmUp: false });
}

/** Answers each watch once with 410 Gone, so that every cache lists again at the same time. */
async function relistEverything(observer, proxy) {
  const before = (await observer.scrape()).series('berth_watch_lists_total');
  const expired = new Set();
  proxy.intercept = ({ url }, response) => {
    const watch = url.replace(/(resourceVersion|timeoutSeconds)=\d+/g, '');
    return (
      url.includes('watch=true') &&
      !expired.has(watch) &&
      expired.add(watch) &&
      ApiProxy.refuse(response, 410)
    );
  };
  proxy.cutWatches();
  await observer.until('every cache has listed again', ({ series }) =>
    series('berth_watch_lists_total').every((count, index) => count > before[index]),
  );
}

/** The share of a core that it uses with no review to answer, over 20 s. */
async function cpuShare(observer) {
  const used = async () => (await observer.scrape()).sum('berth_process_cpu_seconds_total');
  const before = await used();
  await setTimeout(20_000);
  return ((await used()) - before) / 20;
}

/** `baseline` gets the same cluster first, and what it has written is then undone. */
async function prepare(nodes, cleanups, baseline) {
  await pin(process, '0,1');
  // Processes are frozen while another is measured. A Lease or a watch that ran out meanwhile would count as lost.
  const { plane, deployment, settings } = await clusterOf(nodes, {
    leaderElection: { leaseSeconds: 600 },
    watchTimeoutSeconds: 3600,
  });
  cleanups.push(() => plane.stop());
  const ready = await timeToReady(deployment, settings, baseline);
  const runBuild = async (checkout) => {
    await deployment.configure({ ...settings, checkout });
    // One core of API server can fall behind the NodeMetrics of 5,000 nodes for good.
    for (const child of [plane.apiServer, plane.etcd]) await runWhenIdle(child);
    await pin(process, OTHER_CORE);
    return lead(deployment, nodes);
  };
  let old;
  if (baseline) {
    const snapshot = await plane.snapshotEtcd();
    old = await runBuild(baseline);
    await old.berth.stop();
    await pin(process, '0,1');
    await plane.restoreEtcd(snapshot);
  }
  return {
    ...(await runBuild(ROOT)),
    old,
    ready,
    plane,
    lookups: 0,
    bodies: bodiesFile(plane.scratch, 'reviews', reviews(`team-${2 * nodes - 1}`, 'data-0')),
  };
}

/** Starts a replica, and takes it through its first pass as leader, a rest, and a relist. */
async function lead(deployment, nodes) {
  const { plane } = deployment;
  const proxy = await ApiProxy.start(plane);
  const berth = await deployment.start({ server: proxy.server, ready: false });
  await pin(berth, SERVER_CORE);
  discardLog(berth);
  void berth.exited.then(
    (status) =>
      [0, 'SIGKILL'].includes(status) ||
      console.error(`Berth ended with ${status}: ${berth.stderr}`),
  );

  const observer = new Observer(berth);
  const passStall = await observer.stallDuring(() =>
    observer.until(
      'the controllers have done their first pass',
      ({ sum }) =>
        sum('berth_load_aware_fresh_nodes') === nodes &&
        sum('berth_selection_pending_pods') > 0 &&
        sum('berth_dns_names') === nodes / 5 &&
        sum('berth_drift_scans_total') > 0 &&
        sum('berth_queue_depth') < 50,
    ),
  );
  const idleShare = await cpuShare(observer);
  const relistStall = await observer.stallDuring(() => relistEverything(observer, proxy));
  return { berth, observer, idleShare, passStall, relistStall, memory: peakMemory(berth) };
}

async function throughput(size, sizes) {
  const { berth, observer, bodies } = size;
  const request = {
    url: `https://127.0.0.1:${berth.port}/mutate/slice?timeout=10s`,
    bodies,
    expected: '"slice-patched":"injected"',
  };
  const sliceLookups = async () => {
    const { sum } = await observer.scrape();
    return (
      sum('berth_lookups_total{resource="namespaces"') +
      sum('berth_lookups_total{resource="slices"')
    );
  };
  await observer.until('its caches are current', ({ series }) =>
    series('berth_watch_healthy').every(Boolean),
  );
  // Everything else is frozen, so that it takes no share of the cores.
  const others = sizes
    .flatMap((other) => [other.berth, other.plane.apiServer, other.plane.etcd])
    .filter((child) => child !== berth);
  const before = await sliceLookups();
  for (const child of others) child.signal('SIGSTOP');
  const result = await load({ ...request, seconds: 3 });
  for (const child of others) child.signal('SIGCONT');
  size.lookups += (await sliceLookups()) - before;
  return result;
}

const summaryOf = ({ memory, idleShare, passStall, relistStall }) =>
  `${Math.round(memory)} MB, ${Math.round(100 * idleShare)}% of a core, stalls of ${Math.round(passStall)} and ${Math.round(relistStall)} ms`;

export async function run({ baseline }) {
  const cleanups = [];
  try {
    const small = await prepare(SIZES.small, cleanups);
    small.berth.signal('SIGSTOP');
    const large = await prepare(SIZES.large, cleanups, baseline);
    small.berth.signal('SIGCONT');
    // Unmeasured, to warm up.
    for (const size of [small, large]) await throughput(size, [small, large]);
    const typical = await interleaved(ROUNDS, {
      small: () => throughput(small, [small, large]),
      large: () => throughput(large, [small, large]),
    });
    const both = (figureOf, unit) =>
      `${figureOf(small, 'small')} and ${figureOf(large, 'large')} ${unit}`;
    return {
      title: 'Scale',
      figures: [
        {
          name: 'Slice throughput, at 500 and 5,000 nodes',
          value: both(
            (_size, name) => Math.round(typical((round) => round[name].perSecond)),
            'reviews/s',
          ),
        },
        {
          name: 'Time to ready, at both sizes',
          value: both((size) => size.ready.own('seconds').toFixed(1), 's'),
        },
        ...large.ready.against('The larger, against the baseline', 'seconds'),
        { name: 'Peak memory at 500 nodes', value: `${Math.round(peakMemory(small.berth))} MB` },
        atMost('Peak memory at 5,000 nodes', peakMemory(large.berth), 400, 'MB'),
        atLeast(
          'Throughput, larger against smaller',
          typical((round) => round.large.perSecond / round.small.perSecond),
          0.9,
        ),
        {
          name: "The leader's CPU with no reviews, at both sizes",
          value: both((size) => Math.round(100 * size.idleShare), '% of a core'),
        },
        atMost(
          'Time to ready, larger against smaller',
          large.ready.own('seconds') / small.ready.own('seconds'),
          10,
        ),
        atMost('API calls for warm slice injections', small.lookups + large.lookups, 0, 'calls'),
        atMost(
          "Longest stall in the first lists and the controllers' first pass",
          large.passStall,
          100,
          'ms',
        ),
        atMost('Longest stall while every cache lists again', large.relistStall, 100, 'ms'),
        ...(large.old
          ? [
              { name: 'At 5,000 nodes, before any review', value: summaryOf(large) },
              { name: 'The same, for the baseline', value: summaryOf(large.old) },
            ]
          : []),
      ],
    };
  } finally {
    for (const cleanup of cleanups) await cleanup();
  }
}
