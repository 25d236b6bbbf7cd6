import { X509Certificate } from 'node:crypto';
import {
  BACKDATE_MS,
  expiryOf,
  issueAuthority,
  issueLeaf,
  outsideDates,
  type KeyPair,
} from './authority.js';
import { distinct, type Keyring } from './keyring.js';

export interface RotationPolicy {
  readonly hosts: readonly string[];
  readonly leafLifetimeMs: number;
  readonly caLifetimeMs: number;
  /** How long API servers and the other replicas get to see one step before the next is taken. */
  readonly propagationMs: number;
}

export interface Situation {
  readonly now: number;
  /** For how long this very keyring has been seen both in the Secret and in every webhook entry. */
  readonly settledForMs: number;
  /** Someone asked for a new CA. */
  readonly rotationRequested: boolean;
}

export type RotationStep =
  'replace' | 'publish-next-ca' | 'drop-next-ca' | 'switch-ca' | 'retire-old-ca' | 'renew-leaf';

/** A certificate is renewed when this much of its life has passed. */
const RENEWAL_SHARE = 2 / 3;

/** What is due now. A CA changes in three steps, so that the bundle always covers every replica's leaf. */
export function dueStep(
  keyring: Keyring,
  policy: RotationPolicy,
  situation: Situation,
): RotationStep | undefined {
  const { authority, leaf, next, trusted } = keyring;
  const { now } = situation;
  const settled = situation.settledForMs >= policy.propagationMs;
  // Nobody accepts this CA, so a gradual rotation would protect nothing.
  if (outsideDates(authority.cert, now)) return 'replace';
  if (!isServable(leaf, policy, now)) return 'renew-leaf';
  if (next && outsideDates(next.cert, now)) return 'drop-next-ca';
  if (next && settled) return 'switch-ca';
  if (!next && trusted.length > 1 && settled) return 'retire-old-ca';
  const caIsDue = situation.rotationRequested || isDue(authority, policy.caLifetimeMs, now);
  if (!next && caIsDue) return 'publish-next-ca';
  return isDue(leaf, policy.leafLifetimeMs, now) ? 'renew-leaf' : undefined;
}

/** Whether the API server would accept the leaf's dates and names. */
export function isServable({ cert }: KeyPair, { hosts }: RotationPolicy, now: number): boolean {
  const certificate = new X509Certificate(cert);
  return !outsideDates(cert, now) && hosts.every((host) => certificate.checkHost(host));
}

export async function takeStep(
  step: RotationStep,
  keyring: Keyring,
  policy: RotationPolicy,
  now: number,
): Promise<Keyring> {
  const leafFrom = (authority: KeyPair): Promise<KeyPair> =>
    issueLeaf(authority, policy.hosts, { now, lifetimeMs: policy.leafLifetimeMs });
  switch (step) {
    case 'replace':
      // A replica that refused the spoilt leaf may still be serving under an earlier CA.
      return newKeyring(
        policy,
        now,
        keyring.trusted.filter((cert) => !outsideDates(cert, now)),
      );
    case 'drop-next-ca':
      return { ...keyring, next: undefined };
    case 'publish-next-ca': {
      const next = await issueAuthority({ now, lifetimeMs: policy.caLifetimeMs });
      return { ...keyring, next, trusted: distinct([...keyring.trusted, next.cert]) };
    }
    case 'switch-ca': {
      const authority = keyring.next ?? keyring.authority;
      return { authority, leaf: await leafFrom(authority), trusted: keyring.trusted };
    }
    case 'retire-old-ca':
      return { ...keyring, trusted: distinct([keyring.authority.cert]) };
    case 'renew-leaf':
      return { ...keyring, leaf: await leafFrom(keyring.authority) };
  }
}

/** `stillTrusted` are CAs that another replica may be serving under. They are retired like any old CA. */
export async function newKeyring(
  policy: RotationPolicy,
  now: number,
  stillTrusted: readonly string[],
): Promise<Keyring> {
  const authority = await issueAuthority({ now, lifetimeMs: policy.caLifetimeMs });
  const leaf = await issueLeaf(authority, policy.hosts, { now, lifetimeMs: policy.leafLifetimeMs });
  return { authority, leaf, trusted: distinct([...stillTrusted, authority.cert]) };
}

/** A shorter configured lifetime applies to certificates that were issued under a longer one. */
function isDue({ cert }: KeyPair, configuredLifetimeMs: number, now: number): boolean {
  const issuedAt = Date.parse(new X509Certificate(cert).validFrom) + BACKDATE_MS;
  return (
    now - issuedAt >= Math.min(expiryOf(cert) - issuedAt, configuredLifetimeMs) * RENEWAL_SHARE
  );
}
