import https from 'node:https';
import { json } from 'node:stream/consumers';
import jsonPatch from 'fast-json-patch';
import { issueCertificate } from './certificates.js';
import { merged, sliceKeys } from './objects.js';

/**
 * A double for KubeSlice's webhook, whose operator cannot run here. It is registered as KubeSlice
 * registers its own, and like it, writes the keys on every CREATE and UPDATE.
 */
export async function startStandInWebhook(plane, slice) {
  const { ca, cert, key } = await issueCertificate();
  const server = https.createServer(
    { cert, key, keepAliveTimeout: 120_000 },
    async (incoming, response) => {
      const { request, ...envelope } = await json(incoming);
      const metadata = sliceKeys(slice);
      const topLevel = { labels: { 'kubeslice.io/slice': slice } };
      const keys =
        request.kind.kind === 'Pod'
          ? { metadata }
          : { metadata: topLevel, spec: { template: { metadata } } };
      const patch = btoa(
        JSON.stringify(jsonPatch.compare(request.object, merged(request.object, keys))),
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

  const resources = ['pods', 'deployments', 'statefulsets', 'daemonsets'];
  const configuration = await plane.api.create({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'MutatingWebhookConfiguration',
    metadata: { name: 'kubeslice-mutating-webhook-configuration' },
    webhooks: [
      {
        name: 'webhook.kubeslice.io',
        admissionReviewVersions: ['v1'],
        sideEffects: 'NoneOnDryRun',
        failurePolicy: 'Fail',
        clientConfig: {
          url: `https://127.0.0.1:${server.address().port}/mutate-webhook`,
          caBundle: btoa(ca),
        },
        namespaceSelector: {
          matchExpressions: [{ key: 'kubeslice.io/slice', operator: 'Exists' }],
        },
        rules: [
          {
            apiGroups: ['', 'apps'],
            apiVersions: ['v1'],
            operations: ['CREATE', 'UPDATE'],
            resources,
          },
        ],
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
