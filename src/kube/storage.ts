/** The parts of claims, volumes and storage classes that say where a pod can run. */

import {
  arrayAt,
  objectAt,
  stringAt,
  stringMapAt,
  type JsonObject,
  type StringMap,
} from './json.js';
import { annotationOf, isTerminating } from './metadata.js';
import { isEmptyTerm, readRequirements, readTerm, type Requirements } from './node-selector.js';
import type { KubeObject } from './objects.js';

/** Alternatives: a node must meet one of them. An empty list therefore admits no node. */
export type VolumeTerms = readonly Requirements[];

/** One alternative that asks for nothing. */
export const ANYWHERE: VolumeTerms = [[]];

/** What a claim asks for. An ephemeral volume's template has this much too. */
export interface ClaimRequest {
  /** Undefined leaves it to the default class, and "" asks for none. */
  readonly className: string | undefined;
  readonly volumeName: string | undefined;
  readonly hasSelector: boolean;
}

export interface ClaimFacts extends ClaimRequest {
  /** Empty in a manifest that has not been applied. */
  readonly uid: string;
  /** The pod that owns it, if it belongs to an ephemeral volume. */
  readonly podUid: string | undefined;
  readonly bindCompleted: boolean;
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
];

const DEFAULT_CLASS_ANNOTATIONS = [
  'storageclass.kubernetes.io/is-default-class',
  'storageclass.beta.kubernetes.io/is-default-class',
];

export function readClaimRequest(claim: KubeObject | undefined): ClaimRequest {
  return {
    className: classNameOf(claim),
    volumeName: stringAt(claim, 'spec', 'volumeName') || undefined,
    hasSelector: objectAt(claim, 'spec', 'selector') !== undefined,
  };
}

export function readClaim(claim: JsonObject): ClaimFacts {
  const { className, volumeName, hasSelector } = readClaimRequest(claim);
  const pod = arrayAt(claim, 'metadata', 'ownerReferences').find(
    (owner) => stringAt(owner, 'kind') === 'Pod',
  );
  return {
    className,
    volumeName,
    hasSelector,
    uid: stringAt(claim, 'metadata', 'uid') ?? '',
    podUid: stringAt(pod, 'uid'),
    bindCompleted: annotationOf(claim, 'pv.kubernetes.io/bind-completed') !== undefined,
    terminating: isTerminating(claim),
    lost: stringAt(claim, 'status', 'phase') === 'Lost',
  };
}

export function readVolume(volume: JsonObject): VolumeFacts {
  const claimRef = objectAt(volume, 'spec', 'claimRef');
  const phase = stringAt(volume, 'status', 'phase') ?? (claimRef ? 'Bound' : 'Available');
  const has = (source: string): boolean => objectAt(volume, 'spec', source) !== undefined;
  const isLocal = has('local') || has('hostPath');
  return {
    name: stringAt(volume, 'metadata', 'name') ?? '',
    className: classNameOf(volume) ?? '',
    claimUid: stringAt(claimRef, 'uid') ?? '',
    available: phase === 'Available' || phase === 'Pending',
    terminating: isTerminating(volume),
    source: isLocal ? 'local' : IN_TREE_SOURCES.some(has) ? 'in-tree' : 'other',
    terms: affinityTerms(volume),
  };
}

export function readClass(storageClass: JsonObject): ClassFacts {
  const topologies = arrayAt(storageClass, 'allowedTopologies').map((term) =>
    readRequirements(term, 'matchLabelExpressions').map((entry) => ({ ...entry, operator: 'In' })),
  );
  return {
    name: stringAt(storageClass, 'metadata', 'name') ?? '',
    labels: stringMapAt(storageClass, ['metadata', 'labels'], (key) =>
      key.startsWith('berth.dev/'),
    ),
    provisioner: stringAt(storageClass, 'provisioner') ?? '',
    waitsForConsumer: stringAt(storageClass, 'volumeBindingMode') === 'WaitForFirstConsumer',
    isDefault: DEFAULT_CLASS_ANNOTATIONS.some((key) => annotationOf(storageClass, key) === 'true'),
    createdAt: stringAt(storageClass, 'metadata', 'creationTimestamp') ?? '',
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
function classNameOf(object: KubeObject | undefined): string | undefined {
  return (
    annotationOf(object, 'volume.beta.kubernetes.io/storage-class') ??
    stringAt(object, 'spec', 'storageClassName')
  );
}

/** The scheduler ignores a volume's `matchFields`, so a term with nothing else admits every node. */
function affinityTerms(volume: JsonObject): VolumeTerms {
  const terms = arrayAt(volume, 'spec', 'nodeAffinity', 'required', 'nodeSelectorTerms');
  if (terms.length === 0) return ANYWHERE;
  return terms
    .map(readTerm)
    .filter((term) => !isEmptyTerm(term))
    .map((term) => term.expressions);
}
