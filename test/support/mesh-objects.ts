/** Objects as the mesh and KubeSlice's operator leave them. */
import { merged, pod, slice, sliceKeys } from './objects.js';

export const INJECT = { 'kubeslice.io/inject': 'true' };
export const secondsAgo = (seconds) => new Date(Date.now() - seconds * 1000).toISOString();

export const INJECTOR = {
  apiVersion: 'admissionregistration.k8s.io/v1',
  kind: 'MutatingWebhookConfiguration',
  metadata: { name: 'nsm-mutating-webhook-configuration' },
  webhooks: [
    {
      name: 'webhook.networkservicemesh.io',
      namespaceSelector: { matchLabels: INJECT },
      rules: [{ operations: ['CREATE', 'UPDATE'], resources: ['pods'] }],
    },
  ],
};

/** Overrides that give a pod the mesh's containers. */
export function sidecarFor(name) {
  const env = [{ name: 'NSM_NETWORK_SERVICES', value: `kernel://vl3-service-${name}/nsm0` }];
  return {
    spec: {
      initContainers: [{ name: 'cmd-nsc-init', image: 'nsc-init', env }],
      containers: [
        { name: 'app', image: 'registry.example/app:1' },
        { name: 'cmd-nsc', image: 'nsc', env },
      ],
    },
  };
}

export const runningFor = (seconds) => ({
  spec: { nodeName: 'n1' },
  status: { phase: 'Running', podIP: '10.0.0.1', startTime: secondsAgo(seconds) },
});

/** A pod that has run for an hour, with the keys and the sidecar of a slice. */
export const meshedPod = (namespace, name, on, ...overrides) =>
  [{ metadata: sliceKeys(on) }, sidecarFor(on), runningFor(3600), ...overrides].reduce(
    merged,
    pod(namespace, name),
  );

/** `addresses` maps `namespace/name` to a pod's address on the slice. */
export function reportingSlice(name, namespaces, addresses, status = {}) {
  const appPods = Object.entries(addresses).map(([key, nsmIp]) => {
    const [podNamespace, podName] = key.split('/');
    return { podNamespace, podName, podIp: '10.0.0.1', nsmIp };
  });
  return merged(slice(name, namespaces), { status: { appPods, appPodsUpdatedOn: 1, ...status } });
}
