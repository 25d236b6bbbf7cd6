import { dirname } from 'node:path';
import { kubeSliceWebhook, serveWebhook } from './stand-in-webhook.js';

/**
 * Installs a chart that stands in for KubeSlice's: it has the webhook configuration alone, and like the
 * real one it makes a new CA at each upgrade. Resolves with the release's `upgrade` and `rollback`.
 */
export async function installKubeSliceChart(plane, slice) {
  const { name, entry, mutate } = kubeSliceWebhook(slice);
  const { url, caBundle } = (await serveWebhook(plane, mutate))('mutate-webhook');
  const configuration = {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'MutatingWebhookConfiguration',
    metadata: { name },
    webhooks: [
      {
        admissionReviewVersions: ['v1'],
        sideEffects: 'NoneOnDryRun',
        failurePolicy: 'Fail',
        clientConfig: { url, caBundle: 'BUNDLE' },
        ...entry,
      },
    ],
  };
  const bundle = `{{ print (b64dec "${caBundle}") "\\n" (genCA "new" 1).Cert | b64enc }}`;
  const template = JSON.stringify(configuration).replace('BUNDLE', bundle);
  plane.scratch.write('kubeslice/templates/webhook.yaml', template);
  const metadata = { apiVersion: 'v2', name: 'kubeslice-worker', version: '1.3.1' };
  const chart = dirname(plane.scratch.write('kubeslice/Chart.yaml', metadata));
  const helm = async (...args) => {
    await plane.helm([...args, '--namespace=kubeslice-system']);
    await plane.webhooksSettled();
  };
  await helm('install', 'kubeslice', chart);
  return {
    upgrade: () => helm('upgrade', 'kubeslice', chart),
    rollback: () => helm('rollback', 'kubeslice'),
  };
}
