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
import { bodiesFile, interleaved, load } from './load.js';
import { claim, ENRICH, EVERY_OPT_IN, podParts, STORAGE_CLASS, volumeFor } from './objects.js';
import { atMost } from './result.js';
import { discardLog, startReferenceServer } from './servers.js';

const ROUNDS = 15;
const POD_CREATES = [
  { apiGroups: [''], apiVersions: ['v1'], resources: ['pods'], operations: ['CREATE'] },
];
const ON_SLICE = { 'kubeslice.io/slice': 'red' };
const PATCH = Object.entries(sliceKeys('red')).flatMap(([map, keys]) =>
  Object.entries(keys).map(([key, value]) => ({
    op: 'add',
    path: `/metadata/${map}/${key.replace('/', '~1')}`,
    value,
  })),
);
const inNamespace = (name) => ({ matchLabels: { 'kubernetes.io/metadata.name': name } });

const TEMPLATED = merged(operatorOwned, { metadata: sliceKeys('red') });

/** By namespace. `target` is against the constant webhook. */
const CASES = {
  constant: { label: 'Webhook with a constant patch' },
  templated: { label: 'Pod from an injected template', pod: TEMPLATED, target: 0.25 },
  unconfigured: {
    label: "The same, on one of KubeSlice's slices",
    pod: merged(operatorOwned, { metadata: sliceKeys('blue') }),
    labels: { 'kubeslice.io/slice': 'blue' },
    expected: 'vl3-service-blue',
  },
  bare: { label: 'Bare pod', target: 1.35 },
  everything: {
    label: 'Templated pod, every feature',
    pod: TEMPLATED,
    labels: EVERY_OPT_IN,
    expected: 'berth.dev/load-aware',
    target: 1.5,
  },
  pinned: {
    label: 'The same, with a claim to pin',
    pod: TEMPLATED,
    labels: EVERY_OPT_IN,
    claim: 'data-0',
    expected: 'zone-a',
    target: 3.5,
  },
};

async function addConstantWebhook(plane, certificate) {
  const server = await startReferenceServer(plane.scratch, certificate, PATCH);
  plane.defer(() => server.kill());
  const clientConfig = { url: `https://127.0.0.1:${server.port}/`, caBundle: btoa(certificate.ca) };
  const webhook = {
    name: 'constant.test.example',
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    clientConfig,
    rules: POD_CREATES,
    namespaceSelector: inNamespace('constant'),
  };
  await plane.api.create({
    ...ref('admissionregistration.k8s.io/v1', 'MutatingWebhookConfiguration', 'constant'),
    webhooks: [webhook],
  });
}

/** The policy's presence changes every row, so each set of rows has a cluster of its own. */
async function measure(withPolicy) {
  const plane = await ControlPlane.start({ flags: withPolicy ? POLICY_FLAGS : [] });
  const names = Object.keys(CASES).slice(0, withPolicy ? 4 : undefined);
  try {
    const { api } = plane;
    await plane.addNamespace('none');
    for (const [name, { labels }] of Object.entries(CASES))
      await plane.addNamespace(name, name === 'constant' ? {} : (labels ?? ON_SLICE));
    await plane.addCrd(SLICE_CRD);
    await plane.addNamespace('kubeslice-system');
    await api.createWithStatus(slice('blue', ['unconfigured']));
    await api.create(STORAGE_CLASS);
    await api.create(volumeFor(await api.create(claim('pinned', 0)), 0));
    await plane.addNode('hot');

    const config = {
      slice: { slices: [{ name: 'red', namespaces: Object.keys(CASES) }] },
      loadAware: { enabled: true, expirationSeconds: 3600 },
    };
    const settings = {
      config,
      values: { nodeMetricCRD: { install: true }, admissionPolicy: { enabled: withPolicy } },
    };
    const deployment = await deployBerth(plane, settings);
    discardLog(deployment.berth);
    // Straight to the replica, as the constant webhook is called.
    await deployment.configure({ ...settings, port: deployment.berth.port });
    const status = {
      updateTime: new Date().toISOString(),
      nodeMetric: { nodeUsage: { resources: { cpu: '7', memory: '1Gi' } } },
    };
    await api.createWithStatus({
      ...ref('slo.koordinator.sh/v1alpha1', 'NodeMetric', 'hot'),
      status,
    });
    await addConstantWebhook(plane, deployment.certificate);

    const contenders = {};
    for (const name of ['none', ...names]) {
      const parts = podParts({ labels: ENRICH, claim: CASES[name]?.claim });
      const object = pod(name, 'web', merged(parts, CASES[name]?.pod));
      const injected = withPolicy && name === 'bare' ? POLICY_MARK : 'vl3-service-red';
      const expected = name === 'none' ? '"name":"web"' : (CASES[name].expected ?? injected);
      await until(`${name} is in force`, async () =>
        JSON.stringify(await api.create(object, { dryRun: true })).includes(expected),
      );
      const url = `${plane.server}/api/v1/namespaces/${name}/pods?dryRun=All`;
      const request = {
        url,
        bodies: bodiesFile(plane.scratch, name, [object]),
        expected,
        token: plane.token,
        connections: 1,
        core: '0,1',
      };
      await load({ ...request, seconds: 4 });
      contenders[name] = () => load({ ...request, seconds: 1 });
    }
    const typical = await interleaved(ROUNDS, contenders);
    const added = (round, name) => round[name].p50 - round.none.p50;
    const rows = names.map((name) => ({
      ...CASES[name],
      ms: typical((round) => added(round, name)),
      ratio: typical((round) => added(round, name) / added(round, 'constant')),
    }));
    return { plain: typical((round) => round.none.p50), rows };
  } finally {
    await plane.stop();
  }
}

export async function run() {
  const { plain, rows } = await measure(false);
  const [constant, ...berth] = rows;
  const [, ...policy] = (await measure(true)).rows;
  const adds = ({ label, ms }) => `${label}: adds ${ms.toFixed(2)} ms`;
  return {
    title: 'Through the API server',
    figures: [
      { name: 'A pod create with no webhook', value: `${plain.toFixed(2)} ms` },
      { name: adds(constant), value: '1.00' },
      ...berth.map((row) =>
        row.target
          ? atMost(adds(row), row.ratio, row.target)
          : { name: adds(row), value: row.ratio.toFixed(2) },
      ),
      ...policy.map((row) => ({
        name: adds({ ...row, label: `${row.label}, with the policy` }),
        value: row.ratio.toFixed(2),
      })),
    ],
    chart: {
      title: 'Milliseconds added to a pod create',
      bars: rows.map(({ label, ms }) => ({ label, value: Number(ms.toFixed(2)) })),
    },
  };
}
