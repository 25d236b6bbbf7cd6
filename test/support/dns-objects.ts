import { isIP } from 'node:net';
import { merged, pod } from './objects.js';

export const DNS_LABEL = { 'berth.dev/dns': 'enabled' };
export const EXTERNAL = 'dns.alpha.kubernetes.io/external';
export const INTERNAL = 'dns.alpha.kubernetes.io/internal';

/** Turns off the features whose RBAC rules would cover for a rule that DNS lacks. */
export const DNS_ALONE = { enrichment: { enabled: false }, volumeTopology: { enabled: false } };

/** Each target is an address or a host name. */
export const balancedTo = (...targets) => ({
  status: {
    loadBalancer: {
      ingress: targets.map((target) => (isIP(target) ? { ip: target } : { hostname: target })),
    },
  },
});

/** Create these with `createWithStatus`. */
export const ingress = (namespace, name, hosts, ...targets) => ({
  apiVersion: 'networking.k8s.io/v1',
  kind: 'Ingress',
  metadata: { namespace, name },
  spec: { rules: [hosts].flat().map((host) => ({ host })) },
  ...balancedTo(...targets),
});

/** A LoadBalancer if it has targets, and a NodePort if not. */
export const service = (namespace, name, annotations, ...targets) => ({
  apiVersion: 'v1',
  kind: 'Service',
  metadata: { namespace, name, annotations },
  spec: { type: targets.length > 0 ? 'LoadBalancer' : 'NodePort', ports: [{ port: 80 }] },
  ...balancedTo(...targets),
});

export const hostPod = (namespace, name, annotations, nodeName, ...ips) =>
  merged(pod(namespace, name, { metadata: { annotations } }), {
    spec: { hostNetwork: true, nodeName },
    status: { phase: 'Running', podIP: ips[0], podIPs: ips.map((ip) => ({ ip })) },
  });

/** Overrides for a Node. */
export const addressed = (internal, external = []) => ({
  status: {
    addresses: [
      ...internal.map((address) => ({ type: 'InternalIP', address })),
      ...external.map((address) => ({ type: 'ExternalIP', address })),
    ],
  },
});

/** `ready` maps each node to the condition of its one endpoint. */
export const endpointSlice = (namespace, name, ready) => ({
  apiVersion: 'discovery.k8s.io/v1',
  kind: 'EndpointSlice',
  metadata: { namespace, name, labels: { 'kubernetes.io/service-name': name } },
  addressType: 'IPv4',
  endpoints: Object.entries(ready).map(([nodeName, isReady], index) => ({
    addresses: [`10.1.0.${index + 1}`],
    nodeName,
    conditions: { ready: isReady },
  })),
});
