import https from 'node:https';
import { json } from 'node:stream/consumers';
import jsonPatch from 'fast-json-patch';
import { issueCertificate } from './certificates.js';
import { merged, sliceKeys } from './objects.js';

/**
 * Serves `mutate(object, path, request)` as a webhook, until the plane stops. It hangs up if that returns
 * nothing. Resolves with a `clientConfig` for a path.
 */
export async function serveWebhook(plane, mutate) {
  const { ca, cert, key } = await issueCertificate();
  const server = https.createServer(
    { cert, key, keepAliveTimeout: 120_000 },
    async (incoming, response) => {
      const { request, ...envelope } = await json(incoming);
      const wanted = mutate(request.object, incoming.url.slice(1).split('?')[0], request);
      if (wanted === undefined) return void response.destroy();
      const patch = Buffer.from(JSON.stringify(jsonPatch.compare(request.object, wanted))).toString(
        'base64',
      );
      response.setHeader('content-type', 'application/json');
      response.end(
        JSON.stringify({
          ...envelope,
          response: { uid: request.uid, allowed: true, patchType: 'JSONPatch', patch },
        }),
      );
    },
  );
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  plane.defer(() => server.close().closeAllConnections());
  return (path) => ({
    url: `https://127.0.0.1:${server.address().port}/${path}`,
    caBundle: btoa(ca),
  });
}

/** Registers somebody else's webhook, for pod creates unless `entry` has other rules. */
export async function startWebhook(plane, { name, entry, mutate }) {
  const configuration = await plane.api.create({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'MutatingWebhookConfiguration',
    metadata: { name },
    webhooks: [
      {
        name: 'other.test.example',
        admissionReviewVersions: ['v1'],
        sideEffects: 'NoneOnDryRun',
        failurePolicy: 'Fail',
        clientConfig: (await serveWebhook(plane, mutate))('mutate'),
        rules: [
          { apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] },
        ],
        ...entry,
      },
    ],
  });
  await plane.webhooksSettled();
  return {
    async remove() {
      await plane.api.remove(configuration);
      await plane.webhooksSettled();
    },
  };
}

/**
 * A double for KubeSlice's webhook, whose operator cannot run here. It is registered as KubeSlice
 * registers its own, and like it, writes the keys on every CREATE and UPDATE.
 */
export function kubeSliceWebhook(slice) {
  const metadata = sliceKeys(slice);
  const onWorkload = {
    metadata: { labels: { 'kubeslice.io/slice': slice } },
    spec: { template: { metadata } },
  };
  const resources = ['pods', 'deployments', 'statefulsets', 'daemonsets'];
  return {
    name: 'kubeslice-mutating-webhook-configuration',
    entry: {
      name: 'webhook.kubeslice.io',
      namespaceSelector: { matchExpressions: [{ key: 'kubeslice.io/slice', operator: 'Exists' }] },
      rules: [
        {
          apiGroups: ['', 'apps'],
          apiVersions: ['v1'],
          operations: ['CREATE', 'UPDATE'],
          resources,
        },
      ],
    },
    mutate: (object) => merged(object, object.kind === 'Pod' ? { metadata } : onWorkload),
  };
}

export const startStandInWebhook = (plane, slice) => startWebhook(plane, kubeSliceWebhook(slice));
