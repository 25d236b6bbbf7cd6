import { ControlPlane } from '../support/control-plane.js';
import { deployBerth } from '../support/deployment.js';
import { ref } from '../support/kube-api.js';
import { pod, sliceKeys } from '../support/objects.js';
import { until } from '../support/wait.js';
import { bodiesFile, interleaved, load } from './load.js';
import { claim, ENRICH, EVERY_OPT_IN, podParts, STORAGE_CLASS, volumeFor } from './objects.js';
import { atMost } from './result.js';
import { discardLog, startReferenceServer } from './servers.js';

const ROUNDS = 15;
const POD_CREATES = [
  { apiGroups: [''], apiVersions: ['v1'], resources: ['pods'], operations: ['CREATE'] },
];
const POLICY_FLAGS = [
  '--feature-gates=MutatingAdmissionPolicy=true',
  '--runtime-config=admissionregistration.k8s.io/v1beta1=true',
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

/** By namespace. */
const CASES = {
  policy: { label: 'MutatingAdmissionPolicy' },
  constant: { label: 'Webhook with a constant patch' },
  slice: { label: 'Berth, slice', labels: ON_SLICE },
  everything: { label: 'Berth, every feature', labels: EVERY_OPT_IN },
  pinned: {
    label: 'Berth, every feature, pod with a claim',
    labels: EVERY_OPT_IN,
    claim: 'data-0',
  },
};

async function addRivals(plane, certificate) {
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

  const expression = `[${PATCH.map(({ path, value }) => `JSONPatch{op: "add", path: "${path}", value: "${value}"}`).join(', ')}]`;
  const spec = {
    matchConstraints: { resourceRules: POD_CREATES, namespaceSelector: inNamespace('policy') },
    reinvocationPolicy: 'Never',
    mutations: [{ patchType: 'JSONPatch', jsonPatch: { expression } }],
  };
  const named = (kind) => ref('admissionregistration.k8s.io/v1beta1', kind, 'slice');
  await plane.api.create({ ...named('MutatingAdmissionPolicy'), spec });
  await plane.api.create({
    ...named('MutatingAdmissionPolicyBinding'),
    spec: { policyName: 'slice' },
  });
}

export async function run() {
  const plane = await ControlPlane.start({ flags: POLICY_FLAGS });
  try {
    const { api } = plane;
    await plane.addNamespace('none');
    for (const [name, { labels }] of Object.entries(CASES)) await plane.addNamespace(name, labels);
    await api.create(STORAGE_CLASS);
    await api.create(volumeFor(await api.create(claim('pinned', 0)), 0));
    await plane.addNode('hot');

    const config = {
      slice: { slices: [{ name: 'red', namespaces: Object.keys(CASES) }] },
      loadAware: { enabled: true, expirationSeconds: 3600 },
    };
    const settings = { config, values: { nodeMetricCRD: { install: true } } };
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
    await addRivals(plane, deployment.certificate);

    const contenders = {};
    for (const name of ['none', ...Object.keys(CASES)]) {
      const object = pod(name, 'web', podParts({ labels: ENRICH, claim: CASES[name]?.claim }));
      const expected =
        { none: '"name":"web"', everything: 'berth.dev/load-aware', pinned: 'zone-a' }[name] ??
        'vl3-service-red';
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
      await load({ ...request, seconds: 10 });
      contenders[name] = () => load({ ...request, seconds: 2 });
    }
    const typical = await interleaved(ROUNDS, contenders);
    const added = (round, name) => round[name].p50 - round.none.p50;
    const bars = Object.entries(CASES).map(([name, { label }]) => ({
      label,
      value: Number(typical((round) => added(round, name)).toFixed(2)),
    }));
    return {
      title: 'Through the API server',
      figures: [
        {
          name: 'A pod create with no webhook',
          value: `${typical((round) => round.none.p50).toFixed(2)} ms`,
        },
        ...bars.map(({ label, value }) => ({ name: label, value: `adds ${value.toFixed(2)} ms` })),
        atMost(
          'Added by the slice hook, against the constant webhook',
          typical((round) => added(round, 'slice') / added(round, 'constant')),
          1.15,
        ),
      ],
      chart: { title: 'Milliseconds added to a pod create', bars },
    };
  } finally {
    await plane.stop();
  }
}
