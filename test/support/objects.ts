/** Builders for small objects. Each takes overrides, which are merged deeply. */

export function merged(base, overrides) {
  const isMap = (value) => typeof value === 'object' && value !== null && !Array.isArray(value);
  if (!isMap(base) || !isMap(overrides)) return overrides === undefined ? base : overrides;
  const keys = new Set([...Object.keys(base), ...Object.keys(overrides)]);
  const own = (object, key) => (Object.hasOwn(object, key) ? object[key] : undefined);
  return Object.fromEntries(
    [...keys].map((key) => [key, merged(own(base, key), own(overrides, key))]),
  );
}

const podSpec = () => ({ containers: [{ name: 'app', image: 'registry.example/app:1' }] });

export const namespace = (name, labels = {}) => ({
  apiVersion: 'v1',
  kind: 'Namespace',
  metadata: { name, labels },
});

export const pod = (namespace, name, overrides = {}) =>
  merged(
    { apiVersion: 'v1', kind: 'Pod', metadata: { namespace, name }, spec: podSpec() },
    overrides,
  );

/** `kind` is Deployment, StatefulSet, DaemonSet or ReplicaSet. */
export function workload(kind, namespace, name, overrides = {}) {
  const template = { metadata: { labels: { app: name } }, spec: podSpec() };
  const spec = {
    selector: { matchLabels: { app: name } },
    template,
    ...(kind === 'StatefulSet' && { serviceName: name }),
  };
  return merged({ apiVersion: 'apps/v1', kind, metadata: { namespace, name }, spec }, overrides);
}

export function job(namespace, name, overrides = {}) {
  const spec = { template: { spec: { ...podSpec(), restartPolicy: 'Never' } } };
  return merged(
    { apiVersion: 'batch/v1', kind: 'Job', metadata: { namespace, name }, spec },
    overrides,
  );
}

export function node(name, overrides = {}) {
  const capacity = { cpu: '8', memory: '32Gi', pods: '250' };
  const status = {
    capacity,
    allocatable: capacity,
    conditions: [{ type: 'Ready', status: 'True' }],
    addresses: [{ type: 'Hostname', address: name }],
  };
  return merged(
    {
      apiVersion: 'v1',
      kind: 'Node',
      metadata: { name, labels: { 'kubernetes.io/hostname': name } },
      status,
    },
    overrides,
  );
}

/** A CRD that accepts anything, with a status subresource. */
export function crd({ group, version, kind, plural, namespaced }) {
  const schema = {
    openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true },
  };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: {
      name: `${plural}.${group}`,
      annotations: { 'api-approved.kubernetes.io': 'unapproved, for tests' },
    },
    spec: {
      group,
      scope: namespaced ? 'Namespaced' : 'Cluster',
      names: { kind, plural },
      versions: [
        { name: version, served: true, storage: true, schema, subresources: { status: {} } },
      ],
    },
  };
}

export const SLICE_CRD = crd({
  group: 'networking.kubeslice.io',
  version: 'v1beta1',
  kind: 'Slice',
  plural: 'slices',
  namespaced: true,
});

export const slice = (name, applicationNamespaces, sliceConfig = {}) => ({
  apiVersion: 'networking.kubeslice.io/v1beta1',
  kind: 'Slice',
  metadata: { name, namespace: 'kubeslice-system' },
  status: { sliceConfig: { namespaceIsolationProfile: { applicationNamespaces }, ...sliceConfig } },
});

export const POLICY_MARK = 'berth.dev/slice-policy';

/** Overrides that give an object a controller of a custom kind. */
export const operatorOwned = {
  metadata: {
    ownerReferences: [
      { apiVersion: 'example.com/v1', kind: 'Thing', name: 'a', uid: 'u', controller: true },
    ],
  },
};

/** The five keys of a pod or template on a slice. */
export const sliceKeys = (name) => ({
  labels: { 'kubeslice.io/pod-type': 'app', 'kubeslice.io/slice': name },
  annotations: {
    'kubeslice.io/status': 'injected',
    'ns.networkservicemesh.io': `vl3-service-${name}`,
    'networkservicemesh.io': `kernel://vl3-service-${name}/nsm0`,
  },
});

/** An AdmissionReview: a CREATE, or an UPDATE if `request` has an `oldObject`. */
export function review(object, request = {}) {
  const [version, group = ''] = object.apiVersion.split('/').reverse();
  return {
    apiVersion: 'admission.k8s.io/v1',
    kind: 'AdmissionReview',
    request: {
      uid: 'review-1',
      kind: { group, version, kind: object.kind },
      resource: { group, version, resource: `${object.kind.toLowerCase()}s` },
      namespace: object.metadata?.namespace,
      operation: request.oldObject ? 'UPDATE' : 'CREATE',
      object,
      ...request,
    },
  };
}
