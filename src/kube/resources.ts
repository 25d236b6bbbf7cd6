/** A kind of object, and where the API serves it. */
export interface Resource {
  /** Empty for the core group. */
  readonly group: string;
  readonly version: string;
  readonly kind: string;
  readonly plural: string;
  readonly namespaced: boolean;
  /** If it is set, an object is read through this subresource, and cannot be listed. */
  readonly subresource?: 'scale';
}

export function namespacedResource(apiVersion: string, kind: string, plural: string): Resource {
  return { ...splitApiVersion(apiVersion), kind, plural, namespaced: true };
}

export function clusterResource(apiVersion: string, kind: string, plural: string): Resource {
  return { ...splitApiVersion(apiVersion), kind, plural, namespaced: false };
}

/**
 * The `scale` subresource of the kind that an owner reference names, or undefined if that cannot be
 * a kind. The plural is guessed as client-go guesses it, which saves a round of discovery.
 */
export function scaleOf(apiVersion: string, kind: string): Resource | undefined {
  if (!/^([a-z0-9][-.a-z0-9]*\/)?[a-z0-9]+ [A-Za-z0-9]+$/.test(`${apiVersion} ${kind}`))
    return undefined;
  const plural = `${kind
    .toLowerCase()
    .replace(/s$/, 'se')
    .replace(/(?<![aeiou])y$/, 'ie')}s`;
  return { ...namespacedResource(apiVersion, kind, plural), subresource: 'scale' };
}

export function splitApiVersion(apiVersion: string): { group: string; version: string } {
  const slash = apiVersion.indexOf('/');
  return { group: apiVersion.slice(0, Math.max(slash, 0)), version: apiVersion.slice(slash + 1) };
}

export function apiVersionOf({ group, version }: Resource): string {
  return group ? `${group}/${version}` : version;
}

const BUILT_IN_GROUP =
  /^(|apps|batch|policy|(admissionregistration|coordination|discovery|networking|storage)\.k8s\.io)$/;

/** Every supported cluster serves it, so a 404 for its collection is a fault and not a missing CRD. */
export function isBuiltIn({ group }: Resource): boolean {
  return BUILT_IN_GROUP.test(group);
}

export const configMaps = namespacedResource('v1', 'ConfigMap', 'configmaps');
export const events = namespacedResource('v1', 'Event', 'events');
export const namespaces = clusterResource('v1', 'Namespace', 'namespaces');
export const nodes = clusterResource('v1', 'Node', 'nodes');
export const pods = namespacedResource('v1', 'Pod', 'pods');
export const secrets = namespacedResource('v1', 'Secret', 'secrets');
export const services = namespacedResource('v1', 'Service', 'services');
export const endpointSlices = namespacedResource(
  'discovery.k8s.io/v1',
  'EndpointSlice',
  'endpointslices',
);
export const leases = namespacedResource('coordination.k8s.io/v1', 'Lease', 'leases');
export const webhookConfigurations = clusterResource(
  'admissionregistration.k8s.io/v1',
  'MutatingWebhookConfiguration',
  'mutatingwebhookconfigurations',
);
export const validatingPolicies = clusterResource(
  'admissionregistration.k8s.io/v1',
  'ValidatingAdmissionPolicy',
  'validatingadmissionpolicies',
);
export const validatingPolicyBindings = clusterResource(
  'admissionregistration.k8s.io/v1',
  'ValidatingAdmissionPolicyBinding',
  'validatingadmissionpolicybindings',
);
