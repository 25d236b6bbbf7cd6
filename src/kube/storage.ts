/** The parts of claims, volumes and storage classes that say where a pod can run. */

import type * as api from '@kubernetes/client-node';
import { interner } from '../runtime/interner.js';
import type { StringMap } from './json.js';
import { annotationOf, identityOf, isTerminating, labelOf } from './metadata.js';
import { isEmptyTerm, readRequirements, readTerm, type Requirements } from './node-selector.js';
import type { Claim, StorageClass, Volume } from './objects.js';
import { asObject, asString, asStringMap, asStrings, itemsOf } from './unchecked.js';

/** Alternatives: a node must meet one of them. An empty list therefore admits no node. */
export type VolumeTerms = readonly Requirements[];

/** One alternative that asks for nothing. */
export const ANYWHERE: VolumeTerms = [[]];

/** The provisioner of a class whose volumes are all made by hand. */
export const NO_PROVISIONER = 'kubernetes.io/no-provisioner';

/** What a claim asks for. An ephemeral volume's template has this much too. */
export interface ClaimRequest {
  /** Undefined leaves it to the default class, and "" asks for none. */
  readonly className: string | undefined;
  readonly volumeName: string | undefined;
  readonly hasSelector: boolean;
  /** `one-pod` is ReadWriteOncePod, and `many-nodes` is ReadWriteMany or ReadOnlyMany. */
  readonly access: 'one-pod' | 'one-node' | 'many-nodes';
}

export interface ClaimFacts extends ClaimRequest {
  /** Empty in a manifest that has not been applied. */
  readonly uid: string;
  /** The pod that owns it, if it belongs to an ephemeral volume. */
  readonly podUid: string | undefined;
  readonly bindCompleted: boolean;
  /** The node for which the scheduler has asked for a volume. */
  readonly selectedNode: string | undefined;
  readonly terminating: boolean;
  readonly lost: boolean;
}

export interface VolumeFacts {
  readonly name: string;
  readonly className: string;
  /** From `claimRef`. Empty if there is none. */
  readonly claimUid: string;
  /** A claim could still be bound to it. */
  readonly available: boolean;
  readonly terminating: boolean;
  /** `local` includes hostPath. `in-tree` volumes have their keys translated by the scheduler. */
  readonly source: 'local' | 'in-tree' | 'other';
  readonly terms: VolumeTerms;
  /** From its zone and region labels, which the scheduler enforces beside its node affinity. */
  readonly zoneLabels: Requirements;
}

export interface ClassFacts {
  readonly name: string;
  /** Only Berth's own. */
  readonly labels: StringMap;
  readonly provisioner: string;
  readonly waitsForConsumer: boolean;
  readonly isDefault: boolean;
  readonly createdAt: string;
  readonly terms: VolumeTerms;
}

const IN_TREE_SOURCES = [
  'awsElasticBlockStore',
  'azureDisk',
  'azureFile',
  'cinder',
  'gcePersistentDisk',
  'portworxVolume',
  'vsphereVolume',
] as const;

const DEFAULT_CLASS_ANNOTATIONS = [
  'storageclass.kubernetes.io/is-default-class',
  'storageclass.beta.kubernetes.io/is-default-class',
];

const sharedTerms = interner<VolumeTerms>();
const sharedLabels = interner<Requirements>();

export const ZONE_LABELS = ['topology.kubernetes.io', 'failure-domain.beta.kubernetes.io'].flatMap(
  (domain) => [`${domain}/zone`, `${domain}/region`],
);

export function readClaimRequest(claim: Claim): ClaimRequest {
  const modes = asStrings(claim.spec?.accessModes);
  const isShared = modes.some((mode) => mode.endsWith('Many'));
  return {
    className: classNameOf(claim),
    volumeName: asString(claim.spec?.volumeName) || undefined,
    hasSelector: asObject(claim.spec?.selector) !== undefined,
    access: modes.includes('ReadWriteOncePod') ? 'one-pod' : isShared ? 'many-nodes' : 'one-node',
  };
}

export function readClaim(claim: Claim): ClaimFacts {
  const pod = itemsOf(claim.metadata?.ownerReferences).find(
    (owner) => asString(owner.kind) === 'Pod',
  );
  return {
    selectedNode: annotationOf(claim, 'volume.kubernetes.io/selected-node') || undefined,
    uid: asString(claim.metadata?.uid) ?? '',
    podUid: asString(pod?.uid),
    bindCompleted: annotationOf(claim, 'pv.kubernetes.io/bind-completed') !== undefined,
    terminating: isTerminating(claim),
    lost: asString(claim.status?.phase) === 'Lost',
    ...readClaimRequest(claim),
  };
}

export function readVolume(volume: Volume): VolumeFacts {
  const claimRef = asObject(volume.spec?.claimRef);
  const phase = asString(volume.status?.phase) ?? (claimRef ? 'Bound' : 'Available');
  const has = (source: keyof api.V1PersistentVolumeSpec): boolean =>
    asObject(volume.spec?.[source]) !== undefined;
  const isLocal = has('local') || has('hostPath');
  return {
    name: identityOf(volume).name,
    className: classNameOf(volume) ?? '',
    claimUid: asString(claimRef?.uid) ?? '',
    available: phase === 'Available' || phase === 'Pending',
    terminating: isTerminating(volume),
    source: isLocal ? 'local' : IN_TREE_SOURCES.some(has) ? 'in-tree' : 'other',
    terms: sharedTerms(affinityTerms(volume)),
    zoneLabels: sharedLabels(zoneLabelsOf(volume)),
  };
}

export function readClass(storageClass: StorageClass): ClassFacts {
  const topologies = itemsOf(storageClass.allowedTopologies).map((term) =>
    readRequirements(itemsOf(term.matchLabelExpressions)).map((entry) => ({
      ...entry,
      operator: 'In',
    })),
  );
  return {
    name: asString(storageClass.metadata?.name) ?? '',
    labels: asStringMap(storageClass.metadata?.labels, (key) => key.startsWith('berth.dev/')),
    provisioner: asString(storageClass.provisioner) ?? '',
    waitsForConsumer: asString(storageClass.volumeBindingMode) === 'WaitForFirstConsumer',
    isDefault: DEFAULT_CLASS_ANNOTATIONS.some((key) => annotationOf(storageClass, key) === 'true'),
    createdAt: asString(storageClass.metadata?.creationTimestamp) ?? '',
    terms: topologies.length === 0 ? ANYWHERE : topologies.filter((term) => term.length > 0),
  };
}

/** Of several defaults Kubernetes takes the newest, and then the first by name. */
export function defaultClassOf(classes: readonly ClassFacts[]): ClassFacts | undefined {
  return classes
    .filter((storageClass) => storageClass.isDefault)
    .sort((a, b) => b.createdAt.localeCompare(a.createdAt) || (a.name < b.name ? -1 : 1))[0];
}

/** Kubernetes ranks the old annotation above the field. */
function classNameOf(object: Claim | Volume): string | undefined {
  return (
    annotationOf(object, 'volume.beta.kubernetes.io/storage-class') ??
    asString(object.spec?.storageClassName)
  );
}

/** A regional disk lists its zones with `__` between them. The scheduler ignores a list with a gap. */
function zoneLabelsOf(volume: Volume): Requirements {
  return ZONE_LABELS.flatMap((key) => {
    const values = labelOf(volume, key)?.split('__');
    return values && !values.includes('') ? { key, operator: 'In', values } : [];
  });
}

/** The scheduler ignores a volume's `matchFields`, so a term with nothing else admits every node. */
function affinityTerms(volume: Volume): VolumeTerms {
  const terms = itemsOf(volume.spec?.nodeAffinity?.required?.nodeSelectorTerms);
  if (terms.length === 0) return ANYWHERE;
  return terms
    .map(readTerm)
    .filter((term) => !isEmptyTerm(term))
    .map((term) => term.expressions);
}
