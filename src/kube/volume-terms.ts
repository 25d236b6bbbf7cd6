/** Where each of a pod's volumes lets it run. Nothing is filtered or renamed: that is the caller's policy. */

import type { Pod } from './objects.js';
import {
  ANYWHERE,
  readClaimRequest,
  type ClaimFacts,
  type ClaimRequest,
  type ClassFacts,
  type VolumeFacts,
  type VolumeTerms,
} from './storage.js';
import { asObject, asString, itemsOf } from './unchecked.js';

/** An entry of `spec.volumes` that is, or will be, backed by a claim. */
export interface VolumeReference {
  /** For an ephemeral volume, `<pod>-<volume>`, or the volume's name while the pod has none. */
  readonly claimName: string;
  /** Present for a generic ephemeral volume. */
  readonly template?: ClaimRequest | undefined;
}

/** A reference with the objects that it leads to. Those that do not exist are undefined. */
export interface VolumeChain extends VolumeReference {
  readonly claim?: ClaimFacts | undefined;
  readonly volume?: VolumeFacts | undefined;
  readonly storageClass?: ClassFacts | undefined;
}

/**
 * The scheduler places a pod only if all of its volumes are `bound` or `unbound`, the latter meaning
 * that the class waits for the first consumer.
 */
export type VolumeState = keyof typeof STATE_TEXT;

export interface ResolvedVolume extends VolumeChain {
  readonly state: VolumeState;
  /** The volume's when `bound`, the class's when `unbound` or `unbound-immediate`, else ANYWHERE. */
  readonly terms: VolumeTerms;
}

const STATE_TEXT = {
  bound: 'is bound',
  unbound: 'waits for its first consumer',
  'unbound-immediate': 'is not bound yet, and its class binds immediately',
  'unbound-classless': 'is not bound yet, and has no storage class',
  'bind-incomplete': 'names a volume, but has no pv.kubernetes.io/bind-completed annotation yet',
  'claim-missing': 'does not exist',
  'claim-foreign': 'was not made for this pod',
  'claim-terminating': 'is being deleted',
  'claim-lost': 'has lost its volume',
  'volume-missing': 'is bound to a volume that does not exist',
  'volume-terminating': 'is bound to a volume that is being deleted',
  'volume-mismatch': "names a volume whose claimRef has another claim's uid",
  'class-missing': 'names a storage class that does not exist',
} as const;

/** In the pod's order. A claim that is mounted twice is listed once. */
export function volumeReferencesOf(pod: Pod): VolumeReference[] {
  const references: VolumeReference[] = [];
  const seen = new Set<string>();
  for (const volume of itemsOf(pod.spec?.volumes)) {
    const claimName = asString(volume.persistentVolumeClaim?.claimName);
    const template = asObject(volume.ephemeral?.volumeClaimTemplate);
    if (claimName && !seen.has(claimName)) {
      seen.add(claimName);
      references.push({ claimName });
    } else if (template) {
      const parts = [asString(pod.metadata?.name), asString(volume.name)];
      references.push({
        claimName: parts.filter(Boolean).join('-'),
        template: readClaimRequest(template),
      });
    }
  }
  return references;
}

export function resolveVolume(chain: VolumeChain): ResolvedVolume {
  const state = stateOf(chain);
  const isUnbound = state === 'unbound' || state === 'unbound-immediate';
  const source = state === 'bound' ? chain.volume : isUnbound ? chain.storageClass : undefined;
  return { state, terms: source?.terms ?? ANYWHERE, ...chain };
}

/** Such as "claim data-0 is being deleted". */
export function describeVolume({ claimName, state }: ResolvedVolume): string {
  return `claim ${claimName} ${STATE_TEXT[state]}`;
}

function stateOf({ claim, template, volume, storageClass }: VolumeChain): VolumeState {
  const request = claim ?? template;
  if (request === undefined) return 'claim-missing';
  if (claim?.terminating) return 'claim-terminating';
  if (claim?.lost) return 'claim-lost';
  if (request.volumeName !== undefined) return boundState(claim, volume);
  if (storageClass) return storageClass.waitsForConsumer ? 'unbound' : 'unbound-immediate';
  return request.className ? 'class-missing' : 'unbound-classless';
}

function boundState(claim: ClaimFacts | undefined, volume: VolumeFacts | undefined): VolumeState {
  if (!claim?.bindCompleted) return 'bind-incomplete';
  if (volume === undefined) return 'volume-missing';
  if (volume.terminating) return 'volume-terminating';
  return volume.claimUid === claim.uid ? 'bound' : 'volume-mismatch';
}
