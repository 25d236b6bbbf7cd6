/** Objects of the sizes that real clusters have. */
import { merged, namespace, node, pod, review, workload } from '../support/objects.js';

export const range = (length, from = 0) => Array.from({ length }, (_, index) => from + index);

export const EVERY_OPT_IN = {
  'kubeslice.io/slice': 'red',
  'berth.dev/enrichment': 'enabled',
  'berth.dev/volume-topology': 'enabled',
  'berth.dev/load-aware': 'enabled',
  'berth.dev/dns': 'enabled',
};
export const ENRICH = { 'enrichment.zncdata.dev/enable': 'true' };
const ZONE = 'topology.kubernetes.io/zone';
const zoneOf = (index) => `zone-${'abc'[index % 3]}`;

function container(name, variables) {
  const probe = {
    httpGet: { path: '/healthz', port: 8080, scheme: 'HTTP' },
    periodSeconds: 10,
    timeoutSeconds: 1,
  };
  return {
    name,
    image: `registry.example/team/${name}:1.42.7`,
    ports: [{ name: `${name}-http`.slice(0, 15), containerPort: 8080, protocol: 'TCP' }],
    env: range(variables).map((index) => ({
      name: `SERVICE_${index}_URL`,
      value: `http://service-${index}.shop.svc.cluster.local:8080`,
    })),
    resources: { requests: { cpu: '100m', memory: '128Mi' }, limits: { memory: '256Mi' } },
    readinessProbe: probe,
    livenessProbe: probe,
    securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } },
  };
}

export function podParts({ containers = 2, variables = 8, labels = {}, claim } = {}) {
  return {
    metadata: {
      labels: {
        app: 'web',
        'app.kubernetes.io/version': '1.42.7',
        'pod-template-hash': '7d9c8f6b5d',
        ...labels,
      },
      annotations: { 'prometheus.io/scrape': 'true', 'checksum/config': 'c0ffee'.repeat(10) },
    },
    spec: {
      containers: range(containers).map((index) => container(`app-${index}`, variables)),
      volumes: [
        { name: 'config', configMap: { name: 'web' } },
        ...(claim ? [{ name: 'data', persistentVolumeClaim: { claimName: claim } }] : []),
      ],
    },
  };
}

/** The `fieldsV1` that the API server would record for a value. */
function fieldsOf(value) {
  if (typeof value !== 'object') return {};
  const entries = Array.isArray(value)
    ? value.filter((item) => item.name).map((item) => [`k:{"name":"${item.name}"}`, fieldsOf(item)])
    : Object.entries(value).map(([key, child]) => [`f:${key}`, fieldsOf(child)]);
  return Object.fromEntries([['.', {}], ...entries]);
}

function withManagedFields(object) {
  const entry = {
    manager: 'kube-controller-manager',
    operation: 'Update',
    apiVersion: object.apiVersion,
    fieldsType: 'FieldsV1',
  };
  return merged(object, {
    metadata: {
      managedFields: [
        { ...entry, fieldsV1: fieldsOf({ metadata: object.metadata, spec: object.spec }) },
      ],
    },
  });
}

/** Eight CREATEs of 3 to 25 KB, most of them small. Each needs a slice patch, and each pod has a claim. */
export function reviews(namespaceName, claim) {
  const shapes = [
    [1, 5],
    [1, 10],
    [2, 6],
    [2, 10],
    [2, 16],
    [3, 16],
    [4, 20],
    [5, 24],
  ];
  return shapes.map(([containers, variables], index) => {
    const parts = podParts({ containers, variables, claim, labels: ENRICH });
    return creating(index % 4 === 2 ? 'Deployment' : 'Pod', namespaceName, parts, index);
  });
}

/**
 * Twenty CREATEs with the mix that public example applications give: 11 pods, 8 Deployments and a
 * StatefulSet, of 2.5 to 10 KB and 3.8 KB on average.
 */
export function typicalReviews(namespaceName) {
  const variables = [0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 7, 7, 8, 10, 12, 14, 20, 48];
  return variables.map((count, index) => {
    const kind =
      index === 17 ? 'StatefulSet' : index % 2 === 1 && index < 17 ? 'Deployment' : 'Pod';
    return creating(kind, namespaceName, podParts({ containers: 1, variables: count }), index);
  });
}

function creating(kind, namespaceName, parts, index) {
  const object =
    kind === 'Pod'
      ? pod(namespaceName, `web-${index}`, parts)
      : workload(kind, namespaceName, 'web', { spec: { template: parts } });
  return review(withManagedFields(object), {
    uid: `3f1c9b1e-5d0a-4c57-9d55-${String(index).padStart(12, '0')}`,
    userInfo: {
      username: 'system:serviceaccount:kube-system:replicaset-controller',
      groups: ['system:serviceaccounts', 'system:authenticated'],
    },
    dryRun: false,
  });
}

/** About 10 KB, most of it the list of images. */
export function largeNode(index) {
  const labels = {
    [ZONE]: zoneOf(index),
    'topology.kubernetes.io/region': 'region-1',
    'kubernetes.io/arch': 'amd64',
    'kubernetes.io/os': 'linux',
    'node.kubernetes.io/instance-type': 'm6i.2xlarge',
    ...Object.fromEntries(
      range(12).map((label) => [`cloud.example/attribute-${label}`, `value-${index % 20}`]),
    ),
  };
  const images = range(45).map((image) => ({
    names: [
      `registry.example/team/service-${image}@sha256:${'ab'.repeat(32)}`,
      `registry.example/team/service-${image}:1.${image}.0`,
    ],
    sizeBytes: 100_000_000 + image,
  }));
  const addresses = [
    { type: 'InternalIP', address: `10.0.${index >> 8}.${index & 255}` },
    { type: 'Hostname', address: `node-${index}` },
  ];
  return node(`node-${index}`, { metadata: { labels }, status: { images, addresses } });
}

export const team = (index) =>
  namespace(`team-${index}`, { ...EVERY_OPT_IN, owner: `team-${index}` });

export function claim(namespaceName, index) {
  return {
    apiVersion: 'v1',
    kind: 'PersistentVolumeClaim',
    metadata: {
      name: `data-${index}`,
      namespace: namespaceName,
      annotations: { 'pv.kubernetes.io/bind-completed': 'yes' },
    },
    spec: {
      accessModes: ['ReadWriteOnce'],
      resources: { requests: { storage: '10Gi' } },
      storageClassName: 'fast',
      volumeName: `pvc-0b5c7e1a-3f64-4d0e-9c2b-${String(index).padStart(12, '0')}`,
    },
  };
}

export function volumeFor({ metadata, spec }, index) {
  return {
    apiVersion: 'v1',
    kind: 'PersistentVolume',
    metadata: {
      name: spec.volumeName,
      annotations: { 'pv.kubernetes.io/provisioned-by': 'disk.csi.example' },
    },
    spec: {
      accessModes: spec.accessModes,
      capacity: { storage: '10Gi' },
      storageClassName: 'fast',
      claimRef: { namespace: metadata.namespace, name: metadata.name, uid: metadata.uid },
      csi: { driver: 'disk.csi.example', volumeHandle: `vol-${index}`, fsType: 'ext4' },
      nodeAffinity: {
        required: {
          nodeSelectorTerms: [
            { matchExpressions: [{ key: ZONE, operator: 'In', values: [zoneOf(index)] }] },
          ],
        },
      },
    },
  };
}

export const STORAGE_CLASS = {
  apiVersion: 'storage.k8s.io/v1',
  kind: 'StorageClass',
  metadata: { name: 'fast' },
  provisioner: 'disk.csi.example',
  volumeBindingMode: 'WaitForFirstConsumer',
};

export function ingress(namespaceName, index) {
  const backend = { service: { name: 'web', port: { number: 80 } } };
  return {
    apiVersion: 'networking.k8s.io/v1',
    kind: 'Ingress',
    metadata: { name: `site-${index}`, namespace: namespaceName },
    spec: {
      rules: [
        {
          host: `site-${index}.example.test`,
          http: { paths: [{ path: '/', pathType: 'Prefix', backend }] },
        },
      ],
    },
    status: { loadBalancer: { ingress: [{ ip: `192.0.2.${index % 250}` }] } },
  };
}
