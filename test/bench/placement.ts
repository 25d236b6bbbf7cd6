/** Each trial has a pool of nodes to itself, so that all of them run at once on one scheduler. */
import fc from 'fast-check';
import { ControlPlane } from '../support/control-plane.js';
import { deployBerth } from '../support/deployment.js';
import { loadedNode } from '../support/node-load.js';
import { node, pod, workload } from '../support/objects.js';
import { HOST, ZONE } from '../support/storage.js';
import { inParallel, until } from '../support/wait.js';
import { range } from './objects.js';
import type { BenchResult, Figure } from './result.js';
import { discardLog } from './servers.js';

const SEEDS = range(8, Number(process.env.SEED ?? 1));
const PARALLEL = 16;
/** Of a node, unless it says otherwise. */
const CORES = 10;
/** In points of CPU: what the average pod uses. */
const CLEARLY = 2;

const between = (min, max) => fc.integer({ min, max });
/** In percent of a node's CPU, before the workloads arrive. Nodes 0 and 3 are in the same zone. */
const background = (used, requested = between(20, 30)) => fc.record({ used, requested });
const asRequested = (requested) =>
  fc.tuple(requested, between(-3, 3)).map(([each, off]) => ({ requested: each, used: each + off }));
const [hot, cool] = [background(between(72, 82)), background(between(15, 35))];
const withCores = (cores, arbitrary) => arbitrary.map((each) => ({ ...each, cores }));

const CLUSTERS = [
  { name: 'Even, all near 65%', nodes: range(6).map(() => background(between(63, 67))) },
  { name: 'Uneven, two hot nodes', nodes: [hot, hot, cool, cool, cool, cool], isUneven: true },
  { name: 'Uneven, one hot zone', nodes: [hot, cool, cool, hot, cool, cool], isUneven: true },
  {
    name: 'One cool node',
    nodes: [...range(5).map(() => background(between(66, 72))), background(between(35, 50))],
  },
  { name: 'Nearly full', nodes: range(6).map(() => asRequested(between(60, 88))) },
  {
    name: 'Mixed, 32 and 2 cores',
    nodes: [
      ...[hot, hot, cool, cool].map((each) => withCores(32, each)),
      ...[cool, cool].map((each) => withCores(2, each)),
    ],
  },
];

const softSpread = (topologyKey) => (labelSelector) => ({
  topologySpreadConstraints: [
    { topologyKey, labelSelector, maxSkew: 1, whenUnsatisfiable: 'ScheduleAnyway' },
  ],
});
const antiAffinity = (labelSelector) => ({
  affinity: {
    podAntiAffinity: {
      preferredDuringSchedulingIgnoredDuringExecution: [
        { weight: 100, podAffinityTerm: { topologyKey: HOST, labelSelector } },
      ],
    },
  },
});

/** The scheduler gives its default spread to the pods of a ReplicaSet, and none to those of a Job. */
const KINDS = [
  { name: 'job' },
  { name: 'plain', hasReplicaSet: true },
  { name: 'zones', spec: softSpread(ZONE), spreadsOver: 'zone' },
  { name: 'hosts', spec: softSpread(HOST), spreadsOver: 'name' },
  { name: 'apart', spec: antiAffinity, spreadsOver: 'name' },
];

/** `request` is in percent of CORES, and `use` in percent of the request. */
const workloads = fc.shuffledSubarray(KINDS, { minLength: KINDS.length }).chain((kinds) =>
  fc.tuple(
    ...kinds.map((kind) =>
      fc.record({
        kind: fc.constant(kind),
        replicas: between(4, 14),
        request: fc.constantFrom(1, 2, 3),
        use: between(50, 150),
      }),
    ),
  ),
);

function trialsOf(cluster, index) {
  return SEEDS.flatMap((seed) => {
    const drawn = fc.record({ nodes: fc.tuple(...cluster.nodes), workloads });
    const [given] = fc.sample(drawn, { seed, numRuns: 1, unbiased: true });
    return ['stock', 'steered'].map((namespace) => {
      const pool = `${namespace}-${index}-${seed}`;
      const nodes = given.nodes.map((each, at) => ({
        cores: CORES,
        ...each,
        name: `${pool}-${at}`,
        zone: `zone-${at % 3}`,
      }));
      return {
        cluster,
        namespace,
        pool,
        nodes,
        workloads: given.workloads,
        skews: [],
        unplaced: 0,
      };
    });
  });
}

const requesting = (percent) => ({
  containers: [
    {
      name: 'app',
      image: 'registry.example/app:1',
      resources: { requests: { cpu: `${percent * 100}m`, memory: `${percent * 512}Mi` } },
    },
  ],
});

class Rig {
  /** By pod: its node, or null if it fits none. */
  #placed = new Map();
  #reports = 0;

  constructor(api) {
    this.api = api;
  }

  async start(trials) {
    const { api } = this;
    const nodes = trials.flatMap(({ pool, nodes }) => nodes.map((each) => ({ ...each, pool })));
    const markers = range(2).map((at) => ({
      name: `marker-${at}`,
      pool: 'marker',
      zone: 'none',
      requested: 1,
      cores: CORES,
    }));
    await inParallel(
      [...nodes, ...markers],
      PARALLEL,
      async ({ name, pool, zone, requested, cores }) => {
        const size = { cpu: `${cores}`, memory: `${cores * 10}Gi`, pods: '110' };
        const status = { capacity: size, allocatable: size };
        await api.create(node(name, { metadata: { labels: { pool, [ZONE]: zone } }, status }));
        await api.create(
          pod('default', name, {
            spec: { ...requesting(Math.round((requested * cores) / CORES)), nodeName: name },
          }),
        );
        if (!pool.startsWith('stock')) await api.create(loadedNode(name, { at: 0 })[1]);
      },
    );
    return api.watch('v1', 'Pod', undefined, (_type, { metadata, spec, status }) => {
      const isRefused = status?.conditions?.some(({ reason }) => reason === 'Unschedulable');
      if (spec?.nodeName || isRefused) this.#placed.set(metadata.name, spec.nodeName ?? null);
    });
  }

  /** Watches keep order, so once Berth knows which marker is hot, it has seen every earlier report. */
  async report(nodes) {
    const write = ({ name, used, cores = CORES }) => {
      const cpu = (Math.min(used, 100) * cores) / CORES;
      const [, metric] = loadedNode(name, { cpu, at: Date.now() });
      return this.api.patch(metric, { status: metric.status }, 'status');
    };
    await inParallel(nodes, PARALLEL, write);
    const hotMarker = `marker-${this.#reports++ % 2}`;
    for (const name of ['marker-0', 'marker-1'])
      await write({ name, used: name === hotMarker ? 90 : 10 });
    const probe = pod('steered', 'probe', { spec: { nodeSelector: { pool: 'marker' } } });
    await until('Berth has seen the usage', async () => {
      const { spec } = await this.api.create(probe, { dryRun: true });
      return JSON.stringify(spec.affinity ?? {}).includes(hotMarker);
    });
  }

  async place(trial, { kind, replicas, request, use }) {
    const { namespace, pool, nodes } = trial;
    const app = `${pool}-${kind.name}`;
    const ownerReferences = kind.hasReplicaSet ? [await this.#addReplicaSet(namespace, app)] : [];
    const spec = {
      ...requesting(request),
      ...kind.spec?.({ matchLabels: { app } }),
      nodeSelector: { pool },
    };
    const names = range(replicas).map((index) => `${app}-${index}`);
    for (const name of names)
      await this.api.create(
        pod(namespace, name, { metadata: { labels: { app }, ownerReferences }, spec }),
      );
    return async () => {
      await until(`${app} is placed`, () => names.every((name) => this.#placed.has(name)));
      const homes = names.flatMap(
        (name) => nodes.find((each) => each.name === this.#placed.get(name)) ?? [],
      );
      for (const home of homes) home.used += (request * use * CORES) / home.cores / 100;
      trial.unplaced += replicas - homes.length;
      const key = kind.spreadsOver;
      const counts = nodes.map((each) => homes.filter((home) => home[key] === each[key]).length);
      if (key) trial.skews.push(Math.max(...counts) - Math.min(...counts));
    };
  }

  async #addReplicaSet(namespace, name) {
    const { apiVersion, kind, metadata } = await this.api.create(
      workload('ReplicaSet', namespace, name),
    );
    return { apiVersion, kind, name, uid: metadata.uid, controller: true };
  }
}

const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
const signed = (value, digits = 0) => `${value > 0 ? '+' : ''}${value.toFixed(digits)}`;

function figuresOf({ name, isUneven }, stock, steered): Figure[] {
  const [without, withIt] = [stock, steered].map((trials) =>
    trials.map(({ nodes }) => Math.max(...nodes.map(({ used }) => used))),
  );
  const changes = withIt.map((value, index) => value - without[index]);
  const change = mean(changes);
  const margin =
    3 * Math.sqrt(mean(changes.map((each) => (each - change) ** 2)) / (changes.length - 1));
  const widening = Math.max(
    ...steered.flatMap(({ skews }, index) =>
      skews.map((skew, at) => skew - stock[index].skews[at]),
    ),
  );
  const unplaced = [stock, steered].map((trials) =>
    trials.reduce((sum, each) => sum + each.unplaced, 0),
  );
  return [
    {
      name: `${name}: hottest node`,
      value: `${mean(without).toFixed(1)}% without, ${mean(withIt).toFixed(1)}% with: ${signed(change, 1)} ± ${margin.toFixed(1)}`,
      target: isUneven ? `${CLEARLY} points cooler, and more than the margin` : 'no hotter',
      met: isUneven ? change <= -Math.max(CLEARLY, margin) : change <= margin,
    },
    {
      name: `${name}: most that a spread widened`,
      value: `${signed(widening)}`,
      target: 'at most 1 pod',
      met: widening <= 1,
    },
    // A pod that is left out heats no node, and would flatter the figures above.
    ...(unplaced.some(Boolean)
      ? [
          {
            name: `${name}: pods that fit nowhere`,
            value: `${unplaced[0]} without, ${unplaced[1]} with`,
          },
        ]
      : []),
  ];
}

export async function run(): Promise<BenchResult> {
  const flags = ['--disable-admission-plugins=TaintNodesByCondition'];
  const plane = await ControlPlane.start({ flags });
  try {
    await plane.addNamespace('stock');
    await plane.addNamespace('steered', { 'berth.dev/load-aware': 'enabled' });
    const { berth } = await deployBerth(plane, {
      values: { nodeMetricCRD: { install: true } },
      config: { loadAware: { enabled: true } },
    });
    discardLog(berth);
    const trials = CLUSTERS.flatMap(trialsOf);
    const inArm = (arm, some = trials) => some.filter(({ namespace }) => namespace === arm);
    const rig = new Rig(plane.api);
    plane.defer(await rig.start(trials));
    // It lists before it schedules, so it knows every node and its background pod.
    plane.startScheduler();

    for (const turn of KINDS.keys()) {
      await rig.report(inArm('steered').flatMap(({ nodes }) => nodes));
      const waits = await inParallel(trials, PARALLEL, (each) =>
        rig.place(each, each.workloads[turn]),
      );
      for (const untilPlaced of waits) await untilPlaced();
    }
    return {
      title: 'Placement by the real scheduler, without and with load-aware placement',
      figures: CLUSTERS.flatMap((cluster) => {
        const own = trials.filter((trial) => trial.cluster === cluster);
        return figuresOf(cluster, inArm('stock', own), inArm('steered', own));
      }),
    };
  } finally {
    await plane.stop();
  }
}
