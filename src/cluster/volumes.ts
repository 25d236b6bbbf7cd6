import type { Pod } from '../kube/objects.js';
import { clusterResource, namespacedResource } from '../kube/resources.js';
import {
  ANYWHERE,
  defaultClassOf,
  readClaim,
  readClass,
  readVolume,
  type ClaimFacts,
  type ClaimRequest,
  type ClassFacts,
  type VolumeFacts,
} from '../kube/storage.js';
import { asString } from '../kube/unchecked.js';
import {
  resolveVolume,
  volumeReferencesOf,
  type ResolvedVolume,
  type VolumeReference,
} from '../kube/volume-terms.js';
import type { Reader, Source } from './source.js';

const claimSource: Source<ClaimFacts> = {
  name: 'claims',
  resource: namespacedResource('v1', 'PersistentVolumeClaim', 'persistentvolumeclaims'),
  trim: readClaim,
};

const volumeSource: Source<VolumeFacts> = {
  name: 'volumes',
  resource: clusterResource('v1', 'PersistentVolume', 'persistentvolumes'),
  trim: readVolume,
};

const storageClassSource: Source<ClassFacts> = {
  name: 'storage-classes',
  resource: clusterResource('storage.k8s.io/v1', 'StorageClass', 'storageclasses'),
  trim: readClass,
};

/** Everything that `readPodVolumes` reads. */
export const STORAGE_SOURCES = [claimSource, volumeSource, storageClassSource] as const;

const classesByList = new WeakMap<readonly VolumeFacts[], ReadonlySet<string>>();

/** The classes that have an Available volume. The list is scanned again only after it has changed. */
export async function listClassesWithFreeVolumes(reader: Reader): Promise<ReadonlySet<string>> {
  const volumes = await reader.list(volumeSource);
  const classes =
    classesByList.get(volumes) ??
    new Set(volumes.filter((volume) => volume.available).map((volume) => volume.className));
  classesByList.set(volumes, classes);
  return classes;
}

export interface VolumeQuery {
  readonly namespace: string;
  /**
   * Only its name, uid and `spec.volumes` are read. An ephemeral volume's claim is looked up only for
   * a pod with a uid, because before that a claim of that name is someone else's.
   */
  readonly pod: Pod;
  /** Which of the caches' answers to confirm with the API server. By default, none. */
  readonly confirmIf?: ((cached: ResolvedVolume) => boolean) | undefined;
}

/** Resolves each claim and generic ephemeral volume of a pod, in the pod's order. */
export function readPodVolumes(reader: Reader, query: VolumeQuery): Promise<ResolvedVolume[]> {
  return Promise.all(
    volumeReferencesOf(query.pod).map(async (reference) => {
      const cached = await follow(reader, query, reference, false);
      if (!query.confirmIf?.(cached)) return cached;
      confirmAhead(reader, cached);
      return follow(reader, query, reference, true);
    }),
  );
}

/**
 * The claim most likely leads where its cached copy does, so that lookup starts beside the claim's
 * own. The reader remembers the result, a failure included, for when `follow` gets there.
 */
function confirmAhead(reader: Reader, { volume, storageClass }: ResolvedVolume): void {
  const lookup = volume
    ? reader.get(volumeSource, volume, () => true)
    : findClass(reader, storageClass?.name, true);
  lookup.catch(() => {});
}

async function follow(
  reader: Reader,
  query: VolumeQuery,
  reference: VolumeReference,
  confirm: boolean,
): Promise<ResolvedVolume> {
  const { claimName, template } = reference;
  const podUid = asString(query.pod.metadata?.uid);
  const key = { namespace: query.namespace, name: claimName };
  const claim = template && !podUid ? undefined : await reader.get(claimSource, key, () => confirm);
  if (template && claim && claim.podUid !== podUid)
    return { claimName, template, state: 'claim-foreign', terms: ANYWHERE };
  const request = claim ?? template;
  if (request === undefined) return resolveVolume(reference);
  if (request.volumeName === undefined) {
    // A stored claim was given the default class on creation, if there was one.
    const name = claim?.uid ? claim.className : await findClassName(reader, request);
    const storageClass = await findClass(reader, name, confirm);
    return resolveVolume({ claimName, template, claim, storageClass });
  }
  const volume = await reader.get(volumeSource, { name: request.volumeName }, () => confirm);
  // A bound claim's class need not exist, so a miss is not worth a lookup.
  const storageClass = await findClass(reader, volume?.className || request.className, false);
  return resolveVolume({ claimName, template, claim, volume, storageClass });
}

async function findClassName(reader: Reader, request: ClaimRequest): Promise<string | undefined> {
  return request.className ?? defaultClassOf(await reader.list(storageClassSource))?.name;
}

async function findClass(
  reader: Reader,
  name: string | undefined,
  confirm: boolean,
): Promise<ClassFacts | undefined> {
  return name ? reader.get(storageClassSource, { name }, () => confirm) : undefined;
}
