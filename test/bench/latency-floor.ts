/** What the API server charges for Berth's kinds of entry and policy, when they do no work at all. */
import { ref } from '../support/kube-api.js';
import { sliceKeys } from '../support/objects.js';
import { startReferenceServer } from './servers.js';

const API = 'admissionregistration.k8s.io/v1';
const POD_CREATES = [
  { apiGroups: [''], apiVersions: ['v1'], resources: ['pods'], operations: ['CREATE'] },
];
const PATCH = Object.entries(sliceKeys('red')).flatMap(([map, keys]) =>
  Object.entries(keys).map(([key, value]) => ({
    op: 'add',
    path: `/metadata/${map}/${key.replace('/', '~1')}`,
    value,
  })),
);

const inNamespace = (name) => ({ matchLabels: { 'kubernetes.io/metadata.name': name } });
const times = (count, item) => Array.from({ length: count }, () => item);

/**
 * `floors` maps a namespace to its `calls` of a webhook with a constant patch, its `conditions` that are
 * the constant `false`, and whether it has a `guard`, a validating policy that is the constant `true`.
 */
export async function addFloors(plane, certificate, floors) {
  const server = await startReferenceServer(plane.scratch, certificate, PATCH);
  plane.defer(() => server.kill());
  const clientConfig = { url: `https://127.0.0.1:${server.port}/`, caBundle: btoa(certificate.ca) };
  for (const [name, { calls = 0, conditions = 0, guard }] of Object.entries(floors)) {
    const namespaceSelector = inNamespace(name);
    const skipped = { matchConditions: [{ name: 'never', expression: 'false' }] };
    const webhooks = [...times(conditions, skipped), ...times(calls, {})].map((own, index) => ({
      name: `entry-${index}.test.example`,
      admissionReviewVersions: ['v1'],
      sideEffects: 'None',
      clientConfig,
      rules: POD_CREATES,
      namespaceSelector,
      ...own,
    }));
    await plane.api.create({ ...ref(API, 'MutatingWebhookConfiguration', name), webhooks });
    if (!guard) continue;
    await plane.api.create({
      ...ref(API, 'ValidatingAdmissionPolicy', name),
      spec: {
        matchConstraints: { resourceRules: POD_CREATES, namespaceSelector },
        validations: [{ expression: 'true' }],
      },
    });
    await plane.api.create({
      ...ref(API, 'ValidatingAdmissionPolicyBinding', name),
      spec: { policyName: name, validationActions: ['Deny'] },
    });
  }
}
