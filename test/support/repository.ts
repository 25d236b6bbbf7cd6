/** A repository laid out as KubeSlice's examples are: a SliceConfig for the hub, and a folder for each worker. */
import { join } from 'node:path';

export const deploymentYaml = (name, namespace) => `apiVersion: apps/v1
kind: Deployment
metadata:
  name: ${name}${namespace ? `\n  namespace: ${namespace}` : ''}
spec:
  selector:
    matchLabels: { app: ${name} }
  template:
    metadata:
      labels: { app: ${name} }
    spec:
      containers:
        - { name: main, image: ${name} }
`;

export const namespaceYaml = (name, ...labels) => `apiVersion: v1
kind: Namespace
metadata:
  name: ${name}
${labels.length > 0 ? `  labels:\n${labels.map((label) => `    ${label}\n`).join('')}` : ''}`;

export const SLICE_CONFIG = `apiVersion: controller.kubeslice.io/v1alpha1
kind: SliceConfig
metadata:
  name: water
  namespace: kubeslice-avesha
spec:
  sliceSubnet: 10.1.0.0/16
  sliceType: Application
  clusters:
    - worker-1
    - worker-2
  namespaceIsolationProfile:
    isolationEnabled: false
    applicationNamespaces:
      - namespace: iperf
        clusters:
          - '*'
      - namespace: bookinfo
        clusters:
          - worker-1
`;

const FILES = {
  'hub/slice.yaml': SLICE_CONFIG,
  'worker-1/namespace.yaml': namespaceYaml('iperf'),
  'worker-1/sleep.yaml': deploymentYaml('iperf-sleep', 'iperf'),
  // It has no Namespace, because the operator creates that.
  'worker-1/productpage.yaml': deploymentYaml('productpage', 'bookinfo'),
  'worker-2/namespace.yaml': namespaceYaml('iperf'),
  'worker-2/server.yaml': deploymentYaml('iperf-server', 'iperf'),
};

let count = 0;

/** Writes it with some files added or replaced, and returns its root. */
export function writeRepository(scratch, changes = {}, encode = (text) => text) {
  const root = `repository-${count++}`;
  for (const [name, content] of Object.entries({ ...FILES, ...changes }))
    scratch.write(join(root, name), encode(content));
  return join(scratch.path, root);
}
