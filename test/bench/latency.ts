import { ControlPlane, POLICY_FLAGS } from '../support/control-plane.js';
import { deployBerth } from '../support/deployment.js';
import { ref } from '../support/kube-api.js';
import {
  merged,
  operatorOwned,
  pod,
  POLICY_MARK,
  slice,
  SLICE_CRD,
  sliceKeys,
} from '../support/objects.js';
import { until } from '../support/wait.js';
import { addFloors } from './latency-floor.js';
import { bodiesFile, interleaved, load } from './load.js';
import { claim, ENRICH, EVERY_OPT_IN, podParts, STORAGE_CLASS, volumeFor } from './objects.js';
import { atMost } from './result.js';
import { discardLog } from './servers.js';

const ROUNDS = 9;
const ON_SLICE = { 'kubeslice.io/slice': 'red' };
const CPU_IN_USE = { hot: '7', cool: '1' };
const TEMPLATED = merged(operatorOwned, { metadata: sliceKeys('red') });

/** By namespace. `target` is against the constant webhook, and `floor` is what the case cannot do without. */
const CASES = {
  templated: {
    label: 'Pod from an injected template',
    pod: TEMPLATED,
    target: 0.25,
    floor: { conditions: 1, guard: true },
  },
  unconfigured: {
    label: "The same, on one of KubeSlice's slices",
    pod: merged(operatorOwned, { metadata: sliceKeys('blue') }),
    labels: { 'kubeslice.io/slice': 'blue' },
    expected: 'vl3-service-blue',
  },
  bare: { label: 'Bare pod', target: 1.35, floor: { calls: 1, conditions: 1, guard: true } },
  everything: {
    label: 'Templated pod, every feature',
    pod: TEMPLATED,
    labels: EVERY_OPT_IN,
    expected: 'berth.dev/load-aware',
    target: 1.5,
    floor: { calls: 1, conditions: 3, guard: true },
  },
  pinned: {
    label: 'The same, with a claim to pin',
    pod: TEMPLATED,
    labels: EVERY_OPT_IN,
    claim: 'data-0',
    expected: 'zone-a',
    target: 3.5,
    floor: { calls: 2, conditions: 3, guard: true },
  },
};
const FLOORS = {
  constant: { calls: 1 },
  ...Object.fromEntries(
    Object.entries(CASES).flatMap(([name, { floor }]) => (floor ? [[`${name}-floor`, floor]] : [])),
  ),
};

/** Each changes every case, and so has a cluster of its own. The first also has the floors. */
const SETUPS = {
  defaults: { cases: Object.keys(CASES), floors: Object.keys(FLOORS) },
  joint: {
    label: 'with one late call',
    cases: ['everything', 'pinned'],
    values: { webhooks: { loadAware: { timeoutSeconds: 5 } } },
  },
  policy: {
    label: 'with the policy',
    cases: ['templated', 'unconfigured', 'bare'],
    flags: POLICY_FLAGS,
    values: { admissionPolicy: { enabled: true } },
  },
};

async function populate(plane) {
  const { api } = plane;
  for (const name of ['none', ...Object.keys(FLOORS)]) await plane.addNamespace(name);
  for (const [name, { labels = ON_SLICE }] of Object.entries(CASES))
    await plane.addNamespace(name, labels);
  await plane.addCrd(SLICE_CRD);
  await plane.addNamespace('kubeslice-system');
  await api.createWithStatus(slice('blue', ['unconfigured']));
  await api.create(STORAGE_CLASS);
  await api.create(volumeFor(await api.create(claim('pinned', 0)), 0));
  for (const name of Object.keys(CPU_IN_USE)) await plane.addNode(name);
}

async function install(plane, { values, checkout }) {
  const settings = {
    config: {
      slice: { slices: [{ name: 'red', namespaces: Object.keys(CASES) }] },
      loadAware: { enabled: true, expirationSeconds: 3600 },
    },
    values: merged(
      { nodeMetricCRD: { install: true }, admissionPolicy: { enabled: false } },
      values,
    ),
    checkout,
  };
  const deployment = await deployBerth(plane, settings);
  discardLog(deployment.berth);
  // Straight to the replica, as the constant webhook is called.
  await deployment.configure({ ...settings, port: deployment.berth.port });
  for (const [name, cpu] of Object.entries(CPU_IN_USE))
    await plane.api.createWithStatus({
      ...ref('slo.koordinator.sh/v1alpha1', 'NodeMetric', name),
      status: {
        updateTime: new Date().toISOString(),
        nodeMetric: { nodeUsage: { resources: { cpu, memory: '1Gi' } } },
      },
    });
  await addFloors(plane, deployment.certificate, FLOORS);
}

/** Resolves with a function that times pod creates in this namespace, once they get their answer. */
async function timerFor(plane, name, hasPolicy) {
  const own = CASES[name.replace(/-floor$/, '')];
  const parts = podParts({ labels: ENRICH, claim: own?.claim });
  const object = pod(name, 'web', merged(parts, own?.pod));
  const injected = hasPolicy && name === 'bare' ? POLICY_MARK : 'vl3-service-red';
  const expected = name === 'none' ? '"name":"web"' : (CASES[name]?.expected ?? injected);
  await until(`${name} is in force`, async () =>
    JSON.stringify(await plane.api.create(object, { dryRun: true })).includes(expected),
  );
  const request = {
    url: `${plane.server}/api/v1/namespaces/${name}/pods?dryRun=All`,
    bodies: bodiesFile(plane.scratch, name, [object]),
    expected,
    token: plane.token,
    connections: 1,
    core: '0,1',
  };
  await load({ ...request, seconds: 2 });
  return () => load({ ...request, seconds: 1 });
}

/** Runs the cases of these setups in the same rounds. The result gives a case's milliseconds and ratio. */
async function measure(setups) {
  const planes = [];
  try {
    const contenders = {};
    for (const [key, setup] of Object.entries(setups)) {
      const plane = await ControlPlane.start({ flags: setup.flags });
      planes.push(plane);
      await populate(plane);
      await install(plane, setup);
      for (const name of ['none', ...(setup.floors ?? ['constant']), ...setup.cases])
        contenders[`${key}/${name}`] = await timerFor(plane, name, key === 'policy');
    }
    const typical = await interleaved(ROUNDS, contenders);
    return (key, name) => {
      const plain = (round) => round[`${key}/none`].p50;
      const added = (round, which) => round[`${key}/${which}`].p50 - plain(round);
      return {
        plain: typical(plain),
        ms: typical((round) => added(round, name)),
        ratio: typical((round) => added(round, name) / added(round, 'constant')),
      };
    };
  } finally {
    for (const plane of planes) await plane.stop();
  }
}

const adds = (label, { ms }) => `${label}: adds ${ms.toFixed(2)} ms`;

export async function run({ baseline }) {
  const { defaults, joint, policy } = SETUPS;
  const old = baseline && { old: { cases: defaults.cases, checkout: baseline } };
  const resultOf = await measure({ defaults, joint, ...old });
  const constant = { label: 'Webhook with a constant patch', ...resultOf('defaults', 'constant') };
  const figures = [
    { name: 'A pod create with no webhook', value: `${constant.plain.toFixed(2)} ms` },
    { name: adds(constant.label, constant), value: '1.00' },
  ];
  const bars = [constant];
  for (const [name, { label, target, floor }] of Object.entries(CASES)) {
    const result = resultOf('defaults', name);
    const figure = target ? atMost(adds(label, result), result.ratio, target) : {};
    const beside = [
      floor && `floor ${resultOf('defaults', `${name}-floor`).ratio.toFixed(2)}`,
      old && `baseline ${resultOf('old', name).ratio.toFixed(2)}`,
    ].filter(Boolean);
    const value = result.ratio.toFixed(2) + (beside.length > 0 ? ` (${beside.join(', ')})` : '');
    figures.push({ ...figure, name: adds(label, result), value });
    bars.push({ label, ...result });
  }
  const variants = { joint: resultOf, policy: await measure({ policy }) };
  for (const [key, variantOf] of Object.entries(variants)) {
    const setup = SETUPS[key];
    for (const name of setup.cases) {
      const result = variantOf(key, name);
      const label = `${CASES[name].label}, ${setup.label}`;
      figures.push({ name: adds(label, result), value: result.ratio.toFixed(2) });
    }
  }
  return {
    title: 'Through the API server',
    figures,
    chart: {
      title: 'Milliseconds added to a pod create',
      bars: bars.map(({ label, ms }) => ({ label, value: Number(ms.toFixed(2)) })),
    },
  };
}
