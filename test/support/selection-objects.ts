/** Builders for the objects that node-pool selection reads. */

import type { Json, JsonObject } from '../../src/kube/json.js';

export const ZONE = 'topology.kubernetes.io/zone';
export const HOST = 'kubernetes.io/hostname';

export const UNSCHEDULABLE = {
  conditions: [{ type: 'PodScheduled', status: 'False', reason: 'Unschedulable' }],
};

export interface Expression extends JsonObject {
  key: string;
  operator: string;
  values: string[];
}

export function expression(key: string, operator: string, ...values: string[]): Expression {
  return { key, operator, values };
}

export function zones(...names: string[]): Expression {
  return expression(ZONE, 'In', ...names);
}

/** `required` lists terms, and `preferred` pairs of a weight and one expression. */
export function nodeAffinity(
  required: readonly (readonly Json[])[],
  preferred: readonly (readonly [number, Json])[] = [],
): { nodeAffinity: JsonObject } {
  const nodeSelectorTerms = required.map((matchExpressions) => ({ matchExpressions }));
  return {
    nodeAffinity: {
      ...(required.length > 0 && {
        requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms },
      }),
      preferredDuringSchedulingIgnoredDuringExecution: preferred.map(([weight, wish]) => ({
        weight,
        preference: { matchExpressions: [wish] },
      })),
    },
  };
}

export function requesting(requests: JsonObject): JsonObject {
  return { containers: [{ name: 'app', image: 'app', resources: { requests } }] };
}

export function mounting(...claims: string[]): JsonObject {
  return { volumes: claims.map((name) => ({ name, persistentVolumeClaim: { claimName: name } })) };
}

export function pod(name: string, spec: JsonObject = {}, metadata: JsonObject = {}): JsonObject {
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name, namespace: 'shop', ...metadata },
    spec: { containers: [{ name: 'app', image: 'app' }], ...spec },
  };
}

/** A pod as the scheduler leaves it when it finds no node. */
export function stuckPod(
  name: string,
  spec: JsonObject = {},
  metadata: JsonObject = {},
): JsonObject {
  return { ...pod(name, spec, { uid: `uid-${name}`, ...metadata }), status: UNSCHEDULABLE };
}

const READY = {
  type: 'Ready',
  status: 'True',
  reason: 'Ready',
  message: '',
  lastTransitionTime: '2025-01-01T00:00:00Z',
};

export interface NodePoolOptions {
  /** Goes in `spec`. */
  readonly spec?: JsonObject;
  /** Goes in `spec.template.spec`. */
  readonly node?: JsonObject;
  readonly labels?: JsonObject;
  readonly status?: JsonObject;
}

export function nodePool(
  name: string,
  requirements: readonly Json[] = [],
  { spec, node, labels = {}, status }: NodePoolOptions = {},
): JsonObject {
  const nodeClassRef = { group: 'example.com', kind: 'NodeClass', name: 'standard' };
  return {
    apiVersion: 'karpenter.sh/v1',
    kind: 'NodePool',
    metadata: { name },
    spec: {
      template: { metadata: { labels }, spec: { nodeClassRef, requirements, ...node } },
      ...spec,
    },
    status: { conditions: [READY], ...status },
  };
}

export function provisioner(
  name: string,
  spec: JsonObject = {},
  status: JsonObject = {},
): JsonObject {
  return {
    apiVersion: 'karpenter.sh/v1alpha5',
    kind: 'Provisioner',
    metadata: { name },
    spec,
    status,
  };
}

export function volume(
  name: string,
  terms: readonly (readonly Json[])[],
  spec: JsonObject = {},
): JsonObject {
  const nodeSelectorTerms = terms.map((matchExpressions) => ({ matchExpressions }));
  return {
    apiVersion: 'v1',
    kind: 'PersistentVolume',
    metadata: { name },
    spec: {
      capacity: { storage: '1Gi' },
      accessModes: ['ReadWriteOnce'],
      csi: { driver: 'disk.example.com', volumeHandle: name },
      nodeAffinity: { required: { nodeSelectorTerms } },
      ...spec,
    },
  };
}

export function claim(name: string, spec: JsonObject, namespace = 'shop'): JsonObject {
  return {
    apiVersion: 'v1',
    kind: 'PersistentVolumeClaim',
    metadata: {
      name,
      namespace,
      annotations: spec.volumeName ? { 'pv.kubernetes.io/bind-completed': 'yes' } : {},
    },
    spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } }, ...spec },
  };
}

/** A claim and the volume that it is bound to, both called `name`. */
export function disk(name: string, ...terms: (readonly Json[])[]): [JsonObject, JsonObject] {
  return [claim(name, { volumeName: name }), volume(name, terms)];
}
