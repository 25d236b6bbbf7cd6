import * as berth from '../../src/index.js';
import { applyPatch } from '../support/berth.js';
import { issueCertificate } from '../support/certificates.js';
import { send } from '../support/http.js';
import { pod, review, sliceKeys, workload } from '../support/objects.js';

const provider = {
  async getNamespaceLabels(namespace) {
    if (namespace === 'broken') throw new Error('the database is down');
    return namespace === 'plain' ? {} : { 'kubeslice.io/slice': 'red' };
  },
  getSliceOverlayNetworkType: async () => 'single-network',
  sliceAppNamespaceConfigured: async (_slice, namespace) => namespace === 'shop',
};

test('the package exports these, and no more', () => {
  expect(Object.keys(berth).sort()).toEqual([
    'createClusterProvider',
    'mutateDaemonSet',
    'mutateDeployment',
    'mutatePod',
    'mutateStatefulSet',
    'mutationRequired',
    'serveSliceWebhook',
  ]);
});

test.each([
  [pod('shop', 'web'), { required: true, slice: 'red', reason: 'injected' }],
  [
    pod('shop', 'web', { metadata: sliceKeys('red') }),
    { required: false, reason: 'already-injected' },
  ],
  [pod('plain', 'web'), { required: false, reason: 'namespace-not-opted-in' }],
  [pod('lab', 'web'), { required: false, reason: 'namespace-not-listed' }],
  [pod('kubeslice-system', 'web'), { required: false, reason: 'namespace-excluded' }],
])("mutationRequired decides from the provider's answers (%#)", async (object, decision) => {
  expect(await berth.mutationRequired(object, provider)).toMatchObject(decision);
});

test.each(['Pod', 'Deployment', 'StatefulSet', 'DaemonSet'])(
  'mutate%s yields a JSON Patch, once',
  (kind) => {
    const object = kind === 'Pod' ? pod('shop', 'web') : workload(kind, 'shop', 'web');
    const patched = applyPatch(object, berth[`mutate${kind}`](object, 'red'));
    expect((patched.spec.template ?? patched).metadata).toMatchObject(sliceKeys('red'));
    expect(berth[`mutate${kind}`](patched, 'red')).toEqual([]);
    expect(() => berth[`mutate${kind}`](object, 'not a label')).toThrow('cannot name a slice');
  },
);

test("serveSliceWebhook serves a provider of one's own, and its failure is a 5xx", async () => {
  const tls = await issueCertificate();
  const webhook = await berth.serveSliceWebhook({ provider, tls, port: 0 });
  const post = (object) =>
    send(`https://127.0.0.1:${webhook.port}/mutate-webhook`, {
      method: 'POST',
      ca: tls.ca,
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify(review(object)),
    });
  try {
    expect(atob(JSON.parse((await post(pod('shop', 'web'))).text).response.patch)).toContain(
      'vl3-service-red',
    );
    expect(await post(pod('broken', 'web'))).toMatchObject({
      status: 500,
      text: expect.stringContaining('the database is down'),
    });
    expect(await webhook.metrics()).toContain('reason="injected"} 1');
  } finally {
    await webhook.close();
  }
});
