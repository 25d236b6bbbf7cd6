import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { crd } from './objects.js';

const GROUP = 'gateway.networking.k8s.io';
/** Set it to a folder of the Gateway API's own CRD files to run against those. */
const REAL_CRDS = process.env.GATEWAY_API_CRDS;

export function gatewayCrd(kind) {
  const plural = `${kind.toLowerCase()}s`;
  if (REAL_CRDS) return parse(readFileSync(join(REAL_CRDS, `${GROUP}_${plural}.yaml`), 'utf8'));
  return crd({ group: GROUP, version: 'v1', kind, plural, namespaced: true });
}

export const listener = (name, more = {}) => ({
  name,
  port: 80,
  protocol: 'HTTP',
  allowedRoutes: { namespaces: { from: 'All' } },
  ...more,
});

export const reachableAt = (...addresses) => ({
  status: {
    addresses: addresses.map((value) => ({
      type: /[a-z]$/.test(value) ? 'Hostname' : 'IPAddress',
      value,
    })),
  },
});

export const gateway = (name, listeners, ...addresses) => ({
  apiVersion: `${GROUP}/v1`,
  kind: 'Gateway',
  metadata: { namespace: 'infra', name },
  spec: { gatewayClassName: 'test', listeners },
  ...reachableAt(...addresses),
});

/** What a Gateway's controller writes. */
export const verdict = (parentRef, status = 'True', reason = 'Accepted') => ({
  parentRef,
  controllerName: 'example.com/gateway',
  conditions: [
    { type: 'Accepted', status, reason, message: '', lastTransitionTime: '2025-01-01T00:00:00Z' },
  ],
});

/** Accepted by each parent, which is a Gateway's name or a parentRef. */
export function route(kind, name, hostnames, ...parents) {
  const parentRefs = parents.map((parent) => ({
    namespace: 'infra',
    ...(parent.name ? parent : { name: parent }),
  }));
  return {
    apiVersion: `${GROUP}/v1`,
    kind,
    metadata: { namespace: 'shop', name },
    spec: { hostnames, parentRefs, rules: [{ backendRefs: [{ name: 'app', port: 80 }] }] },
    status: { parents: parentRefs.map((parentRef) => verdict(parentRef)) },
  };
}
