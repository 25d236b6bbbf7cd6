/** Builders for claims, volumes and classes, valid both in a snapshot and on a real API server. */

import type { JsonObject } from '../../src/kube/json.js';
import type { KubeApi } from './kube-api.js';

export const ZONE = 'topology.kubernetes.io/zone';
export const REGION = 'topology.kubernetes.io/region';
export const HOST = 'kubernetes.io/hostname';

export interface Expression extends JsonObject {
  readonly key: string;
  readonly operator: string;
  readonly values?: readonly string[];
}

export interface Term extends JsonObject {
  readonly matchExpressions?: readonly Expression[];
  readonly matchFields?: readonly Expression[];
}

export interface Parts {
  readonly metadata?: JsonObject;
  readonly spec?: JsonObject;
  readonly status?: JsonObject;
}

interface DiskNames {
  readonly namespace: string;
  readonly name: string;
  readonly storageClassName?: string;
  readonly volumeName?: string;
}

export const CLAIM_SPEC = {
  accessModes: ['ReadWriteOnce'],
  resources: { requests: { storage: '1Gi' } },
};

export const isIn = (key: string, ...values: string[]): Expression => ({
  key,
  operator: 'In',
  values,
});

export const term = (...matchExpressions: Expression[]): Term => ({ matchExpressions });

export const inZones = (...zones: string[]): Term => term(isIn(ZONE, ...zones));

export function requiring(...nodeSelectorTerms: Term[]): JsonObject {
  return {
    affinity: {
      nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } },
    },
  };
}

export function mounting(...claims: string[]): JsonObject {
  return {
    volumes: claims.map((claimName, index) => ({
      name: `v${index}`,
      persistentVolumeClaim: { claimName },
    })),
  };
}

export function spreadOver(topologyKey: string, extra: JsonObject = {}): JsonObject {
  return {
    topologySpreadConstraints: [
      {
        topologyKey,
        maxSkew: 1,
        whenUnsatisfiable: 'DoNotSchedule',
        labelSelector: { matchLabels: { app: 'db' } },
        ...extra,
      },
    ],
  };
}

export function claim(name: string, { metadata, spec, status }: Parts = {}): JsonObject {
  return {
    apiVersion: 'v1',
    kind: 'PersistentVolumeClaim',
    metadata: { name, uid: `uid-${name}`, ...metadata },
    spec: { ...CLAIM_SPEC, ...spec },
    status,
  };
}

function boundClaim(name: string, volumeName: string, parts: Parts = {}): JsonObject {
  return claim(name, {
    ...parts,
    metadata: { annotations: { 'pv.kubernetes.io/bind-completed': 'yes' }, ...parts.metadata },
    spec: { volumeName, ...parts.spec },
  });
}

export function volume(name: string, terms: readonly Term[], parts: Parts = {}): JsonObject {
  return {
    apiVersion: 'v1',
    kind: 'PersistentVolume',
    metadata: { name, ...parts.metadata },
    spec: {
      accessModes: ['ReadWriteOnce'],
      capacity: { storage: '1Gi' },
      csi: { driver: 'disk.example.com', volumeHandle: name },
      nodeAffinity: terms.length > 0 ? { required: { nodeSelectorTerms: terms } } : undefined,
      ...parts.spec,
    },
    status: parts.status,
  };
}

/** Claim `name` and volume `pv-<name>`, bound to each other. */
export function disk(
  name: string,
  terms: readonly Term[],
  changes: { claim?: Parts; volume?: Parts } = {},
): JsonObject[] {
  const spec = { claimRef: { name, uid: `uid-${name}` }, ...changes.volume?.spec };
  return [
    boundClaim(name, `pv-${name}`, changes.claim),
    volume(`pv-${name}`, terms, { ...changes.volume, spec }),
  ];
}

export function storageClass(name: string, zones: string[], extra: JsonObject = {}): JsonObject {
  return {
    apiVersion: 'storage.k8s.io/v1',
    kind: 'StorageClass',
    provisioner: 'disk.example.com',
    volumeBindingMode: 'WaitForFirstConsumer',
    allowedTopologies: zones.map((zone) => ({
      matchLabelExpressions: [{ key: ZONE, values: [zone] }],
    })),
    ...extra,
    metadata: { name, ...(extra.metadata as JsonObject | undefined) },
  };
}

/** Creates a bound claim and its volume, in an order that suits a plane with or without a controller-manager. */
export async function addDisk(
  api: KubeApi,
  { namespace, name, storageClassName = '', volumeName = `${namespace}-${name}` }: DiskNames,
  terms: readonly Term[],
): Promise<JsonObject> {
  const metadata = { namespace, uid: undefined };
  const created = await api.create(
    claim(name, { metadata, spec: { storageClassName, volumeName } }),
  );
  const claimRef = { namespace, name, uid: created.metadata.uid };
  const status = { phase: 'Bound' };
  await api.createWithStatus(
    volume(volumeName, terms, { spec: { storageClassName, claimRef }, status }),
  );
  const annotations = { 'pv.kubernetes.io/bind-completed': 'yes' };
  await api.patch(created, { metadata: { annotations } });
  return api.patch(created, { status }, 'status');
}
